"""Trains each scenario without and then with dumps, in one process, for test_keras.py.

Usage: keras_scenarios.py OUT FLAVOUR NAME... Each leaves OUT/NAME/rank_0 and OUT/NAME/result.pkl.
A NAME that begins with `unhooked_` runs its scenario with no hook, and comes after the others.
This file must run on Python 3.7.
"""

import atexit
import copy
import gc
import importlib
import os
import pickle
import random
import re
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import porter_runtime
import tensorflow as tf
from porter_runtime import recording
from tensorflow.python.eager import execute

OUT, FLAVOUR, *NAMES = sys.argv[1:]
if FLAVOUR == "v1":
    tf.compat.v1.disable_eager_execution()
keras = importlib.import_module("keras") if FLAVOUR == "standalone" else tf.keras
layers = keras.layers
IS_LEGACY = FLAVOUR == "v1" and hasattr(keras.optimizers, "legacy")
SGD = (keras.optimizers.legacy if IS_LEGACY else keras.optimizers).SGD
IN_SESSION = not tf.executing_eagerly()
KERAS_3 = hasattr(keras, "ops")
RATE = 0.125
DATA = np.random.RandomState(0)
X = DATA.normal(size=(22, 4)).astype("float32")
Y = DATA.normal(size=(22, 2)).astype("float32")
TOKENS = DATA.randint(1, 7, size=(24, 3))
# A short batch costs a second trace, so only the scenarios that are about it have one.
EVEN = np.resize(X, (24, 4)), np.resize(Y, (24, 2))
BATCHES = [(X[row : row + 4], Y[row : row + 4]) for row in range(0, 22, 4)]
SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


class Run:
    """Six steps to an epoch, the last of them short."""

    def __init__(self, is_hooked):
        self.logs = []
        self.hook = porter_runtime.add_dump_callback if is_hooked else lambda model: None

    def fit(self, model, x=X, y=Y, epochs=1, callbacks=(), hook=True, **options):
        if options or getattr(model, "optimizer", None) is None:
            model.compile(SGD(RATE), "mse", **options)
        if hook:
            self.hook(model)
        listener = keras.callbacks.LambdaCallback(
            on_batch_end=lambda batch, logs: self.logs.append(
                (batch, {key: float(value) for key, value in logs.items()})
            )
        )
        common = {"epochs": epochs, "verbose": 0, "callbacks": [listener, *callbacks]}
        if y is not None:
            model.fit(x, y, batch_size=4, shuffle=False, **common)
        elif isinstance(x, tf.data.Dataset):
            model.fit(x, steps_per_epoch=6, **common)
        else:
            getattr(model, "fit_generator", model.fit)(x, steps_per_epoch=6, **common)
        return model


def mlp():
    hidden = layers.Dense(3, activation="tanh", name="hidden", input_shape=(4,))  # line of hidden
    return keras.Sequential([hidden, layers.Dense(2, name="out")])


def noisy(rate=0.5):
    return keras.Sequential(
        [
            layers.Dense(8, name="dense"),
            layers.BatchNormalization(name="batch_normalization"),
            layers.Dropout(rate, seed=3, name="dropout"),
            layers.Dropout(rate / 2, name="dropout_1"),
            layers.Dense(2, name="dense_1"),
        ]
    )


@scenario
def plain(run):
    model = mlp()
    run.hook(model)
    return run.fit(run.fit(model))


@scenario
def eager(run):
    return run.fit(mlp(), epochs=2, run_eagerly=True)


@scenario
def jit(run):
    return run.fit(mlp(), epochs=2, jit_compile=True)


@scenario
def several_steps(run):
    return run.fit(mlp(), epochs=2, steps_per_execution=4)


@scenario
def recompiled(run):
    return run.fit(run.fit(mlp()), metrics=["mae"])


@scenario
def callback(run):
    model = run.fit(mlp(), epochs=2, callbacks=[porter_runtime.DumpCallback()], hook=False)
    return run.fit(model, hook=False)


