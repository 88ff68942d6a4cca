"""Uses each of TensorFlow's sources of randomness, for test_portable_tensorflow.py.

Usage: portable_tensorflow_scenarios.py SEED. It writes what it found to found.pkl among the dumps.
A comment "live: TYPE" marks each line that the manifest should list.
"""

import importlib
import itertools
import os
import pickle
import sys
import time
import traceback
from pathlib import Path

import numpy as np
import porter_runtime
import tensorflow as tf

v1 = tf.compat.v1
imported_early = tf.compat.v2.nn.dropout
v1.enable_eager_execution()
porter_runtime.start()

SEED = int(sys.argv[1])
OLD = tf.__version__.startswith("1.")
ADAPTER = {"1.15": "npu_bridge", "2.6.": "npu_device.compat.v1"}.get(tf.__version__[:4])
HAS_V1_LAYERS = not hasattr(tf.keras, "ops")
ROWS = np.arange(40)
IMAGE = np.random.RandomState(0).rand(6, 6, 3).astype("float32")
GRAPH, EAGER = [], []
KERAS = GRAPH if OLD else EAGER


def started():
    session = v1.Session()
    session.run([v1.global_variables_initializer(), v1.local_variables_initializer()])
    return session


def drain(tensor):
    found = []
    with v1.train.MonitoredSession() as session:
        while not session.should_stop():
            found += np.ravel(session.run(tensor)).tolist()
    return found


def elements(dataset):
    if tf.executing_eagerly():
        return [np.asarray(item.numpy()).tolist() for item in dataset]
    return drain(v1.data.make_one_shot_iterator(dataset).get_next())


def variables():
    return [
        tf.Variable(tf.random.normal([50, 40], 3.0, 0.5)),
        tf.Variable(tf.random.normal([50, 40], 3.0, 0.5)),
        tf.Variable(tf.random.uniform([50, 40], -2.0, 4.0) / 2),
        tf.Variable(lambda: tf.random.truncated_normal([50, 40], stddev=0.1)),
    ]


@GRAPH.append
def graph_weights():
    for _ in range(SEED):
        tf.no_op()
    made = [*variables(), v1.get_variable(f"named_{SEED}", [30, 20])]
    return started().run(made)


@EAGER.append
def eager_weights():
    return [variable.numpy() for variable in variables()]


@EAGER.append
def initializer_called_by_hand():
    return tf.Variable(tf.keras.initializers.glorot_uniform()((7, 9))).numpy()


@GRAPH.append
def orthogonal():
    weight = v1.get_variable("w", [40, 12], initializer=v1.orthogonal_initializer(2))
    return started().run(weight)


@GRAPH.append
def warm_start():
    tf.Variable([4.0, 5.0], name="old")
    path = v1.train.Saver().save(started(), "./earlier")
    with tf.Graph().as_default():
        weights = [v1.get_variable(name, [2]) for name in ("warm", "cold")]
        v1.train.init_from_checkpoint(path, {"old": weights[0]})
        return started().run(weights)


@GRAPH.append
def resumed_estimator():
    if not HAS_V1_LAYERS:
        return None

    def model_fn(features, mode):
        weight, step = v1.get_variable("weight", [3]), v1.train.get_global_step()
        train_op = tf.group(weight.assign_add(features), step.assign_add(1))
        return v1.estimator.EstimatorSpec(mode, loss=tf.zeros([]), train_op=train_op)

    estimator = v1.estimator.Estimator(model_fn, "./estimator")
    trained = (estimator.train(lambda: tf.ones([3]), steps=1) for _ in range(2))
    return [each.get_variable_value("weight") for each in trained]


@EAGER.append
def function_weights():
    made = []

    @tf.function
    def build():
        if not made:
            made.append(tf.Variable(tf.random.normal([8, 3]) * 2))
            made.append(tf.Variable(lambda: tf.random.uniform([8, 3])))
        return made[0] + made[1]

    return build().numpy()


