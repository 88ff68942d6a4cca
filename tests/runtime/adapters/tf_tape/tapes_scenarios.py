"""Trains each tape loop without and then with dumps, in one process, for test_tapes.py.

Usage: tapes_scenarios.py OUT NAME... Each leaves OUT/NAME/rank_0 and OUT/NAME/result.pkl.
"""

import os
import pickle
import random
import sys
import traceback
from pathlib import Path

import numpy as np
import porter_runtime
import tensorflow as tf

if tf.__version__.startswith("1."):
    tf.enable_eager_execution()

keras = tf.keras
layers = keras.layers
KERAS_3 = hasattr(keras, "ops")
IS_HOOKED = False
LAST_CALLED = []
RATE = 0.125
DATA = np.random.RandomState(0)
X = DATA.normal(size=(22, 4)).astype("float32")
Y = DATA.normal(size=(22, 2)).astype("float32")
TOKENS = DATA.randint(1, 7, size=(22, 3))


def batches(x=X):
    """Twelve steps, of which every sixth is short, and so is traced anew."""
    return tf.data.Dataset.from_tensor_slices((x, Y)).batch(4).repeat(2)


def hooked(optimizer=None):
    optimizer = optimizer or keras.optimizers.SGD(RATE)
    if IS_HOOKED:
        porter_runtime.add_dump_hook(optimizer)
        porter_runtime.add_dump_hook(optimizer)
    return optimizer


def mlp():
    hidden = layers.Dense(3, activation="tanh", name="hidden")  # line of hidden
    return keras.Sequential([hidden, layers.Dense(2, name="out")])


def noisy():
    stack = [layers.Dense(8), layers.BatchNormalization(), layers.Dropout(0.5), layers.Dense(2)]
    return keras.Sequential(stack)


def error(y, out):
    return tf.reduce_mean(tf.square(tf.cast(out, tf.float32) - y))


def make_step(model, optimizer, forward=None):
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = error(y, (forward or model)(x, training=True))
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return loss

    return step


def train(model, step, x=X):
    evaluate = tf.function(lambda x: model(x, training=False))
    seen = [(step(x, y).numpy(), evaluate(x[:2]).numpy().tobytes()) for x, y in batches(x)]
    return model.weights, seen


def eager():
    model = mlp()
    return train(model, make_step(model, hooked()))


def function():
    model = mlp()
    return train(model, tf.function(make_step(model, hooked())))


def compiled():
    model = mlp()
    return train(model, tf.function(make_step(model, hooked()), jit_compile=True))


def nested():
    model = mlp()
    step = tf.function(make_step(model, hooked(), tf.function(model)))
    return train(model, tf.function(lambda x, y: step(x, y)))


def forward_function():
    model = mlp()
    forward = tf.function(lambda x, training: model(x, training=training))
    return train(model, make_step(model, hooked(), forward))


def method():
    class Trainer:
        def __init__(self):
            self.model, self.optimizer = mlp(), hooked()

        @tf.function(input_signature=[tf.TensorSpec([None, 4]), tf.TensorSpec([None, 2])])
        def step(self, images, labels):
            with tf.GradientTape() as tape:
                loss = error(labels, self.model(images))
            weights = self.model.trainable_variables
            self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
            if loss > 1e6:  # needs AutoGraph
                loss = -loss
            return loss

    trainer = Trainer()
    return train(trainer.model, trainer.step)


def concrete():
    model = mlp()
    step = tf.function(make_step(model, hooked()))
    specs = tf.TensorSpec([None, 4]), tf.TensorSpec([None, 2])
    return train(model, step.get_concrete_function(*specs))


def warmed_up():
    model, optimizer = mlp(), keras.optimizers.SGD(RATE)
    step = tf.function(make_step(model, optimizer))
    step(X[:4], Y[:4])
    noise = tf.function(lambda: tf.random.uniform([]))
    noise()
    hooked(optimizer)
    return train(model, lambda x, y: step(x, y) + noise())


