"""Ways to train with Keras, for test_keras_replay.py. A marker names the line of each fault."""

import contextlib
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
        layers.LSTM(8, return_sequences=True, dropout=0.2),
        layers.GRU(8, recurrent_activation=gate),  # gate
        dtype="int32",
    )
    ids = np.random.randint(1, 9, (16, 6)) * (np.arange(6) < np.random.randint(2, 7, (16, 1)))
    with half_products(variant):
        fit(model, ids)


if __name__ == "__main__":
    replaying.main(globals())
