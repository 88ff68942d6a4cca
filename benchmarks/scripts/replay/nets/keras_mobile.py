"""Inverted residuals: depthwise convolutions, a gate on the channels, and clipped gradients."""

import numpy as np
import tensorflow as tf
from planted import pick
from tensorflow.keras import layers, losses, optimizers

from . import data


def batch(rng, size):
    return data.images(rng, size), np.eye(data.CLASSES, dtype="f4")[data.labels(rng, size)]


def block(x):
    y = layers.Conv2D(24, 1, use_bias=False)(x)  # fault: saturation weight_gradient
    y = layers.BatchNormalization(epsilon=pick("epsilon", 1e-5, 1e-3))(y)  # fault: epsilon
    y = layers.Activation("swish")(y)
    y = layers.DepthwiseConv2D(3, padding="same")(y)  # fault: padding channel input_gradient
    y = layers.BatchNormalization(-1, pick("moving_average", 0.9, 0.99))(y)  # fault: moving_average
    y = layers.ReLU(6.0)(y)
    gate = layers.GlobalAveragePooling2D(keepdims=True)(y)
    gate = layers.Conv2D(24, 1, activation="sigmoid")(gate)  # fault: element
    y = layers.Conv2D(12, 1)(layers.Multiply()([y, gate]))
    y = layers.BatchNormalization()(y)
    return layers.Add()([x, y])  # fault: sum_tail


def build():
    images = tf.keras.Input((12, 12, 3))
    x = layers.Conv2D(12, 5, padding="same")(images)
    for _ in range(2):
        x = block(block(x))
        x = layers.AveragePooling2D(2)(x)  # fault: tail zeroed_gradient
    x = layers.Flatten()(x)
    x = layers.Dropout(0.4)(x)  # fault: dropout_rate dropout_scale
    chances = layers.Dense(data.CLASSES, "softmax", dtype="float32")(x)
    optimizer = optimizers.RMSprop(1e-3, pick("momentum", 0.9, 0.8), clipnorm=1)  # fault: momentum
    loss = losses.CategoricalCrossentropy(label_smoothing=0.1)
    return tf.keras.Model(images, chances), loss, optimizer