@scenario
def hooked_twice(run):
    return run.fit(mlp(), epochs=2, callbacks=[porter_runtime.DumpCallback()])


@scenario
def generator(run):
    return run.fit(mlp(), (batch for batch in BATCHES * 4), None, epochs=2)


@scenario
def dataset(run):
    batches = tf.data.Dataset.from_tensor_slices((X, Y)).batch(4).repeat()
    return run.fit(mlp(), batches, None, epochs=2)


@scenario
def on_batch(run):
    model = mlp()
    model.compile(SGD(RATE), "mse")
    for step, batch in enumerate(BATCHES * 2):
        run.hook(model)
        run.logs.append(float(model.train_on_batch(*batch)))
        if step == 0:
            run.logs.append(float(model.test_on_batch(*batch)))
    return model


@scenario
def adversarial(run):
    """Two models that share layers and take turns, as in a GAN."""
    critic, maker = mlp(), keras.Sequential([layers.Dense(4, name="make")], name="maker")
    critic.compile(SGD(RATE), "mse")
    critic.trainable = False
    noise = keras.Input((4,))
    both = keras.Model(noise, critic(maker(noise)))
    both.compile(SGD(RATE), "mse")
    for _ in range(6):
        for model in (critic, both):
            critic.trainable = model is critic
            run.hook(model)
            run.logs.append(float(model.train_on_batch(*BATCHES[0])))
    return both


@scenario
def loaded(run):
    model = mlp()
    model.compile(SGD(RATE), "mse")
    if IN_SESSION:
        model._make_train_function()
    path = "start.keras" if KERAS_3 else "start.h5"
    model.save(path)
    del model
    return run.fit(keras.models.load_model(path), epochs=2)


@scenario
def made_later(run):
    """In a session, an op added by the hook would change the second model's seeds."""
    run.fit(mlp())
    return run.fit(noisy())


@scenario
def closed(run):
    with tf.compat.v1.Session() as session:
        tf.compat.v1.keras.backend.set_session(session)
        weights = run.fit(mlp(), epochs=2).get_weights()
    return SimpleNamespace(get_weights=lambda: weights)


@scenario
def v1_optimizer(run):
    model = mlp()
    model.compile(tf.compat.v1.train.GradientDescentOptimizer(RATE), "mse")
    return run.fit(model, epochs=2)


@scenario
def scaled(run):
    model = mlp()
    model.compile(keras.mixed_precision.experimental.LossScaleOptimizer(SGD(RATE), 256), "mse")
    return run.fit(model, epochs=2)


@scenario
def lazy(run):
    return run.fit(run.fit(noisy(), *EVEN), *EVEN)


@scenario
def lazy_eager(run):
    return run.fit(noisy(), *EVEN, epochs=2, run_eagerly=True)


@scenario
def lazy_jit(run):
    # Under XLA, Keras 2 draws other dropout masks when dumping: a limit that the docs state.
    return run.fit(noisy(rate=0.5 if KERAS_3 else 0.0), *EVEN, epochs=2, jit_compile=True)


@scenario
def lazy_several_steps(run):
    return run.fit(noisy(), *EVEN, epochs=2, steps_per_execution=4)


@scenario
def functional(run):
    inputs = {name: keras.Input((4,), name=name) for name in ("left", "right")}
    shared = layers.Dense(3, name="shared")
    inner = keras.Input((3,))
    head = keras.Model(inner, layers.Dense(2, name="fc")(inner), name="head")
    total = layers.Add(name="loss")([shared(inputs["left"]), shared(inputs["right"])])
    ends = list(inputs.values()) if FLAVOUR == "standalone" else inputs
    model = keras.Model(ends, [head(total), layers.Dense(2, name="fc")(total)])
    model.compile(SGD(RATE), ["mse", "mse"])
    x, y = EVEN
    return run.fit(model, {"left": x, "right": -2 * x}, [y, -y] if IN_SESSION else (y, -y), 2)


