"""Trains custom loops on two replicas without and then with dumps, for test_replicated_loops.py.

Usage: replicated_loops_scenarios.py OUT NAME... With TF_CONFIG, this is one of two workers.
"""

import os
import pickle
import sys
from pathlib import Path

import numpy as np
import porter_runtime
import tensorflow as tf

if "TF_CONFIG" in os.environ:
    from tensorflow.python.distribute import collective_all_reduce_strategy

    # Its daemon thread can abort a process that exits during a check.
    collective_all_reduce_strategy.CollectiveAllReduceExtended._enable_check_health = False
    STRATEGY = tf.distribute.MultiWorkerMirroredStrategy()
else:
    (CPU,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(CPU, [tf.config.LogicalDeviceConfiguration()] * 2)
    STRATEGY = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])

keras = tf.keras
RATE = 0.125
DATA = np.random.RandomState(0)
X = DATA.normal(size=(3, 2, 4, 3)).astype("float32")  # by step and replica
Y = DATA.normal(size=(3, 2, 4, 2)).astype("float32")


def make_model():
    start = keras.initializers.Constant(np.arange(6).reshape(3, 2) / 8)
    out = keras.layers.Dense(2, kernel_initializer=start, name="out")
    return keras.Sequential([keras.Input((3,)), keras.layers.BatchNormalization(name="norm"), out])


def gradients_of(model, x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x, training=True) - y)) / 2
    return tape.gradient(loss, model.trainable_variables)


def train(update, compiled=tf.function):
    with STRATEGY.scope():
        model, optimizer = make_model(), keras.optimizers.SGD(RATE)

    def step(x, y):
        update(optimizer, gradients_of(model, x, y), model.trainable_variables)

    run = compiled(lambda x, y: STRATEGY.run(step, (x, y)))
    for number in range(len(X)):
        run(shares(X[number]), shares(Y[number]))
    return model


def shares(values):
    def share(context):
        return tf.constant(values[context.replica_id_in_sync_group])

    return STRATEGY.experimental_distribute_values_from_function(share)


def by_optimizer(optimizer, gradients, weights):
    optimizer.apply_gradients(zip(gradients, weights))


def function():
    return train(by_optimizer)


def eager():
    return train(by_optimizer, compiled=lambda run: run)


def in_a_loop():
    def repeated(run):
        @tf.function
        def once(x, y):
            for _ in tf.range(1):
                run(x, y)

        return once

    return train(by_optimizer, repeated)


def descend(gradients, weights):
    """Each replica's copy moves by that replica's gradient."""

    def merged(strategy, gradients):
        for weight, gradient in zip(weights, gradients):
            copies = strategy.experimental_local_results(getattr(weight, "_value", weight))
            for copy, own in zip(copies, strategy.experimental_local_results(gradient)):
                copy.assign_sub(RATE * own)

    tf.distribute.get_replica_context().merge_call(merged, (gradients,))


def left_out():
    """Rank 1 takes part in the sum of the last gradient, but goes on with its own."""

    def update(optimizer, gradients, weights):
        context = tf.distribute.get_replica_context()
        sums = context.all_reduce("SUM", gradients)
        sums[-1] = tf.where(context.replica_id_in_sync_group == 1, gradients[-1], sums[-1])
        if hasattr(keras, "ops") or "TF_CONFIG" not in os.environ:
            descend(sums, weights)  # These optimizers cannot be kept from making copies equal.
        else:
            optimizer.apply_gradients(zip(sums, weights), experimental_aggregate_gradients=False)

    return train(update)


def weights_of(model):
    variables = (getattr(weight, "_value", weight) for weight in model.weights)
    copies = (copy for item in variables for copy in STRATEGY.experimental_local_results(item))
    return [copy.numpy().tobytes() for copy in copies]


def main(out, *names):
    undumped = {name: weights_of(globals()[name]()) for name in names}
    for name in names:
        os.environ["PORTER_DUMP_DIR"] = str(Path(out, name))
        porter_runtime.add_dump_callback()
        result = {"undumped": undumped[name], "dumped": weights_of(globals()[name]())}
        Path(out, name, f"result_{os.getpid()}.pkl").write_bytes(pickle.dumps(result))
        # A process normally has one recording.
        porter_runtime.recording.current()._close()
        porter_runtime.recording.current().pid = None
        porter_runtime.adapters.tf_tape.roster.made.clear()


if __name__ == "__main__":
    main(*sys.argv[1:])
