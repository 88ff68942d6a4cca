"""Trains two replicas without and then with dumps, and with no hook, for test_replicas.py.

Usage: replica_scenarios.py OUT NAME... Each leaves its ranks in OUT/NAME. With TF_CONFIG, this is
one of two workers. This file must run on Python 3.7.
"""

import atexit
import os
import sys
from pathlib import Path

import numpy as np
import porter_runtime
import tensorflow as tf
from porter_runtime import recording

keras = tf.keras
RATE = 0.125
DATA = np.random.RandomState(0)
X = DATA.normal(size=(24, 4)).astype("float32")
Y = DATA.normal(size=(24, 2)).astype("float32")


def make_strategy():
    if "TF_CONFIG" in os.environ:
        return tf.distribute.MultiWorkerMirroredStrategy()
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


STRATEGY = make_strategy()


def compiled(rate=0.0, wrap=lambda optimizer: optimizer, **options):
    with STRATEGY.scope():
        layers = [
            keras.Input((4,)),
            keras.layers.Dense(3, name="hidden"),
            keras.layers.BatchNormalization(name="norm"),
            keras.layers.Dropout(rate, seed=1, name="dropout"),
            keras.layers.Dense(2, name="out"),
        ]
        model = keras.Sequential(layers)
        model.compile(wrap(keras.optimizers.SGD(RATE)), "mse", **options)
    return model


def fitted(model, shuffle=False):
    history = model.fit(X, Y, batch_size=8, epochs=2, shuffle=shuffle, verbose=0)
    return model, history.history


def fit():
    return fitted(compiled())


def shuffled():
    return fitted(compiled(rate=0.5), shuffle=True)


def dropout():
    return fitted(compiled(rate=0.5))


def several_steps():
    return fitted(compiled(steps_per_execution=3))


def scaled():
    scaler = keras.mixed_precision.LossScaleOptimizer
    return fitted(compiled(wrap=lambda optimizer: scaler(optimizer, initial_scale=256)))


def on_batch():
    model = compiled()
    return model, [float(model.train_on_batch(X[:8], Y[:8])) for _ in range(6)]


def outcome(name):
    getattr(keras.utils, "set_random_seed", tf.random.set_seed)(1)
    model, logs = globals()[name]()
    return [weight.tobytes() for weight in model.get_weights()], logs


def main(out, *names):
    undumped = {} if "PORTER_PORTABLE" in os.environ else {name: outcome(name) for name in names}
    os.environ.update(PORTER_FULL="1", PORTER_STEPS="0,1")
    for name in names:
        os.environ["PORTER_DUMP_DIR"] = str(Path(out, name))
        porter_runtime.add_dump_callback()
        dumped = outcome(name)
        assert dumped == undumped.get(name, dumped), name
        recording.current()._close()
        atexit.unregister(recording.current()._close)
        recording._current = None  # a process normally has one recording


if __name__ == "__main__":
    main(*sys.argv[1:])
