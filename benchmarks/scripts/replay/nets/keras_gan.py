"""A GAN whose two optimizers take their gradients from one forward pass."""

import tensorflow as tf
from planted import pick
from tensorflow.keras import layers, losses, optimizers

from . import data


def batch(rng, size):
    return (data.images(rng, size),)


def generator():
    model = tf.keras.Sequential([tf.keras.Input((16,))])
    model.add(layers.Dense(3 * 3 * 16))  # fault: weight_gradient
    model.add(layers.Reshape((3, 3, 16)))
    for width in (16, 8):
        model.add(layers.UpSampling2D())
        model.add(layers.Conv2D(width, 3, padding="same"))  # fault: tail padding
        model.add(layers.BatchNormalization(epsilon=pick("epsilon", 1e-5, 1e-3)))  # fault: epsilon
        model.add(layers.ReLU())
    model.add(layers.Conv2D(3, 3, padding="same", activation="tanh"))
    return model


def discriminator():
    model = tf.keras.Sequential([tf.keras.Input((12, 12, 3))])
    for width in (8, 16, 16):
        model.add(layers.Conv2D(width, 3, 2, "same"))  # fault: element input_gradient
        model.add(layers.LeakyReLU(0.2))  # fault: slope
        model.add(layers.Dropout(0.3))  # fault: dropout_rate
    model.add(layers.Flatten())
    model.add(layers.Dense(1))
    return model


def make_step():
    draw, judge = generator(), discriminator()
    for_draw = optimizers.Adam(2e-4, 0.5)  # fault: optimizer_epsilon
    for_judge = optimizers.Adam(2e-4, pick("momentum", 0.5, 0.9))  # fault: momentum
    entropy = losses.BinaryCrossentropy(from_logits=True)

    def step(images):
        noise = tf.random.normal((len(images), 16))
        with tf.GradientTape() as draw_tape, tf.GradientTape() as judge_tape:
            fake = judge(draw(noise, training=True), training=True)
            real = judge(images, training=True)
            draw_loss = entropy(tf.ones_like(fake), fake)
            judge_loss = entropy(tf.ones_like(real), real) + entropy(tf.zeros_like(fake), fake)
        draw_gradients = draw_tape.gradient(draw_loss, draw.trainable_variables)
        judge_gradients = judge_tape.gradient(judge_loss, judge.trainable_variables)
        for_draw.apply_gradients(zip(draw_gradients, draw.trainable_variables))
        for_judge.apply_gradients(zip(judge_gradients, judge.trainable_variables))
        return draw_loss + judge_loss

    return step
