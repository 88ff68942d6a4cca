import json
import re
from pathlib import Path
from textwrap import dedent

import pytest

from porter import tables
from porter.analysis import names
from porter.analysis.project import Project
from porter.analysis.randomness import sources as random_sources
from porter.analysis.randomness.sources import find_sources, rows_in
from porter.analysis.trace import parameter
from porter.frameworks.tensorflow import TensorFlow
from porter.frameworks.tensorflow.seeds import GraphSeeds
from porter.source.workspace import Workspace
from tests.support.linting import findings, fixed, write
from tests.support.runtimes import on_runtimes

PRELUDE = """\
import random
import numpy as np
import tensorflow as tf
from scipy import stats
from sklearn import datasets, decomposition, model_selection, utils
keras, v1 = tf.keras, tf.compat.v1
layers, K = keras.layers, keras.backend
rows = np.arange(512, dtype="float32").reshape(64, 8)
images = np.arange(2048, dtype="float32").reshape(32, 8, 8, 1)
x = tf.constant(rows)
"""
TRAINING = """
still = keras.Sequential([layers.Dense(1, kernel_initializer="zeros")])
still.train_on_batch(rows, rows)
"""
SLIM = "slim = tf.contrib.slim\n"
FLOW = "keras.preprocessing.image.ImageDataGenerator"
CROP = "tf.image.sample_distorted_bounding_box([999, 999, 3], [[[0.0, 0, 1, 1]]]%s)[1]"
VERSIONS = {"tf115": (1, 15), "tf215": (2, 15), "tf2new": (2, 22)}
ALL, TF1, TF2, KERAS2 = "tf115 tf215 tf2new", "tf115", "tf215 tf2new", "tf115 tf215"
ROWS = [*rows_in(Path(random_sources.__file__).parent), *rows_in(TensorFlow().folder)]
ARGUMENT_KEYS = [
    "seed",
    "switch",
    "off-at-one",
    "mode",
    "needs",
    "unless",
    "when-none",
    "initializers",
]

# Keyword: the APIs that lack it in some version, or take it through `**kwargs` or from a scope.
NOT_ALWAYS = {
    "seed": "keras.layers.*",
    "dropout": "keras.layers.*Attention",
    "rng": "scipy.*",
    "keep_prob": "tensorflow.nn.dropout",
    "initializer": "tensorflow.*{Cell,Attention}",
    "shuffle": "sklearn.model_selection.GroupKFold",
    "random_state": "sklearn.model_selection.GroupKFold",
    "weights": "keras.*",
}

