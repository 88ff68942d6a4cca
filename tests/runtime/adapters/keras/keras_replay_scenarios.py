"""Ways to train with Keras, for test_keras_replay.py. A marker names the line of each fault."""

import contextlib
import functools
from unittest import mock

import numpy as np
import replaying
import tensorflow as tf
from tensorflow.python.ops import gen_math_ops

keras = tf.keras
layers = keras.layers
IS_KERAS_3 = hasattr(keras, "ops")


def floats(*shape):
    """Unseeded, so that the replay's own data is not the recorded one."""
    return np.random.randn(16, *shape).astype("f")


def fit(model, x, y=None, optimizer="adam", loss="mse", fitting=(), **options):
    model.compile(optimizer, loss, **options)
    y = floats(model.output_shape[-1]) if y is None else y
    model.fit(x, y, batch_size=8, verbose=0, **dict(fitting))


def stack(shape, *parts, dtype="float32"):
    return keras.Sequential([keras.Input(shape, dtype=dtype), *parts])


def half_products(variant):
    """A device that rounds the operands of each matmul, also in loops and in gradients."""
    multiply = gen_math_ops.mat_mul

    def rounded(x):
        return x + tf.stop_gradient(tf.cast(tf.cast(x, "float16"), "float32") - x)

    def mat_mul(a, b, *args, **kwargs):
        return multiply(rounded(a), rounded(b), *args, **kwargs)

    is_half = "half" in (variant or "")
    return (
        mock.patch.object(gen_math_ops, "mat_mul", mat_mul) if is_half else contextlib.nullcontext()
    )


def recurrent(variant):
    gate = "tanh" if variant == "half_gate" else "sigmoid"
    model = stack(
        [6],
        layers.Embedding(9, 8, "glorot_uniform", mask_zero=True),
        layers.LSTM(8, return_sequences=True, dropout=0.2, recurrent_dropout=0.2),
        layers.GRU(8, recurrent_activation=gate),  # gate
        dtype="int32",
    )
    ids = np.random.randint(1, 9, (16, 6)) * (np.arange(6) < np.random.randint(2, 7, (16, 1)))
    with half_products(variant):
        fit(model, ids)


def my_gelu(x, slope):
    inner = x + 0.044715 * x**3
    gate = tf.tanh(slope * inner)  # gelu
    return 0.5 * x * (1 + gate)


def own_functions(variant):
    def halved(x):
        return x * (0.52 if variant else 0.5)  # lambda

    gelu = functools.partial(my_gelu, slope=0.7 if variant else 0.79788)
    last = layers.Dense(3, gelu if variant else "gelu")  # port
    fit(stack([4], layers.Dense(8, gelu), layers.Lambda(halved), last), floats(4))


def weighted(variant):
    """Dict inputs, a shared and a frozen layer, two outputs, and every kind of weight on a loss."""
    decay = keras.regularizers.L2(0.02 if variant else 0.01)  # decay
    shared = layers.Dense(
        6, kernel_regularizer=decay, kernel_constraint=keras.constraints.MaxNorm(0.5)
    )
    inputs = {name: keras.Input([4], name=name) for name in ("user", "item")}
    x = layers.concatenate([shared(it) for it in inputs.values()])
    x = layers.Dense(6, "tanh", activity_regularizer="l1")(layers.Dense(6, trainable=False)(x))
    model = keras.Model(inputs, [layers.Dense(1)(x), layers.Dense(3, "softmax")(x)])
    losses = [lambda y, guess: tf.abs(y - guess)[:, 0], "sparse_categorical_crossentropy"]
    model.compile("rmsprop", losses, loss_weights=[2, 0.6 if variant else 0.5])  # share
    targets, weights = [floats(1), np.arange(16) % 3], [abs(floats()), abs(floats())]
    data = {name: floats(4) for name in inputs}
    model.fit(data, targets, sample_weight=weights, batch_size=8, verbose=0)


class Sampler(layers.Layer):
    def call(self, mean):
        self.add_loss(0.1 * tf.reduce_mean(tf.square(mean)))
        return mean + 0.1 * tf.random.normal(tf.shape(mean))