def range_loop():
    model, iterator = mlp(), iter(batches())
    model.build((None, 4))
    step = make_step(model, hooked())

    @tf.function
    def several(iterator):
        for _ in tf.range(4):
            step(*next(iterator))

    for _ in range(3):
        several(iterator)
    return model.weights, []


def dataset_loop():
    model = mlp()
    step = tf.function(make_step(model, hooked()))

    @tf.function
    def epochs(dataset):
        for x, y in dataset:
            step(x, y)

    epochs(batches())
    return model.weights, []


def branch():
    model, optimizer = mlp(), hooked()

    @tf.function
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = error(y, model(x))
        gradients = tape.gradient(loss, model.trainable_variables)
        if tf.math.is_finite(loss):
            optimizer.apply_gradients(zip(gradients, model.trainable_variables))
        return loss

    return train(model, step)


def indexed():
    model, optimizer = mlp(), hooked()
    for number in range(12):
        rows = slice(number % 6 * 4, number % 6 * 4 + 4)
        with tf.GradientTape() as tape:
            out = model(tf.constant(X[rows]))
            loss = keras.losses.MeanSquaredError()(Y[rows], out)
        weights = model.trainable_variables
        update = getattr(optimizer, "apply", lambda *both: optimizer.apply_gradients(zip(*both)))
        update(tape.gradient(loss, weights), weights)
    return model.weights, []


def scaled():
    model = mlp()
    optimizer = hooked(keras.mixed_precision.LossScaleOptimizer(keras.optimizers.SGD(RATE)))

    @tf.function
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = error(y, model(x))
            target = (optimizer.scale_loss if KERAS_3 else optimizer.get_scaled_loss)(loss)
        gradients = tape.gradient(target, model.trainable_variables)
        if not KERAS_3:
            gradients = optimizer.get_unscaled_gradients(gradients)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))
        return loss

    return train(model, step)


def minimize():
    model, optimizer = mlp(), hooked()
    model.build((None, 4))
    for x, y in batches():
        optimizer.minimize(lambda x=x, y=y: error(y, model(x)), model.trainable_variables)
    return model.weights, []


def sized_by_the_data():
    """TensorFlow cannot lift this initializer, and so runs the first call through a `cond`."""
    weights, optimizer = [], hooked()

    @tf.function
    def step(x, y):
        if not weights:
            weights.append(tf.Variable(tf.ones([4, 2]) / tf.norm(x)))
            weights.append(tf.Variable(tf.zeros([2])))
        with tf.GradientTape() as tape:
            loss = error(y, x @ weights[0] + weights[1])
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))

    for x, y in batches():
        step(x, y)
    return weights, []


def raw_variables():
    kernel = tf.Variable(tf.random.normal([4, 2]), name="kernel")  # line of kernel
    return kernel, tf.Variable(tf.zeros([2])), tf.Variable(1.0)


def raw():
    kernel, bias, gain = weights = raw_variables()
    optimizer = hooked(tf.compat.v1.train.GradientDescentOptimizer(RATE))
    for _, (x, y) in enumerate(batches()):
        optimizer.minimize(lambda x=x, y=y: error(y, gain * (x @ kernel + bias)), var_list=weights)
    return weights, []


def without_tape():
    kernel, bias, gain = weights = raw_variables()
    optimizer = hooked()

    @tf.function
    def step(x, y):
        loss = error(y, gain * (x @ kernel + bias))
        optimizer.apply_gradients(zip(tf.gradients(loss, list(weights)), weights))

    for x, y in batches():
        step(x, y)
    return weights, []


def dropout():
    model = noisy()
    return train(model, make_step(model, hooked()))


def dropout_function():
    model = noisy()
    return train(model, tf.function(make_step(model, hooked())))


def embedding():
    model = keras.Sequential([layers.Embedding(7, 3), layers.SimpleRNN(3), layers.Dense(2)])
    return train(model, tf.function(make_step(model, hooked())), TOKENS)