# The runtimes, code that sets `out`, and the kinds of source in it. Each is also run for real.
RUNNABLE = [
    (ALL, "out = random.sample(range(99), 9)", "sampling"),
    (ALL, "out = np.random.permutation(99)", "shuffle"),
    (ALL, "out = stats.truncnorm.rvs(-2, 2, size=9)", "sampling"),
    (ALL, "out = stats.norm(0, 1).rvs(9)", "sampling"),
    (ALL, "out = stats.norm.rvs(size=9, random_state=0)", ""),
    (ALL, "out = model_selection.train_test_split(rows)[0]", "shuffle"),
    (ALL, "out = model_selection.train_test_split(rows, shuffle=False)[0]", ""),
    (ALL, "out = next(model_selection.KFold(2, shuffle=True).split(rows))[0]", "shuffle"),
    (ALL, "out = next(model_selection.KFold(2).split(rows))[0]", ""),
    (ALL, "out = utils.resample(rows)", "shuffle"),
    (ALL, "out = datasets.make_moons()[0]", "sampling"),
    (
        ALL,
        "out = decomposition.PCA(2).fit_transform(np.sin(np.outer(range(600), range(600))))",
        "sampling",
    ),
    (TF2, "import pandas as pd\nout = pd.DataFrame(rows).sample(frac=1).values", "shuffle"),
    (ALL, "out = tf.random.normal([9])", "sampling"),
    (ALL, "out = tf.random.normal([9], seed=0)", ""),
    (ALL, "out = tf.random.shuffle(x)", "shuffle"),
    (ALL, "out = tf.random.uniform_candidate_sampler([[0]], 1, 9, True, 999)[0]", "sampling"),
    (
        ALL,
        "out = tf.nn.nce_loss(x / 999, x[:, 0], tf.zeros([64, 1], 'int64'), x, 5, 64)",
        "sampling",
    ),
    (ALL, "out = v1.distributions.Normal(0.0, 1.0).sample(9)", "sampling"),
    (ALL, "out = tf.nn.dropout(x, 0.5)", "dropout"),
    (ALL, "out = tf.nn.dropout(x, rate=0)", ""),
    (ALL, "out = v1.nn.dropout(x, 1.0)", ""),
    (ALL, "out = tf.image.random_flip_left_right(images)", "augmentation"),
    (ALL, "out = tf.random_normal_initializer()([9])", "initializer"),
    (ALL, "out = tf.initializers.glorot_uniform()([3, 3])", "initializer"),
    (ALL, "out = v1.initializers.glorot_uniform()([3, 3])", "initializer"),
    (ALL, "out = keras.initializers.he_normal()([3, 3])", "initializer"),
    (ALL, "out = keras.initializers.he_normal(3)([3, 3])", ""),
    (ALL, "out = layers.Dense(2)(x)", "initializer"),
    (ALL, "out = layers.Dense(2, kernel_initializer=keras.initializers.Ones())(x)", ""),
    (
        ALL,
        "out = layers.Dense(2, kernel_initializer='zeros', bias_initializer='uniform')(x)",
        "initializer",
    ),
    (ALL, "out = layers.PReLU()(-x)", ""),
    (ALL, "out = layers.PReLU('uniform')(-x)", "initializer"),
    (ALL, "out = layers.Layer().add_weight(name='w', shape=[9]) + 0", "initializer"),
    (ALL, "out = layers.Dropout(0.5)(x, training=True)", "dropout"),
    (ALL, "out = layers.Dropout(0.0)(x, training=True)", ""),
    (ALL, "out = layers.Dropout(0.5, seed=1)(x, training=True)", ""),
    (ALL, "out = layers.SpatialDropout1D(0.5)(x[:, None], training=True)", "dropout"),
    (ALL, "out = layers.GaussianNoise(1.0)(x, training=True)", "dropout"),
    (ALL, "out = layers.GaussianDropout(0.5)(x, training=True)", "dropout"),
    (ALL, "out = layers.AlphaDropout(0.5)(x, training=True)", "dropout"),
    (
        ALL,
        "out = layers.GRU(2, dropout=0.5)(x[:, None] / 999, training=True)",
        "dropout initializer",
    ),
    (TF2, "out = layers.RandomFlip()(images, training=True)", "augmentation"),
    (TF2, "out = layers.RandomRotation(0.3, seed=1)(images, training=True)", ""),
    (TF2, "out = layers.Attention(dropout=0.5)([x[None] / 999] * 2, training=True)", "dropout"),
    (
        TF2,
        "out = list(keras.utils.timeseries_dataset_from_array(rows, None, 2, shuffle=True))",
        "shuffle",
    ),
    (TF2, "out = list(tf.data.Dataset.range(99).shuffle(99))", "shuffle"),
    (TF2, "out = list(tf.data.Dataset.range(99).shuffle(1))", ""),
    (ALL, "out = K.random_normal([9])", "sampling"),
    (ALL, "out = K.dropout(x, 0.5)", "dropout"),
    ("tf2new", "out = keras.random.normal([9])", "sampling"),
    (ALL, f"out = next({FLOW}().flow(images))", "shuffle"),
    (ALL, f"out = next({FLOW}(rescale=0.5).flow(images, shuffle=False))", ""),
    (ALL, f"out = next({FLOW}(horizontal_flip=True).flow(images, shuffle=False))", "augmentation"),
    (ALL, f"out = next({FLOW}(horizontal_flip=True).flow(images, seed=1))", ""),
    (KERAS2, "out = keras.preprocessing.sequence.skipgrams(range(1, 20), 99)[0]", "sampling"),
    (TF1, "out = tf.get_variable('w', [9])", "initializer"),
    (TF1, "out = tf.get_variable('w', [9], initializer=tf.zeros_initializer())", ""),
    (TF1, "out = tf.get_variable('w', initializer=rows * 2)", ""),
    (
        TF1,
        "with tf.variable_scope('s', initializer=tf.ones_initializer()):\n"
        " out = tf.layers.dense(x, 2)",
        "",
    ),
    (TF1, "out = tf.layers.dropout(x)", ""),
    (TF1, "out = tf.layers.dropout(x, training=True)", "dropout"),
    (TF1, "out = tf.contrib.rnn.BasicRNNCell(8)(x / 999, x / 999)[0]", "initializer"),
    (TF1, SLIM + "out = slim.fully_connected(x, 9)", "initializer"),
    (TF1, SLIM + "out = slim.dropout(x)", "dropout"),
    (
        TF1,
        SLIM + "with slim.arg_scope([slim.dropout], is_training=False):\n out = slim.dropout(x)",
        "",
    ),
    (
        TF1,
        SLIM
        + "with slim.arg_scope([slim.fully_connected], \n"
        + " weights_initializer=tf.ones_initializer()):\n"
        + " with slim.arg_scope([slim.conv2d], stride=2) as scope: pass\n"
        + "with slim.arg_scope(scope):\n out = slim.fully_connected(x, 2)",
        "",
    ),
]


