"""A transformer of plain ops, with masks and dropout."""

from planted import pick
from tensorflow.compat import v1 as tf

from . import data

WIDTH, HEADS = 32, 2


def batch(rng, size):
    return data.sentences(rng, size), data.labels(rng, size)


def norm(x):
    mean, variance = tf.nn.moments(x, [-1], keep_dims=True)
    inverse = tf.rsqrt(variance + pick("epsilon", 1e-6, 1e-3))  # fault: epsilon
    return (x - mean) * inverse * tf.Variable(tf.ones(WIDTH)) + tf.Variable(tf.zeros(WIDTH))


def heads(x):
    return tf.concat(tf.split(tf.layers.dense(x, WIDTH), HEADS, axis=2), axis=0)


def block(x, padding):
    q, k, v = heads(x), heads(x), heads(x)
    scores = tf.matmul(q, k, transpose_b=True)  # fault: element input_gradient
    scores *= (WIDTH // HEADS) ** -0.5  # fault: attention_scale
    weights = tf.nn.softmax(scores - 1e4 * padding)  # fault: axis
    weights = tf.nn.dropout(weights, rate=0.1)  # fault: dropout_rate dropout_scale
    x = norm(x + tf.concat(tf.split(tf.matmul(weights, v), HEADS), axis=2))
    y = tf.layers.dense(x, 2 * WIDTH)  # fault: channel weight_gradient
    y = 0.5 * y * (1 + tf.erf(y * 0.5**0.5))  # fault: gelu_tanh gelu_sigmoid
    y = tf.layers.dense(y, WIDTH)  # fault: tail zeroed_gradient
    return norm(x + y)


def build(ids, labels):
    x = tf.nn.embedding_lookup(tf.get_variable("words", (data.WORDS, WIDTH)), ids) * WIDTH**0.5
    padding = tf.tile(tf.cast(tf.equal(ids, 0), tf.float32)[:, None], (HEADS, 1, 1))
    for _ in range(3):
        x = block(x, padding)
    logits = tf.layers.dense(tf.reduce_mean(x, 1), data.CLASSES)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    optimizer = tf.train.AdamOptimizer(1e-3)  # fault: optimizer_epsilon bias_correction
    return loss, optimizer.minimize(loss, tf.train.get_or_create_global_step())
