"""Gated convolutions over words, an LSTM in both directions, and pooling by attention."""

from planted import pick
from tensorflow.compat import v1 as tf

from . import data

WIDTH = 16


def batch(rng, size):
    return data.sentences(rng, size), data.labels(rng, size)


def gated(x):
    y = tf.layers.conv1d(x, WIDTH, 3, padding="same")  # fault: channel weight_gradient
    gate = tf.sigmoid(tf.layers.dense(x, WIDTH))
    y = tf.nn.leaky_relu(y * gate, 0.1)  # fault: slope
    return x + tf.nn.dropout(y, rate=0.1)  # fault: dropout_scale dropout_rate


def build(ids, labels):
    words = tf.Variable(tf.random_normal((data.WORDS, WIDTH)))
    x = tf.nn.embedding_lookup(words, ids)
    for _ in range(4):
        x = gated(x)
    cells = [tf.nn.rnn_cell.LSTMCell(WIDTH) for _ in range(2)]
    lengths = tf.count_nonzero(ids, 1, dtype=tf.int32)
    x = tf.concat(tf.nn.bidirectional_dynamic_rnn(*cells, x, lengths, dtype=tf.float32)[0], 2)
    scores = tf.layers.dense(x, 4)  # fault: tail zeroed_gradient
    scores *= pick("attention_scale", 2.0, 2.1)  # fault: attention_scale
    weights = tf.nn.softmax(tf.transpose(scores, (0, 2, 1)))  # fault: axis
    x = tf.matmul(weights, x)  # fault: input_gradient element
    logits = tf.layers.dense(tf.layers.flatten(x), data.CLASSES)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    return loss, tf.train.AdamOptimizer(0.01).minimize(loss)  # fault: bias_correction
