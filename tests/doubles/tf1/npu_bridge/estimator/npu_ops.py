"""The adapter's ops. An outfeed channel is a queue, which blocks until its session closes."""

import tensorflow.compat.v1 as tf
from tensorflow.python.framework.function import Defun

_CHANNELS = "outfeed_channels"
_BITS = [1 << place for place in range(8)]


# A function's name becomes the type of its op.
@Defun(tf.int32, tf.float32, func_name="DropOutGenMask")
def _gen_mask(shape, keep_prob):
    """One bit for each element, in blocks of 128."""
    size = (tf.reduce_prod(shape) + 127) // 128 * 16
    is_kept = tf.random.uniform([size, 8], seed=1) < keep_prob
    return tf.cast(tf.reduce_sum(tf.cast(is_kept, tf.int32) * _BITS, 1), tf.uint8)


def _do_mask_gradient(op, gradient):
    result = _do_mask(gradient, *op.inputs[1:])
    result.set_shape(op.inputs[0].shape)
    return result, None, None


@Defun(
    tf.float32, tf.uint8, tf.float32, func_name="DropOutDoMask", python_grad_func=_do_mask_gradient
)
def _do_mask(x, mask, keep_prob):
    bits = tf.reshape(tf.cast(mask, tf.int32)[:, None] // _BITS % 2, [-1])[: tf.size(x)]
    return x * tf.cast(tf.reshape(bits, tf.shape(x)), tf.float32) / keep_prob


def _channel(name, dtypes):
    with tf.control_dependencies(None):
        queue = tf.FIFOQueue(-1, dtypes, shared_name=f"outfeed-{name}", name="outfeed")
    tf.add_to_collection((_CHANNELS,), queue)
    return queue


def outfeed_enqueue_op(channel_name, inputs, name=None):
    return _channel(channel_name, [x.dtype.base_dtype for x in inputs]).enqueue(inputs, name=name)


def outfeed_dequeue_op(channel_name, output_types, output_shapes, name=None):
    outputs = _channel(channel_name, output_types).dequeue(name=name or "OutfeedDequeueOp")
    outputs = outputs if isinstance(outputs, list) else [outputs]
    for output, shape in zip(outputs, output_shapes):
        output.set_shape(shape)
    return outputs


def dropout(x, keep_prob, noise_shape=None, seed=None, name=None):
    if tf.executing_eagerly():
        raise RuntimeError("npu_ops.dropout needs a graph")
    if isinstance(keep_prob, (int, float)) and not 0 < keep_prob <= 1:
        raise ValueError(f"keep_prob must be in (0, 1], not {keep_prob}")
    x = tf.convert_to_tensor(x)
    with tf.name_scope(name or "dropout"):
        shape = tf.shape(x) if noise_shape is None else noise_shape
        keep_prob = tf.convert_to_tensor(keep_prob, tf.float32)
        result = _do_mask(tf.cast(x, tf.float32), _gen_mask(shape, keep_prob), keep_prob)
        result.set_shape(x.shape)
        return tf.cast(result, x.dtype)


def initialize_system(name=None):
    return tf.no_op(name)


def shutdown_system(name=None):
    """Ends the dequeues of the channels made so far with OutOfRangeError."""
    return tf.group([queue.close() for queue in tf.get_collection((_CHANNELS,))], name=name)
