"""Inside graphs, `tf.nn.dropout` becomes the adapter's own, which does not call TensorFlow's."""

import tensorflow as tf
from tensorflow.python.ops import nn_ops


def npu_dropout_v2(x, rate, noise_shape=None, seed=None, name=None):
    x = tf.convert_to_tensor(x)
    shape = tf.shape(x) if noise_shape is None else noise_shape
    is_kept = tf.random.uniform(shape, seed=seed) >= rate
    return tf.multiply(x / (1.0 - rate), tf.cast(is_kept, x.dtype), name)


def _in_graphs(replacement, original):
    def wrapper(*args, **kwargs):
        return (original if tf.executing_eagerly() else replacement)(*args, **kwargs)

    return wrapper


def dropout_api_convert():
    tf.nn.dropout = _in_graphs(npu_dropout_v2, tf.nn.dropout)
    tf.compat.v2.nn.dropout = _in_graphs(npu_dropout_v2, tf.compat.v2.nn.dropout)
    nn_ops.dropout_v2 = _in_graphs(npu_dropout_v2, nn_ops.dropout_v2)
