"""An autoencoder whose codes a discriminator pulls towards normal numbers. Both train in turn."""

import tensorflow as tf
from planted import pick
from tensorflow.keras import layers, optimizers

from . import data

CODE = 12


def batch(rng, size):
    return (data.images(rng, size),)


def encoder():
    x = images = tf.keras.Input((12, 12, 3))
    for width in (8, 16):
        x = layers.Conv2D(width, 3, 2, "same")(x)  # fault: tail weight_gradient
        x = layers.BatchNormalization()(x)  # fault: epsilon
        x = layers.LeakyReLU(0.2)(x)  # fault: slope
    return tf.keras.Model(images, layers.Dense(CODE)(layers.Flatten()(x)))


def decoder():
    code = tf.keras.Input((CODE,))
    x = layers.Reshape((3, 3, 16))(layers.Dense(144, "relu")(code))
    for width in (12, 8):
        x = layers.UpSampling2D()(x)  # fault: input_gradient
        x = layers.Conv2D(width, 3, padding="same", activation="elu")(x)  # fault: channel padding
    return tf.keras.Model(code, layers.Conv2D(3, 1)(x))


def discriminator():
    x = code = tf.keras.Input((CODE,))
    for _ in range(3):
        x = layers.Dense(24)(x)  # fault: element saturation
        x = layers.ReLU()(layers.LayerNormalization()(x))
    return tf.keras.Model(code, layers.Dense(1)(x))


def make_step():
    encode, decode, judge = encoder(), decoder(), discriminator()
    for_judge = optimizers.SGD(0.05, pick("momentum", 0.5, 0.6))  # fault: momentum
    for_coders = optimizers.Adam(1e-3)  # fault: bias_correction

    def step(images):
        with tf.GradientTape() as tape:
            real = judge(tf.random.normal((len(images), CODE)))
            fake = judge(encode(images, training=True))
            judge_loss = tf.reduce_mean(tf.nn.softplus(-real) + tf.nn.softplus(fake))
        weights = judge.trainable_variables
        for_judge.apply_gradients(zip(tape.gradient(judge_loss, weights), weights))
        with tf.GradientTape() as tape:
            code = encode(images, training=True)
            loss = tf.reduce_mean(tf.abs(decode(code) - images))
            loss += 0.1 * tf.reduce_mean(tf.nn.softplus(-judge(code)))
        weights = encode.trainable_variables + decode.trainable_variables
        for_coders.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return judge_loss + loss

    return step
