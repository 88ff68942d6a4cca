"""What is reported does not run, what is not reported does, and the fixes work."""

from pathlib import Path

import pytest

import porter
from tests.rules.logs.spellings import (
    IN_A_SESSION,
    PRINT,
    RUNS,
    SPELLINGS,
    STEPS,
    TRAIN,
    UNFIXABLE,
    estimator,
    session,
)
from tests.support.linting import codes, fixed
from tests.support.runtimes import on_runtimes
from tests.support.training import CASES

LOG = {"select": ["LOG"]}


def outputs(runtime, folder, scripts):
    """For each script, how often it printed, and its result."""
    for name, text in scripts.items():
        (folder / f"{name}.py").write_text(text)
    paths = (f"{name}.py" for name in scripts)
    output = runtime.run(Path(__file__).with_name("run_each.py"), *paths, cwd=folder).stdout
    return {
        name: (part.count("PRINTED"), part.partition("RESULT ")[2].splitlines()[0])
        for name, part in zip(scripts, output.split("\nSCRIPT ")[1:], strict=True)
    }


def with_fixes(folder, scripts):
    (folder / "fixing").mkdir()
    mended = {name: fixed(folder / "fixing", text, **LOG) for name, text in scripts.items()}
    return scripts | {
        f"{name}-fixed": text for name, text in mended.items() if text != scripts[name]
    }


@on_runtimes("tf115", "tf2new")
def test_every_spelling(runtime, tmp_path):
    spellings = SPELLINGS if runtime.name == "tf115" else IN_A_SESSION
    scripts = {name: script for name, (_, script) in spellings.items()}
    seen = outputs(runtime, tmp_path, with_fixes(tmp_path, scripts))
    for name, (verdict, _) in spellings.items():
        prints, result = seen[name]
        assert prints >= STEPS if verdict == RUNS else prints == 0, name
        if verdict not in (RUNS, UNFIXABLE):
            assert seen[f"{name}-fixed"] == (STEPS, result), name


@on_runtimes("tf115")
def test_the_cases(runtime, tmp_path):
    names = (
        "print-op-never-run",
        "legacy-print-result-discarded",
        "legacy-print-overridden-by-feed",
    )
    scripts = {name: (CASES / f"{name}.py").read_text() for name in names}
    for script in scripts.values():
        assert codes(tmp_path, script, **LOG) == ["LOG001"]
    seen = outputs(runtime, tmp_path, with_fixes(tmp_path, scripts))
    assert [seen[name][0] for name in names] == [0, 0, 0]
    for name in names[:2]:
        assert seen[f"{name}-fixed"] == (5, seen[name][1])


@on_runtimes("tf115", "tf2new")
def test_a_failing_assert_blocks_the_update(runtime, tmp_path):
    step = "sess.run([train_op, also], {x: np.ones([4, 2])})"
    guarded = f"with contextlib.suppress(tf.errors.InvalidArgumentError): {step}"
    lines = {
        "early": f"tf.Assert(loss < 0, [loss])\n{TRAIN}",
        "late": f"{TRAIN}\ntf.debugging.assert_less(loss, 0.0)",
        "elsewhere": f"def check():\n    tf.assert_negative(loss)\ncheck()\n{TRAIN}",
    }
    scripts = {
        name: session(f"import contextlib\n{text}").replace(step, guarded)
        for name, text in lines.items()
    }
    seen = outputs(runtime, tmp_path, with_fixes(tmp_path, scripts))
    for name in scripts:
        assert seen[name][1] != seen[f"{name}-fixed"][1] == "[[1.0], [2.0]]"


def run_ported(runtime, folder, script):
    after = fixed(folder, script, unsafe_fixes=True, **LOG)
    assert porter.check(folder, **LOG).findings == ()
    return after, runtime.run("train.py", cwd=folder, env=runtime.with_doubles())


# Stands in for the device: one line arrives on the channel, which then stays open and silent.
ONE_LINE = """
import time
from npu_bridge.estimator import npu_ops

open_channel = npu_ops._channel
def with_a_line(name, dtypes):
    queue = open_channel(name, dtypes)
    queue.enqueue(["FROM THE DEVICE"]).run()
    return queue
npu_ops._channel = with_a_line
"""


@on_runtimes("tf115")
def test_the_dequeue_thread_prints_and_lets_the_process_end(runtime, tmp_path):
    script = session(f"{ONE_LINE}{PRINT}\n{TRAIN}") + "time.sleep(1)\n"
    _, run = run_ported(runtime, tmp_path, script)
    assert (run.stderr.count("PRINTED"), run.stderr.count("FROM THE DEVICE")) == (STEPS, 1)


SCALARS_WRITTEN = """
import glob
for path in glob.glob("out/events.*.v2"):
    for event in tf.train.summary_iterator(path):
        for value in event.summary.value:
            print("SCALAR", value.tag, event.step, round(value.simple_value, 2))
"""


@on_runtimes("tf115")
def test_scalars_are_written_through_the_host_call(runtime, tmp_path):
    lines = f"""
    tf.summary.scalar("loss", loss)
    if w.trainable:
        tf.summary.scalar(name="rate", tensor=0.5)
    {PRINT}
    """
    script = estimator(lines).replace(
        "estimator = tf.estimator.Estimator(model_fn)",
        "from npu_bridge.estimator.npu import npu_config, npu_estimator\n"
        'config = npu_config.NPURunConfig(model_dir="out")\n'
        "estimator = npu_estimator.NPUEstimator(model_fn, config=config)",
    )
    after, run = run_ported(runtime, tmp_path, script + SCALARS_WRITTEN)
    assert "NPUEstimatorSpec(" in after
    assert run.stderr.count("PRINTED") == STEPS
    written = [line.split()[1:] for line in run.stdout.splitlines() if line.startswith("SCALAR")]
    assert [float(value) for tag, _, value in written if tag == "loss"] == pytest.approx(
        [9, 3.24, 1.17]
    )
    assert [value for tag, _, value in written if tag == "rate"] == ["0.5"] * STEPS