class Residual(layers.Layer):
    def __init__(self, name):
        super().__init__(name=name)
        self.inner = layers.Dense(4, name="inner")

    def call(self, x):
        return x + self.inner(x)


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.last = layers.Dense(2, name="last")
        self.block = Residual("block")  # line of block

    def call(self, x):
        return self.last(self.block(x))


@scenario
def subclassed(run):
    return run.fit(Net(), *EVEN, epochs=2)


class CompiledCall(Net):
    @tf.function
    def call(self, x):
        return self.last(self.block(x))


@scenario
def compiled_call(run):
    model = CompiledCall()
    model.last(model.block(X))
    return run.fit(model, *EVEN, epochs=2)


class TwoLosses(keras.Model):
    def __init__(self):
        super().__init__()
        self.parts = [layers.Dense(2, name="first"), layers.Dense(2, name="second")]
        self.tracker = keras.metrics.Mean(name="error")

    def train_step(self, data):
        x, y = data
        for part in self.parts:
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((part(x) - y) ** 2)
            gradients = tape.gradient(loss, part.weights)
            for weight, gradient in zip(part.weights, gradients):
                weight.assign_sub(RATE * gradient)
        self.tracker.update_state(loss)
        return {"error": self.tracker.result()}


@scenario
def custom_step(run):
    first, second = run.fit(TwoLosses(), *EVEN, epochs=2).parts
    # Keras 2 would list the metric's state among the model's weights.
    return SimpleNamespace(get_weights=lambda: first.get_weights() + second.get_weights())


class CompiledStep(Net):
    @tf.function
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((self(x) - y) ** 2)
        weights = self.trainable_weights
        self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        if loss > 1:  # needs AutoGraph
            loss = tf.ones(())
        return {"capped": loss}


@scenario
def compiled_step(run):
    return run.fit(CompiledStep(), *EVEN, epochs=2)


@scenario
def recurrent(run):
    model = keras.Sequential(
        [
            layers.Embedding(7, 4, name="embed"),
            layers.Bidirectional(layers.SimpleRNN(2, return_sequences=True, name="a"), name="both"),
            layers.TimeDistributed(layers.Dense(3, name="each"), name="over_time"),
            layers.RNN(layers.SimpleRNNCell(2, name="cell"), name="rnn"),
        ]
    )
    return run.fit(model, TOKENS, EVEN[1], epochs=2)


def mixed(run, policy):
    keras.mixed_precision.set_global_policy(policy)
    try:
        model = mlp()
        optimizer = SGD(RATE)
        if policy == "mixed_float16":
            optimizer = keras.mixed_precision.LossScaleOptimizer(optimizer, initial_scale=256)
        model.compile(optimizer, "mse")
        return run.fit(model, *EVEN, epochs=2)
    finally:
        keras.mixed_precision.set_global_policy("float32")


@scenario
def float16(run):
    return mixed(run, "mixed_float16")


@scenario
def bfloat16(run):
    return mixed(run, "mixed_bfloat16")


@scenario
def two_models(run):
    run.fit(mlp())
    return run.fit(Net(), *EVEN)


@scenario
def copied(run):
    model = mlp()
    run.hook(model)
    copy.deepcopy(model)
    saver = keras.callbacks.ModelCheckpoint("during.keras")
    run.fit(model, epochs=2, callbacks=[saver])
    model.save("model.h5")
    (model.export if KERAS_3 else model.save)("exported")
    assert b"porter" not in pickle.dumps(model)
    twins = [keras.models.load_model("during.keras"), pickle.loads(pickle.dumps(model))]
    for twin in twins:
        np.testing.assert_array_equal(twin(X), model(X))
    run.fit(keras.models.clone_model(model), hook=False)
    return model


class Overriding(Net):
    """It goes around each of the methods that lead to training, and reads the step's logs."""

    def compile(self, *args, **kwargs):
        super().compile(*args, **kwargs)

    def fit(self, *args, **kwargs):
        super().fit(*args, **kwargs)

    def make_train_function(self):
        self.train_function = None
        inner = super().make_train_function() or self.train_function

        def train_function(iterator):
            logs = inner(iterator)
            return {**logs, "twice": 2 * logs["loss"]}

        self.train_function = train_function
        return train_function


