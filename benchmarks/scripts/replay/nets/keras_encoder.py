"""A causal encoder with MultiHeadAttention, norms first, and a schedule."""

import tensorflow as tf
from planted import pick
from tensorflow.keras import layers, losses, optimizers

from . import data

WIDTH = 24


def batch(rng, size):
    return data.sentences(rng, size), data.sentences(rng, size)


class Block(layers.Layer):
    def __init__(self):
        super().__init__()
        self.norm = layers.LayerNormalization()  # fault: epsilon
        self.attend = layers.MultiHeadAttention(3, 8, dropout=0.1)  # fault: attention_scale axis
        self.second_norm = layers.LayerNormalization()
        self.gate = layers.Dense(3 * WIDTH, "gelu")  # fault: gelu_tanh gelu_sigmoid
        self.expand = layers.Dense(3 * WIDTH)  # fault: channel weight_gradient
        self.shrink = layers.Dense(WIDTH)  # fault: element zeroed_gradient
        self.drop = layers.Dropout(pick("dropout_rate", 0.15, 0.25))  # fault: dropout_rate

    def call(self, x, training=None):
        causal = tf.linalg.band_part(tf.ones((1, data.LENGTH, data.LENGTH)), -1, 0) > 0
        y = self.norm(x)
        y = self.attend(y, y, attention_mask=causal, training=training)
        x = x + y  # fault: sum_tail
        y = self.second_norm(x)
        y = self.shrink(self.gate(y) * self.expand(y))
        return x + self.drop(y, training=training)


def build():
    ids = tf.keras.Input((data.LENGTH,), dtype="int32")
    x = layers.Embedding(data.WORDS, WIDTH, "he_uniform")(ids)  # fault: tail
    for _ in range(4):
        x = Block()(x)
    x = layers.LayerNormalization()(x)
    logits = layers.Dense(data.WORDS, dtype="float32")(x)  # fault: input_gradient saturation
    rate = optimizers.schedules.CosineDecay(2e-3, 10)
    optimizer = optimizers.Adam(rate, global_clipnorm=0.5)  # fault: bias_correction
    loss = losses.SparseCategoricalCrossentropy(from_logits=True)
    return tf.keras.Model(ids, logits), loss, optimizer
