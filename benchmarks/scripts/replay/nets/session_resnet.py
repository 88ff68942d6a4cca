"""Residual convolutions with batch normalization, in tf.layers."""

from planted import pick
from tensorflow.compat import v1 as tf

from . import data


def batch(rng, size):
    return data.images(rng, size), data.labels(rng, size)


def block(x, width, stride):
    y = tf.layers.conv2d(x, width, 3, stride, "same")  # fault: element input_gradient overflow
    y = tf.layers.batch_normalization(y, training=True)  # fault: epsilon
    y = tf.nn.leaky_relu(y, pick("slope", 0.1, 0.2))  # fault: slope zeroed_gradient
    y = tf.layers.conv2d(y, width, 3, padding="same")  # fault: channel padding weight_gradient
    y = tf.layers.batch_normalization(y, training=True)  # fault: moving_average
    if stride > 1:
        x = tf.layers.conv2d(x, width, 1, stride)  # fault: tail
    return tf.nn.relu(x + y)  # fault: sum_tail


def build(images, labels):
    x = tf.layers.conv2d(images, 8, 3, padding="same", activation=tf.nn.relu)
    for width, stride in [(8, 1), (16, 2), (16, 1), (24, 2)]:
        x = block(x, width, stride)
    logits = tf.layers.dense(tf.reduce_mean(x, (1, 2)), data.CLASSES)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    optimizer = tf.train.MomentumOptimizer(0.01, 0.9)  # fault: momentum
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        return loss, optimizer.minimize(loss, tf.train.get_or_create_global_step())