def program_of(folder, code):
    workspace = Workspace()
    return Project(workspace.load).program(workspace.load(write(folder, code)[0]))


def unseeded(program):
    return [source for source in find_sources(program) if source.seed is None]


def kinds(sources):
    return " ".join(sorted({source.kind for source in sources}))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        *((code, expected) for _, code, expected in RUNNABLE),
        ("tf.data.Dataset.list_files(pattern, shuffle=None)", "shuffle"),
        ("tf.data.Dataset.list_files(pattern, False)", ""),
        ("tf.data.Dataset.list_files(pattern, seed=1).shuffle(9)", "shuffle"),
        ("data = load().shuffle(1000)", "shuffle"),
        ("generator.shuffle(rows)", ""),
        ("frame.sample(frac=1)", "shuffle"),
        ("memory.sample(32)", ""),
        ("tf.nn.rnn_cell.DropoutWrapper(cell, output_keep_prob=keep)", "dropout"),
        ("tf.nn.rnn_cell.DropoutWrapper(cell, 1.0, output_keep_prob=1)", ""),
        ("from npu_bridge.npu_init import *\nnpu_ops.dropout(x, 0.9)", "dropout"),
        ("keras.applications.resnet50.ResNet50(weights=None)", "initializer"),
        ("keras.applications.ResNet50(weights='imagenet')", ""),
        ("keras.applications.EfficientNetB0(weights=None)", "dropout initializer"),
        ("layers.Embedding(9, 8, weights=[pretrained])", ""),
        ("keras.models.model_from_json(text)", "initializer"),
        ("import zoo\nlayers.Dense(1, kernel_initializer=zoo.Scaled())", "initializer"),
        (f"{FLOW}(**settings).flow(images, shuffle=False)", "augmentation"),
        ("tf.feature_column.input_layer(x, [tf.feature_column.numeric_column('a')])", ""),
        ("layers.DenseFeatures([tf.feature_column.embedding_column(words, 8)])", "initializer"),
        ("def batches():\n yield rows\nkeras.Model().fit_generator(batches())", ""),
        ("class Data(keras.utils.Sequence): pass\nkeras.Model().fit(Data())", "shuffle"),
    ],
)
def test_kinds(tmp_path, code, expected):
    assert kinds(unseeded(program_of(tmp_path, PRELUDE + code + TRAINING))) == expected


def sources_in(folder, code):
    """Each unseeded source as its callee, kind, generators and the callee at its moment."""
    program = program_of(folder, "import numpy as np, tensorflow as tf, zoo\n" + dedent(code))
    return [(s.call.name, s.kind, " ".join(s.draws), s.moment.name) for s in unseeded(program)]


def test_an_initializer_draws_in_the_layer_that_a_scope_gives_it_to(tmp_path):
    code = """
        slim = tf.contrib.slim
        with slim.arg_scope([slim.conv2d], weights_initializer=slim.xavier_initializer()):
            loss = slim.conv2d(x, 8, 3)
        slim.learning.train(slim.learning.create_train_op(loss, optimizer), "logs")
        """
    assert sources_in(tmp_path, code) == [
        ("xavier_initializer", "initializer", "tensorflow", "conv2d")
    ]


