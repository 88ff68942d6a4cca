"""Horovod programs with no hook of porter's. Each rank has its own seed and its own data."""

import sys

import horovod.tensorflow as hvd
import numpy as np
import tensorflow as tf

hvd.init()
tf.random.set_seed(hvd.rank())
data = np.random.RandomState(hvd.rank())
X, Y = data.randn(12, 8, 4).astype("float32"), data.randn(12, 8, 1).astype("float32")


def network():
    return tf.keras.Sequential(
        [
            tf.keras.layers.Dense(8, "tanh", name="hidden", input_shape=(4,)),
            tf.keras.layers.BatchNormalization(name="norm"),
            tf.keras.layers.Dense(1, name="out"),
        ]
    )


def keras():
    from horovod.tensorflow import keras as hvd_keras

    model = network()
    model.compile(hvd_keras.DistributedOptimizer(tf.keras.optimizers.Adam()), "mse")
    callbacks = [hvd_keras.callbacks.BroadcastGlobalVariablesCallback(0)]
    x, y = np.concatenate(X), np.concatenate(Y)
    model.fit(x, y, batch_size=8, shuffle=False, verbose=0, callbacks=callbacks)


def tape(leaves_out):
    """The rank `leaves_out` applies its own gradient to the last kernel."""
    model, optimizer = network(), tf.keras.optimizers.SGD(0.1)
    # With a constant, TensorFlow would prune this rank's allreduce, and the other would wait.
    is_faulty = tf.Variable(hvd.rank() == int(leaves_out), trainable=False)

    @tf.function
    def train(x, y, is_first):
        with tf.GradientTape(persistent=True) as own:
            loss = tf.reduce_mean((model(x, training=True) - y) ** 2)
        gradients = hvd.DistributedGradientTape(own).gradient(loss, model.trainable_variables)
        local = own.gradient(loss, model.trainable_variables[-2])
        gradients[-2] = tf.where(is_faulty, local, gradients[-2])
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))
        if is_first:
            hvd.broadcast_variables(model.variables, root_rank=0)

    for step, (x, y) in enumerate(zip(X, Y)):
        train(x, y, step == 0)


def session():
    v1 = tf.compat.v1
    with tf.Graph().as_default():
        v1.set_random_seed(hvd.rank())
        x, y = v1.placeholder("float32", (8, 4), "x"), v1.placeholder("float32", (8, 1), "y")
        output = tf.tanh(x @ v1.get_variable("hidden", (4, 8))) @ v1.get_variable("out", (8, 1))
        optimizer = hvd.DistributedOptimizer(v1.train.MomentumOptimizer(0.1, 0.9))
        train = optimizer.minimize(tf.reduce_mean((output - y) ** 2))
        with v1.train.MonitoredTrainingSession(hooks=[hvd.BroadcastGlobalVariablesHook(0)]) as sess:
            for batch in zip(X, Y):
                sess.run(train, dict(zip((x, y), batch)))


globals()[sys.argv[1]](*sys.argv[2:])
