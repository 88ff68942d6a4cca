"""Trains v1 graphs without porter, with hooks and with none: `graph_scenarios.py OUT NAME...`."""

import importlib
import os
import pickle
import shutil
import sys
import traceback
from pathlib import Path

import numpy as np
import porter_runtime
import tensorflow.compat.v1 as tf
from porter_runtime import recording

tf.disable_eager_execution()
tf.logging.set_verbosity(tf.logging.ERROR)

RATE = 0.125
STEPS = 12
DATA = np.random.RandomState(0)
X = DATA.normal(size=(STEPS * 4, 3)).astype("float32")
Y = DATA.normal(size=(STEPS * 4, 2)).astype("float32")
SCENARIOS = []
is_hooked = True


def hook(target):
    if is_hooked:
        porter_runtime.add_dump_hook(target)


def scenario(function):
    SCENARIOS.append(function)
    return function


def with_estimators(function):
    return scenario(function) if hasattr(tf, "estimator") else function


def with_contrib(function):
    return scenario(function) if tf.__version__.startswith("1.") else function


def with_adapter(function):
    return scenario(function) if tf.__version__.startswith(("1.", "2.6.")) else function


def adapter(module):
    package = "npu_bridge" if tf.__version__.startswith("1.") else "npu_device.compat.v1"
    return importlib.import_module(f"{package}.{module}")


def dense(x, units, name):
    with tf.variable_scope(name):
        kernel = tf.get_variable("kernel", [int(x.shape[-1]), units])  # the kernel's line
        bias = tf.get_variable("bias", [units], initializer=tf.zeros_initializer())
        return tf.nn.bias_add(tf.matmul(x, kernel), bias)  # the product's line


def network(x, y):
    hidden = tf.nn.dropout(tf.tanh(dense(x, 5, "hidden")), rate=0.25)
    return tf.reduce_mean(tf.square(dense(hidden, 2, "out") - y))


def minimize(loss, **options):
    step = tf.train.get_or_create_global_step()
    return tf.train.GradientDescentOptimizer(RATE).minimize(loss, step, **options)


def batches():
    return tf.data.Dataset.from_tensor_slices((X, Y)).batch(4, drop_remainder=True).repeat()


def next_batch():
    return tf.data.make_one_shot_iterator(batches()).get_next()


def placeholders():
    return tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.float32, [None, 2])


def feeds(x, y):
    return [{x: X[at : at + 4], y: Y[at : at + 4]} for at in range(0, len(X), 4)]


def weights(session):
    return session.run({variable.op.name: variable for variable in tf.trainable_variables()})


def saved(folder):
    names = ("hidden/kernel", "hidden/bias", "out/kernel", "out/bias")
    return {name: tf.train.load_variable(folder, name) for name in names}


def loop(train, config=None):
    with tf.Session(config=config) as session:
        session.run(tf.global_variables_initializer())
        hook(session)
        for _ in range(STEPS):
            session.run(train)
        return weights(session)


@scenario
def fed():
    x, y = placeholders()
    loss = network(x, y)
    train = minimize(loss)
    clip = [tf.assign(v, tf.clip_by_value(v, -9.0, 9.0)) for v in tf.trainable_variables()]
    with tf.Session() as session:
        hook(session)
        session.run(tf.global_variables_initializer())
        tf.get_default_graph().finalize()
        results = []
        for feed in feeds(x, y):
            hook(session)
            results.append(session.run({"train": train, "loss": [loss]}, feed)["loss"][0])
            session.run(clip)
            session.run(loss, feed)
        return dict(weights(session), losses=np.array(results))


@scenario
def interactive():
    x, y = placeholders()
    train = minimize(network(x, y))
    session = tf.InteractiveSession()
    tf.global_variables_initializer().run()
    hook(train)
    for feed in feeds(x.name, y.name):
        train.run(feed)
    result = weights(session)
    session.close()
    return result


@scenario
def callable_never_closed():
    train = minimize(network(*next_batch()))
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    step = session.make_callable(train)
    hook(session)
    for _ in range(STEPS):
        step()
    return weights(session)


@scenario
def monitored():
    train = minimize(network(*next_batch()))
    stop = tf.train.StopAtStepHook(STEPS)
    with tf.train.MonitoredTrainingSession(checkpoint_dir="model", hooks=[stop]) as session:
        hook(session)
        while not session.should_stop():
            session.run(train)
    return saved("model")


@scenario
def supervised():
    train = minimize(network(*next_batch()))
    supervisor = tf.train.Supervisor(logdir="model", save_model_secs=0)
    with supervisor.managed_session() as session:
        hook(session)
        for _ in range(STEPS):
            session.run(train)
        supervisor.saver.save(session, "model/last")
        return weights(session)


@with_contrib
def slim():
    from tensorflow.contrib import slim

    optimizer = tf.train.GradientDescentOptimizer(RATE)
    train = slim.learning.create_train_op(network(*next_batch()), optimizer)
    hook(train)
    slim.learning.train(train, "model", number_of_steps=STEPS)
    return saved("model")


