"""Ported scripts on real TensorFlow, with doubles for the adapter alone."""

import json
from pathlib import Path

import pytest

from tests.support.linting import findings, fixed, write
from tests.support.runtimes import on_runtimes

PROBE = Path(__file__).with_name("probe.py")
PORT = {"select": ["PORT"], "unsafe_fixes": True}

GRAPH = """
config = tf.ConfigProto(inter_op_parallelism_threads=3)
w = tf.get_variable("w", initializer=5.0)
loss = tf.square(w - 1)
step = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_or_create_global_step())
"""
STEPS = """
    for _ in range(3):
        sess.run(step)
    result = sess.run(w)
"""
INITIALISE = "\n    sess.run(tf.global_variables_initializer())"
ESTIMATOR = """
def input_fn(params):
    return tf.data.Dataset.from_tensors(({"x": [[1.0]]}, [[2.0]])).repeat()

def model_fn(features, labels, mode, params):
    loss = tf.reduce_sum(tf.square(tf.get_variable("w", initializer=5.0) * features["x"] - labels))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

config = tf.ConfigProto(inter_op_parallelism_threads=3)
"""
TRAIN = """
estimator.train(input_fn, steps=3)
result = tf.train.load_variable(estimator.model_dir, "w")
"""
KERAS = """
model = tf.keras.Sequential([tf.keras.layers.Dense(1, kernel_initializer="ones", input_shape=[1])])
model.compile("sgd", "mse")
model.fit([[1.0]], [[2.0]], epochs=3, verbose=0)
result = model.get_weights()[0][0, 0]
"""

# Each script, and the `inter_op_parallelism_threads` that its sessions must keep.
ANY_VERSION = {
    "session": (GRAPH + "with tf.Session('', None, config) as sess:" + INITIALISE + STEPS, 3),
    "interactive": (
        GRAPH + "sess = tf.InteractiveSession()\ntry:" + INITIALISE + STEPS + "finally:\n"
        "    sess.close()\n",
        0,
    ),
    "monitored": (GRAPH + "with tf.train.MonitoredSession() as sess:" + STEPS, 0),
    "training": (
        GRAPH + "with tf.train.MonitoredTrainingSession(config=config) as sess:" + STEPS,
        3,
    ),
    "singular": (GRAPH + "with tf.train.SingularMonitoredSession() as sess:" + STEPS, 0),
    "supervisor": (
        GRAPH + "with tf.train.Supervisor().managed_session('', config) as sess:" + STEPS,
        3,
    ),
    "estimator": (
        ESTIMATOR + "run = tf.estimator.RunConfig(session_config=config)\n"
        "estimator = tf.estimator.Estimator(model_fn, 'out', run)" + TRAIN,
        3,
    ),
    "bare_estimator": (
        ESTIMATOR + "estimator = tf.estimator.Estimator(model_fn, 'out')" + TRAIN,
        0,
    ),
    "keras": ("tf.disable_eager_execution()\ntf.keras.backend.clear_session()" + KERAS, 0),
    "keras_session": (
        "tf.disable_eager_execution()\nconfig = tf.ConfigProto(inter_op_parallelism_threads=3)\n"
        "tf.keras.backend.set_session(tf.Session(config=config))" + KERAS,
        3,
    ),
}
ONLY_ON_1 = {
    "slim": (
        "from tensorflow.contrib import slim" + GRAPH + "train_op = slim.learning.create_train_op("
        "loss, tf.train.GradientDescentOptimizer(0.1))\n"
        "result = slim.learning.train(train_op, None, number_of_steps=3, session_config=config)\n",
        3,
    ),
    "tpu_estimator": (
        ESTIMATOR + "run = tf.estimator.tpu.RunConfig(session_config=config)\n"
        "estimator = tf.estimator.tpu.TPUEstimator(model_fn, 'out', run, use_tpu=False)" + TRAIN,
        3,
    ),
}


@on_runtimes("tf115", "tf26")
def test_every_session_gets_one_npu_optimizer_and_the_same_result(tmp_path, runtime):
    is_1 = runtime.name == "tf115"
    scripts = {**ANY_VERSION, **(ONLY_ON_1 if is_1 else {})}
    settings = {"old": None, "known": "1.15" if is_1 else "2.6", "unknown": None}
    paths = {}
    for name, (body, _) in scripts.items():
        for kind, version in settings.items():
            folder = tmp_path / name / kind
            files = {"train.py": f"import tensorflow.compat.v1 as tf\n{body}"}
            if version:
                files[".porter.yaml"] = f"framework-version: {version}\n"
            paths[name, kind] = write(folder, files)[0]
            if kind != "old":
                assert findings(folder, fixed(folder, files, **PORT), select=["PORT"]) == []

    output = runtime.run(
        PROBE, runtime.adapter, *paths.values(), env=runtime.with_doubles()
    ).stdout.splitlines()
    lines = [json.loads(line[7:]) for line in output if line.startswith("RESULT")]
    runs = dict(zip(paths, lines, strict=True))
    for name, (_, threads) in scripts.items():
        assert runs[name, "old"]["sessions"] == [[[], threads]], name
        expected = {
            "result": runs[name, "old"]["result"],
            "sessions": [[["NpuOptimizer"], threads]],
        }
        assert runs[name, "known"] == runs[name, "unknown"] == expected, name


@on_runtimes("tf26")
def test_the_import_falls_back_where_there_is_no_bridge(tmp_path, runtime):
    script = "import tensorflow.compat.v1 as tf\nprint('RESULT', tf.executing_eagerly())\n"
    fixed(tmp_path, script + ANY_VERSION["session"][0] + "print('RESULT', result)\n", **PORT)
    words = runtime.run("train.py", cwd=tmp_path, env=runtime.with_doubles()).stdout.split()
    assert words[1] == "False"
    assert float(words[3]) == pytest.approx(1 + 4 * 0.8**3)


@on_runtimes("tf26")
def test_the_device_opens_between_the_set_up_and_the_first_op(tmp_path, runtime):
    script = """
        import os
        import sys

        import tensorflow as tf

        def is_open():
            return "npu_device" in sys.modules and sys.modules["npu_device"].state.is_default

        def main():
            tf.random.set_seed(7)
            os.environ["ASCEND_DEVICE_ID"] = "1"
            during_set_up = is_open()
            tf.config.threading.set_inter_op_parallelism_threads(1)
            before_first_op = is_open()
            w = tf.Variable(tf.random.normal([]))
            optimizer = tf.keras.optimizers.SGD(0.1)
            for _ in range(3):
                with tf.GradientTape() as tape:
                    loss = tf.square(w - 1)
                optimizer.apply_gradients([(tape.gradient(loss, w), w)])
            print(w.numpy(), during_set_up, before_first_op)

        main()
    """
    write(tmp_path, script)
    old = runtime.run("train.py", cwd=tmp_path).stdout.split()
    fixed(tmp_path, script, **PORT)
    new = runtime.run("train.py", cwd=tmp_path, env=runtime.with_doubles()).stdout.split()
    assert (old[1:], new) == (["False", "False"], [old[0], "False", "True"])
