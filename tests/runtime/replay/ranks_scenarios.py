"""Steps of several ranks, for test_collectives.py. This file must run on Python 3.7.

Usage: ranks_scenarios.py LIBRARY RECORDINGS RUNS NAME... Each name is recorded if RUNS ends
with "-", and otherwise replayed into it. With the library "none", a scenario is the original
script, which has no collectives.
"""

import os
import sys
import threading
from pathlib import Path

import numpy as np
import porter_runtime
import replaying
import tensorflow as tf

LIBRARY, RECORDINGS, RUNS, *NAMES = sys.argv[1:]
os.environ["PORTER_DUMP_DIR"] = RUNS
IS_REPLAY = not RUNS.endswith("-")
if IS_REPLAY:  # The runtime prepares the strategies when it starts.
    os.environ["PORTER_REPLAY"] = str(Path(RECORDINGS, NAMES[0], "recording"))
porter_runtime.add_dump_callback()

keras, v1 = tf.keras, tf.compat.v1
STRATEGY, RANK = tf.distribute.get_strategy(), porter_runtime.ranks.declared().number
if LIBRARY == "horovod":
    import horovod.tensorflow as hvd
    import horovod.tensorflow.keras as hvd_keras
elif LIBRARY == "workers":
    STRATEGY = tf.distribute.MultiWorkerMirroredStrategy()
elif LIBRARY == "mirrored":
    STRATEGY = tf.distribute.MirroredStrategy()
elif LIBRARY == "two_cpus":
    config, cpus = tf.config.experimental, ["/CPU:0", "/CPU:1"]
    two = [config.VirtualDeviceConfiguration()] * 2
    config.set_virtual_device_configuration(config.list_physical_devices("CPU")[0], two)
    STRATEGY = tf.distribute.MirroredStrategy(cpus)
porter_runtime.recording.current().pid = None  # Each scenario has a recording of its own.
DATA = np.random.RandomState(RANK)
X = DATA.randint(12, size=(3, 8, 3)).astype("int32")
Y = DATA.normal(size=(3, 8, 2)).astype("float32")


def is_faulty(variant, fault):
    return variant == fault and RANK + getattr(threading.current_thread(), "replica_id", 0) == 1


def activate(x, variant):
    return tf.nn.leaky_relu(x, 0.3 if is_faulty(variant, "slope") else 0.2)  # slope


class Activation(keras.layers.Layer):
    def __init__(self, variant):
        super().__init__(name="activation")
        self.variant = variant

    def call(self, x):
        return activate(x, self.variant)


def network(variant, norm=keras.layers.BatchNormalization):
    return keras.Sequential(
        [
            keras.layers.InputLayer((3,), dtype="int32"),
            keras.layers.Embedding(12, 4, name="table"),
            keras.layers.Flatten(name="flat"),
            norm(name="norm"),
            keras.layers.Dense(8, name="hidden"),
            Activation(variant),
            keras.layers.Dense(2, name="out"),
        ],
        name="net",
    )


def fit(variant, **layers):
    with STRATEGY.scope():
        model, optimizer = network(variant, **layers), keras.optimizers.Adam()
        if LIBRARY == "horovod":
            optimizer = hvd_keras.DistributedOptimizer(optimizer)
        model.compile(optimizer, "mse")
    data = tf.data.Dataset.from_tensor_slices((np.concatenate(X), np.concatenate(Y)))
    model.fit(data.batch(8), verbose=0)


def synchronized(variant):
    if LIBRARY == "horovod":
        fit(variant, norm=hvd.SyncBatchNormalization)
    elif LIBRARY == "none":
        fit(variant)
    else:
        fit(variant, norm=keras.layers.experimental.SyncBatchNormalization)


def eager(variant, compiled=lambda step: step):
    with STRATEGY.scope():
        model, optimizer = network(variant), keras.optimizers.SGD(0.1, 0.9)

    def step(x, y, is_first):
        with tf.GradientTape() as tape:
            errors = tf.reduce_sum(tf.square(model(x, training=True) - y), 1)
            loss = tf.nn.compute_average_loss(errors)
        if LIBRARY == "horovod":
            tape = hvd.DistributedGradientTape(tape, compression=hvd.Compression.fp16)
        gradients = tape.gradient(loss, model.trainable_variables)
        if LIBRARY == "hccl":
            from npu_device.distribute.hccl import all_reduce

            gradients = all_reduce(gradients)  # all-reduce
        if is_faulty(variant, "update"):
            gradients[-1] = gradients[-1] * 1.25  # update
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))
        if is_first and LIBRARY == "horovod":
            hvd.broadcast_variables([*model.variables, *optimizer.variables()], root_rank=0)

    run = compiled(lambda *args: STRATEGY.run(step, args))
    for number, (x, y) in enumerate(zip(X, Y)):
        run(tf.constant(x), tf.constant(y), number == 0)


def function(variant):
    eager(variant, tf.function)


def session(variant):
    with tf.Graph().as_default():
        x, y = v1.placeholder("int32", (8, 3), "x"), v1.placeholder("float32", (8, 2), "y")
        rows = tf.reduce_sum(tf.gather(v1.get_variable("table", (12, 4)), x), 1)
        hidden = activate(rows @ v1.get_variable("hidden", (4, 8)), variant)
        loss = tf.reduce_mean(tf.square(hidden @ v1.get_variable("out", (8, 2)) - y))
        rate = 0.05 * hvd.size() if LIBRARY == "horovod" else 0.1
        optimizer = v1.train.GradientDescentOptimizer(rate)
        if LIBRARY == "horovod":
            optimizer = hvd.DistributedOptimizer(optimizer)
        if LIBRARY == "hccl":
            from npu_bridge.estimator.npu.npu_optimizer import NPUDistributedOptimizer

            optimizer = NPUDistributedOptimizer(optimizer)
        train = optimizer.minimize(loss)  # minimize
        with v1.Session() as sess:
            sess.run(v1.global_variables_initializer())
            for batch in zip(X, Y):
                sess.run(train, dict(zip((x, y), batch)))


def estimator(variant):
    def model(features, labels, mode):
        hidden = activate(features @ v1.get_variable("hidden", (3, 8)), variant)
        loss = tf.reduce_mean(tf.square(hidden @ v1.get_variable("out", (8, 2)) - labels))
        optimizer = v1.train.MomentumOptimizer(0.01, 0.9)
        train = optimizer.minimize(loss, v1.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train)

    def data():
        return tf.data.Dataset.from_tensor_slices((X.astype("float32"), Y)).repeat()

    config = tf.estimator.RunConfig(train_distribute=STRATEGY)
    tf.estimator.Estimator(model, config=config).train(data, steps=3)


def main(name):
    scenario, _, variant = name.partition("+")
    recording, run = Path(RECORDINGS, name, "recording"), Path(RUNS, name)

    def train(variant):
        if LIBRARY == "horovod":
            hvd.init()  # This tells the recording that its ranks are replicas.
        globals()[scenario](variant)

    if IS_REPLAY:
        replaying.run(train, None, PORTER_DUMP_DIR=run / "run", PORTER_REPLAY=recording)
    else:
        replaying.run(train, variant or None, PORTER_DUMP_DIR=recording)


for each in NAMES:
    main(each)
