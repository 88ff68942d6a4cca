"""The runtime reaches every Python process of a job, and says what it saw if none trained."""

import os
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import porter
from porter.errors import PorterError
from tests.support.runtimes import on_runtimes

PYTHON = shlex.quote(sys.executable)
# Only the start-up of Python can have loaded the runtime, and the script's own path has survived.
TRAIN = """\
import sys
assert "porter_runtime.autoload" in sys.modules
import own_module
from porter_runtime import recording
from porter_runtime.labels import Label
from porter_runtime.step import Step
for _ in range(3):
    step = Step()
    step.tap(Label("loss", "loss"), 1.0)
    recording.current().end_step(step)
"""
LAUNCH = f"import os, subprocess, sys; train = [sys.executable, 'train.py']; word = {PYTHON!r}; "


@pytest.fixture
def start(tmp_path):
    """Runs Python as a job launcher would, and gives its output."""
    lent = porter.copy_runtime(tmp_path / "lent").parent

    def start(*args, python=sys.executable, path=(), **variables):
        search = os.pathsep.join(map(str, [lent, *path]))
        env = {**os.environ, "PYTHONPATH": search, "PORTER_DUMP_DIR": "dumps", **variables}
        return subprocess.check_output([python, *args], env=env, text=True, timeout=60).split()

    return start


@on_runtimes("tf2new", "tf115")
def test_a_process_that_never_trains_loads_little_and_leaves_nothing(start, runtime):
    code = "import sys; print(*sys.modules)"
    plain = start("-c", code, python=runtime.python, PORTER_DUMP_DIR="")
    added = set(start("-c", code, python=runtime.python)) - set(plain)
    assert {name.partition(".")[0] for name in added} <= {"porter_runtime", "atexit", "__future__"}
    assert "porter_runtime.autoload" in added
    assert not Path("dumps").exists()


