"""Trains each tape loop without and then with dumps, in one process, for test_tapes.py.

Usage: tapes_scenarios.py OUT NAME... Each leaves OUT/NAME/rank_0 and OUT/NAME/result.pkl.
"""

import os
import pickle
import random
import sys
import traceback
from pathlib import Path

import numpy as np
import porter_runtime
import tensorflow as tf

if tf.__version__.startswith("1."):
    tf.enable_eager_execution()

keras = tf.keras
layers = keras.layers
KERAS_3 = hasattr(keras, "ops")
RATE = 0.125
DATA = np.random.RandomState(0)
X = DATA.normal(size=(22, 4)).astype("float32")
Y = DATA.normal(size=(22, 2)).astype("float32")
TOKENS = DATA.randint(1, 7, size=(22, 3))


def batches(x=X):
    """Twelve steps, of which every sixth is short, and so is traced anew."""
    return tf.data.Dataset.from_tensor_slices((x, Y)).batch(4).repeat(2)


def hooked(optimizer=None):
    optimizer = optimizer or keras.optimizers.SGD(RATE)
    porter_runtime.add_dump_hook(optimizer)
    porter_runtime.add_dump_hook(optimizer)
    return optimizer


def mlp():
    hidden = layers.Dense(3, activation="tanh", name="hidden")  # line of hidden
    return keras.Sequential([hidden, layers.Dense(2, name="out")])


def noisy():
    stack = [layers.Dense(8), layers.BatchNormalization(), layers.Dropout(0.5), layers.Dense(2)]
    return keras.Sequential(stack)


def error(y, out):
    return tf.reduce_mean(tf.square(tf.cast(out, tf.float32) - y))


def make_step(model, optimizer, forward=None):
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = error(y, (forward or model)(x, training=True))
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return loss

    return step


def train(model, step, x=X):
    evaluate = tf.function(lambda x: model(x, training=False))
    seen = [(step(x, y).numpy(), evaluate(x[:2]).numpy().tobytes()) for x, y in batches(x)]
    return model.weights, seen


def eager():
    model = mlp()
    return train(model, make_step(model, hooked()))


def function():
    model = mlp()
    return train(model, tf.function(make_step(model, hooked())))


def compiled():
    model = mlp()
    return train(model, tf.function(make_step(model, hooked()), jit_compile=True))


def nested():
    model = mlp()
    step = tf.function(make_step(model, hooked(), tf.function(model)))
    return train(model, tf.function(lambda x, y: step(x, y)))


def forward_function():
    model = mlp()
    forward = tf.function(lambda x, training: model(x, training=training))
    return train(model, make_step(model, hooked(), forward))


def method():
    class Trainer:
        def __init__(self):
            self.model, self.optimizer = mlp(), hooked()

        @tf.function(input_signature=[tf.TensorSpec([None, 4]), tf.TensorSpec([None, 2])])
        def step(self, images, labels):
            with tf.GradientTape() as tape:
                loss = error(labels, self.model(images))
            weights = self.model.trainable_variables
            self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
            if loss > 1e6:  # needs AutoGraph
                loss = -loss
            return loss

    trainer = Trainer()
    return train(trainer.model, trainer.step)


def concrete():
    model = mlp()
    step = tf.function(make_step(model, hooked()))
    specs = tf.TensorSpec([None, 4]), tf.TensorSpec([None, 2])
    return train(model, step.get_concrete_function(*specs))


def warmed_up():
    model, optimizer = mlp(), keras.optimizers.SGD(RATE)
    step = tf.function(make_step(model, optimizer))
    step(X[:4], Y[:4])
    noise = tf.function(lambda: tf.random.uniform([]))
    noise()
    hooked(optimizer)
    return train(model, lambda x, y: step(x, y) + noise())


def range_loop():
    model, iterator = mlp(), iter(batches())
    model.build((None, 4))
    step = make_step(model, hooked())

    @tf.function
    def several(iterator):
        for _ in tf.range(4):
            step(*next(iterator))

    for _ in range(3):
        several(iterator)
    return model.weights, []


def dataset_loop():
    model = mlp()
    step = tf.function(make_step(model, hooked()))

    @tf.function
    def epochs(dataset):
        for x, y in dataset:
            step(x, y)

    epochs(batches())
    return model.weights, []


def branch():
    model, optimizer = mlp(), hooked()

    @tf.function
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = error(y, model(x))
        gradients = tape.gradient(loss, model.trainable_variables)
        if tf.math.is_finite(loss):
            optimizer.apply_gradients(zip(gradients, model.trainable_variables))
        return loss

    return train(model, step)


def indexed():
    model, optimizer = mlp(), hooked()
    for number in range(12):
        rows = slice(number % 6 * 4, number % 6 * 4 + 4)
        with tf.GradientTape() as tape:
            out = model(tf.constant(X[rows]))
            loss = keras.losses.MeanSquaredError()(Y[rows], out)
        weights = model.trainable_variables
        update = getattr(optimizer, "apply", lambda *both: optimizer.apply_gradients(zip(*both)))
        update(tape.gradient(loss, weights), weights)
    return model.weights, []


def scaled():
    model = mlp()
    optimizer = hooked(keras.mixed_precision.LossScaleOptimizer(keras.optimizers.SGD(RATE)))

    @tf.function
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = error(y, model(x))
            target = (optimizer.scale_loss if KERAS_3 else optimizer.get_scaled_loss)(loss)
        gradients = tape.gradient(target, model.trainable_variables)
        if not KERAS_3:
            gradients = optimizer.get_unscaled_gradients(gradients)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))
        return loss

    return train(model, step)


