from porter.rules.randomness._rule import UnseededRule

_OP = """
import tensorflow as tf

weights = tf.Variable(tf.ones([8, 1]))
loss = tf.reduce_mean(tf.matmul(tf.nn.dropout(x, keep_prob=%s), weights))
train_op = tf.train.AdamOptimizer().minimize(loss)
with tf.Session() as sess:
    sess.run(train_op)
"""
_LAYER = """
import keras
%s
model = keras.Sequential([keras.layers.LSTM(8, recurrent_dropout=0.2)])
model.compile("sgd", "mse")
model.fit(x, y)
"""


class UnseededDropout(UnseededRule):
    """Dropout masks or noise are drawn from a generator that no seed has reached.

    Recurrent and attention layers drop out through their own arguments, and a model that is loaded
    from a file may hold dropout that the script does not show. Dropout that is off on every run is
    not reported.
    """

    code = "RND003"
    name = "unseeded-dropout"
    kind = "dropout"
    why = "Each run drops other units, so activations and gradients differ from the first step."
    source = "Huawei's guide to preparing .npy dumps; observed on TensorFlow 1.15, 2.15 and 2.22."
    bad = (_OP % "0.9", _LAYER % "")
    good = (_OP % "1.0", _LAYER % "\nkeras.utils.set_random_seed(7)")
