"""Work that runs beside a training step: averages, summaries, prefetching and enqueuers."""

import pytest

from tests.support.linting import codes, findings, fixed
from tests.support.runtimes import on_runtimes

AVERAGED = """\
import hashlib
import tensorflow as tf

tf.set_random_seed(1)
made = tf.random.normal([4, 64])
for depth in range(6):
    made = tf.layers.dense(made, 64, tf.tanh)
loss, sgd = tf.reduce_mean(made), tf.train.GradientDescentOptimizer(0.1)
ema = tf.train.ExponentialMovingAverage(0.99)
{}
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(1000):
        session.run(train)
    averages = session.run([ema.average(weight) for weight in tf.trainable_variables()])
    print(hashlib.md5(b"".join(each.tobytes() for each in averages)).hexdigest())
"""
UPDATE = "update = sgd.minimize(loss)\n"
AVERAGE = "average = ema.apply(tf.trainable_variables())\n"
GROUP = "train = tf.group(update, average)"


@pytest.mark.parametrize(
    ("body", "fixes"),
    [
        (UPDATE + AVERAGE + GROUP, ["unsafe"]),
        (UPDATE + "average = ema.apply()\ntrain = [update, average]", ["unsafe"]),
        (
            UPDATE + "average = ema.apply([v for v in tf.trainable_variables()])\n" + GROUP,
            ["unsafe"],
        ),
        (UPDATE + AVERAGE + "with tf.control_dependencies([update]):\n    " + GROUP, ["unsafe"]),
        (AVERAGE + UPDATE + GROUP, [None]),
        (AVERAGE + "with tf.control_dependencies([average]):\n    " + UPDATE + GROUP, []),
        (UPDATE + "average = ema.apply(tf.nn.moments(made, [0]))\n" + GROUP, []),
        (UPDATE + "average = ema.apply([tf.add_n(tf.trainable_variables())])\n" + GROUP, []),
        (UPDATE + AVERAGE + "train = update\ntf.Session().run(average)", []),
    ],
)
def test_an_average_of_the_weights_must_be_ordered_with_the_update(tmp_path, body, fixes):
    assert [f.fix for f in findings(tmp_path, AVERAGED.format(body), select=["RND026"])] == fixes


@on_runtimes("tf115")
def test_fixed_averages_repeat(tmp_path, runtime):
    text = AVERAGED.format(UPDATE + AVERAGE + GROUP)
    assert fixed(tmp_path, text, select=["RND026"], unsafe_fixes=True) != text
    first, second = (runtime.run("train.py", cwd=tmp_path).stdout for _ in range(2))
    assert first == second != ""


SUMMARISED = """\
import tempfile, time
import tensorflow as tf
import tensorflow.contrib.slim as slim

batch = tf.data.Dataset.range(1, 10**6).make_one_shot_iterator().get_next()
weight = tf.Variable(1.0)
loss = tf.py_func(lambda n: time.sleep(0.01) or n, [tf.to_float(batch)], tf.float32) + 0 * weight
tf.losses.add_loss(loss)
tf.summary.scalar("seen", {seen})
train = slim.learning.create_train_op(loss, tf.train.GradientDescentOptimizer(0.1))
{run}
"""
SLIM = "print(slim.learning.train(train, tempfile.mkdtemp(), number_of_steps=300{}))"
SUPERVISED = "with tf.train.Supervisor({}).managed_session() as session:\n    session.run(train)"


