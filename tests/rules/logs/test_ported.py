import pytest

from tests.rules.logs.spellings import NAMED, TRAIN, UNDER, session
from tests.support.linting import codes, findings, fixed

LOG = {"select": ["LOG"]}
STAR = "from npu_bridge.npu_init import *\n"
PRINTING = session(NAMED + UNDER + TRAIN)
ESTIMATOR = """
from npu_bridge.npu_init import *

def write(step, loss):
    return [tf.contrib.summary.scalar("loss", loss, step=step)]

def forgetful(step, loss):
    tf.contrib.summary.scalar("loss", loss, step=step)

class Writer:
    def write(self, loss):
        return write(0, loss)

def model_fn(features, mode):
    loss = tf.reduce_mean(tf.layers.dense(features, 1))
    step = tf.train.get_global_step()
    {lines}
    train_op = tf.train.AdamOptimizer().minimize(loss, step)
    return {spec}(mode, loss=loss, train_op=train_op{more})

{kind}(model_fn, config=NPURunConfig(model_dir="out")).train(input_fn)
"""
PLAIN, PLAIN_SPEC = "tf.estimator.Estimator", "tf.estimator.EstimatorSpec"
SCALAR = 'tf.summary.scalar("loss", loss)'


def estimator(lines="", spec="NPUEstimatorSpec", kind="NPUEstimator", host_call=None):
    more = f", host_call={host_call}" if host_call else ""
    return ESTIMATOR.format(lines=lines, spec=spec, kind=kind, more=more)


def summary(tmp_path, script):
    return [(finding.code, finding.fix) for finding in findings(tmp_path, script, **LOG)]


def test_only_a_ported_session_needs_the_dequeue_thread(tmp_path):
    assert summary(tmp_path, PRINTING) == []
    assert summary(tmp_path, STAR + session(TRAIN)) == []
    assert summary(tmp_path, STAR + PRINTING) == [("LOG003", "unsafe")]


def test_a_dequeue_of_another_channel_does_not_count(tmp_path):
    other = 'npu_ops.outfeed_dequeue_op("train", [tf.float32], [()])\n'
    assert codes(tmp_path, STAR + other + PRINTING, **LOG) == ["LOG003"]


@pytest.mark.parametrize(
    ("spec", "kind", "expected"),
    [
        ("NPUEstimatorSpec", "NPUEstimator", []),
        (PLAIN_SPEC, "NPUEstimator", [("LOG004", "unsafe")]),
        ("NPUEstimatorSpec", PLAIN, [("LOG004", None)]),
        (PLAIN_SPEC, PLAIN, [("LOG004", None)]),
    ],
)
def test_estimator_prints_need_both_npu_classes(tmp_path, spec, kind, expected):
    assert summary(tmp_path, estimator("loss = tf.Print(loss, [loss])", spec, kind)) == expected
    assert summary(tmp_path, estimator("", spec, kind)) == []


@pytest.mark.parametrize(
    ("script", "fix"),
    [
        (estimator(SCALAR), "unsafe"),
        (estimator(SCALAR, PLAIN_SPEC), "unsafe"),
        (estimator(SCALAR, PLAIN_SPEC, PLAIN), None),
        (estimator(f"kept = {SCALAR}"), None),
        (estimator('tf.summary.histogram("x", features)'), None),
        (estimator(SCALAR, host_call="(write, [step, loss])"), None),
    ],
)
def test_estimator_summaries(tmp_path, script, fix):
    assert summary(tmp_path, script) == [("LOG006", fix)]


def test_a_histogram_stays_behind_and_is_still_reported(tmp_path):
    script = estimator(f'tf.summary.histogram("x", features)\n    {SCALAR}')
    after = fixed(tmp_path, script, unsafe_fixes=True, **LOG)
    assert 'host_scalars["loss"] = loss' in after
    (left,) = findings(tmp_path, after, **LOG)
    assert "histogram" in left.message


def test_summaries_of_a_program_that_is_not_ported_are_left_alone(tmp_path):
    script = estimator(SCALAR, PLAIN_SPEC, PLAIN).replace(STAR, "import tensorflow as tf\n")
    assert summary(tmp_path, script) == []


@pytest.mark.parametrize(
    ("host_call", "fault"),
    [
        ("write", "a pair"),
        ("(write, step, loss)", "a pair"),
        ("(write(step, loss), [step, loss])", "the function itself"),
        ("(write, loss)", "a list, a tuple or a dict"),
        ("(write, [loss])", "a list of 1 to a function that takes 2"),
        ("(Writer().write, [step, loss])", "a list of 2 to a function that takes 1"),
        ("(write, {'step': step, 'cost': loss})", "`cost`"),
        ("(write, {'step': step})", "does not give `loss`"),
        ("(forgetful, [step, loss])", "returns no ops"),
        ("(lambda x: tf.summary.scalar('x', x), [loss])", "writes nothing"),
        ("(write, (step, loss)) if features else None", None),
        ("[Writer().write, [loss]]", None),
        ("(lambda *all: write(*all), [step, loss])", None),
        ("(write, [step] + list(features.values()))", None),
        ("somewhere.host_call()", None),
    ],
)
def test_host_call(tmp_path, host_call, fault):
    found = findings(tmp_path, estimator(host_call=host_call), select=["LOG007"])
    assert [fault in finding.message for finding in found] == ([True] if fault else [])


@pytest.mark.parametrize("wrong", [{"spec": PLAIN_SPEC}, {"kind": PLAIN}])
def test_host_call_needs_both_npu_classes(tmp_path, wrong):
    script = estimator(host_call="(write, [step, loss])", **wrong)
    assert codes(tmp_path, script, **LOG) == ["LOG007"]
