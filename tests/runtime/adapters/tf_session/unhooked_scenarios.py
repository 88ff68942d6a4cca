"""Trains v1 graphs that no hook names, without porter and with it: `unhooked_scenarios.py OUT`."""

import os
import pickle
import sys
import tempfile
import traceback
from pathlib import Path

import numpy as np
import porter_runtime
import tensorflow.compat.v1 as tf
from porter_runtime import recording

tf.disable_eager_execution()
tf.logging.set_verbosity(tf.logging.ERROR)

IS_V1 = tf.__version__.startswith("1.")
HAS_KERAS_2 = hasattr(tf, "estimator")
RATE = 0.125
STEPS = 3
X = np.random.RandomState(0).uniform(-1, 1, (6, 4, 3)).astype("float32")
TWO_CPUS = tf.ConfigProto(device_count={"CPU": 2})
SCENARIOS = {}


def scenario(when=True):
    def add(function):
        if when:
            SCENARIOS[function.__name__] = function

    return add


def loss_of(x):
    kernel = tf.get_variable("kernel", initializer=lambda: tf.constant(X[5, :3, :2]))
    bias = tf.get_variable("bias", initializer=lambda: tf.ones(2))
    return tf.reduce_mean(tf.square(tf.tanh(tf.matmul(x, kernel) + bias)))


def descent():
    return tf.train.GradientDescentOptimizer(RATE)


class Model:
    def __init__(self):
        self.x = tf.placeholder(tf.float32, [None, 3])
        self.loss = loss_of(self.x)
        self.variables = tf.trainable_variables()
        self.gradients = tf.gradients(self.loss, self.variables)
        self.session = tf.Session()
        self.session.run(tf.global_variables_initializer())

    def run(self, fetches, batch):
        return self.session.run(fetches, {self.x: X[batch]})

    def weights(self):
        return self.session.run(self.variables)


def in_numpy(model, write):
    for step in range(STEPS):
        gradients = model.run(model.gradients, step)
        for gradient in gradients:
            gradient *= RATE
        write([old - change for old, change in zip(model.weights(), gradients)])
    return model.weights()


@scenario()
def loaded():
    model = Model()

    def write(values):
        for variable, value in zip(model.variables, values):
            variable.load(value, model.session)  # the write

    write(model.weights())
    return in_numpy(model, write)


@scenario()
def assigned():
    model = Model()
    return in_numpy(model, lambda new: model.session.run([*map(tf.assign, model.variables, new)]))


@scenario()
def flat():
    """With a line search, which writes twice."""
    model, theta = Model(), tf.placeholder(tf.float32, [8])
    gradient = tf.concat([tf.reshape(each, [-1]) for each in model.gradients], 0)
    parts = zip(model.variables, tf.split(theta, [6, 2]))
    write = tf.group([tf.assign(v, tf.reshape(part, v.shape)) for v, part in parts])
    for step in range(STEPS):
        old = np.concatenate([each.ravel() for each in model.weights()])
        new = old - RATE * model.run([model.loss, gradient], step)[1]
        for _ in range(2):
            model.session.run(write, {theta: new})
            model.run(model.loss, step)
    return model.weights()


def fed_back(calls):
    model = Model()
    holders = [tf.placeholder(tf.float32, v.shape) for v in model.variables]
    apply = descent().apply_gradients(zip(holders, model.variables))
    for step in range(STEPS):
        found = [model.run(model.gradients, step + 3 * call) for call in range(calls)]
        model.session.run(apply, dict(zip(holders, map(sum, zip(*found)))))
    return model.weights()


@scenario()
def applied():
    return fed_back(1)


@scenario()
def accumulated():
    return fed_back(2)


@scenario()
def partly_written():
    model = Model()
    return in_numpy(model, lambda values: model.variables[0].load(values[0], model.session))


@scenario(when=IS_V1)
def scipy():
    from tensorflow.contrib.opt import ExternalOptimizerInterface

    class Descent(ExternalOptimizerInterface):
        def _minimize(self, initial_val, loss_grad_func, **_):
            for _ in range(STEPS):
                initial_val = initial_val - RATE * loss_grad_func(initial_val)[1]
            return initial_val

    model = Model()
    Descent(model.loss).minimize(model.session, {model.x: X[0]})
    return model.weights()


