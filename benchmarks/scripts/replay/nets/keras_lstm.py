"""Masked LSTMs below a stack of dense layers."""

import tensorflow as tf
from planted import pick
from tensorflow.keras import layers, losses, optimizers

from . import data


def batch(rng, size):
    return data.sentences(rng, size), data.labels(rng, size)


def build():
    ids = tf.keras.Input((data.LENGTH,), dtype="int32")
    x = layers.Embedding(data.WORDS, 16, "glorot_uniform", mask_zero=True)(ids)  # fault: channel
    x = layers.LSTM(16, return_sequences=True)(x)  # fault: element
    x = layers.LSTM(24)(x)
    for _ in range(5):
        x = layers.Dense(48)(x)  # fault: input_gradient weight_gradient tail
        x = layers.LayerNormalization()(x)  # fault: epsilon
        x = layers.LeakyReLU(0.2)(x)  # fault: slope
        x = layers.Dropout(pick("dropout_rate", 0.2, 0.3))(x)  # fault: dropout_rate dropout_scale
    chances = layers.Dense(data.CLASSES, "softmax")(x)
    optimizer = optimizers.Adam(1e-3)  # fault: bias_correction
    return tf.keras.Model(ids, chances), losses.SparseCategoricalCrossentropy(), optimizer