@GRAPH.append
def layer_weights():
    if not HAS_V1_LAYERS:
        return None
    x = v1.layers.conv2d(IMAGE[None], 4, 3)
    v1.layers.dense(v1.layers.dropout(x, training=True), 5)
    v1.nn.rnn_cell.GRUCell(3)(tf.ones([1, 2]), tf.ones([1, 3]))
    return started().run(v1.trainable_variables())


@GRAPH.append
def slim():
    if not OLD:
        return None
    x = tf.contrib.slim.fully_connected(tf.ones([1, 30]), 20)
    dropped = tf.contrib.slim.dropout(x), tf.contrib.nn.alpha_dropout(x, 0.5)
    return started().run([v1.trainable_variables()[0], x, dropped])


@GRAPH.append
def restored():
    weight = tf.Variable(tf.random.normal([3]))
    saver, session = v1.train.Saver(), started()
    session.run(weight.assign([1, 2, 3]))
    path = saver.save(session, "./model")
    session = v1.Session()
    saver.restore(session, path)
    return session.run(weight)


@GRAPH.append
def graph_noise():
    tf.random.normal([5])  # never run
    noise = tf.random.normal([5])  # live: RandomStandardNormal
    weight, session = tf.Variable(noise), started()
    first = session.run(weight)
    session.run(weight.initializer)
    return [first, session.run(weight), session.run(noise), session.run(noise)]


def dropouts():
    x = tf.ones([4, 8])
    found = [v1.nn.dropout(x, 0.5), tf.compat.v2.nn.dropout(x, tf.constant(0.5), [4, 1])]
    found += [tf.nn.dropout(x, rate=0.5), imported_early(x, rate=0.5)]
    if hasattr(tf.nn, "experimental"):
        found.append(tf.nn.experimental.stateless_dropout(x, 0.5, [1, 2]))
    return found


@GRAPH.append
def graph_dropout():
    found = dropouts()
    if ADAPTER:
        npu_ops = importlib.import_module(f"{ADAPTER}.estimator.npu_ops")
        found.append(npu_ops.dropout(tf.ones([4, 8]), 0.5))
    return started().run(found)


@EAGER.append
def eager_dropout():
    return [x.numpy() for x in (*dropouts(), *tf.function(dropouts)())]


@GRAPH.append
def cell_dropout():
    if not HAS_V1_LAYERS:
        return None
    cell, x = v1.nn.rnn_cell.BasicRNNCell(4), tf.ones([2, 3, 4])
    wrap = v1.nn.rnn_cell.DropoutWrapper
    cells = cell, wrap(cell, 0.5, 0.5, 0.5), wrap(cell, 0.5, 0.5, 0.5, True, 4, tf.float32)
    outputs = [v1.nn.dynamic_rnn(each, x, dtype=tf.float32)[0] for each in cells]
    return started().run(outputs)


def twice(x):
    return tf.data.Dataset.from_tensors(x).repeat(2)


def orders():
    def draw():
        time.sleep(next(pauses))
        return np.float64(next(turns))

    pauses, turns = itertools.cycle([0.01, 0, 0]), itertools.count()
    rows = tf.data.Dataset.from_tensor_slices(ROWS)
    for name in "abcdefgh":
        Path(f"{name}.part").touch()
    files = tf.data.Dataset.list_files("./*.part")
    return {
        "repeated": elements(rows.shuffle(40).repeat(2)),
        "other": elements(rows.shuffle(40)),
        "seeded": [elements(rows.shuffle(10, seed=SEED)) for _ in range(2)],
        "fused": elements(rows.apply(tf.data.experimental.shuffle_and_repeat(40, 2))),
        "files": elements(files),
        "interleaved": elements(tf.data.Dataset.range(20).interleave(twice, num_parallel_calls=2)),
        "mapped": elements(rows.map(lambda _: tf.numpy_function(draw, [], tf.float64), 8)),
    }


@GRAPH.append
def graph_orders():
    return orders()


@EAGER.append
def eager_orders():
    return orders()


@GRAPH.append
def queues():
    (row,) = v1.train.slice_input_producer([ROWS], num_epochs=3)
    return drain(v1.train.shuffle_batch([row], 4, 20, 5, num_threads=4))