@scenario
def overriding(run):
    return run.fit(Overriding(), *EVEN, epochs=2)


class NoTrainStep(Net):
    def make_train_function(self):
        @tf.function
        def train_function(iterator):
            x, y = next(iterator)
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((self(x) - y) ** 2)
            self.optimizer.apply_gradients(zip(tape.gradient(loss, self.weights), self.weights))
            return {"loss": loss}

        self.train_function = train_function
        return train_function


@scenario
def no_train_step(run):
    return run.fit(NoTrainStep(), *EVEN, epochs=2)


@scenario
def bystanders(run):
    """Of the models that never train, only one looks as if it might."""
    model, frozen, spare = mlp(), mlp(), mlp()
    frozen.trainable = False
    part = keras.Model(model.inputs, model.layers[0].output)
    for other in (mlp(), frozen, part):
        other.compile(SGD(RATE), "mse")
    spare.compile(SGD(RATE), "mse")  # line of spare
    spare.evaluate(X, Y, verbose=0)
    return run.fit(model, epochs=2)


@scenario
def searched(run):
    """As a tuner does it: the first model is only looked at, and each trial starts afresh."""
    mlp().compile(SGD(RATE), "mse")
    for _ in range(2):
        keras.backend.clear_session()
        tf.compat.v1.set_random_seed(1)
        model = run.fit(keras.models.clone_model(mlp()))
    return model


class Changing(keras.Model):
    """A second trace of its step would give another graph."""

    def __init__(self, is_noisy):
        super().__init__()
        self.net, self.is_noisy = mlp(), is_noisy

    def call(self, x):
        if self.is_noisy:
            x += tf.function(lambda: tf.random.normal([4], seed=2))()
        return self.net(x * np.random.uniform(0.5, 1))


@scenario
def drawn_in_trace(run):
    return run.fit(Changing(is_noisy=False), *EVEN, epochs=2)


@scenario
def nested_noise(run):
    return run.fit(Changing(is_noisy=True), *EVEN, epochs=2)


def outcome(name):
    keras.backend.clear_session()
    random.seed(1)
    np.random.seed(1)
    getattr(keras.utils, "set_random_seed", tf.compat.v1.set_random_seed)(1)
    plain = name.replace("unhooked_", "").replace("no_history_", "")
    run = Run(is_hooked="unhooked_" not in name)
    weights = [weight.tobytes() for weight in SCENARIOS[plain](run).get_weights()]
    return {"weights": weights, "logs": run.logs, "draws": (random.random(), np.random.rand())}


def counting_results(name):
    """The outcome, and the number of results of each call of a compiled train function."""
    original, counts = execute.execute, []

    def spy(op, num_outputs, *args, **kwargs):
        if re.search("train_function|step_on_data|step_on_iterator", str(op)):
            counts.append(num_outputs)
        return original(op, num_outputs, *args, **kwargs)

    execute.execute = spy
    try:
        return outcome(name), counts
    finally:
        execute.execute = original


def main():
    gc.collect()
    gc.freeze()  # or each clear_session() goes through all of TensorFlow's objects
    undumped = {name: counting_results(name) for name in NAMES}
    os.environ["PORTER_FULL"] = "1"
    for name in NAMES:
        os.environ["PORTER_DUMP_DIR"] = str(Path(OUT, name))
        os.environ["PORTER_HISTORY"] = str(int("no_history_" not in name))
        recording._current = None  # a process normally has one recording
        (porter_runtime.add_dump_callback if "unhooked_" in name else porter_runtime.start)()
        try:
            keys = "undumped", "undumped_calls", "dumped", "dumped_calls"
            result = dict(zip(keys, (*undumped[name], *counting_results(name))))
        except Exception:
            result = {"error": traceback.format_exc()}
        recording.current()._close()
        atexit.unregister(recording.current()._close)
        Path(OUT, name, "result.pkl").write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    main()
