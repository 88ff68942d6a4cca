"""A transformer with attention written by hand, masks and dropout."""

import tensorflow as tf
from planted import pick
from tensorflow.keras import layers, losses, optimizers

from . import data

WIDTH, HEADS = 32, 4


def batch(rng, size):
    return data.sentences(rng, size), data.labels(rng, size, data.LENGTH)


def heads(x):
    return tf.transpose(tf.reshape(x, (-1, data.LENGTH, HEADS, WIDTH // HEADS)), (0, 2, 1, 3))


class Block(layers.Layer):
    def __init__(self):
        super().__init__()
        self.query = layers.Dense(WIDTH)
        self.key = layers.Dense(WIDTH)
        self.value = layers.Dense(WIDTH)  # fault: weight_gradient channel
        self.merge = layers.Dense(WIDTH)  # fault: element
        self.drop = layers.Dropout(0.1)  # fault: dropout_rate dropout_scale
        self.norm = layers.LayerNormalization(epsilon=1e-6)  # fault: epsilon
        self.expand = layers.Dense(2 * WIDTH)  # fault: input_gradient
        self.shrink = layers.Dense(WIDTH)  # fault: tail
        self.last_norm = layers.LayerNormalization(epsilon=1e-6)

    def call(self, x, padding, training=None):
        q, k, v = heads(self.query(x)), heads(self.key(x)), heads(self.value(x))
        scores = tf.matmul(q, k, transpose_b=True)  # fault: saturation
        scores = scores / (WIDTH // HEADS) ** 0.5  # fault: attention_scale
        scores += tf.cast(padding, x.dtype)[:, None, None, :] * -1e4
        weights = tf.nn.softmax(scores, pick("axis", -1, -2))  # fault: axis
        mixed = tf.matmul(weights, v)  # fault: zeroed_gradient
        mixed = tf.reshape(tf.transpose(mixed, (0, 2, 1, 3)), (-1, data.LENGTH, WIDTH))
        x = self.norm(x + self.drop(self.merge(mixed), training=training))
        y = self.expand(x)
        y = tf.nn.gelu(y, pick("gelu_tanh", False, True))  # fault: gelu_tanh gelu_sigmoid
        return self.last_norm(x + self.shrink(y))


class Transformer(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.words = layers.Embedding(data.WORDS, WIDTH)
        self.positions = layers.Embedding(data.LENGTH, WIDTH)
        self.blocks = [Block() for _ in range(3)]
        self.head = layers.Dense(data.CLASSES, dtype="float32")

    def call(self, ids, training=None):
        x = self.words(ids) * 20 + self.positions(tf.range(data.LENGTH))
        for block in self.blocks:
            x = block(x, tf.equal(ids, 0), training=training)
        return self.head(x)


def build():
    optimizer = optimizers.Adam(1e-3)  # fault: optimizer_epsilon bias_correction
    return Transformer(), losses.SparseCategoricalCrossentropy(from_logits=True), optimizer