def minimize():
    model, optimizer = mlp(), hooked()
    model.build((None, 4))
    for x, y in batches():
        optimizer.minimize(lambda x=x, y=y: error(y, model(x)), model.trainable_variables)
    return model.weights, []


def sized_by_the_data():
    """TensorFlow cannot lift this initializer, and so runs the first call through a `cond`."""
    weights, optimizer = [], hooked()

    @tf.function
    def step(x, y):
        if not weights:
            weights.append(tf.Variable(tf.ones([4, 2]) / tf.norm(x)))
            weights.append(tf.Variable(tf.zeros([2])))
        with tf.GradientTape() as tape:
            loss = error(y, x @ weights[0] + weights[1])
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))

    for x, y in batches():
        step(x, y)
    return weights, []


def raw_variables():
    kernel = tf.Variable(tf.random.normal([4, 2]), name="kernel")  # line of kernel
    return kernel, tf.Variable(tf.zeros([2])), tf.Variable(1.0)


def raw():
    kernel, bias, gain = weights = raw_variables()
    optimizer = hooked(tf.compat.v1.train.GradientDescentOptimizer(RATE))
    for _, (x, y) in enumerate(batches()):
        optimizer.minimize(lambda x=x, y=y: error(y, gain * (x @ kernel + bias)), var_list=weights)
    return weights, []


def without_tape():
    kernel, bias, gain = weights = raw_variables()
    optimizer = hooked()

    @tf.function
    def step(x, y):
        loss = error(y, gain * (x @ kernel + bias))
        optimizer.apply_gradients(zip(tf.gradients(loss, list(weights)), weights))

    for x, y in batches():
        step(x, y)
    return weights, []


def dropout():
    model = noisy()
    return train(model, make_step(model, hooked()))


def dropout_function():
    model = noisy()
    return train(model, tf.function(make_step(model, hooked())))


def embedding():
    model = keras.Sequential([layers.Embedding(7, 3), layers.SimpleRNN(3), layers.Dense(2)])
    return train(model, tf.function(make_step(model, hooked())), TOKENS)


def two_optimizers():
    maker = keras.Sequential([layers.Dense(2, name="fc")], name="maker")
    judge = keras.Sequential([layers.Dense(1, name="fc")], name="judge")
    optimizers = hooked(), hooked()

    @tf.function
    def step(x, y):
        with tf.GradientTape() as first, tf.GradientTape() as second:
            fake = judge(maker(x))
            losses = error(1.0, fake), error(0.0, fake) + error(1.0, judge(y))
        weights = maker.trainable_variables, judge.trainable_variables
        gradients = first.gradient(losses[0], weights[0]), second.gradient(losses[1], weights[1])
        for index in range(2):
            optimizers[index].apply_gradients(zip(gradients[index], weights[index]))

    for x, y in batches().take(6):
        step(x, y)
    return maker.weights + judge.weights, []


def late_optimizer():
    model, late = mlp(), keras.optimizers.SGD(RATE)
    first, second = make_step(model, hooked()), tf.function(make_step(model, late))
    for x, y in batches().take(2):
        first(x, y)
    second(x, y)
    hooked(late)
    for _ in range(10):
        second(x, y)
    return model.weights, []


def saved():
    module = tf.Module()
    module.weights = kernel, bias, gain = raw_variables()
    module.forward = tf.function(lambda x: gain * (x @ kernel + bias))
    optimizer = hooked()
    for x, y in batches():
        with tf.GradientTape() as tape:
            loss = error(y, module.forward(x))
        optimizer.apply_gradients(zip(tape.gradient(loss, [kernel, bias]), [kernel, bias]))
    tf.saved_model.save(module, "saved")
    model = mlp()
    model.compile(hooked(), "mse")
    model.fit(X, Y, verbose=0, shuffle=False)  # not a tape loop, and so no steps
    loaded = tf.saved_model.load("saved")
    return module.weights, [loaded.forward(X[:4]).numpy().tobytes()]


def outcome(name):
    keras.backend.clear_session()
    getattr(keras.utils, "set_random_seed", random.seed)(1)
    np.random.seed(1)
    tf.compat.v1.set_random_seed(1)
    weights, seen = globals()[name]()
    draws = random.random(), np.random.rand(), tf.random.uniform([]).numpy()
    return {"weights": [weight.numpy().tobytes() for weight in weights], "seen": [*seen, draws]}


def main(out, *names):
    undumped = {name: outcome(name) for name in names}
    for name in names:
        os.environ["PORTER_DUMP_DIR"] = str(Path(out, name))
        porter_runtime.start()
        try:
            result = {"undumped": undumped[name], "dumped": outcome(name)}
        except Exception:
            result = {"error": traceback.format_exc()}
        Path(out, name, "result.pkl").write_bytes(pickle.dumps(result))
        # A process normally has one recording.
        porter_runtime.recording.current()._close()
        porter_runtime.recording.current().pid = None
        listener = porter_runtime.adapters.tf_tape.ADAPTER._listener
        receiver = listener._receiver
        receiver.__init__()
        listener._weights, listener._initial = receiver.weights, receiver.initial


if __name__ == "__main__":
    main(*sys.argv[1:])
