"""A GRU in a loop, attention over its states, highway layers and clipped gradients."""

from planted import pick
from tensorflow.compat import v1 as tf

from . import data

WIDTH = 20


def batch(rng, size):
    return data.sentences(rng, size), data.labels(rng, size, data.LENGTH)


def highway(x):
    gate = tf.layers.dense(x, WIDTH, tf.sigmoid)  # fault: channel weight_gradient
    y = tf.layers.dense(x, WIDTH)  # fault: tail zeroed_gradient
    y = y * (1 + tf.erf(y / 2**0.5)) / 2  # fault: gelu_tanh gelu_sigmoid
    y = tf.nn.dropout(y, rate=0.2)  # fault: dropout_scale dropout_rate
    return gate * y + (1 - gate) * x


def build(ids, tags):
    mask = tf.cast(ids > 0, tf.float32)
    words = tf.Variable(tf.random_normal((data.WORDS, WIDTH)))
    x = tf.gather(words, ids)  # fault: element
    cell, lengths = tf.nn.rnn_cell.GRUCell(WIDTH), tf.count_nonzero(ids, 1)
    x, _ = tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)
    scores = tf.matmul(tf.layers.dense(x, WIDTH), x, transpose_b=True)
    scores *= pick("attention_scale", 0.5, 0.525)  # fault: attention_scale
    weights = tf.nn.softmax(scores + (mask[:, None] - 1) * 1e4)  # fault: axis
    x += tf.matmul(weights, x)  # fault: input_gradient saturation
    for _ in range(5):
        x = highway(x)
    loss = tf.losses.sparse_softmax_cross_entropy(tags, tf.layers.dense(x, data.CLASSES), mask)
    variables = tf.trainable_variables()
    gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, variables), 0.1)
    optimizer = tf.train.MomentumOptimizer(0.1, 0.8, use_nesterov=True)  # fault: momentum
    return loss, optimizer.apply_gradients(zip(gradients, variables))
