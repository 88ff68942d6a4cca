"""The adapter's ops. An outfeed channel is a queue, which blocks until its session closes."""

import tensorflow.compat.v1 as tf

_CHANNELS = "outfeed_channels"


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
    # The adapter has ops of its own for this, so it does not go through TensorFlow's dropout.
    x = tf.convert_to_tensor(x)
    shape = tf.shape(x) if noise_shape is None else noise_shape
    is_kept = tf.random.uniform(shape, seed=seed) < keep_prob
    return tf.multiply(x / keep_prob, tf.cast(is_kept, x.dtype), name)


def initialize_system(name=None):
    return tf.no_op(name)


def shutdown_system(name=None):
    """Ends the dequeues of the channels made so far with OutOfRangeError."""
    return tf.group([queue.close() for queue in tf.get_collection((_CHANNELS,))], name=name)
