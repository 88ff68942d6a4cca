"""Records small v1 graphs, each into a folder of its own: `graph_facts_scenarios.py OUT KIND`."""

import functools
import os
import sys
import traceback
from pathlib import Path

import numpy as np
import porter_runtime
import tensorflow.compat.v1 as tf
from porter_runtime import recording

IS_V1 = tf.__version__.startswith("1.")
HAS_LAYERS = hasattr(tf, "estimator")
SCENARIOS = {"plain": {}, "portable": {}, "eager": {}}
X = np.sin(np.arange(24, dtype="float32")).reshape(6, 4)


def scenario(kind="plain", when=True):
    def add(function):
        if when:
            SCENARIOS[kind][function.__name__] = function

    return add


def weight(name, *shape, **options):
    values = np.cos(np.arange(np.prod(shape), dtype="float32")).reshape(shape)
    return tf.get_variable(name, initializer=values, **options)


def model(change=lambda hidden: hidden):
    x = tf.placeholder(tf.float32, [None, 4], name="x")
    hidden = change(tf.nn.leaky_relu(tf.matmul(x, weight("first", 4, 4)), 0.25))
    hidden += tf.gather(weight("table", 3, 4), [0, 1, 1, 2, 0, 0])
    return tf.reduce_mean(tf.square(tf.matmul(hidden, weight("second", 4, 1))))  # the loss


def train(*ops, feeds=None):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        porter_runtime.add_dump_hook(session)
        for op in ops if len(ops) > 1 else ops * 2:
            session.run(op, {"x:0": X, **(feeds or {})})


def descent():
    return tf.train.MomentumOptimizer(0.01, 0.5)  # the optimizer


def by_hand(loss, undo, **options):
    pairs = descent().compute_gradients(loss, **options)
    return descent().apply_gradients((undo(tf.convert_to_tensor(g)), v) for g, v in pairs)


def wrapped(scale):
    return tf.train.experimental.MixedPrecisionLossScaleOptimizer(descent(), scale)


def dynamic(initial):
    return tf.train.experimental.DynamicLossScale(initial, increment_period=1)


def with_manager(loss, npu):
    from npu_bridge.estimator.npu.npu_loss_scale_optimizer import NPULossScaleOptimizer
    from tensorflow.contrib import mixed_precision

    kind = NPULossScaleOptimizer if npu else mixed_precision.LossScaleOptimizer
    manager = mixed_precision.ExponentialUpdateLossScaleManager(256, 1)
    return kind(descent(), manager).minimize(loss)


def with_fed_scale(loss):
    scale = tf.placeholder(tf.float32, name="scale")
    return by_hand(scale * loss, lambda g: g / scale)


SCALINGS = {
    "unscaled": lambda loss: descent().minimize(loss),
    "fixed": lambda loss: wrapped(1024).minimize(loss),
    "dynamic": lambda loss: wrapped(dynamic(64)).minimize(loss),
    "divided": lambda loss: by_hand(loss * 128, lambda g: g / 128),
    "multiplied": lambda loss: by_hand(100.0 * loss, lambda g: g * (1 / 100)),
    "seeded": lambda loss: by_hand(loss, lambda g: g / 128, grad_loss=tf.constant(128.0)),
    "fed": with_fed_scale,
    "not_undone": lambda loss: by_hand(loss * 128, lambda g: g / 64),
    "overflowing": lambda loss: wrapped(dynamic(2.0**127)).minimize(loss * 1e3),
}
if IS_V1:
    SCALINGS["contrib"] = functools.partial(with_manager, npu=False)
    SCALINGS["npu"] = functools.partial(with_manager, npu=True)
for name, scaling in SCALINGS.items():
    feeds = {"scale:0": 32} if name == "fed" else {}
    SCENARIOS["plain"][name] = lambda s=scaling, feeds=feeds: train(s(model()), feeds=feeds)


@scenario()
def fetched_penalty():
    loss = model()
    penalty = tf.nn.l2_loss(tf.trainable_variables()[0], name="penalty")
    train([descent().minimize(loss + penalty), penalty])


@scenario()
def two_losses():
    first = model()
    second = tf.square(first)
    train([descent().minimize(second), descent().minimize(first)])


@scenario()
def views():
    rows = tf.data.make_one_shot_iterator(tf.data.Dataset.from_tensors(X).repeat(2))
    x = rows.get_next()
    sizes = tf.shape(tf.placeholder_with_default(x, [None, None]))
    table = weight("table", 16, 4, use_resource=False)
    with tf.control_dependencies([tf.assert_less_equal(sizes[0], 16)]):
        part = tf.slice(table, [0, 0], [sizes[0], -1], name="part")
    part = tf.squeeze(tf.reshape(part, [1, sizes[0], 4], name="reshaped"), 0, name="squeezed")
    _, half = tf.split(table, 2, name="halves")
    chosen = tf.cond(sizes[0] > 0, lambda: half, lambda: half[:, ::-1])
    loss = tf.reduce_sum(tf.square(x + part + tf.identity(chosen, name="chosen")[:6]))
    with tf.control_dependencies([descent().minimize(loss)]):
        clip = tf.assign(table, tf.clip_by_value(table.read_value(), -9.0, 9.0))
    tf.placeholder(tf.float32, name="x")
    train([clip, table])


