"""What a training process does as a whole: stopping, failing and sharing a folder."""

import json
import os
import re
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest

from porter.runtime.names import Names
from tests.support.recordings import read_rank
from tests.support.runtimes import LOCAL, Runtime, on_runtimes

PRELUDE = """\
import os, sys
import porter_runtime
from porter_runtime import recording
porter_runtime.start()
from porter_runtime.labels import Label
from porter_runtime.step import Step
def step(value=1.0):
    tapped = Step()
    tapped.tap(Label("loss", "loss"), value)
    recording.current().end_step(tapped)
"""
KERAS = """\
import numpy as np
from tensorflow import keras
model = keras.Sequential([keras.layers.Dense(1, name="only")])
model.compile("sgd", "mse")
def fit(**options):
    model.fit(np.ones((40, 2)), np.ones((40, 1)), batch_size=2, verbose=0, **options)
"""


@pytest.fixture
def run(tmp_path, lent):
    def run(*code, runtime=None, prelude=PRELUDE, **variables):
        (tmp_path / "train.py").write_text(prelude + "".join(map(textwrap.dedent, code)))
        env = {**os.environ, **lent, "PORTER_DUMP_DIR": "dumps", "PYTHONUNBUFFERED": ""}
        return subprocess.run(
            [(runtime or Runtime(LOCAL)).python, "train.py"],
            cwd=tmp_path,
            env=env | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run


@pytest.fixture
def manifest(tmp_path):
    return lambda rank=0: read_rank(tmp_path / f"dumps/rank_{rank}")


def assert_stopped(result, cause):
    assert result.returncode == 2, result.stderr
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_nothing_happens_without_a_folder(run, tmp_path):
    code = """
        porter_runtime.add_dump_callback(None)
        assert not {"numpy", "tensorflow", "keras"} & set(sys.modules)
    """
    assert run(code, PORTER_DUMP_DIR="", PORTER_STEPS="bad").returncode == 0
    assert not (tmp_path / "dumps").exists()


@on_runtimes("tf2new", "tf115")
def test_steps_rank_and_odd_values(run, manifest, tmp_path, runtime):
    code = """
        import numpy as np
        porter_runtime.start()
        os.chdir("..")
        for _ in range(4):
            step(np.array([b"a", b"\\xffb"], dtype=object))
    """
    result = run(code, runtime=runtime, PORTER_STEPS="2, 0,70", RANK_ID="job-x", RANK="3")
    assert result.returncode == 0, result.stderr
    found = manifest(3)
    assert (found["rank"], found["status"], found["steps_run"]) == (3, "finished", 4)
    assert (found["requested_steps"], found["steps"]) == ([0, 2, 70], [0, 2])
    tensor = found["tensors"][1]
    assert tensor["dtype"] == "string"
    assert np.load(tmp_path / "dumps/rank_3" / tensor["file"]).tolist() == [b"a", b"\xffb"]


@pytest.mark.parametrize(
    ("name", "value"), [("PORTER_STEPS", "1,x"), ("PORTER_STEPS", "-1"), ("PORTER_STOP", "maybe")]
)
def test_bad_variable(run, name, value):
    assert_stopped(run(**{name: value}), name)


def test_an_optimizer_whose_steps_were_not_dumped_is_listed(run, manifest):
    code = """
        from porter_runtime.sources import Source
        record = recording.current()
        for line, key in enumerate(("critic", "generator", "unused"), 1):
            record.course.expect_optimizer(key, Source(__file__, line))
        for key in ("critic", "generator", "critic", "generator"):
            record.end_step(Step(), [key])
    """
    result = run(code, PORTER_STEPS="2")
    assert result.returncode == 0, result.stderr
    [undumped], [idle] = (manifest()[f"{it}_optimizers"] for it in ("undumped", "idle"))
    assert (undumped["source"]["line"], undumped["step"], idle["source"]["line"]) == (2, 1, 3)


def test_folder_that_cannot_be_made(run):
    assert_stopped(run("step()", PORTER_DUMP_DIR="train.py"), "cannot record into")


def test_recording_is_never_overwritten(run, manifest):
    run("step()")
    before = manifest()
    assert_stopped(run("step()"), "already holds a recording")
    assert manifest() == before


def test_steps_are_appended_and_leave_the_manifest_alone(run, manifest):
    code = """
        from pathlib import Path
        manifest, index = Path("dumps/rank_0/manifest.json"), Path("dumps/rank_0/tensors.jsonl")
        step()
        before = manifest.stat().st_ino, manifest.read_bytes(), index.stat().st_ino
        for _ in range(5):
            start = index.read_bytes()
            step()
            assert (manifest.stat().st_ino, manifest.read_bytes(), index.stat().st_ino) == before
            assert index.read_bytes().startswith(start)
    """
    result = run(code, PORTER_STEPS="0-9")
    assert result.returncode == 0, result.stderr
    assert [tensor["step"] for tensor in manifest()["tensors"]] == [*range(6)]


def test_sources_are_relative_to_the_repository(run, manifest, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "runs").mkdir()
    prelude = PRELUDE.replace("import porter_runtime", "os.chdir('runs')\nimport porter_runtime")
    run("step()", prelude=prelude)
    entry = json.loads((tmp_path / "dumps/rank_0/tensors.jsonl").read_text())
    assert (manifest()["project"], entry["source"]["file"]) == (str(tmp_path), "train.py")


@pytest.mark.parametrize(
    ("name", "exists"),
    [
        ("argparse:ArgumentParser._get_formatter", True),
        ("argparse:ArgumentParser._actions", True),  # an attribute of its instances
        ("argparse:ArgumentParser.parse_args.argv", True),  # a local variable
        ("no_such_module:_x | argparse:_StoreAction", True),
        ("argparse:ArgumentParser._moved", False),
        ("argparse:Moved._actions", False),
        ("no_such_module:", False),
    ],
)
def test_a_missing_private_name_stops_the_run(run, name, exists):
    code = f"""
        from porter_runtime.releases import Release
        Release("Parser", "9.1").require([{name!r}])
    """
    if exists:
        assert run(code).returncode == 0
    else:
        assert_stopped(run(code), f"cannot record Parser 9.1, which lacks {name}")


def test_crash_is_recorded(run, manifest):
    assert run("step()\nraise ValueError('no data')").returncode == 1
    assert (manifest()["status"], manifest()["error"]) == ("failed", "ValueError: no data")


@pytest.mark.parametrize("size", [600, 100_000])
def test_failed_write_stops_the_run(run, manifest, tmp_path, size):
    code = f"""
        import numpy as np, resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
        step()
        try:
            step(np.zeros({size}))
        except BaseException:
            print("caught")
    """
    result = run(code)
    assert_stopped(result, "cannot write step 1")
    assert result.stdout == ""
    assert (manifest()["status"], manifest()["steps"]) == ("failed", [0])
    assert not (tmp_path / "dumps/rank_0/step_1").exists()


@on_runtimes("tf2new", "tf115")
def test_stop_flushes_output_and_ends_workers(run, manifest, tmp_path, runtime):
    code = """
        import atexit, multiprocessing, subprocess
        atexit.register(print, "saved")
        pool = multiprocessing.Pool(2)
        helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
        print(helper.pid, *[child.pid for child in multiprocessing.active_children()])
        log = open("log", "w")
        log.write("buffered")
        try:
            while True:
                step()
        finally:
            print("saved")
    """
    result = run(code, runtime=runtime, PORTER_STOP="1")
    assert result.returncode == 0, result.stderr
    assert re.fullmatch(r"\d+ \d+ \d+\n", result.stdout)
    assert (tmp_path / "log").read_text() == "buffered"
    assert (manifest()["status"], manifest()["steps_run"]) == ("finished", 10)
    for pid in result.stdout.split():
        try:
            assert "zombie" in Path("/proc", pid, "status").read_text()
        except (FileNotFoundError, ProcessLookupError):
            continue


@pytest.mark.parametrize("method", ["spawn", "fork"])
@pytest.mark.parametrize("trainer", ["parent", "child"])
def test_the_process_that_trains_owns_the_recording(run, manifest, method, trainer):
    code = f"""
        import multiprocessing
        def work(who):
            if who == {trainer!r}:
                step(), step(), step()
        if __name__ == "__main__":
            child = multiprocessing.get_context({method!r}).Process(target=work, args=["child"])
            child.start()
            child.join()
            work("parent")
            sys.exit(child.exitcode)
    """
    result = run(code)
    assert result.returncode == 0, result.stderr
    found = manifest()
    assert (found["status"], found["steps"], found["steps_run"]) == ("finished", [0, 1], 3)


def test_a_run_that_was_never_started_is_not_taken_for_portable(run, manifest):
    unstarted = PRELUDE.replace("porter_runtime.start()\n", "")
    result = run("step()", prelude=unstarted, PORTER_PORTABLE="1")
    assert_stopped(result, "portable mode must begin before the model is built")
    assert (manifest()["status"], manifest()["steps"]) == ("failed", [])


def test_a_started_run_is_portable(run, manifest):
    assert run("step()", PORTER_PORTABLE="1").returncode == 0
    assert (manifest()["portable"], manifest()["steps"]) == (True, [0])


@on_runtimes("tf2new", "tf215")
def test_stop_inside_fit_with_keras_imported_after_start(run, manifest, runtime):
    code = """
        try:
            fit(epochs=100, callbacks=[porter_runtime.DumpCallback()])
        finally:
            print("saved")
    """
    result = run(KERAS, code, runtime=runtime, PORTER_STOP="1")
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert (manifest()["status"], manifest()["steps_run"]) == ("finished", 10)
    output = next(tensor for tensor in manifest()["tensors"] if tensor["name"] == "only")
    assert output["source"]["line"] == PRELUDE.count("\n") + 3


@on_runtimes("tf115")
def test_old_keras_in_eager_mode_is_refused(run, manifest, runtime):
    eager = "import tensorflow as tf\ntf.enable_eager_execution()\n"
    code = "fit(callbacks=[porter_runtime.DumpCallback()])"
    assert_stopped(run(eager, KERAS, code, runtime=runtime), "with eager execution on")
    assert manifest()["status"] == "failed"


@on_runtimes("tf115")
def test_callback_alone_dumps_a_session_that_was_never_started(run, manifest, runtime):
    code = "fit(callbacks=[porter_runtime.DumpCallback()])"
    build = KERAS.replace('name="only"', 'name="only", input_shape=(2,)')
    result = run(build, code, runtime=runtime, prelude="import porter_runtime\n")
    assert result.returncode == 0, result.stderr
    assert {"only", "grad_only_bias"} <= {tensor["name"] for tensor in manifest()["tensors"]}


def test_other_objects_are_refused(run):
    assert_stopped(
        run("porter_runtime.add_dump_callback({})"), "cannot dump the training of a dict"
    )


def test_names_stay_legal_and_unique():
    wanted = ["a/b", "a.b", "A_b", "a_b-2", "卷积", "池化", "", *["x" * 300] * 2]
    wanted += ["x" * 200 + middle + "x" * 200 for middle in "ab"]
    claimed = list(map(Names().claim, wanted))
    assert claimed[:4] == ["a_b", "a_b-2", "A_b-3", "a_b-2-2"]
    assert len({name.lower() for name in claimed}) == len(wanted)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,220}", name) for name in claimed)
