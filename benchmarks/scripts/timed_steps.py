"""Times each step of a small convolutional network, in one style of TensorFlow, with no hook.

Usage: timed_steps.py STYLE STEPS. It prints TIMES and then, as JSON, the CPU seconds of each step
and the peak memory. There are no steps if this TensorFlow lacks the style.
This file must run on Python 3.7.
"""

import json
import resource
import sys
import tempfile
import time

import numpy as np
import tensorflow as tf

BATCH = 32
WIDTHS = (16, 32, 64)
DATA = np.random.RandomState(0)
X = DATA.normal(size=(BATCH, 32, 32, 3)).astype("float32")
Y = DATA.normal(size=(BATCH, 10)).astype("float32")
IS_TF_1 = tf.__version__.startswith("1.")
v1 = tf.compat.v1
ticks = []


def tick(*args, **kwargs):
    ticks.append(time.process_time())


def batches():
    return tf.data.Dataset.from_tensors((X, Y)).repeat()


def keras_model():
    layers = tf.keras.layers
    images = features = tf.keras.Input(X.shape[1:])
    for width in WIDTHS:
        features = layers.MaxPool2D()(layers.Conv2D(width, 3, activation="relu")(features))
    return tf.keras.Model(images, layers.Dense(10)(layers.Flatten()(features)))


def graph_loss(features, y):
    for width in WIDTHS:
        kernel = v1.get_variable(f"conv{width}", (3, 3, features.shape[-1], width))
        bias = tf.Variable(tf.zeros(width))
        features = tf.nn.bias_add(tf.nn.conv2d(features, kernel, 1, "VALID"), bias)
        features = tf.nn.max_pool2d(tf.nn.relu(features), 2, 2, "VALID")
    flat = tf.reshape(features, (BATCH, -1))
    out = flat @ v1.get_variable("dense", (flat.shape[-1], 10)) + tf.Variable(tf.zeros(10))
    return tf.reduce_mean((out - y) ** 2)


def keras_fit(steps):
    model = keras_model()
    model.compile("sgd", "mse")
    clock = tf.keras.callbacks.LambdaCallback(on_batch_end=tick)
    tick()
    model.fit(batches(), steps_per_epoch=steps, verbose=0, callbacks=[clock])


def keras_in_session(steps):
    v1.disable_eager_execution()
    keras_fit(steps)


def tape_loop(steps, compiled=lambda step: step):
    v1.enable_eager_execution()
    model, optimizer = keras_model(), tf.keras.optimizers.SGD(0.01)

    @compiled
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x) - y) ** 2)
        weights = model.trainable_weights
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))

    x, y = tf.constant(X), tf.constant(Y)
    tick()
    for _ in range(steps):
        step(x, y)
        tick()


def tape_function(steps):
    tape_loop(steps, tf.function)


def session_loop(steps):
    with tf.Graph().as_default(), v1.Session() as session:
        x, y = v1.placeholder("float32", X.shape), v1.placeholder("float32", Y.shape)
        train = v1.train.GradientDescentOptimizer(0.01).minimize(graph_loss(x, y))
        session.run(v1.global_variables_initializer())
        tick()
        for _ in range(steps):
            session.run(train, {x: X, y: Y})
            tick()


def estimator(steps):
    class Clock(v1.train.SessionRunHook):
        after_run = tick

    def model_fn(features, labels, mode):
        loss = graph_loss(features, labels)
        train = v1.train.GradientDescentOptimizer(0.01).minimize(loss, v1.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train)

    with tempfile.TemporaryDirectory() as folder:
        tick()
        tf.estimator.Estimator(model_fn, folder).train(batches, [Clock()], steps)


# Each style, and whether this TensorFlow has it.
STYLES = {
    "keras": (keras_fit, lambda: not IS_TF_1),
    "keras-session": (keras_in_session, lambda: not hasattr(tf.keras, "ops")),
    "tape": (tape_loop, lambda: True),
    "tape-function": (tape_function, lambda: True),
    "session": (session_loop, lambda: True),
    "estimator": (estimator, lambda: hasattr(tf, "estimator")),
}


def main(style, steps):
    train, is_available = STYLES[style]
    if is_available():
        train(int(steps))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print("TIMES", json.dumps({"seconds": np.diff(ticks).tolist(), "peak_memory": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
