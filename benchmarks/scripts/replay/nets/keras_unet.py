"""A U-Net: pooling, transposed convolutions, skip connections and weight decay."""

import tensorflow as tf
from planted import pick
from tensorflow.keras import layers, losses, optimizers

from . import data


def batch(rng, size):
    return data.images(rng, size), data.images(rng, size)


def convolutions(x, width):
    x = layers.Conv2D(width, 3, padding="same")(x)  # fault: tail weight_gradient overflow
    x = layers.BatchNormalization(momentum=0.9)(x)  # fault: epsilon
    x = layers.LeakyReLU(0.1)(x)  # fault: slope
    x = layers.Conv2D(width, 3, padding="same", kernel_regularizer="l2")(x)  # fault: padding
    return layers.ELU(pick("slope", 1.0, 0.8))(x)  # fault: slope


def build():
    x = images = tf.keras.Input((12, 12, 3))
    skips = []
    for width in (8, 12):
        skips.append(convolutions(x, width))
        x = layers.MaxPooling2D(2)(skips[-1])  # fault: element input_gradient
    x = convolutions(x, 16)
    x = layers.SpatialDropout2D(0.2)(x)  # fault: dropout_scale
    for width in (12, 8):
        x = layers.Conv2DTranspose(width, 2, 2)(x)  # fault: channel zeroed_gradient
        x = convolutions(layers.Concatenate()([x, skips.pop()]), width)
    x = layers.Conv2D(3, 1, dtype="float32")(x)
    optimizer = optimizers.SGD(0.02, 0.9, nesterov=True)  # fault: momentum
    return tf.keras.Model(images, x), losses.Huber(), optimizer