@GRAPH.append
def numpy_input():
    if not HAS_V1_LAYERS:
        return None
    make = v1.estimator.inputs.numpy_input_fn
    x, y = make({"x": ROWS}, ROWS * 100, 8, num_epochs=2, shuffle=True, num_threads=4)()
    return drain(x["x"] + y)


@EAGER.append
def augmentation():
    def augment(image):
        image = tf.image.random_flip_up_down(tf.image.random_flip_left_right(image))
        image = tf.image.random_contrast(tf.image.random_brightness(image, 0.5), 0.1, 0.5)
        image = tf.image.random_saturation(tf.image.random_hue(image, 0.4), 0.1, 0.5)
        box = tf.image.sample_distorted_bounding_box(tf.shape(image), [[[0.0, 0.0, 0.5, 0.5]]])
        image = tf.image.random_jpeg_quality(tf.slice(image, box[0], box[1]), 10, 20)
        return tf.image.random_crop(image, [2, 4, 3])

    images = tf.data.Dataset.from_tensors(IMAGE).repeat(4).map(augment, 4)
    return np.float32([*elements(images), augment(IMAGE).numpy()]) - IMAGE[2:4, 1:5]


@EAGER.append
def loop_draws():
    draws = [tf.random.normal([6]), tf.random.normal([6]), tf.random.uniform([6], 2, 9, tf.int32)]
    return [draw.numpy() for draw in (*draws, tf.random.shuffle(ROWS))]


@EAGER.append
def weight_made_in_the_first_step():
    optimizer = v1.train.GradientDescentOptimizer(0.5)
    porter_runtime.add_dump_hook(optimizer)
    with tf.GradientTape() as tape:
        weight = tf.Variable(tf.random.normal([4]))
        loss = tf.reduce_sum(weight)
    optimizer.apply_gradients([(tape.gradient(loss, weight), weight)])
    return weight.numpy()


@EAGER.append
def step_noise():
    @tf.function
    def inner(x):
        if x > 0:
            x += tf.random.uniform([])  # live: RandomUniform
        return x

    traced = tf.function(lambda x: inner(x) * 2)
    with tf.GradientTape():
        eager = [tf.random.normal([]) for _ in range(2)]  # live: RandomStandardNormal
    tf.random.gamma([2], 1.0)  # live: RandomGamma
    tf.raw_ops.RandomPoissonV2(shape=[2], rate=1.0)  # live: RandomPoissonV2
    return [float(x) for x in (*eager, traced(tf.ones([])), traced(tf.ones([])))]


@GRAPH.append
def graph_dataset_noise():
    def jitter(x):
        return tf.random.gamma([], 3.0)  # live: RandomGamma

    return elements(tf.data.Dataset.range(3).map(jitter))


@EAGER.append
def eager_dataset_noise():
    def jitter(x):
        return x + tf.random.uniform([], 0, 9, tf.int64)  # live: RandomUniformInt

    return elements(tf.data.Dataset.range(3).map(jitter))


@GRAPH.append
def racing_readers():
    rows = [[tf.constant(1)], [tf.constant(2)]]
    v1.train.batch_join(rows, 2)  # live: FIFOQueueV2


@KERAS.append
def keras_step():
    class Sample(tf.keras.layers.Layer):
        def call(self, x):
            return x + tf.random.truncated_normal(tf.shape(x))  # live: TruncatedNormal

    built_in = tf.keras.layers.Lambda(tf.random.shuffle)  # live: RandomShuffle
    model = tf.keras.Sequential([built_in, tf.keras.layers.Dense(3), Sample()])
    model.compile("sgd", "mse")
    porter_runtime.add_dump_callback(model)
    model.fit(IMAGE[0], IMAGE[1], verbose=0)


def attempt(scenario):
    v1.set_random_seed(SEED)
    try:
        return scenario()
    except Exception:
        return RuntimeError(traceback.format_exc())


found = {scenario.__name__: attempt(scenario) for scenario in EAGER}
for scenario in GRAPH:
    with tf.Graph().as_default():
        found[scenario.__name__] = attempt(scenario)
Path(os.environ["PORTER_DUMP_DIR"], "found.pkl").write_bytes(pickle.dumps(found))
