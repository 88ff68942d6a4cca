"""Residual convolutions with batch normalization."""

import tensorflow as tf
from planted import pick
from tensorflow.keras import layers, losses, optimizers

from . import data


def batch(rng, size):
    return data.images(rng, size), data.labels(rng, size)


def block(x, width, stride):
    y = layers.Conv2D(width, 3, stride, "same")(x)  # fault: element input_gradient overflow
    y = layers.BatchNormalization()(y)  # fault: epsilon
    y = layers.ReLU()(y)  # fault: zeroed_gradient
    y = layers.Conv2D(width, 3, padding="same")(y)  # fault: channel padding weight_gradient
    y = layers.BatchNormalization(-1, pick("moving_average", 0.99, 0.9))(y)  # fault: moving_average
    if stride > 1:
        x = layers.Conv2D(width, 1, stride)(x)  # fault: tail saturation
    y = layers.Add()([x, y])  # fault: sum_tail
    return layers.ReLU()(y)


def build():
    images = tf.keras.Input((12, 12, 3))
    x = layers.Conv2D(8, 3, padding="same", activation="relu")(images)
    for width, stride in [(8, 1), (8, 1), (16, 2), (16, 1), (24, 2)]:
        x = block(x, width, stride)
    x = layers.GlobalAveragePooling2D()(x)
    logits = layers.Dense(data.CLASSES, dtype="float32")(x)  # fault: weight_gradient
    optimizer = optimizers.SGD(0.01, pick("momentum", 0.9, 0.8))  # fault: momentum
    loss = losses.SparseCategoricalCrossentropy(from_logits=True)
    return tf.keras.Model(images, logits), loss, optimizer
