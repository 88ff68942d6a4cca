"""Limits, and runs that do not start from the same state."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import porter
from porter.errors import PorterError
from tests.support.runtimes import on_runtimes

RESUMED = r"second run resumed .*{}.*\{{run\}}"
CORE = """\
import porter_runtime
from porter_runtime import recording
from porter_runtime.labels import Label
from porter_runtime.step import Step
porter_runtime.start()
record = recording.current()
def step(value=1.0, role="loss"):
    tapped = Step()
    tapped.tap(Label("w", role), value)
    record.end_step(tapped)
"""


def test_both_runs_start_from_the_same_state(train, sandbox):
    assert porter.verify([*train, "--checkpoints", "saved"])
    assert not Path("saved").exists()


def test_in_place_the_command_writes_as_usual_and_the_verdict_says_so(train):
    result = porter.verify([*train, "--checkpoints", "saved"], in_place=True)
    assert result.first_divergence.kind == "initial_weights"
    assert "the second run could read the files that the first one wrote" in result.notes[-1]
    assert Path("saved/kernel.npy").exists()


def test_each_run_gets_a_fresh_folder(train, scratch):
    command = [*train, "--checkpoints={run}/saved"]
    assert porter.verify(command)
    assert (os.listdir(), os.listdir(scratch)) == (["scratch"], [])
    porter.record("gpu", command)
    assert Path("gpu/output/saved/kernel.npy").exists()
    assert porter.verify(command, against="gpu")


def test_a_checkpoint_that_both_runs_load_is_no_obstacle(train):
    porter.record("earlier", [*train, "--checkpoints", "saved"], in_place=True)
    command = [*train, "--checkpoints", "saved", "--fault", "gradient"]
    assert porter.verify(command, steps=[2]).verdict == "fail"


@pytest.mark.parametrize("steps", ["step(2.0)", ""])
def test_an_adapter_can_report_that_it_resumed(train, steps):
    code = f"""
import os
if os.path.exists("model"):
    record.resumed(10, "model/ckpt-10")
    {steps}
else:
    os.mkdir("model")
    step()
"""
    command = [sys.executable, "-c", CORE + code]
    porter.record("gpu", command, steps=[0])
    no_step = r"resumed from model/ckpt-10 and had no step left.*\{run\}"
    message = RESUMED.format("model/ckpt-10 at step 10") if steps else no_step
    with pytest.raises(PorterError, match=message):
        porter.verify(command, steps=[0], in_place=True)
    with pytest.raises(PorterError, match="this run resumed" if steps else no_step):
        porter.verify(command, against="gpu")


@on_runtimes("tf2new", "tf115")
def test_an_unseeded_script_does_not_pass_by_restoring_its_first_weights(train, runtime):
    code = """
import tensorflow.compat.v1 as tf
with tf.Graph().as_default(), tf.Session() as session:
    weight = tf.Variable(tf.random.normal([3]))
    saver = tf.train.Saver()
    if tf.train.latest_checkpoint("model"):
        saver.restore(session, "model/start")
    else:
        session.run(weight.initializer)
        saver.save(session, "model/start")
    step(session.run(weight), "initial_weight")