@scenario()
def watched_gradients():
    model = Model()
    train = descent().apply_gradients(zip(model.gradients, model.variables))
    for step in range(STEPS):
        model.run(model.gradients, 5)
        model.run(train, step)
        model.variables[1].load(model.weights()[1], model.session)
    return model.weights()


@scenario()
def never_trained():
    model = Model()
    descent().minimize(model.loss)
    total, mean, state = (tf.Variable(tf.zeros(3)) for _ in range(3))
    squares = tf.Variable(tf.zeros(2), trainable=False)
    kept = [
        total.assign_add(tf.reduce_sum(model.x, 0) * model.loss * model.variables[0][0, 0]),
        mean.assign_sub((mean - tf.reduce_mean(model.x, 0)) * 0.1),
        state.assign(tf.reduce_sum(tf.tanh(model.x * state + 1), 0)),
    ]
    model.session.run(tf.global_variables_initializer())
    saliency, norm = tf.gradients(model.loss, model.x), tf.global_norm(model.gradients)
    for _ in range(STEPS):
        model.run([saliency, norm, kept], 0)
        model.variables[1].load([2, 2], model.session)
    add_squares = squares.assign_add(tf.square(model.gradients[1])).op
    for fetches in [model.gradients, add_squares] * 6:
        model.run(fetches, 0)
    model.session.run(tf.global_variables_initializer())
    tf.graph_util.convert_variables_to_constants(
        model.session, model.session.graph_def, [model.loss.op.name]
    )
    model.session.close()
    return []


@scenario()
def learning_rule():
    x, centres = tf.placeholder(tf.float32, [4, 3]), tf.Variable(X[5], name="centres")
    learn = centres.assign(centres + RATE * tf.tanh(x - centres))
    with tf.Session() as session:
        session.run(centres.initializer)
        for step in range(STEPS):
            session.run(learn, {x: X[step]})
        return [session.run(centres)]


@scenario()
def wide():
    w = tf.Variable(tf.ones([128, 128]), name="w")
    train = descent().minimize(tf.reduce_sum(tf.identity(tf.tanh(w), name="same")))
    with tf.Session() as session:
        session.run(w.initializer)
        for _ in range(STEPS):
            session.run(train)
        return [session.run(w)]


@scenario()
def built_twice():
    def build():
        with tf.variable_scope("", reuse=tf.AUTO_REUSE):
            return descent().minimize(loss_of(X[0]))

    train = build()
    build()
    descent().minimize(tf.reduce_sum(tf.trainable_variables()[0]))  # never run
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    for _ in range(STEPS):
        session.run(train)
    return session.run(tf.trainable_variables())


@scenario()
def towers():
    x, optimizer, found = tf.placeholder(tf.float32, [4, 3]), descent(), []
    for number, part in enumerate(tf.split(x, 2)):
        with tf.device(f"/cpu:{number}"), tf.variable_scope("", reuse=tf.AUTO_REUSE):
            found.append(optimizer.compute_gradients(loss_of(part)))
    train = optimizer.apply_gradients(((a + b) / 2, v) for (a, v), (b, _) in zip(*found))
    with tf.Session(config=TWO_CPUS) as session:
        session.run(tf.global_variables_initializer())
        for step in range(STEPS):
            session.run(train, {x: X[step]})
        return session.run(tf.trainable_variables())


def through_keras(symbolic):
    backend, model = tf.keras.backend, Model()
    backend.set_session(model.session)
    updates = [tf.assign_sub(v, RATE * g) for v, g in zip(model.variables, model.gradients)]
    train = backend.function([model.x], [model.gradients[1]], updates)
    evaluate = backend.function([model.x], [model.loss])
    for step in range(STEPS):
        train([tf.constant(X[step]) if symbolic else X[step]])
        evaluate([X[5]])
    return model.weights()


@scenario(when=HAS_KERAS_2)
def keras_function():
    return through_keras(symbolic=False)


