"""Trains a tiny net in a session for as many steps as its argument says. HALF=1 rounds it."""

import sys

import numpy as np
import plan
import tensorflow as tf

v1 = tf.compat.v1
v1.disable_eager_execution()
random = np.random.RandomState(0)
x, y = v1.placeholder("float32", (16, 8)), v1.placeholder("float32", (16, 1))
first, second = (tf.Variable(random.normal(size=it), dtype="float32") for it in ((8, 8), (8, 1)))
hidden = tf.cast(tf.tanh(x @ first), "float16" if plan.HALF else "float32")
loss = tf.reduce_mean(tf.square(tf.cast(hidden, "float32") @ second - y))
train = v1.train.GradientDescentOptimizer(0.01).minimize(loss)
with v1.Session() as session:
    session.run(v1.global_variables_initializer())
    for _ in range(int(sys.argv[1])):
        rows = random.normal(size=(16, 8))
        session.run(train, {x: rows, y: np.sin(rows[:, :1]) + random.normal(0, 0.1, (16, 1))})
