"""An attention block with the usual hazards for float16. Its argument is the style."""

import sys

import numpy as np
import tensorflow as tf

X, Y = np.random.RandomState(0).normal(size=(2, 8, 6, 16)).astype("float32")
KERNEL = np.random.RandomState(1).normal(0, 0.25, (16, 16)).astype("float32")
KEEP = np.tril(np.ones((6, 6), "float32"))
BATCHES = [X * (1e3 if step == 20 else 1) for step in range(24)]


def block(x):
    scores = tf.matmul(x, x, transpose_b=True)  # late
    scores += (1 - KEEP) * (-(2**32) + 1)  # mask
    x = tf.matmul(tf.nn.softmax(scores), x)
    return x / tf.sqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-8)  # constant


class Block(tf.keras.layers.Layer):
    def call(self, x):
        return block(x)


def session():
    v1 = tf.compat.v1
    v1.disable_eager_execution()
    x = v1.placeholder("float32", X.shape)
    loss = 1e-5 * tf.reduce_mean((block(tf.tensordot(x, tf.Variable(KERNEL), 1)) - Y) ** 2)
    train = v1.train.AdamOptimizer(0.01).minimize(loss)  # epsilon
    with v1.Session() as running:
        running.run(v1.global_variables_initializer())
        for batch in BATCHES:
            running.run(train, {x: batch})


def keras():
    norm = tf.keras.layers.LayerNormalization(epsilon=1e-12)  # epsilon
    dense = tf.keras.layers.Dense(16, kernel_initializer=tf.keras.initializers.Constant(KERNEL))
    model = tf.keras.Sequential([dense, Block(), norm])
    model.compile("sgd", lambda y, out: 1e-5 * tf.reduce_mean((out - y) ** 2))
    for batch in BATCHES[:10]:
        model.train_on_batch(batch, Y)


globals()[sys.argv[1]]()
