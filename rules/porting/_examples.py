"""The scripts around the lines that the rules' examples are about."""

KERAS = """
import tensorflow as tf
%s
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(x, y)
"""
SESSION = """
import tensorflow as tf
%s
step = tf.train.AdamOptimizer().minimize(loss)
with tf.Session(%s) as sess:
    sess.run(step)
"""