class Gan(keras.Model):
    def __init__(self, variant):
        super().__init__()
        self.artist = stack([2], layers.Dense(6), Sampler(), layers.Dense(4))
        self.critic = stack([4], layers.Dense(6), layers.Dropout(0.2), layers.Dense(1))
        self.first = keras.optimizers.Adam(clipnorm=0.01)
        self.second = keras.optimizers.SGD(0.1, momentum=0.8 if variant else 0.9)  # momentum

    def train_step(self, real):
        noise = tf.random.normal((tf.shape(real)[0], 2))
        both = tf.concat([real, self.artist(noise)], 0)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.softplus(self.critic(both, training=True)))
        weights = self.critic.trainable_weights
        self.first.apply_gradients(zip(tape.gradient(loss, weights), weights))
        with tf.GradientTape() as tape:
            loss = tf.add_n([-tf.reduce_mean(self.critic(self.artist(noise))), *self.artist.losses])
        weights = self.artist.trainable_weights
        self.second.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return {"loss": loss}


def gan(variant):
    model = Gan(variant)
    model.compile()
    model.fit(floats(4), batch_size=8, verbose=0)


def small(variant):
    slope = layers.LeakyReLU(0.3 if variant == "slope" else 0.2)  # slope
    normalized = layers.Dense(8), layers.BatchNormalization()
    return stack([4], *normalized, slope, layers.Dropout(0.2), layers.Dense(3))


def dropout(variant):
    rate = 0.6 if variant else 0.2
    fit(stack([4], layers.Dense(64), layers.Dropout(rate)), floats(4))  # dropout


def compiled(variant):
    options = {} if tf.__version__.startswith("2.6.") else {"jit_compile": True}
    fit(small(variant), floats(4), **options)


def eagerly(variant):
    labels, weights = np.arange(16) % 3, {"class_weight": {0: 1.0, 1: 2.0, 2: 0.5}}
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    fit(small(variant), floats(4), labels, loss=loss, fitting=weights, run_eagerly=True)


def scaled(variant, is_mixed=True):
    keras.mixed_precision.set_global_policy("mixed_float16" if is_mixed else "float32")
    try:
        update = keras.optimizers.Adam(epsilon=1e-2 if variant == "epsilon" else 1e-7)  # epsilon
        if is_mixed:
            update = keras.mixed_precision.LossScaleOptimizer(update, initial_scale=2.0**10)
        fit(small(variant), floats(4), optimizer=update)
    finally:
        keras.mixed_precision.set_global_policy("float32")


def ported(variant):
    """The replay's script is the original, in float32."""
    scaled(variant, is_mixed=bool(variant))


def images(variant):
    """Without the fused kernel, Keras 2 updates the moving variance as Keras 3 does."""
    options = {"fused": False} if variant and not IS_KERAS_3 else {}
    augmenting = layers.RandomFlip(), layers.RandomCrop(3, 3), layers.GaussianNoise(0.1)
    normalized = layers.Conv2D(4, 3), layers.BatchNormalization(**options)
    fit(stack([4, 4, 3], *augmenting, *normalized, layers.Flatten()), floats(4, 4, 3))


def text(_):
    words = ["red", "green", "blue", "cyan"]
    vectorizer = layers.TextVectorization(vocabulary=words, output_sequence_length=4)
    pooling = layers.GlobalAveragePooling1D()
    model = stack([1], vectorizer, layers.Embedding(6, 4, mask_zero=True), pooling, dtype="string")
    fit(model, tf.constant([[" ".join(np.random.choice(words, 3))] for _ in range(16)]))


class Nested(layers.Layer):
    """Has dropout in a function, in a branch that runs, in one that does not, and in a loop."""

    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def call(self, x):
        def dropped(x):
            return tf.nn.dropout(tf.tanh(x), 0.25)

        def body(count, x):
            scaled = tf.custom_gradient(lambda x: (x + 0, lambda dy: dy * self.factor))
            return count + 1, dropped(scaled(x))

        x = tf.function(dropped)(x)
        x = tf.cond(tf.size(x) > 0, lambda: dropped(x), lambda: x)
        x = tf.cond(tf.size(x) < 0, lambda: dropped(x), lambda: x)
        return tf.while_loop(lambda count, _: count < 3, body, (0, x))[1]  # nested


def nested(variant):
    fit(stack([4], layers.Dense(32), Nested(0.9 if variant else 1.0)), floats(4))


def other_shape(variant, is_eager=False):
    """The recorded batches have other sizes and lengths than the replay's own."""
    model = stack([None, 4], layers.Dense(6), layers.GlobalMaxPooling1D(), layers.Dense(3))
    model.compile("adam", "mse", metrics=["mae"], run_eagerly=is_eager)
    for size, length in [(5, 7), (6, 3)] if variant else [(8, 4)] * 2:
        model.train_on_batch(floats(length, 4)[:size], floats(3)[:size])


def other_shape_eagerly(variant):
    other_shape(variant, is_eager=True)


if __name__ == "__main__":
    replaying.main(globals())
