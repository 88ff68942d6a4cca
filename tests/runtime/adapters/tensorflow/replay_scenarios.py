"""Steps with and without faults, for test_replay.py. A marker names the line of each fault."""

import functools

import numpy as np
import replaying
import tensorflow as tf

layers = tf.keras.layers


def batches(count=2):
    """Unseeded, so that the replay's own data is not the recorded one."""
    return np.random.randn(16 * count, 12).astype("f"), np.random.randn(16 * count, 4).astype("f")


def short_gradient(x, factor):
    return tf.custom_gradient(lambda x: (tf.identity(x), lambda dy: dy * factor))(x)  # gradient


def matmul(a, b, variant):
    half = {"float16": tf.float16, "bfloat16": tf.bfloat16}.get((variant or "").split("_")[0])
    if half:  # A device that rounds the operands, of which the tensors show nothing
        a, b = (it + tf.stop_gradient(tf.cast(tf.cast(it, half), "float32") - it) for it in (a, b))
    return tf.matmul(a, b)


class Net(tf.keras.Model):
    def __init__(self, variant):
        super().__init__()
        self.variant = variant or ""
        self.first = layers.Dense(32, activation="relu")
        momentum = 0.9 if variant == "average" else 0.99
        self.norm = layers.BatchNormalization(momentum=momentum)  # average
        self.scale = layers.LayerNormalization(epsilon=0.01 if variant == "two" else 0.001)  # norm
        self.drop = layers.Dropout(0.5 if variant == "rate" else 0.25)  # rate
        self.left, self.right = layers.Dense(32), layers.Dense(32)
        self.head = layers.Dense(4)

    def call(self, x, training=True):
        x = self.scale(self.norm(self.first(x), training=True))
        x = tf.nn.leaky_relu(x, 0.21 if self.variant.endswith(("slope", "two")) else 0.2)  # slope
        if self.variant == "extra":
            x = x * 1.01  # extra
        left = self.left(short_gradient(x, 0.9) if self.variant == "gradient" else x)
        scores = matmul(left, tf.transpose(self.right(x)), self.variant)
        x = x + matmul(tf.nn.softmax(scores / 32), x, self.variant)
        return self.head(self.drop(x, training=True))


def optimizer(variant):
    return tf.keras.optimizers.Adam(epsilon=1e-3 if variant == "update" else 1e-7)  # update


def fit(variant):
    model = Net(variant)
    model.compile(optimizer(variant), "mse")
    model.fit(*batches(), batch_size=16, verbose=0)


def eager(variant, compiled=lambda step: step):
    model, update = Net(variant), optimizer(variant)

    @compiled
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x) - y))
        weights = model.trainable_weights
        update.apply_gradients(zip(tape.gradient(loss, weights), weights))

    for _ in range(2):
        step(*batches(1))


def function(variant):
    eager(variant, tf.function)


class HalfDense(layers.Dense):
    """A port's own class, which rounds like a device."""

    def call(self, x):
        x, kernel = (tf.cast(tf.cast(it, tf.bfloat16), "float32") for it in (x, self.kernel))
        return self.activation(tf.matmul(x, kernel) + self.bias)  # inside


def fused(variant):
    """The wrong activation is in the same layer as a product, and is smaller than its rounding."""
    gelu = functools.partial(tf.nn.gelu, approximate="tanh" in (variant or ""))
    dense = HalfDense if "half" in (variant or "") else layers.Dense
    model = tf.keras.Sequential(
        [
            dense(64, activation=gelu),  # fused
            dense(4),
        ]
    )
    model.compile("sgd", "mse")
    model.fit(*batches(), batch_size=16, verbose=0)


def long_sums(variant):
    """A CPU adds up a filter's gradient in the type of the layer."""
    policy = variant and tf.keras.mixed_precision.Policy(variant)
    model = tf.keras.Sequential([layers.Conv2D(8, 3, dtype=policy), layers.Dense(1)])
    model.compile("sgd", "mse")
    images = np.random.randn(32, 34, 34, 3).astype("f")
    model.fit(images, np.ones((32, 32, 32, 1), "f"), batch_size=16, verbose=0)


def overflowing(variant):
    weights = tf.Variable(tf.ones([12, 4]) * (np.nan if variant == "before" else 1))
    for _ in range(2):
        with tf.GradientTape() as tape:
            x = tf.exp(tf.matmul(tf.abs(batches(1)[0]) + 1, weights))
            if variant == "here":
                x = tf.cast(tf.cast(x, tf.float16), "float32")  # overflow
            loss = tf.reduce_mean(tf.math.log(x))
        weights.assign_sub(0.01 * tape.gradient(loss, weights))


if __name__ == "__main__":
    replaying.main(globals())
