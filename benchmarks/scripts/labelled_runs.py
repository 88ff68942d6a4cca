"""Records small Keras models, healthy and with planted faults, in portable mode.

    python labelled_runs.py FOLDER SEED RUN...

Each RUN is MODEL-OPTIMIZER-POLICY-FAULT, and gets a process and a folder of its own. It runs on
Keras 2.15 and Keras 3. `benchmarks/verdicts.py` calls it, and scores the verdicts.
"""

import os
import sys
from pathlib import Path

import numpy as np
import porter_runtime
import tensorflow as tf
from tensorflow import keras

layers = keras.layers
BATCH, CLASSES = 16, 10


def cnn(fault):
    pad = ((0, 2), (0, 2)) if fault == "padding" else 1
    return (8, 8, 3), [
        layers.ZeroPadding2D(pad, name="pad"),
        layers.Conv2D(12, 3, name="conv"),
        layers.BatchNormalization(epsilon=0.1 if fault == "epsilon" else 1e-3, name="norm"),
        layers.ReLU(name="relu"),
        layers.MaxPooling2D(name="pool"),
        layers.Conv2D(16, 3, name="conv2"),
        layers.BatchNormalization(name="norm2"),
        layers.ReLU(name="relu2"),
        layers.Flatten(name="flat"),
    ]


def deep(fault):
    body = [layers.LayerNormalization(epsilon=0.3 if fault == "epsilon" else 1e-3, name="norm")]
    body += [layers.Dense(48, "relu", kernel_initializer="he_normal") for _ in range(16)]
    return (20,), body


def attention(fault):
    return (6, 8), [
        layers.Dense(16, name="embed"),
        layers.MultiHeadAttention(2, 8, name="attend"),
        layers.LayerNormalization(epsilon=0.3 if fault == "epsilon" else 1e-3, name="norm"),
        layers.Dense(32, activation="gelu", name="expand"),
        layers.GlobalAveragePooling1D(name="mean"),
    ]


class Mix(layers.Layer):
    """A dense layer in which the faults of a kernel are planted. No attribute gives them away."""

    def __init__(self, fault):
        super().__init__(name="mix")
        self.fault = fault

    def build(self, shape):
        self.kernel = self.add_weight(name="kernel", shape=(shape[-1], 24))

    def call(self, x):
        kernel = tf.cast(self.kernel, x.dtype)
        share = {"no_gradient": 0.0, "short_gradient": 0.9}.get(self.fault, 1.0)
        y = x @ tf.custom_gradient(lambda it: (tf.identity(it), lambda dy: dy * share))(kernel)
        if self.fault == "element":
            y += tf.scatter_nd([[3, 5]], [4 * tf.stop_gradient(tf.reduce_max(tf.abs(y)))], y.shape)
        return y


def optimizer_for(name, fault):
    factor = 1.5 if fault == "learning_rate" else 1
    momentum = 0.5 if fault == "momentum" else 0.9
    clipping = {"clipvalue": 0.01} if fault == "clipping" else {}
    if name == "sgd":
        return keras.optimizers.SGD(0.003 * factor, momentum=momentum, **clipping)
    return keras.optimizers.Adam(0.001 * factor, beta_1=momentum, **clipping)


def train(seed, model_name, optimizer_name, policy, fault):
    porter_runtime.start()
    keras.mixed_precision.set_global_policy(policy)
    shape, stack = {"cnn": cnn, "deep": deep, "attention": attention}[model_name](fault)
    tiny = -1e-8 if fault == "tiny_values" else 1e-8
    stack += [
        Mix(fault),
        layers.Activation("elu" if fault == "activation" else "relu", name="act"),
        layers.Dense(CLASSES, dtype="float32", name="logits"),
        layers.Lambda(lambda x: x * tiny, dtype="float32", name="tiny"),
        layers.Lambda(lambda x: x / tiny, dtype="float32", name="restored"),
    ]
    x = inputs = keras.Input(shape, batch_size=BATCH)
    for layer in stack:
        x = layer(x, x) if layer.name == "attend" else layer(x)
    model = keras.Model(inputs, x)
    optimizer = optimizer_for(optimizer_name, fault)
    if policy == "mixed_float16":
        optimizer = keras.mixed_precision.LossScaleOptimizer(optimizer, initial_scale=1024.0)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, run_eagerly=True)
    porter_runtime.add_dump_callback(model)
    rng = np.random.default_rng(seed)
    data, labels = rng.normal(size=(10 * BATCH, *shape)), rng.integers(CLASSES, size=10 * BATCH)
    labels = np.roll(labels, 1) if fault == "labels" else labels
    model.fit(data.astype("f4"), labels, batch_size=BATCH, shuffle=False, verbose=0)


def main(folder, seed, *runs):
    for run in runs:
        if os.fork() == 0:
            os.environ.update(
                PORTER_DUMP_DIR=str(Path(folder, run)), PORTER_PORTABLE="1", PORTER_STOP="1"
            )
            train(int(seed), *run.split("-"))
            sys.exit(f"{run} was not stopped")
        if os.wait()[1]:
            sys.exit(f"{run} failed")


if __name__ == "__main__":
    main(*sys.argv[1:])