@scenario(when=HAS_KERAS_2)
def keras_function_of_tensors():
    return through_keras(symbolic=True)


def mirrored():
    return tf.distribute.MirroredStrategy(["/cpu:0", "/cpu:1"])


@scenario(when=HAS_KERAS_2)
def mirrored_session():
    strategy, x = mirrored(), tf.placeholder(tf.float32, [2, 4, 3], name="both")

    def step():
        number = tf.distribute.get_replica_context().replica_id_in_sync_group
        return descent().minimize(loss_of(x[number]) / 2)

    with strategy.scope():
        run = strategy.experimental_run_v2 if IS_V1 else strategy.run
        train = strategy.experimental_local_results(run(step))
    with tf.Session(config=TWO_CPUS) as session:
        session.run(tf.global_variables_initializer())
        for at in range(STEPS):
            session.run(train, {x: X[2 * at : 2 * at + 2]})
        return session.run(tf.trainable_variables())


def estimate(estimator, input_fn):
    estimator.train(input_fn, steps=STEPS)
    return [estimator.get_variable_value(name) for name in estimator.get_variable_names()]


def config(**options):
    return tf.estimator.RunConfig(tf_random_seed=1, session_config=TWO_CPUS, **options)


@scenario(when=HAS_KERAS_2)
def mirrored_estimator():
    def model_fn(features, mode):
        loss, step = loss_of(features), tf.train.get_global_step()
        descent().minimize(loss * 2)
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=descent().minimize(loss, step))

    estimator = tf.estimator.Estimator(model_fn, config=config(train_distribute=mirrored()))
    return estimate(estimator, lambda: tf.data.Dataset.from_tensor_slices(X))


@scenario(when=IS_V1)
def only_exported():
    def model_fn(features, mode):
        return tf.estimator.EstimatorSpec(mode, loss_of(features["row"]))

    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        loss_of(X[0])
        tf.train.create_global_step()
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, f"{folder}/model")
        row = {"row": tf.placeholder(tf.float32, [None, 3])}
        serve = tf.estimator.export.build_raw_serving_input_receiver_fn(row)
        tf.estimator.Estimator(model_fn, folder).export_saved_model(f"{folder}/export", serve)
        return [sorted(os.listdir(folder))]


def labelled():
    return tf.data.Dataset.from_tensor_slices(({"row": X}, X[..., :1]))


@scenario(when=IS_V1)
def canned():
    columns = [tf.feature_column.numeric_column("row", 3)]
    kind = tf.estimator.DNNLinearCombinedRegressor
    return estimate(kind(None, columns, "Ftrl", columns, "SGD", [2], config=config()), labelled)


def keras_model():
    inputs = tf.keras.Input((3,), name="row")
    ones = tf.keras.layers.Dense(1, kernel_initializer="ones", name="dense")
    model = tf.keras.Model(inputs, ones(inputs))
    model.compile("sgd", "mse")
    return model


@scenario(when=IS_V1)
def keras_estimator():
    return estimate(tf.keras.estimator.model_to_estimator(keras_model(), config=config()), labelled)


@scenario(when=IS_V1)
def keras_fit():
    tf.keras.backend.set_session(tf.Session())
    model = keras_model()
    for step in range(STEPS):
        model.train_on_batch(X[step], X[step, :, :1])
        model.test_on_batch(X[step], X[step, :, :1])
    return model.get_weights()


def main(out):
    results = {name: {} for name in SCENARIOS}
    for kind in ("undumped", "dumped"):
        for name, function in SCENARIOS.items():
            if kind == "dumped":
                os.environ.update(PORTER_DUMP_DIR=str(out / name), PORTER_FULL="1")
                porter_runtime.add_dump_callback()
            try:
                with tf.Graph().as_default():
                    results[name][kind] = function()
            except Exception:
                results[name]["error"] = traceback.format_exc()
            if kind == "dumped":
                recording.current()._close()
                recording.current().pid = recording._current = None
    (out / "results.pkl").write_bytes(pickle.dumps(results))


main(Path(sys.argv[1]))