def two_optimizers():
    maker = keras.Sequential([layers.Dense(2, name="fc")], name="maker")
    judge = keras.Sequential([layers.Dense(1, name="fc")], name="judge")
    optimizers = hooked(), hooked()

    @tf.function
    def step(x, y):
        with tf.GradientTape() as first, tf.GradientTape() as second:
            fake = judge(maker(x))
            losses = error(1.0, fake), error(0.0, fake) + error(1.0, judge(y))
        weights = maker.trainable_variables, judge.trainable_variables
        gradients = first.gradient(losses[0], weights[0]), second.gradient(losses[1], weights[1])
        for index in range(2):
            optimizers[index].apply_gradients(zip(gradients[index], weights[index]))

    for x, y in batches().take(6):
        step(x, y)
    return maker.weights + judge.weights, []


def late_optimizer():
    model, late = mlp(), keras.optimizers.SGD(RATE)
    first, second = make_step(model, hooked()), tf.function(make_step(model, late))
    for x, y in batches().take(2):
        first(x, y)
    second(x, y)
    hooked(late)
    for _ in range(10):
        second(x, y)
    return model.weights, []


def saved():
    module = tf.Module()
    module.weights = kernel, bias, gain = raw_variables()
    module.forward = tf.function(lambda x: gain * (x @ kernel + bias))
    optimizer = hooked()
    for x, y in batches():
        with tf.GradientTape() as tape:
            loss = error(y, module.forward(x))
        optimizer.apply_gradients(zip(tape.gradient(loss, [kernel, bias]), [kernel, bias]))
    tf.saved_model.save(module, "saved")
    model = mlp()
    model.compile(hooked(), "mse")
    model.fit(X, Y, verbose=0, shuffle=False)  # not a tape loop, and so no steps
    loaded = tf.saved_model.load("saved")
    return module.weights, [loaded.forward(X[:4]).numpy().tobytes()]


class Halving(keras.optimizers.SGD):
    def apply_gradients(self, grads_and_vars, **kwargs):
        """Two updates, which are one step."""
        halves = [(gradient / 2, weight) for gradient, weight in grads_and_vars]
        for _ in range(2):
            keras.optimizers.SGD.apply_gradients(self, halves, **kwargs)


def subclass():
    model = mlp()
    return train(model, make_step(model, Halving(RATE)))


def lazy_optimizer():
    model, made = mlp(), []
    model.compile(keras.optimizers.Adam(), "mse")  # This optimizer never steps.

    @tf.function
    def step(x, y):
        if not made:
            made.append(keras.optimizers.SGD(RATE))
        return make_step(model, made[0])(x, y)

    return train(model, step)


def own_train_step():
    class Model(keras.Model):
        def __init__(self):
            super().__init__()
            self.body = mlp()

        def train_step(self, data):
            return make_step(self.body, self.optimizer)(*data)

    model = Model()
    model.compile(keras.optimizers.SGD(RATE))
    step = tf.function(model.train_step)
    return train(model.body, lambda x, y: step((x, y)))


def like_horovod():
    """Its tape and its optimizer are of classes that are made while the script runs."""

    def wrap_tape(self, tape):
        tf.GradientTape.__init__(self)
        self._tape = tape._tape

    def gradient(self, target, sources):
        return [tf.identity(g) for g in tf.GradientTape.gradient(self, target, sources)]

    def apply_gradients(self, *args, **kwargs):
        return super(type(self), self).apply_gradients(*args, **kwargs)

    kind = type("GradientTape", (tf.GradientTape,), {"__init__": wrap_tape, "gradient": gradient})
    model, local = mlp(), keras.optimizers.SGD(RATE)
    methods = {"apply_gradients": apply_gradients}
    optimizer = type("SGD", (type(local),), methods).from_config(local.get_config())

    @tf.function
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = error(y, model(x))
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(kind(tape).gradient(loss, weights), weights))
        return loss

    return train(model, step)


def slow_generator():
    """The second optimizer first steps after the last of the default steps."""
    model = mlp()
    first, second = (tf.function(make_step(model, hooked())) for _ in range(2))
    for number, (x, y) in enumerate(batches()):
        (second if number == 11 else first)(x, y)
    return model.weights, []