class Decaying(tf.train.Optimizer):
    def __init__(self, learning_rate):
        super().__init__(False, "Decaying")
        self.learning_rate = learning_rate
        self.weight_decay_rate = 0.01
        self.epsilon = 1e-6

    def apply_gradients(self, grads_and_vars, global_step=None, name=None):
        steps = [(v, tf.convert_to_tensor(g) + 0.01 * v) for g, v in grads_and_vars]
        return tf.group([v.assign(v - self.learning_rate * step) for v, step in steps])


@scenario()
def subclass():
    step = tf.train.get_or_create_global_step()
    optimizer = Decaying(tf.train.exponential_decay(0.01, step, 1, 0.5))  # the subclass
    with tf.control_dependencies([optimizer.minimize(model())]):
        count = step.assign_add(1)
    train(count)


@scenario()
def rivals():
    loss = model()
    first, table, second = tf.trainable_variables()
    rate = tf.placeholder(tf.float32, [])
    critic = tf.train.AdamOptimizer(rate, 0.5).minimize(loss, var_list=[second])
    maker = tf.train.RMSPropOptimizer(tf.Variable(0.25, False))  # the maker
    maker = maker.minimize(-loss, var_list=[first])
    table.assign_sub(tf.convert_to_tensor(tf.gradients(loss, table)[0]))  # never run
    tf.gradients(loss, first)
    train(*[critic] * 20, maker, critic, feeds={rate: 0.125})


@scenario()
def epochs():
    tf.placeholder(tf.float32, name="x")
    rows = tf.data.make_initializable_iterator(tf.data.Dataset.from_tensor_slices(X).batch(2))
    step = descent().minimize(tf.reduce_sum(rows.get_next() * weight("w", 4)))
    train(*[rows.initializer, step, step, step] * 2)


@scenario(when=HAS_LAYERS)
def estimator():
    def model_fn(features, mode):
        loss = tf.reduce_sum(features * weight("w", 4))
        step = descent().minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

    trainer = tf.estimator.Estimator(model_fn)
    porter_runtime.add_dump_hook(trainer)
    trainer.train(lambda: tf.data.Dataset.from_tensor_slices(X).repeat(), steps=3)
    trainer.train(lambda: tf.data.Dataset.from_tensor_slices(X).repeat(), max_steps=7)


def drop(x, rate):
    return tf.nn.dropout(x, rate=rate)  # the helper


@scenario("portable")
def dropouts():
    keep, training = tf.placeholder(tf.float32), tf.placeholder_with_default(False, [])

    def change(x):
        x = drop(x, 0.1)  # its caller
        x = tf.nn.dropout(x, keep)
        x = drop(x, tf.placeholder_with_default(0.3, []))
        x = tf.cond(training, lambda: tf.nn.dropout(x, keep / 2), lambda: drop(x, 0.9))
        x = drop(x, tf.cond(training, lambda: 0.5, lambda: 0.0))
        drop(x, 0.95)
        return drop(x, 0.0)

    train(descent().minimize(model(change)), feeds={keep: 0.8, training: True})


@scenario("portable", when=HAS_LAYERS)
def layer_dropouts():
    keep, training = tf.placeholder(tf.float32, []), tf.placeholder(tf.bool, [])

    def change(x):
        x = tf.layers.dropout(x, 0.1, training=training)
        x = tf.layers.dropout(x, 0.9, training=tf.logical_not(training))
        x = tf.layers.dropout(x, 0.95)
        x = tf.layers.dropout(x, 1 - keep / 2, training=True)
        x = tf.keras.layers.Dropout(0.3)(x, training=True)
        cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.BasicRNNCell(4), output_keep_prob=keep)
        return tf.nn.dynamic_rnn(cell, x[:, None], dtype=tf.float32)[0][:, 0]

    loss = model(change)
    train(descent().minimize(loss), feeds={keep: 0.8, training: True})


@scenario("portable", when=IS_V1)
def npu_dropout():
    from npu_bridge.estimator import npu_ops

    train(descent().minimize(model(lambda x: npu_ops.dropout(x, 0.9))))


@scenario("portable", when=HAS_LAYERS)
def whole_calls():
    def halved(x):
        return tf.cast(tf.tanh(tf.cast(x, tf.float16)), tf.float32)  # the branch

    def change(x):
        x = tf.layers.dense(x, 4, tf.nn.relu, name="dense")
        x = tf.layers.batch_normalization(x, momentum=0.9, epsilon=0.01, training=True, name="norm")
        x = tf.multiply(x, 0.125, name="eighth")
        return tf.cond(x[0, 0] > 0, lambda: halved(x), lambda: x, name="choice")

    train(descent().minimize(model(change)))


@scenario("eager", when=not IS_V1)
def taped():
    variable = tf.Variable(X)

    @tf.function
    def compiled(x):
        x = drop(x, 0.2)
        return drop(x, 0.2)

    compiled(drop(variable * 1, 0.9))
    with tf.GradientTape():
        compiled(drop(variable * 1, tf.constant(0.1)))
    recording.current().end_step()


def main(out, kind):
    if kind != "eager":
        tf.disable_eager_execution()
    os.environ.update(PORTER_FULL="1", PORTER_PORTABLE=str(int(kind != "plain")))
    for name, function in SCENARIOS[kind].items():
        if recording._current:
            recording._current._close()
            recording._current.pid = recording._current = None
        os.environ["PORTER_DUMP_DIR"] = str(out / name)
        porter_runtime.start()
        try:
            if kind == "eager":
                function()
            else:
                with tf.Graph().as_default():
                    function()
        except Exception:
            (out / name / "error.txt").write_text(traceback.format_exc())


main(Path(sys.argv[1]), sys.argv[2])