@pytest.mark.parametrize(
    ("seen", "run", "expected"),
    [
        ("loss", SLIM.format(", save_summaries_secs=60"), ["RND025"]),
        ("loss", SLIM.format(", summary_op=None"), []),
        ("loss", "slim.learning.train(train, None)", []),
        ("tf.losses.get_total_loss()", SLIM.format(""), ["RND025"]),
        ("weight", SLIM.format(""), []),
        ("validation.get_next()", SLIM.format(""), []),
        ("loss", SUPERVISED.format("logdir='log'"), ["RND025"]),
        ("loss", SUPERVISED.format("logdir='log', save_summaries_secs=0"), []),
        ("loss", SUPERVISED.format(""), []),
        ("loss", "slim.learning.train(train, None)\ntf.train.Supervisor(logdir='other')", []),
        ("make_queue(batch).size()", SLIM.format(""), []),
    ],
)
def test_only_a_thread_that_needs_a_batch_is_reported(tmp_path, seen, run, expected):
    assert codes(tmp_path, SUMMARISED.format(seen=seen, run=run), select=["RND025"]) == expected


@on_runtimes("tf115")
def test_training_sees_every_batch_once_the_thread_is_off(tmp_path, runtime):
    text = SUMMARISED.format(seen="loss", run=SLIM.format(", save_summaries_secs=1"))
    fixed(tmp_path, text, select=["RND025"], unsafe_fixes=True)
    (tmp_path / "before.py").write_text(text)
    before, after = (runtime.run(name, cwd=tmp_path).stdout for name in ("before.py", "train.py"))
    assert float(before) > float(after) == 300


PREFETCHED = """\
import random
import numpy as np, tensorflow as tf
def rows():
    yield np.random.rand()
def noisy(row):
    return row + np.random.rand()
model = tf.keras.models.load_model("m")
for batch in tf.data.Dataset.{data}:
    model.train_on_batch(batch)
    print({draw})
"""
MAPPED = "range(9).map(lambda row: tf.numpy_function(noisy, [row], 'float'))"


@pytest.mark.parametrize(
    ("data", "draw", "expected"),
    [
        (MAPPED + ".prefetch(2)", "np.random.rand()", ["RND008"]),
        ("from_generator(rows, 'float').batch(2).prefetch(2)", "np.random.rand()", ["RND008"]),
        (MAPPED + ".prefetch(2)", "random.random()", []),
        ("range(9).map(noisy).prefetch(2)", "np.random.rand()", []),
        (MAPPED, "np.random.rand()", []),
    ],
)
def test_prefetching_races_with_a_loop_that_shares_the_generator(tmp_path, data, draw, expected):
    assert codes(tmp_path, PREFETCHED.format(data=data, draw=draw), select=["RND008"]) == expected


@pytest.mark.parametrize(
    ("row", "workers", "fixes"),
    [("np.random.rand()", 6, ["unsafe"]), ("np.random.rand()", 1, []), ("1", 6, [])],
)
def test_the_workers_of_an_enqueuer_race(tmp_path, row, workers, fixes):
    source = f"""
        import keras, numpy as np
        def rows():
            yield {row}
        queue = keras.utils.GeneratorEnqueuer(rows())
        queue.start(workers={workers})
        keras.Sequential().train_on_batch(next(queue.get()))
        """
    assert [f.fix for f in findings(tmp_path, source, select=["RND008"])] == fixes


@pytest.mark.parametrize("wrapper", ["", "NPULossScaleOptimizer"])
def test_a_wrapped_optimizer_of_the_script_races_with_its_own_counter(tmp_path, wrapper):
    source = f"""
        from npu_bridge.npu_init import *
        class Descent(tf.train.Optimizer):
            def apply_gradients(self, pairs, global_step=None):
                ops = []
                for gradient, weight in pairs:
                    ops.append(weight.assign(weight - rate * gradient))
                ops.append(global_step.assign(global_step + 1))
                return tf.group(*ops)
        step = tf.train.get_or_create_global_step()
        rate = tf.train.polynomial_decay(0.1, step, 1000)
        pairs = zip(tf.gradients(loss, weights), weights)
        train_op = {wrapper}(Descent()).apply_gradients(pairs, global_step=step)
        tf.Session().run(train_op)
        """
    assert codes(tmp_path, source, select=["RND017"]) == ["RND017"]
