"""What a graph op waits for, besides its arguments."""

import pytest

from porter.analysis.dataflow import ancestors

PRELUDE = "import tensorflow as tf\nx = tf.ones([2])\np = tf.print(x)\n"
UNDER = "with tf.control_dependencies([p]):\n    "
COLLECTED = "tf.add_to_collection(value=p, name=tf.GraphKeys.UPDATE_OPS)\n"


@pytest.mark.parametrize(
    ("source", "waits"),
    [
        *((f"{UNDER}y = {made}", True) for made in ("x + 1", "-x", "x > 0", "x[0]", "tf.abs(x)")),
        (f"{UNDER}y = x", False),
        (f"{UNDER}y = [x * 2][0]", True),
        (f"z = [x * 2]\n{UNDER}y = z[0]", False),
        (f"{UNDER}with tf.control_dependencies(None):\n        y = x + 1", False),
        ("with tf.control_dependencies([p]) if debug else tf.device(''):\n    y = -x", True),
        (f"{COLLECTED}y = tf.get_collection(key=tf.GraphKeys.UPDATE_OPS)", True),
        (f"{COLLECTED}y = tf.contrib.slim.learning.create_train_op(x, optimizer)", True),
        (f"{COLLECTED}y = optimizer.minimize(x)", False),
    ],
)
def test_control_inputs(trace, source, waits):
    traced = trace(f"{PRELUDE}{source}\ntf.group(y)\n")
    (printed,) = traced.calls("tensorflow.print")
    assert (printed in ancestors(traced.calls("tensorflow.group"))) == waits
