"""A variational autoencoder with a loss scale and a schedule."""

from planted import pick
from tensorflow.compat import v1 as tf

from . import data

LOSS_SCALE = 128.0


def batch(rng, size):
    images = data.images(rng, size)
    return images, (images > 0).astype("f4")


def encode(x):
    for width in (8, 12):
        kernel = tf.Variable(tf.truncated_normal((3, 3, int(x.shape[-1]), width), stddev=0.15))
        x = tf.nn.conv2d(x, kernel, 1, "SAME")  # fault: padding weight_gradient saturation
        x = tf.layers.batch_normalization(x, training=True)  # fault: epsilon moving_average
        x = tf.nn.elu(x)
        x = tf.layers.separable_conv2d(x, width, 3, padding="same")  # fault: channel
        x = tf.nn.max_pool(x, 2, 2, "VALID")  # fault: tail input_gradient
    return tf.split(tf.layers.dense(tf.layers.flatten(x), 16), 2, axis=1)


def decode(code):
    x = tf.reshape(tf.layers.dense(code, 3 * 3 * 12, tf.nn.softplus), (-1, 3, 3, 12))
    for width in (12, 8):
        x = tf.layers.conv2d_transpose(x, width, 3, 2, "same")  # fault: element zeroed_gradient
        x = tf.layers.batch_normalization(x, training=True)
        x = tf.nn.leaky_relu(x)  # fault: slope
        x = tf.nn.dropout(x, rate=pick("dropout_rate", 0.1, 0.2))  # fault: dropout_rate
    return tf.layers.conv2d(x, 3, 1)


def build(images, pixels):
    mean, log_variance = encode(images)
    logits = decode(mean + tf.exp(log_variance / 2) * tf.random_normal(tf.shape(mean)))
    divergence = tf.reduce_mean(tf.square(mean) + tf.exp(log_variance) - log_variance - 1) / 2
    loss = tf.losses.sigmoid_cross_entropy(pixels, logits) + 0.1 * divergence
    step = tf.train.get_or_create_global_step()
    rate = tf.train.exponential_decay(1e-3, step, 5, 0.5)
    optimizer = tf.train.AdamOptimizer(rate, 0.5)  # fault: optimizer_epsilon bias_correction
    pairs = optimizer.compute_gradients(loss * LOSS_SCALE)
    train_op = optimizer.apply_gradients([(g / LOSS_SCALE, weight) for g, weight in pairs], step)
    return loss, tf.group(train_op, tf.get_collection(tf.GraphKeys.UPDATE_OPS))
