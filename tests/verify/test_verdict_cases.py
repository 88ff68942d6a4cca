"""The cases in `fixtures/cases/verdicts`: each is recorded as it is, and again with PORTED=1."""

import linecache
import shutil

import pytest

import porter
from tests.compare.runs import text
from tests.support.forks import Job, outcome_of, run_jobs
from tests.support.runtimes import LOCAL, Runtime, on_runtimes
from tests.support.training import CASES

VERDICTS = CASES / "verdicts"
# The cases that are ported by running them on another version.
TARGETS = {
    "bessel-moving-variance": LOCAL,
    "gan-bias-before-bn": LOCAL,
    "keras-dict-inputs": "tf215",
}
RUNTIMES = {
    path.stem: line.removeprefix("# runtime: ")
    for path in sorted(VERDICTS.glob("*.py"))
    if (line := path.read_text().partition("\n")[0]).startswith("# runtime")
    and path.stem != "resumed-run"
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    """Gives a case's comparison. Each framework is imported once, for all of its runs."""
    folder = tmp_path_factory.mktemp("verdicts")
    porter.copy_runtime(folder)
    jobs = {}
    for case, runtime in RUNTIMES.items():
        for side, name in (("reference", runtime), ("candidate", TARGETS.get(case, runtime))):
            out = folder / f"{case}-{side}"
            variables = {"PORTER_DUMP_DIR": str(out), "PORTER_PORTABLE": "1", "PORTER_STOP": "1"}
            variables |= {"PORTER_FULL": "1"} if case.startswith("late-") else {}
            variables |= {"PORTED": "1"} if side == "candidate" else {}
            jobs.setdefault(name, []).append(Job(VERDICTS / f"{case}.py", [], variables, out))

    def verdict(case):
        for name in (RUNTIMES[case], TARGETS.get(case)):
            if name in jobs:
                env = Runtime(name).with_doubles({"PYTHONPATH": str(folder)})
                run_jobs(
                    Runtime(name),
                    "mindspore" if name == "ms" else "tensorflow",
                    jobs.pop(name),
                    env,
                )
        sides = [folder / f"{case}-{side}" for side in ("reference", "candidate")]
        for outcome in map(outcome_of, sides):
            assert outcome.status == 0, outcome.output[-3000:]
        return porter.compare(*sides)

    return verdict


def code_at(source):
    return linecache.getline(source.file, source.line)


@pytest.mark.runtimes
@pytest.mark.parametrize(
    "case", ["static-loss-scale", "added-op-shifts-names", "dynamic-loss-scale-nan", *TARGETS]
)
def test_a_healthy_port_passes(verdicts, case):
    comparison = verdicts(case)
    assert comparison.passed, text(comparison)
    assert comparison.coverage == 1


FAULTS = {
    "frozen-in-mixed-precision": (
        "update",
        0,
        "Adam(0.0)",
        "learning_rate is 0.0 in the candidate",
    ),
    "stops-early": ("length", 1, None, "the candidate ended after 1 step"),
    "generator-never-dumped": ("forward", 100, "g_step = ", "is -1 times the reference's"),
    "dropout-keep-prob": ("dropout_rate", 0, "npu_ops.dropout", "0.9 in the candidate, but 0.1"),
    "one-cast-loosens-all": ("forward", 0, "leaky_relu", "Rounding to float16 begins at Cast"),
    "slice-dumped-after-update": ("update", 0, "AdamOptimizer", "epsilon is 0.001 in the"),
    "fault-under-float16": ("forward", 0, "third = ", "Rounding to float16 begins at 0 "),
    "attention-excused": ("forward", 0, "MultiHeadAttention", "First divergence: attention"),
    "keras-functional-op": ("forward", 0, "leaky_relu", "between dense and dense_1"),
    "late-divergence": (
        "learning_rate",
        2001,
        "GradientDescent",
        "0.2 in the candidate, but 0.002",
    ),
    "late-overflow": ("overflow", 30, "Linear(16, 16)", "an overflow in the candidate"),
}


@pytest.mark.runtimes
@pytest.mark.parametrize("case", FAULTS)
def test_a_fault_is_named_and_no_advice_hides_it(verdicts, case):
    kind, step, code, said = FAULTS[case]
    comparison = verdicts(case)
    first = comparison.first_divergence
    assert first and (first.kind, first.step) == (kind, step), text(comparison)
    assert code is None or code in code_at(first.source), text(comparison)
    assert said in text(comparison)
    assert comparison.suggested_tolerance is None


@pytest.mark.runtimes
def test_a_slice_holds_its_value_from_before_the_update(verdicts):
    tensors = verdicts("slice-dumped-after-update").tensors
    assert next(it for it in tensors if it.name == "Slice").metrics.differing == 0


def test_a_resumed_run_is_blamed_on_its_dropout(tmp_path):
    script = shutil.copy(VERDICTS / "resumed-run.py", tmp_path)
    porter.fix(script)
    command = [Runtime(LOCAL).python, script]
    porter.record(tmp_path / "whole", command, full=True)  # Step 8 is only in its history.
    first = porter.verify(command, against=tmp_path / "whole", env={"PORTED": "1"}).first_divergence
    assert (first.name, first.step, first.kind) == ("drop", 8, "dropout_mask")


UNSCALING = """\
import os
import porter_runtime
import tensorflow as tf

porter_runtime.start()
weight = tf.Variable([1.0, 2.0])
optimizer = tf.keras.mixed_precision.LossScaleOptimizer(tf.keras.optimizers.Adam(epsilon=0.0))
porter_runtime.add_dump_hook(optimizer)

def step():
    with tf.GradientTape() as tape:
        loss = optimizer.get_scaled_loss(tf.reduce_sum(weight**2))
    gradients = tape.gradient(loss, [weight])
    if not os.environ.get("PORTED"):
        gradients = optimizer.get_unscaled_gradients(gradients)
    optimizer.apply_gradients(zip(gradients, [weight]))

step()
tf.function(step)()
"""


@on_runtimes("tf215")
def test_a_loss_scale_that_is_left_in_the_gradients_fails_under_adam(runtime, tmp_path):
    (tmp_path / "train.py").write_text(UNSCALING)
    command = [runtime.python, tmp_path / "train.py"]
    porter.record(tmp_path / "unscaled", command)
    result = porter.verify(command, against=tmp_path / "unscaled", env={"PORTED": "1"})
    reasons = [it.reason for it in result.tensors if it.status == "fail"]
    assert reasons == ["gradient_scale is 32768.0 in the candidate, but 1.0 in the reference"] * 2