@pytest.mark.parametrize(
    ("seeding", "expected"),
    [("", ("tensorflow", "read_data_sets")), ("np.random.seed(1)", ("numpy", "next_batch"))],
)
def test_the_mnist_reader_hands_numpy_over_to_the_graph_seed(tmp_path, seeding, expected):
    code = f"""
        from tensorflow.examples.tutorials.mnist import input_data
        np.random.seed(1)
        mnist = input_data.read_data_sets("data")
        {seeding}
        train_op = tf.train.AdamOptimizer().minimize(tf.Variable(0.0))
        tf.Session().run(train_op, {{x: mnist.train.next_batch(9)}})
        """
    assert sources_in(tmp_path, code) == [("next_batch", "shuffle", *expected)]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("zoo.unet().fit(x, epochs=1, shuffle=False)", [("fit", "initializer", "keras", "unet")]),
        (
            "tf.keras.models.load_model(path).fit(x, shuffle=False)",
            [("fit", "dropout", "keras", "load_model")],
        ),
        (
            "tf.estimator.Estimator(zoo.model_fn).train(input_fn)",
            [("train", "initializer", "tensorflow", "train")],
        ),
        (
            "tf.estimator.DNNClassifier([8], columns).train(input_fn)",
            [("train", "initializer", "tensorflow", "train")],
        ),
        ("tf.estimator.LinearClassifier(columns).train(input_fn)", []),
        ("tf.estimator.Estimator(lambda: tf.Variable(0.0)).train(input_fn)", []),
        (
            """
            step = tf.Variable(0, trainable=False)
            loss = zoo.loss(tf.placeholder("float32"), zoo.settings())
            tf.Session().run(tf.train.AdamOptimizer().minimize(loss, step))
            """,
            [("run", "initializer", "tensorflow", "loss")],
        ),
        (
            """
            model = zoo.unet()
            with tf.GradientTape() as tape:
                loss = model(x)
            optimizer.apply_gradients(zip(tape.gradient(loss, w), model.trainable_variables))
            """,
            [("apply_gradients", "initializer", "keras", "unet")],
        ),
    ],
)
def test_a_model_out_of_sight_is_a_source(tmp_path, code, expected):
    assert sources_in(tmp_path, code) == expected


def test_each_crop_gets_a_seed_of_its_own(tmp_path):
    crops = "".join(f"{CROP % given}\n" for given in ("", ", seed=0", ", seed=5"))
    after = fixed(tmp_path, PRELUDE + crops + TRAINING, select=["RND021"])
    assert re.findall(r"seed=(.+)\)", after) == [*["random.randrange(2**31)"] * 2, "5"]


def test_a_fractional_pool_is_reported_without_a_fix(tmp_path):
    code = PRELUDE + "tf.nn.fractional_max_pool(images, 1.4)" + TRAINING
    assert [found.fix for found in findings(tmp_path, code, select=["RND021"])] == [None]


def test_tables_hold_canonical_names():
    apis = {api for row in ROWS for api in tables.expand(row["apis"])}
    assert [api for api in apis if "*" not in api and names.symbol(api).api != api] == []


def arguments_by_api():
    found = {}
    for row in ROWS:
        for api in tables.expand(row["apis"]):
            for key in ARGUMENT_KEYS:
                specs = [spec for spec in row.get(key, "").split() if "." not in spec]
                found.setdefault(api, []).extend(map(parameter, specs))
    return {api: specs for api, specs in found.items() if specs and "*" not in api}


def misfits(signatures):
    """The arguments that the tables place elsewhere than the runtime does, or that it lacks."""
    for api, specs in arguments_by_api().items():
        real = signatures[api]
        for keyword, position in specs if real else ():
            if keyword in real["positional"]:
                fits = position in (None, real["positional"].index(keyword))
            else:
                fits = keyword in real["named"] or api in tables.api_set(
                    NOT_ALWAYS.get(keyword, "")
                )
            if not fits:
                yield api, keyword, position


@on_runtimes(*VERSIONS)
def test_tables_match_the_real_frameworks(runtime, tmp_path):
    """Each source is random, and the generators that the tables name for it are enough."""
    draws, expected = [], []
    for runtimes, code, kind in RUNNABLE:
        if runtime.name in runtimes:
            program = program_of(tmp_path, PRELUDE + code + TRAINING)
            named = tuple(name for source in unseeded(program) for name in source.draws)
            draws.append((code, GraphSeeds(program, VERSIONS[runtime.name]).generators(named)))
            draws += [(code, [])] * bool(kind)
            expected += [True] + [False] * bool(kind)
    draws += [(f"out = {CROP % ''}", ["python", "numpy", "tensorflow"])]
    draws += [(f"out = {CROP % ', seed=5'}", ["tensorflow"])]
    expected += [False, True]
    exchange = tmp_path / "questions.json"
    questions = {"apis": list(arguments_by_api()), "prelude": PRELUDE, "draws": draws}
    exchange.write_text(json.dumps(questions))
    runtime.run(Path(__file__).with_name("sources_scenarios.py"), exchange)
    answers = json.loads(exchange.read_text())
    outcomes = zip(draws, expected, answers["repeats"], strict=True)
    assert [draw for draw, wanted, seen in outcomes if wanted != seen] == []
    assert sum(map(bool, answers["parameters"].values())) > 120
    assert list(misfits(answers["parameters"])) == []
