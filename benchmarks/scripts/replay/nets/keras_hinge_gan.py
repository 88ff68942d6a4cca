"""A GAN with a hinge loss and transposed convolutions, whose two nets train in turn."""

import tensorflow as tf
from planted import pick
from tensorflow.keras import layers, optimizers

from . import data


def batch(rng, size):
    return (data.images(rng, size),)


def generator():
    noise = tf.keras.Input((1, 1, 20))
    x = layers.Conv2DTranspose(24, 3)(noise)
    for width, stride in [(16, 2), (12, 1), (8, 2)]:
        x = layers.BatchNormalization()(x)  # fault: epsilon
        x = layers.ReLU()(x)  # fault: input_gradient
        x = layers.Conv2DTranspose(width, 4, stride, "same")(x)  # fault: element weight_gradient
    return tf.keras.Model(noise, layers.Conv2D(3, 1)(x))


def critic():
    x = images = tf.keras.Input((12, 12, 3))
    for width in (8, 12, 16):
        x = layers.Conv2D(width, 3, padding="same")(x)  # fault: channel saturation
        x = layers.LayerNormalization()(x)
        x = layers.LeakyReLU(pick("slope", 0.2, 0.3))(x)  # fault: slope
        x = layers.AveragePooling2D(2)(x)  # fault: tail
    return tf.keras.Model(images, layers.Dense(1)(layers.Flatten()(x)))


def descend(optimizer, tape, loss, model):
    weights = model.trainable_variables
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))


def make_step():
    draw, judge = generator(), critic()
    for_draw = optimizers.Adam(1e-4, 0.0, 0.9)  # fault: bias_correction
    for_judge = optimizers.RMSprop(4e-4, pick("momentum", 0.9, 0.99))  # fault: momentum

    def fakes(count):
        return tf.tanh(draw(tf.random.uniform((count, 1, 1, 20), -1, 1), training=True))

    def step(images):
        drawn = fakes(len(images))
        with tf.GradientTape() as tape:
            real, fake = judge(images, training=True), judge(drawn, training=True)
            judge_loss = tf.reduce_mean(tf.nn.relu(1 - real) + tf.nn.relu(1 + fake))
        descend(for_judge, tape, judge_loss, judge)
        with tf.GradientTape() as tape:
            draw_loss = -tf.reduce_mean(judge(fakes(len(images)), training=True))
        descend(for_draw, tape, draw_loss, draw)
        return judge_loss + draw_loss

    return step