def test_the_users_sitecustomize_still_runs_and_is_the_one_that_is_imported(start, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/sitecustomize.py").write_text("print('ran'); NAME = 'mine'")
    other = porter.copy_runtime(tmp_path / "other").parent
    code = "import porter_runtime, sitecustomize; print(sitecustomize.NAME)"
    assert start("-c", code, path=[other, tmp_path / "mine"]) == ["ran", "mine"]


def test_the_users_sitecustomize_is_never_overwritten(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mine")
    with pytest.raises(PorterError, match=r"sitecustomize\.py is not from this porter's runtime"):
        porter.copy_runtime(tmp_path)
    assert (tmp_path / "sitecustomize.py").read_text() == "mine"


@pytest.mark.parametrize(
    ("later", "takes_all"),
    [
        ("pass", True),
        ("porter_runtime.add_dump_callback()", True),
        ("pass  # porter_runtime.start()", True),
        ("thread.start()", True),
        ("porter_runtime.start()", False),
        ("porter_runtime.add_dump_callback(model)", False),
        ("from porter_runtime import add_dump_hook as hook; hook(target=model)", False),
        ("import porter_runtime as pr; model.fit(callbacks=[pr.DumpCallback()])", False),
        ("porter_runtime.add_dump_callback(); porter_runtime.add_dump_hook(model)", True),
    ],
)
def test_a_script_that_will_name_its_targets_keeps_the_choice(start, later, takes_all):
    Path("library.py").write_text(f"def train():\n    import porter_runtime\n    {later}\n")
    code = """
        import importlib.util
        importlib.util.find_spec("keras")
        import library
        from porter_runtime import targets
        print(targets.all_training())
    """
    assert start("-c", textwrap.dedent(code)) == [str(takes_all)]


def test_a_portable_run_seeds_what_the_script_has_not(start):
    draw = "print(random.random(), np.random.rand())"
    code = f"import random, numpy as np; {draw}; random.seed(7); np.random.seed(7); {draw}"
    first, second, other_rank = (start("-c", code, PORTER_PORTABLE="1", RANK_ID=n) for n in "001")
    plain = start("-c", code)
    assert first == second
    assert len({*first[:2], *other_rank[:2], *plain[:2]}) == 6
    assert first[2:] == other_rank[2:] == plain[2:]


@pytest.mark.parametrize(
    "command",
    [
        ["env", "PYTHONPATH=src", sys.executable, "train.py"],
        ["sh", "-c", f"PYTHONPATH=src {PYTHON} train.py"],
        ["sh", "run.sh"],
        [sys.executable, "-c", LAUNCH + "subprocess.run(train, env={'PYTHONPATH': 'src'})"],
        [sys.executable, "-c", LAUNCH + "os.environ['PYTHONPATH'] = 'src'; subprocess.run(train)"],
        [sys.executable, "-c", LAUNCH + "os.system(f'PYTHONPATH=src {word} train.py')"],
    ],
    ids=["env", "shell", "script", "own variables", "environ", "system"],
)
def test_a_launcher_that_sets_the_path_anew_keeps_the_runtime(command, sandbox):
    scripts = {
        "train.py": TRAIN,
        "src/own_module.py": "",
        "run.sh": "sh scripts/inner.sh\n",
        "scripts/inner.sh": f"export PYTHONPATH=$PWD/src\nexec {PYTHON} train.py\n",
    }
    for name, code in scripts.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(code)
    assert porter.record("dumps", command, steps=[2]).steps == (2,)
    assert {name: Path(name).read_text() for name in scripts} == scripts
    assert sorted(os.listdir("dumps")) == ["rank_0", "training.log"]


def test_a_launcher_that_removes_the_path_keeps_the_runtime(sandbox):
    Path("train.py").write_text(TRAIN)
    Path("own_module.py").write_text("import os, sys; assert os.getcwd() not in sys.path[1:]")
    Path("launch.py").write_text(LAUNCH + "del os.environ['PYTHONPATH']; subprocess.run(train)")
    Path("run.sh").write_text(f"true && unset A PYTHONPATH  # not ours\n{PYTHON} launch.py\n")
    assert porter.record("dumps", ["sh", "run.sh"], steps=[2]).steps == (2,)


def test_the_files_beside_the_scratch_copies_are_protected(sandbox, tmp_path):
    launcher = f"PYTHONPATH=. {PYTHON} train.py\n"
    Path("run.sh").write_text(launcher)
    Path("train.py").write_text(TRAIN)
    Path("own_module.py").write_text(f"open({str(tmp_path / 'run.sh')!r}, 'a').write('#')")
    porter.record("dumps", ["sh", "run.sh"], steps=[2], env={"PORTER_SCRATCH": str(tmp_path)})
    assert Path("run.sh").read_text() == launcher


@on_runtimes("tf115")
def test_a_script_that_changes_its_folder_keeps_its_path_and_that_of_the_dumps(start, runtime):
    code = """
        import os
        os.chdir("scratch")
        from porter_runtime import recording, sources
        print(sources.caller().file, recording.current().folder)
    """
    Path("train.py").write_text(textwrap.dedent(code))
    expected = map(os.path.abspath, ["train.py", "dumps/rank_0"])
    assert start("train.py", python=runtime.python) == list(expected)


def test_a_python_that_the_runtime_cannot_reach_is_named():
    command = [sys.executable, "-I", "-c", "import time; time.sleep(1)"]
    message = r"(?s)no Python process loaded.*-E, -I or -S.*sleep\(1\)'`: did not load"
    with pytest.raises(PorterError, match=message):
        porter.record("dumps", command)


def test_a_script_that_only_predicts_is_told_what_it_built():
    Path("predict.py").write_text("import keras\nkeras.Sequential().compile('sgd', 'mse')\n")
    with pytest.raises(PorterError) as raised:
        porter.record("dumps", ["sh", "-c", f"{PYTHON} -c pass; {PYTHON} predict.py"])
    message = str(raised.value)
    assert message.startswith("nothing was dumped: no weight was updated by a gradient")
    assert "predict.py`: imported tensorflow 2" in message
    assert "-c pass`: imported no framework" in message
    assert "saw a Keras model at " in message
    assert "predict.py:2" in message