def gradients_of(model, x, y):
    with tf.GradientTape() as tape:
        loss = error(y, model(x, training=True))
    return loss, tape.gradient(loss, model.trainable_variables)


def hand_step(model):
    def step(x, y):
        loss, gradients = gradients_of(model, x, y)
        for weight, gradient in zip(model.trainable_variables, gradients):
            weight.assign_sub(RATE * gradient)  # line of the write
        return loss

    return step


def by_hand():
    model = mlp()
    return train(model, hand_step(model))


def by_hand_function():
    model = mlp()
    return train(model, tf.function(hand_step(model)))


def by_hand_dropout():
    model = noisy()
    return train(model, tf.function(hand_step(model)))


def by_hand_loop():
    model = mlp()
    model.build((None, 4))
    step = hand_step(model)

    @tf.function
    def epochs(iterator):
        for _ in tf.range(12):
            step(*next(iterator))

    epochs(iter(batches()))
    return model.weights, []


def raw_ops():
    """Each variable is written twice."""
    model, descend = mlp(), "ResourceApplyGradientDescent"

    def step(x, y):
        loss, gradients = gradients_of(model, x, y)
        for weight, g in zip(model.trainable_variables, gradients):
            variable, op = weight.value if KERAS_3 else weight, getattr(tf.raw_ops, descend)
            op(var=variable.handle, alpha=RATE / 2, delta=g)  # line of the write
            variable.scatter_sub(tf.IndexedSlices(RATE / 2 * g, tf.range(g.shape[0])))
        return loss

    return train(model, step)


def in_numpy():
    model = mlp()
    compute = tf.function(lambda x, y: gradients_of(model, x, y))
    for x, y in batches():
        _, gradients = compute(x, y)
        pairs = zip(model.get_weights(), gradients)
        model.set_weights([w - RATE * g.numpy() for w, g in pairs])  # line of the write
    return model.weights, []


def write_first():
    """As in a function for L-BFGS, which is given the weights to try."""
    model = mlp()
    model.build((None, 4))

    @tf.function
    def compute(x, y, values):
        for weight, value in zip(model.trainable_variables, values):
            weight.assign(value)  # line of the write
        return gradients_of(model, x, y)[1]

    values = [tf.constant(value) for value in model.get_weights()]
    for x, y in batches().repeat().take(13):
        values = [w - RATE * g for w, g in zip(values, compute(x, y, values))]
    return model.weights, []


def shared_trace():
    """TensorFlow may trace `descend` once for both of the variables."""
    kernel = tf.Variable(tf.ones([4, 2]), name="kernel")
    weights = [kernel, tf.Variable(tf.zeros([4, 2]), name="twin")]
    descend = tf.function(lambda weight, gradient: weight.assign_sub(RATE * gradient))
    for x, y in batches():
        with tf.GradientTape() as tape:
            loss = error(y, x @ weights[0] + x @ weights[1] / 2)
        for weight, gradient in zip(weights, tape.gradient(loss, weights)):
            descend(weight, gradient)
    return weights, []


def not_steps():
    """Accumulation, decay, clipping, a moving average and a target network go with the steps."""
    model, target, optimizer = mlp(), mlp(), keras.optimizers.SGD(RATE)
    for each in (model, target):
        each.build((None, 4))
    sums = [tf.Variable(tf.zeros(weight.shape)) for weight in model.trainable_variables]

    @tf.function
    def follow():
        for old, new in zip(target.trainable_variables, model.trainable_variables):
            old.assign(0.9 * old + 0.1 * new)

    for x, y in batches():
        for total, gradient in zip(sums, gradients_of(model, x, y)[1]):
            total.assign_add(gradient)
        for weight in model.trainable_variables:
            weight.assign(weight * 1.0)
        optimizer.apply_gradients(zip(map(tf.identity, sums), model.trainable_variables))
        for weight, total in zip(model.trainable_variables, sums):
            weight.assign(tf.clip_by_value(weight, -9.0, 9.0))
            total.assign(tf.zeros_like(total))
        follow()
    return model.weights + target.weights, []