"""
    assert not porter.verify([runtime.python, "-c", CORE + code], steps=[0])


def test_the_time_limit_ends_the_run_and_removes_its_scratch(train, scratch):
    code = "(record.scratch() / 'model').touch(); import time; time.sleep(600)"
    with pytest.raises(PorterError, match=r"time limit of 1\.5 s"):
        porter.record("gpu", [sys.executable, "-c", CORE + code], timeout=1.5)
    assert os.listdir(scratch) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_bytes": 2000}, "step 1.*limit of 2,000 bytes"),
        ({"tensors": "gard_*"}, r"no tensor's name matches gard_\*"),
        ({"steps": [50], "full": True}, "ended after step 11, before step 50"),
        ({"timeout": 0}, "time limit is"),
        ({"max_bytes": "1GB"}, "size limit is"),
        ({"tensors": ""}, "a tensor filter is"),
        ({"backend": "gpu"}, "back end is one of"),
        ({"steps": range(10**12)}, "at most"),
    ],
)
def test_limits_and_bad_options_give_no_verdict(train, options, message):
    with pytest.raises(PorterError, match=message):
        porter.verify(train, **options)


@pytest.mark.parametrize(
    ("code", "options", "message"),
    [
        ("", {}, "the script chooses what is dumped.*none of its targets trained"),
        ("step()", {"full": True}, "final weights were not written"),
        ("record.on_finish(lambda: 1 / 0); step()", {"full": True}, "final weights: division"),
        (
            "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000));"
            "print('x' * 2999); step([0.0] * 999)",
            {},
            "the runtime ended the run: cannot write step 0",
        ),
    ],
    ids=["no step", "no final weights", "failing final weights", "no room, even in the log"],
)
def test_an_incomplete_run_gives_no_verdict(code, options, message):
    with pytest.raises(PorterError, match=message):
        porter.verify([sys.executable, "-c", CORE + code], **options)


def test_a_full_disk_is_named_when_the_script_dies_of_it(monkeypatch):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
    with pytest.raises(PorterError, match=r"The disk that holds .* is full"):
        porter.verify([sys.executable, "-c", "raise SystemExit(1)"])


def test_a_filter_that_hides_the_final_weights_is_warned_of(train):
    warning = ("the filter leaves out every final weight: add final_* to it",)
    assert porter.record("gpu", train, full=True, tensors="loss").warnings == warning
    assert porter.verify(train, against="gpu").warnings == warning


def vendor(size, then=""):
    """A run whose only dumps are a vendor's file of this size, if any."""
    code = f"""
if {size}:
    folder = recording.current().folder / "ascend" / "0"
    folder.mkdir(parents=True)
    (folder / "MatMul.dense.1.2.3").write_bytes(bytes({size}))
{then}
recording.current().end_step()
"""
    return [sys.executable, "-c", CORE + code]


def test_a_vendors_dumps_that_cannot_be_read_give_no_verdict(train):
    recording = porter.record("npu", vendor(5000), steps=[0], backend="ascend")
    assert (recording.tensor_count, recording.warnings) == (0, ())
    assert recording.size > 5000
    with pytest.raises(PorterError, match="no tensors that `verify` can read"):
        porter.verify(vendor(5000), steps=[0], backend="ascend")


@pytest.mark.parametrize("factor", [1, 2])
def test_a_vendors_dumps_are_compared_too(script, factor):
    command = script(f"""
        write_recording(DIR, {{0: {{"x": 1.0}}}}, backend="tfdbg_ascend")
        save(Path(DIR, "rank_0/tfdbg_ascend/step_0/Mul.0.1.npy"), {factor}.0 if SECOND else 1.0)
    """)
    porter.record("npu", command, steps=[0], backend="tfdbg_ascend")
    for options in ({"against": "npu"}, {"backend": "tfdbg_ascend", "steps": [0], "tensors": "x"}):
        statuses = {it.name: it.status for it in porter.verify(command, **options).tensors}
        assert statuses == {"x": "pass", "tfdbg_ascend_Mul": "pass" if factor == 1 else "fail"}
    porter.record("gpu", script("dump(x=1.0)"), steps=[0])
    with pytest.raises(PorterError, match="npu holds files of the tfdbg_ascend back end"):
        porter.compare("gpu", "npu")


def test_a_back_end_that_wrote_nothing_is_not_passed_over(train):
    with pytest.raises(PorterError, match="nothing was dumped: the ascend back end wrote no files"):
        porter.record("npu", vendor(0), steps=[0], backend="ascend")
    (warning,) = porter.record("cpu", train, backend="ascend").warnings
    assert warning.startswith("the ascend back end wrote no files")
    with pytest.raises(PorterError, match="so there is no verdict"):
        porter.verify(train, backend="ascend")


def test_the_size_limit_holds_for_a_vendors_dumps(train):
    command = vendor(50_000, then="import time; time.sleep(600)")
    with pytest.raises(PorterError, match="limit of 9,000 bytes"):
        porter.record("npu", command, backend="ascend", max_bytes=9000, timeout=60)
