"""Keras and tape training for test_keras_facts.py. Usage: keras_facts_scenarios.py NAME FLAVOUR.

A comment at the end of a line is the name by which the tests know that line.
"""

import importlib
import sys

import numpy as np
import porter_runtime
import tensorflow as tf

NAME, FLAVOUR = sys.argv[1:]
porter_runtime.start()
if FLAVOUR in ("tape", "function") and tf.__version__.startswith("1."):
    tf.enable_eager_execution()
keras = importlib.import_module("keras") if FLAVOUR == "standalone" else tf.keras
layers, optimizers = keras.layers, keras.optimizers
DATA = np.random.RandomState(0)
X = DATA.normal(size=(16, 4)).astype("float32")
Y = DATA.normal(size=(16, 2)).astype("float32")
BATCHES = [(X[row : row + 4], Y[row : row + 4]) for row in range(0, 16, 4)]


def error(y, out):
    return tf.reduce_mean(tf.square(tf.cast(out, tf.float32) - y))  # error


def update(model, optimizer, x, y):
    with tf.GradientTape() as tape:
        loss = error(y, model(x, training=True))
        scale = getattr(optimizer, "scale_loss", getattr(optimizer, "get_scaled_loss", None))
        target = scale(loss) if scale else loss
    gradients = tape.gradient(target, model.trainable_variables)
    gradients = getattr(optimizer, "get_unscaled_gradients", list)(gradients)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))


def train(model, optimizer, loss=error, step=update, callbacks=()):
    """Three epochs of four steps, in the style of the flavour."""
    if FLAVOUR in ("tape", "function"):
        porter_runtime.add_dump_hook(optimizer)
        step = tf.function(step) if FLAVOUR == "function" else step
        for x, y in BATCHES * 3:
            step(model, optimizer, x, y)
        return
    options = {"run_eagerly": True} if FLAVOUR == "eager" else {}
    porter_runtime.add_dump_callback(model)
    model.compile(optimizer, loss, **options)  # compile
    model.fit(X, Y, batch_size=4, epochs=3, shuffle=False, verbose=0, callbacks=list(callbacks))


def dense(units, name):
    return layers.Dense(units, name=name)  # helper


def linear():
    start = keras.initializers.Constant(0.25)
    return keras.Sequential([layers.Dense(2, kernel_initializer=start, input_shape=(4,), name="a")])


class Net(keras.Model):
    def __init__(self):
        super().__init__(name="model")
        self.a = dense(8, "a")  # a
        self.norm = layers.BatchNormalization(momentum=0.9, epsilon=0.01, name="norm")  # norm
        self.leak = layers.LeakyReLU(0.1, name="leak")
        self.b = dense(8, "b")
        self.c = dense(2, "c")

    def call(self, x, training=None):
        h = self.leak(self.norm(self.a(x), training=training))
        h = self.b(tf.nn.leaky_relu(h, 0.21))  # leaky_relu
        return self.c(tf.cast(tf.cast(h, tf.float16), tf.float32))


def layered():
    train(Net(), optimizers.Adam(0.01, 0.5, epsilon=0.001))  # adam


def functional():
    x = keras.Input((4,))
    functions = getattr(keras, "ops", tf.nn)
    h = functions.softplus(dense(3, "a")(x))  # softplus
    loss = keras.losses.Huber(delta=0.5)  # huber
    train(keras.Model(x, dense(2, "b")(h)), "sgd", loss)


class Warmup(getattr(optimizers, "schedules", tf.keras.optimizers.schedules).LearningRateSchedule):
    def __call__(self, step):
        return 0.01 * (tf.cast(step, tf.float32) + 1)


def scheduled():
    train(linear(), optimizers.SGD(Warmup()), "mse")


def decayed():
    train(linear(), getattr(optimizers, "legacy", optimizers).SGD(0.1, decay=0.5), "mse")


def called_back():
    halving = keras.callbacks.LearningRateScheduler(lambda epoch: 0.1 / 2**epoch)
    train(linear(), optimizers.SGD(1.0), callbacks=[halving])


def overflowing():
    """The first scales are too large for float32."""
    optimizer, scale = optimizers.SGD(optimizers.schedules.InverseTimeDecay(0.1, 1, 1)), 2.0**127
    mixed = keras.mixed_precision
    if hasattr(mixed, "LossScaleOptimizer"):
        optimizer = mixed.LossScaleOptimizer(optimizer, initial_scale=scale)
    else:
        dynamic = tf.train.experimental.DynamicLossScale(scale)
        optimizer = mixed.experimental.LossScaleOptimizer(optimizer, dynamic)
    Y[:] += 20
    train(linear(), optimizer)


def scaled_step(model, optimizer, x, y):
    with tf.GradientTape() as tape:
        loss = error(y, model(x))
        target = loss * 1000.0
    gradients = tape.gradient(target, model.trainable_variables)
    undo = {"by_hand": lambda g: g / 1000, "by_reciprocal": lambda g: 0.001 * g}
    gradients = list(map(undo.get(NAME, lambda g: g / 500), gradients))
    gradients, _ = tf.clip_by_global_norm(gradients, 0.1)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))
    return {"loss": loss}