@scenario
def own_optimizer():
    loss, variables = network(*next_batch()), tf.trainable_variables()
    pairs = zip(variables, tf.gradients(loss, variables, gate_gradients=True))
    return loop(tf.group([variable.assign(variable - RATE * grad) for variable, grad in pairs]))


@scenario
def tape():
    with tf.GradientTape() as tape, tf.variable_scope("", use_resource=True):
        loss = network(*next_batch())
    variables = tf.trainable_variables()
    pairs = zip(tape.gradient(loss, variables), variables)
    return loop(tf.train.GradientDescentOptimizer(RATE).apply_gradients(pairs))


@scenario
def imported():
    name = minimize(network(*next_batch())).name
    exported = tf.train.export_meta_graph()
    with tf.Graph().as_default():
        tf.train.import_meta_graph(exported)
        return loop(name)


@scenario
def alternating():
    loss = network(*next_batch())
    trains = [minimize(loss, var_list=tf.trainable_variables(name)) for name in ("out", "hidden")]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        hook(trains)
        for step in range(STEPS):
            session.run(trains[step % 2])
        return weights(session)


@scenario
def branches_and_loops():
    x, y = next_batch()
    hidden = dense(x, 3, "hidden")
    odd = tf.equal(tf.train.get_or_create_global_step() % 2, 1)
    hidden = tf.cond(odd, lambda: tf.cond(x[0, 0] > 0, lambda: hidden, lambda: -hidden), lambda: x)
    hidden = tf.scan(lambda total, row: tf.tanh(total + row), hidden)
    return loop(minimize(tf.reduce_mean(tf.square(dense(hidden, 2, "out") - y))))


@scenario
def v1_control_flow():
    enabled = tf.control_flow_v2_enabled()
    tf.disable_control_flow_v2()
    try:
        return branches_and_loops()
    finally:
        if enabled:
            tf.enable_control_flow_v2()


@scenario
def state_and_sparse():
    x, y = next_batch()
    table = tf.get_variable("table", [7, 3])
    x += tf.nn.embedding_lookup(table, [1, 1, 4, 6])
    image = tf.reshape(x, [4, 1, 1, 3])
    image, mean, _ = tf.nn.fused_batch_norm(image, tf.get_variable("gamma", [3]), tf.zeros(3))
    moving = tf.get_variable("moving", initializer=tf.zeros(3), trainable=False)
    loss = network(tf.reshape(image, [4, 3]), y) + tf.nn.l2_loss(table, name="penalty")
    train = tf.train.AdamOptimizer().minimize(loss)
    return loop(tf.group(train, tf.assign_add(moving, mean)))


@scenario
def loss_with_an_effect():
    count = tf.get_variable("count", initializer=0.0, trainable=False)
    loss = network(*next_batch()) + tf.stop_gradient(tf.assign_add(count, 1.0))
    with tf.Session() as session:
        train = minimize(loss)
        session.run(tf.global_variables_initializer())
        hook(session)
        for _ in range(STEPS):
            session.run(train)
        return dict(weights(session), count=session.run(count))


@scenario
def steps_in_a_loop():
    weight = tf.get_variable("weight", [2], use_resource=True)

    def body(index):
        step = tf.train.GradientDescentOptimizer(RATE).minimize(tf.reduce_sum(weight * weight))
        with tf.control_dependencies([step]):
            return index + 1

    return loop(tf.while_loop(lambda index: index < 3, body, [0], parallel_iterations=1))


def model_fn(features, labels, mode):
    if mode == "infer":
        return tf.estimator.EstimatorSpec(mode, dense(features["row"], 5, "hidden"))
    loss = network(features["row"], labels)
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=minimize(loss))


def input_fn(params=None):
    return batches().map(lambda x, y: ({"row": x}, y))


@with_estimators
def trained_twice():
    config = tf.estimator.RunConfig("model", tf_random_seed=1)
    estimator = tf.estimator.Estimator(model_fn, config=config)
    for steps in (5, STEPS - 5):
        hook(estimator)
        estimator.train(input_fn, steps=steps)
        estimator.evaluate(input_fn, steps=1)
    return saved("model")


@with_estimators
def exported():
    config = tf.estimator.RunConfig(tf_random_seed=1)
    estimator = tf.estimator.Estimator(model_fn, Path("model"), config)
    row = {"row": tf.placeholder(tf.float32, [None, 3])}
    serve = tf.estimator.export.build_raw_serving_input_receiver_fn(row)
    exporters = tf.estimator.LatestExporter("latest", serve)
    hook(estimator)
    tf.estimator.train_and_evaluate(
        estimator,
        tf.estimator.TrainSpec(input_fn, STEPS),
        tf.estimator.EvalSpec(input_fn, 1, exporters=exporters),
    )
    estimator.export_saved_model("model/mine", serve)
    return saved(estimator.model_dir)


