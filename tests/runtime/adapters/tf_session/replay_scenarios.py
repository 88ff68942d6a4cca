"""Graphs that a session trains, for `replaying`. A marker ends each line that may be faulty."""

import numpy as np
import replaying
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
tf.disable_resource_variables()


def scenario(build):
    """`build` gives what each step runs, or a function of the session and the feeds."""

    def train(variant):
        tf.disable_control_flow_v2()
        with tf.Graph().as_default():
            x = tf.placeholder(tf.float32, [None, 4, 6], "x")
            training = tf.placeholder_with_default(False, [], "training")
            step = build(x, training, variant)
            with tf.Session() as session:
                session.run([tf.global_variables_initializer(), tf.tables_initializer()])
                session.run(tf.local_variables_initializer())
                for _ in range(3):
                    feeds = {x: np.random.randn(16, 4, 6), training: variant != "inference"}
                    step(session, feeds) if callable(step) else session.run(step, feeds)

    return train


def weight(name, *shape, **options):
    return tf.get_variable(name, shape, initializer=tf.random_normal_initializer(0, 0.4), **options)


def dense(x, name, size=6, **options):
    return tf.tensordot(x, weight(name, x.shape[-1], size, **options), 1)


def loss_of(x):
    return tf.reduce_mean(tf.square(x - 0.5))


def off(variant, name, right=1.0):
    return right * 1.05 if variant == name else right


@scenario
def fed_branch(x, training, variant):
    rate, factor = 0.5 if variant == "rate" else 0.2, off(variant, "branch", 0.5)
    x = tf.layers.batch_normalization(tf.reshape(dense(x, "a"), [-1, 2, 2, 6]), training=training)
    x = tf.layers.dropout(x, rate, training=training)  # rate
    x = tf.cond(
        training,
        lambda: dense(x, "b") * factor,  # branch
        lambda: tf.tanh(dense(x, "c")),
    )
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        return tf.train.AdamOptimizer(0.01).minimize(loss_of(x))


@scenario
def computed_branch(x, training, variant):
    step, x = tf.train.get_or_create_global_step(), dense(x, "a")
    factor = off(variant, "choice")
    x = tf.cond(step < 1, lambda: tf.tanh(x) * factor, lambda: dense(x, "b"))  # choice
    return tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss_of(x), step)


@scenario
def loops(x, training, variant):
    cell = tf.nn.rnn_cell.LSTMCell(5, forget_bias=off(variant, "loop"))
    lengths = tf.fill(tf.shape(x)[:1], 3)
    x, state = tf.nn.dynamic_rnn(cell, dense(x, "a"), lengths, dtype=tf.float32)  # loop
    kernel = weight("b", 5, 5, use_resource=True)
    x = tf.map_fn(lambda row: tf.scan(tf.add, tf.matmul(row, kernel)), x)
    x = x * off(variant, "after")  # after
    return tf.train.AdamOptimizer(0.01).minimize(loss_of(x) + loss_of(state.c))


@scenario
def random_loop(x, training, variant):
    cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.GRUCell(5), 0.8)
    x, _ = tf.nn.dynamic_rnn(cell, dense(x, "a"), dtype=tf.float32)
    return tf.train.AdamOptimizer(0.01).minimize(loss_of(x))


@scenario
def functions(x, training, variant):
    tf.enable_control_flow_v2()
    cell = tf.nn.rnn_cell.GRUCell(5)
    with tf.variable_scope("net", use_resource=True):
        x, _ = tf.nn.dynamic_rnn(cell, dense(x, "a"), dtype=tf.float32)
        kernel, factor = weight("b", 5), off(variant, "if")
    x = tf.cond(training, lambda: x * kernel * factor, lambda: x)  # if
    return tf.train.AdamOptimizer(0.01).minimize(loss_of(x))


@scenario
def loss_scale(x, training, variant):
    loss = loss_of(dense(tf.tanh(dense(x, "a")), "b"))
    inner = tf.train.AdamOptimizer(off(variant, "scaled", 0.01))
    optimizer = tf.train.experimental.MixedPrecisionLossScaleOptimizer(inner, "dynamic")
    return optimizer.minimize(loss, tf.train.get_or_create_global_step())  # scaled


def keras(variant):
    tf.disable_control_flow_v2()
    layers, rate = tf.keras.layers, 0.5 if variant == "dropout" else 0.2
    with tf.Graph().as_default():
        inputs = layers.Input([4], dtype="int32")
        x = layers.Embedding(9, 6, mask_zero=True)(inputs)
        x = layers.LSTM(5, return_sequences=True, dropout=0.1)(x)
        x = layers.BatchNormalization(epsilon=0.01 if variant == "norm" else 0.001)(x)  # norm
        x = layers.Dropout(rate)(x)  # dropout
        model = tf.keras.Model(inputs, layers.GRU(3)(x))
        model.compile("adam", "mse")
        model.fit(np.random.randint(0, 9, (48, 4)), np.random.randn(48, 3), 16, verbose=0)


replaying.main(globals())