class Scaled(keras.Sequential):
    def train_step(self, data):
        return scaled_step(self, self.optimizer, *data)


def by_hand():
    train(Scaled(linear().layers, name="model"), optimizers.SGD(0.1), step=scaled_step)


by_reciprocal = not_undone = by_hand


def minimized():
    model, sgd = linear(), optimizers.SGD(0.1)
    mixed = keras.mixed_precision
    if hasattr(mixed, "LossScaleOptimizer"):
        optimizer = mixed.LossScaleOptimizer(sgd)
    else:
        optimizer = mixed.experimental.LossScaleOptimizer(sgd, "dynamic")

    def step(model, optimizer, x, y):
        optimizer.minimize(lambda: error(y, model(x)), model.trainable_variables)

    train(model, optimizer, step=step)


class Positions(layers.Layer):
    def build(self, shape):
        self.table = self.add_weight(name="table", shape=(64, 4), initializer="ones")

    def call(self, x):
        return self.table[:4]


def sliced():
    train(
        keras.Sequential([Positions(name="rows", input_shape=(4,)), dense(2, "a")]),
        optimizers.SGD(),
    )


def late_generator():
    maker = keras.Sequential([layers.Dense(4, input_shape=(4,), name="make")], name="maker")
    critic = linear()
    both = keras.Sequential([maker, critic])
    first, second = optimizers.SGD(0.1), optimizers.SGD(0.01)  # generator
    if FLAVOUR in ("tape", "function"):
        porter_runtime.add_dump_hook(first)
        porter_runtime.add_dump_hook(second)

        def step_of(optimizer, weights):
            def step(x, y):
                with tf.GradientTape() as tape:
                    loss = error(y, both(x))
                optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))

            return tf.function(step) if FLAVOUR == "function" else step

        steps = step_of(first, critic.weights), step_of(second, maker.weights)
    else:
        critic.compile(first, "mse")
        both.compile(second, "mse")
        for model in (critic, both, maker):
            porter_runtime.add_dump_callback(model)
        steps = critic.train_on_batch, both.train_on_batch
    for number in range(40):
        if number == 20:
            maker.set_weights([np.full((4, 4), 0.5), np.zeros(4)])
        steps[number == 30](*BATCHES[0])


class Noisy(keras.Model):
    def __init__(self):
        super().__init__()
        self.drops = [layers.Dropout(0.1), layers.GaussianDropout(0.15)]  # dropouts
        self.frozen = layers.GRU(3, dropout=0.9, return_sequences=True)
        self.unused = layers.Dropout(0.8)
        self.rnn = layers.Bidirectional(layers.LSTM(1, dropout=0.2, recurrent_dropout=0.3))  # rnn
        self.attention = None
        if hasattr(layers, "MultiHeadAttention"):
            self.attention = layers.MultiHeadAttention(1, 2, dropout=0.5)  # attention

    def call(self, x, training=None):
        h = self.frozen(x[:, :2, None], training=False)
        for drop in self.drops:
            h = drop(h, training=training)
        h = self.unused(h, training=False)
        h = (keras.random if hasattr(keras, "ops") else keras.backend).dropout(h, 0.4)  # backend
        h = h if self.attention is None else self.attention(h, h, training=training)
        return self.rnn(h, training=training)


def noisy():
    other = keras.Sequential([layers.Dropout(0.7, input_shape=(4,))])
    other.predict(X, verbose=0)
    if FLAVOUR == "standalone":
        stack = [layers.Dropout(0.1, input_shape=(4,)), layers.GaussianDropout(0.15)]  # dropouts
        stack.append(layers.Lambda(lambda h: keras.backend.dropout(h[..., None], 0.4)))  # backend
        stack.append(layers.LSTM(2, dropout=0.2, recurrent_dropout=0.3))  # rnn
    train(keras.Sequential(stack) if FLAVOUR == "standalone" else Noisy(), optimizers.SGD())


def flagged():
    """Layers in a plain session."""
    on, off = (tf.placeholder(tf.bool, ()) for _ in range(2))
    h = tf.layers.dropout(tf.layers.dense(tf.constant(X), 2), 0.1, training=on)  # fed
    h = layers.Dropout(0.2)(h, training=on)  # fed
    h = layers.Dropout(0.6)(tf.layers.dropout(tf.layers.dropout(h, 0.7), 0.8, training=off))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(error(Y, h))
    with tf.Session() as session:
        porter_runtime.add_dump_hook(session)
        session.run(tf.global_variables_initializer())
        for _ in range(10):
            session.run(step, {on: True, off: False})


def lacking():
    model, optimizer = linear(), optimizers.SGD()
    if FLAVOUR == "fit":
        del sys.modules["tensorflow.python.autograph.impl.api"].ag_ctx
    else:
        del type(tf.function(abs))._clone
    train(model, optimizer)


def lacking_portable():
    del sys.modules["keras.engine.data_adapter"].TensorLikeDataAdapter
    train(linear(), optimizers.SGD())


globals()[NAME]()