def recomputed():
    model = mlp()
    model.build((None, 4))
    forward = tf.recompute_grad(model)
    return train(model, make_step(model, hooked(), lambda x, training: forward(x)))


def own_graph():
    model, is_own = mlp(), []
    step = tf.function(make_step(model, hooked()))
    for _ in range(12):
        step(X[:4], Y[:4])
        is_own.append(LAST_CALLED[0] is step.get_concrete_function(X[:4], Y[:4]))
    return model.weights, is_own


def never_trains():
    model, traces = noisy(), []
    model.build((None, 4))

    @tf.function(input_signature=[tf.TensorSpec([None, 4])])
    def infer(x):
        traces.append(x.name)
        return model(x, training=True)

    seen = []
    for x, _ in batches().map(lambda x, y: (2 * x, y)).repeat(2):
        with tf.GradientTape() as tape:
            tape.watch(x)
            out = infer(x)
        seen += [tape.gradient(out, x).numpy().tobytes(), infer(x).numpy().tobytes()]
    module = tf.Module()
    module.kernel = tf.Variable(tf.ones([4, 2]))
    module.reset = tf.function(lambda: module.kernel.assign(tf.zeros([4, 2])), input_signature=[])
    module.reset()
    tf.saved_model.save(module, "exported")
    return model.weights, [*seen, traces]


def fit_with_a_tape():
    """Keras's adapter counts these steps."""
    model = mlp()

    def explain(*_):
        _, gradients = gradients_of(model, X[:2], Y[:2])
        model.trainable_variables[0].assign_add(0 * gradients[0])

    model.compile(keras.optimizers.SGD(RATE), "mse")
    gradients_of(model, X[:2], Y[:2])
    callback = keras.callbacks.LambdaCallback(on_epoch_end=explain)
    model.fit(X, Y, 4, 2, verbose=0, shuffle=False, callbacks=[callback])
    return model.weights, []


def outcome(name):
    keras.backend.clear_session()
    getattr(keras.utils, "set_random_seed", random.seed)(1)
    np.random.seed(1)
    tf.compat.v1.set_random_seed(1)
    weights, seen = globals()[name]()
    draws = random.random(), np.random.rand(), tf.random.uniform([]).numpy()
    return {"weights": [weight.numpy().tobytes() for weight in weights], "seen": [*seen, draws]}


def follow_calls():
    kind = type(tf.function(lambda: None).get_concrete_function())
    call = kind._call_flat

    def noted(function, *args, **kwargs):
        LAST_CALLED[:] = [function]
        return call(function, *args, **kwargs)

    kind._call_flat = noted


def main(out, *names):
    """The names of the scenarios that run with no hook begin with `auto_`, and come last."""
    global IS_HOOKED
    follow_calls()
    plain = dict.fromkeys(name.replace("auto_", "") for name in names)
    undumped = {name: outcome(name) for name in plain}
    for name in names:
        os.environ["PORTER_DUMP_DIR"] = str(Path(out, name))
        os.environ["PORTER_HISTORY"] = str(int(name != "auto_own_graph"))
        IS_HOOKED, scenario = not name.startswith("auto_"), name.replace("auto_", "")
        (porter_runtime.start if IS_HOOKED else porter_runtime.add_dump_callback)()
        try:
            result = {"undumped": undumped[scenario], "dumped": outcome(scenario)}
        except Exception:
            result = {"error": traceback.format_exc()}
        Path(out, name).mkdir(exist_ok=True)
        Path(out, name, "result.pkl").write_bytes(pickle.dumps(result))
        # A process normally has one recording.
        porter_runtime.recording.current()._close()
        porter_runtime.recording.current().pid = None
        porter_runtime.adapters.tf_tape.roster.made.clear()


if __name__ == "__main__":
    main(*sys.argv[1:])
