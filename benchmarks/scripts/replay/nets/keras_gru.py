"""Dilated convolutions over a sequence, below a bidirectional GRU."""

import tensorflow as tf
from planted import pick
from tensorflow.keras import layers, losses, optimizers

from . import data


def batch(rng, size):
    return rng.normal(size=(size, data.LENGTH, 6)).astype("f4"), rng.random((size, 4), "f4")


def build():
    series = tf.keras.Input((data.LENGTH, 6))
    x = layers.GaussianNoise(0.1)(series)
    x = layers.Dense(16)(x)  # fault: weight_gradient
    for rate in (1, 2, 1, 2):
        y = layers.Conv1D(16, 2, padding="causal", dilation_rate=rate)(x)  # fault: channel
        y = layers.LayerNormalization(epsilon=pick("epsilon", 1e-4, 1e-2))(y)  # fault: epsilon
        y = layers.Activation("tanh")(y)  # fault: input_gradient
        y = layers.Dropout(0.2)(y)  # fault: dropout_rate dropout_scale
        x = layers.Add()([x, y])
    x = layers.Bidirectional(layers.GRU(12, return_sequences=True))(x)
    x = layers.GRU(16)(x)  # fault: element tail
    x = layers.Dense(4)(x)  # fault: saturation zeroed_gradient
    optimizer = optimizers.Adam(1e-3, amsgrad=True, clipvalue=0.1)  # fault: optimizer_epsilon
    return tf.keras.Model(series, x), losses.MeanAbsoluteError(), optimizer
