"""Updates that race with the gradients of earlier layers."""

import pytest

from tests.support.linting import codes, fixed
from tests.support.runtimes import on_runtimes

MODEL = """\
import hashlib
import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
data = np.random.RandomState(0)
h = x = tf.placeholder(tf.float32, [None, 64])
feed = {x: data.randn(64, 64)}
weights = [tf.Variable(data.randn(64, 64).astype("f") / 8), tf.Variable(np.eye(64, dtype="f"))]
for weight in weights:
    h = tf.tanh(tf.matmul(h, weight))
loss = tf.reduce_mean(tf.square(h - 1))
sgd = tf.train.GradientDescentOptimizer(0.1)
"""
RUN = """
for _ in range(10):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(100):
            session.run(train, feed)
        print(hashlib.md5(session.run(weights[0]).tobytes()).hexdigest())
"""
GRADIENTS = "gradients = tf.gradients(loss, weights)\n"
APPLY = "train = sgd.apply_gradients(zip(gradients, weights))"
BY_HAND = "train = [w.assign(w - 0.1 * g) for w, g in zip(weights, gradients)]"


@pytest.mark.parametrize(
    ("update", "races"),
    [
        (GRADIENTS + APPLY, True),
        (GRADIENTS + BY_HAND, True),
        (GRADIENTS + "gradients = [tf.clip_by_norm(g, 1) for g in gradients]\n" + APPLY, True),
        (GRADIENTS + "gradients = tf.tuple(gradients)\n" + APPLY, False),
        (GRADIENTS + "with tf.control_dependencies(gradients):\n    " + BY_HAND, False),
        (GRADIENTS + "tf.enable_resource_variables()\n" + APPLY, False),
        (GRADIENTS + "other = tf.gradients(h, weights)\n" + APPLY, False),
        (GRADIENTS + "train = sgd.minimize(loss)", False),
        ("train = sgd.apply_gradients(sgd.compute_gradients(loss))", False),
        ("train = sgd.minimize(loss + tf.norm(tf.gradients(loss, [x])[0]))", False),
    ],
)
def test_only_ungated_updates_are_reported(tmp_path, update, races):
    assert codes(tmp_path, MODEL + update + RUN, select=["RND024"]) == ["RND024"] * races


@on_runtimes("tf115", "tf215")
def test_fixed_script_ends_where_minimize_does(runtime, tmp_path):
    def results(script):
        (tmp_path / "run.py").write_text(script)
        return set(runtime.run("run.py", cwd=tmp_path).stdout.split())

    mended = fixed(tmp_path, MODEL + GRADIENTS + APPLY + RUN, select=["RND024"])
    assert "gate_gradients=True" in mended
    [expected] = results(MODEL + "train = sgd.minimize(loss)" + RUN)
    assert results(mended) == {expected}
