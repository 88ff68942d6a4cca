"""Embeddings with sparse gradients, their pairwise products, and a dense tower."""

import tensorflow as tf
from planted import pick
from tensorflow.keras import layers, losses, optimizers

from . import data

FIELDS = 4


def batch(rng, size):
    ids = rng.integers(data.WORDS, size=(4 * size, FIELDS)).astype("i4")
    return ids, rng.integers(2, size=(4 * size, 1)).astype("f4")


def table():
    return layers.Embedding(data.WORDS, 16, "he_normal")  # fault: element tail


class Recommender(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.tables = [table() for _ in range(FIELDS)]
        self.tower = tf.keras.Sequential()
        for width in (64, 48, 32, 16):
            self.tower.add(layers.Dense(width))  # fault: channel zeroed_gradient overflow
            self.tower.add(layers.BatchNormalization())  # fault: epsilon
            self.tower.add(layers.LeakyReLU(pick("slope", 0.1, 0.01)))  # fault: slope
            self.tower.add(layers.Dropout(0.25))  # fault: dropout_scale
        self.head = layers.Dense(1)

    def call(self, ids, training=None):
        fields = tf.stack([table(ids[:, i]) for i, table in enumerate(self.tables)], axis=1)
        pairs = tf.matmul(fields, fields, transpose_b=True)  # fault: saturation
        flat = [tf.reshape(fields, (-1, FIELDS * 16)), tf.reshape(pairs, (-1, FIELDS**2))]
        return self.head(self.tower(tf.concat(flat, axis=1), training=training))


def build():
    optimizer = optimizers.RMSprop(1e-3, pick("momentum", 0.9, 0.95))  # fault: momentum
    return Recommender(), losses.BinaryCrossentropy(from_logits=True), optimizer
