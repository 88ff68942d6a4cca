"""Inception blocks: parallel convolutions of several sizes, with pooling and a concatenation."""

import tensorflow as tf
from planted import pick
from tensorflow.keras import layers, losses, optimizers

from . import data


def batch(rng, size):
    return data.images(rng, size), data.labels(rng, size)


def unit(x, width, size):
    x = layers.Conv2D(width, size, padding="same")(x)  # fault: channel weight_gradient overflow
    x = layers.BatchNormalization(scale=False)(x)  # fault: epsilon moving_average
    return layers.ReLU(negative_slope=pick("slope", 0.1, 0.15))(x)  # fault: slope


def block(x, width):
    wide = unit(unit(x, width, (1, 3)), width, (3, 1))
    pooled = layers.AveragePooling2D(3, 1, "same")(x)  # fault: tail input_gradient
    return layers.Concatenate()([unit(x, width, 1), wide, unit(pooled, width, 1)])


def build():
    images = tf.keras.Input((12, 12, 3))
    x = layers.Conv2D(8, 3, padding="same")(images)  # fault: padding saturation
    x = layers.MaxPooling2D(2)(block(x, 6))  # fault: element
    x = layers.GlobalAveragePooling2D()(block(block(x, 8), 8))  # fault: sum_tail
    x = layers.Dropout(0.3)(x)  # fault: dropout_scale dropout_rate
    x = layers.Dense(data.CLASSES, dtype="float32")(x)  # fault: zeroed_gradient
    optimizer = optimizers.Adam(2e-3)  # fault: bias_correction optimizer_epsilon
    return tf.keras.Model(images, x), losses.SparseCategoricalCrossentropy(True), optimizer