@with_estimators
def resumed():
    """Starts from the checkpoints of `trained_twice`, which it would soon delete."""
    config = tf.estimator.RunConfig(
        "model", tf_random_seed=1, keep_checkpoint_max=1, save_checkpoints_steps=6
    )
    estimator = tf.estimator.Estimator(model_fn, config=config)
    hook(estimator)
    return saved(estimator.train(input_fn, steps=STEPS).model_dir)


@with_estimators
def tpu_on_cpu():
    def tpu_fn(features, labels, mode, params):
        spec = model_fn(features, labels, mode)
        return tpu.TPUEstimatorSpec(mode, loss=spec.loss, train_op=spec.train_op)

    tpu = tf.estimator.tpu
    config = tpu.RunConfig(tpu.TPUConfig(4), model_dir="model", tf_random_seed=1)
    estimator = tpu.TPUEstimator(tpu_fn, config=config, use_tpu=False, train_batch_size=4)
    hook(estimator)
    return saved(estimator.train(input_fn, max_steps=STEPS).model_dir)


class Spy(tf.train.SessionRunHook):
    """Looks at what the adapter would be told."""

    def end(self, session):
        entry = session._config.graph_options.rewrite_options.custom_optimizers[0]
        SEEN.update((key, item.i or item.s or item.b) for key, item in entry.parameter_map.items())
        counts = session.run(tf.local_variables("npu_runconfig"))
        SEEN["loop"] = int(counts[0]) + 1 if counts else 1


def npu_config(**options):
    config = tf.ConfigProto()
    entry = config.graph_options.rewrite_options.custom_optimizers.add(name="NpuOptimizer")
    for key, value in options.items():
        entry.parameter_map[key].i = value
    return config


@with_adapter
def offload_npu_estimator():
    npu = adapter("npu_init")
    config = npu.NPURunConfig(4, model_dir="model", tf_random_seed=1)
    estimator = npu.NPUEstimator(model_fn, "model", config)
    hook(estimator)
    return saved(estimator.train(input_fn, [Spy()], STEPS).model_dir)


@with_adapter
def offload_hook():
    hooks = [adapter("npu_init").SetIterationsVarHook(4), Spy()]
    session_config = npu_config(iterations_per_loop=4)
    config = tf.estimator.RunConfig("model", 1, session_config=session_config)
    estimator = tf.estimator.Estimator(model_fn, config=config)
    hook(estimator)
    return saved(estimator.train(input_fn, hooks, STEPS).model_dir)


@with_adapter
def offload_session():
    iterator = tf.data.make_initializable_iterator(batches())
    train = minimize(network(*iterator.get_next()))
    with tf.Session(config=npu_config(iterations_per_loop=4)) as session:
        session.run([tf.global_variables_initializer(), iterator.initializer])
        train = adapter("estimator.npu.util").set_iteration_per_loop(session, train, 4)
        Spy().end(session)
        hook(session)
        for _ in range(STEPS):
            session.run(train)
        return weights(session)


@with_adapter
def ascend_back_end():
    x, y = placeholders()
    train = minimize(network(x, y))
    with tf.Session(config=npu_config()) as session:
        session.run(tf.global_variables_initializer())
        Spy().end(session)
        hook(session)
        for feed in feeds(x, y):
            session.run(train, feed)
        return weights(session)


SEEN = {}


def files(folder):
    return {str(path): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def run(function, folder):
    folder.mkdir(parents=True)
    os.chdir(folder)
    if function.__name__ == "resumed":
        shutil.copytree("../../trained_twice/undumped/model", "model")
        # An older checkpoint that is named by its full path.
        state = Path("model/checkpoint")
        state.write_text(state.read_text().replace('paths: "', f'paths: "{folder}/model/'))
    before = files(".")
    SEEN.clear()
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        return {"weights": function(), "seen": dict(SEEN), "untouched": files(".") == before}


def main(out, unhooked):
    global is_hooked
    results = {function.__name__: {} for function in SCENARIOS}
    for kind in ("undumped", "dumped", "unhooked"):
        is_hooked = kind != "unhooked"
        for function in SCENARIOS:
            name = function.__name__
            if not (is_hooked or name in unhooked):
                continue
            try:
                if kind != "undumped":
                    backend = "ascend" if name == "ascend_back_end" else "porter"
                    folder = out / name / ("" if is_hooked else "all")
                    os.environ.update(
                        PORTER_DUMP_DIR=str(folder), PORTER_FULL="1", PORTER_BACKEND=backend
                    )
                    porter_runtime.start() if is_hooked else porter_runtime.add_dump_callback()
                results[name][kind] = run(function, out / name / kind)
            except Exception:
                results[name]["error"] = traceback.format_exc()
            if kind != "undumped":
                recording.current()._close()
                recording.current().pid = recording._current = None
    (out / "results.pkl").write_bytes(pickle.dumps(results))


main(Path(sys.argv[1]), sys.argv[2:])
