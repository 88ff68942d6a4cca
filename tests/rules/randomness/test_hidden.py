"""Sources that are easy to overlook: pools, hashes, wrapped models and code chosen by name."""

import pytest

import porter
from tests.support.linting import codes, findings, fixed
from tests.support.runtimes import on_runtimes

HEAD = """\
import importlib, multiprocessing, os, random, sys, threading
from concurrent.futures import ThreadPoolExecutor
import joblib, numpy as np, pandas as pd, tensorflow as tf
def jitter(row):
    return row + np.random.rand()
"""
SEEDED = "tf.keras.utils.set_random_seed(5)\n"
NOT_NUMPY = "random.seed(5)\ntf.random.set_seed(5)\n"
FIT = "\ntf.keras.Sequential([tf.keras.layers.Dense(1)]).fit(x)\n"
WRAPPED = """\
from scikeras.wrappers import KerasRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score
model = KerasRegressor(lambda: tf.keras.Sequential([tf.keras.layers.Dense(1)]))
"""
TEXT = "from tensorflow.keras.preprocessing import text\n"


@pytest.mark.parametrize(
    ("body", "code", "cure"),
    [
        ("x = list(ThreadPoolExecutor(4).map(jitter, rows))", "RND008", "Executor(1)"),
        ("x = multiprocessing.Pool(1).map(lambda r: random.random(), rows)", "RND008", None),
        ("x = joblib.Parallel(-1)(joblib.delayed(jitter)(r) for r in rows)", "RND008", "allel(1)"),
        ("for _ in rows:\n    threading.Thread(target=jitter).start()", "RND008", None),
        ("x = tf.data.Dataset.range(4).map(tf.image.random_flip_up_down, 4)", "RND008", "None)"),
        (WRAPPED + "GridSearchCV(model, {}, n_jobs=2).fit(x)", "RND008", "n_jobs=1"),
        ("x = [hash(w) % 9 for w in open('a')]", "RND022", "zlib.crc32(str(w).encode()) % 9"),
        (TEXT + "x = text.one_hot(a, n=9)", "RND022", 'trick(a, n=9, hash_function="md5")'),
        (TEXT + "x = text.hashing_trick(a, 9)", "RND022", '9, hash_function="md5")'),
        ("np.random.seed(os.getenv('SEED'))", "RND007", None),
        ("import gym\nx = gym.make('Pong').reset()", "RND006", None),
        ("import skimage.util\nx = skimage.util.random_noise(a, mode='salt')", "RND006", None),
    ],
)
def test_what_global_seeds_do_not_cure(tmp_path, body, code, cure):
    text = HEAD + SEEDED + body + FIT
    assert codes(tmp_path, text, select=["RND"]) == [code]
    after = fixed(tmp_path, text, select=["RND"], unsafe_fixes=True)
    assert cure in after if cure else after == text
    assert codes(tmp_path, after, select=["RND"]) == ([] if cure else [code])


def test_the_workers_of_a_pool_race_and_draw_alike(tmp_path):
    text = HEAD + SEEDED + "x = multiprocessing.Pool().map(jitter, rows)" + FIT
    assert sorted(codes(tmp_path, text, select=["RND"])) == ["RND008", "RND027"]
    assert fixed(tmp_path, text, select=["RND"]) == text


def test_files_are_still_shuffled_in_ordinary_runs(tmp_path):
    body = "import tensorflow_datasets as tfds\nx = tfds.load('a', shuffle_files=True)"
    text = HEAD + SEEDED + body + FIT
    assert codes(tmp_path, text, select=["RND"]) == ["RND009"]
    after = fixed(tmp_path, text, select=["RND"], unsafe_fixes=True)
    assert 'shuffle_files=False if "PORTER_DUMP_DIR" in os.environ else True' in after
    assert codes(tmp_path, after, select=["RND"]) == ["RND028"]


@pytest.mark.parametrize(
    "body",
    [
        "x = list(ThreadPoolExecutor(4).map(np.load, rows))",
        "x = joblib.Parallel()(joblib.delayed(jitter)(r) for r in rows)",
        "x = multiprocessing.Pool().map(lambda r: np.random.RandomState(r).rand(), rows)",
        "x = [hash(n) for n in range(9)]",
        "print(hash('a'))",
        "import gym\nx = gym.make('Pong').reset(seed=1)",
        "import skimage.util\nx = skimage.util.random_noise(a, rng=1)",
        "seed = os.getenv('SEED')\nif seed:\n    random.seed(seed)",
        "x = importlib.import_module(sys.argv[1]).load()",
    ],
)
def test_their_harmless_neighbours(tmp_path, body):
    assert codes(tmp_path, HEAD + SEEDED + body + FIT, select=["RND"]) == []


@pytest.mark.parametrize(
    "body",
    [
        "x = eval(sys.argv[1])(rows)",
        "x = importlib.import_module('readers.' + sys.argv[1]).load()",
        "x = pd.read_csv('a').groupby('y').apply(lambda group: group.sample(9))",
    ],
)
def test_code_that_is_reached_indirectly_gets_its_seed(tmp_path, body):
    assert "np.random.seed(5)" in fixed(tmp_path, HEAD + NOT_NUMPY + body + FIT, select=["RND"])


@pytest.mark.parametrize(
    "body",
    [
        WRAPPED + "cross_val_score(model, x, y)",
        WRAPPED + "GridSearchCV(model, {}).fit(x, y)",
        "import keras_tuner\nkeras_tuner.RandomSearch(build).search(x, y)",
    ],
)
def test_a_search_is_training(tmp_path, body):
    assert "\nrandom.seed(1234)" in fixed(tmp_path, HEAD + body + "\n", select=["RND"])


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("drop(w, training=False)", []),
        ("drop(w, training=False) + drop(w, training=True)", ["RND003"]),
        ("drop(tf.keras.Input([1]), training=False)", ["RND003"]),
    ],
)
def test_dropout_that_is_never_on(tmp_path, use, expected):
    body = f"""\
w, drop = tf.Variable(1.0), tf.keras.layers.Dropout(0.5)
with tf.GradientTape() as tape:
    loss = {use}
tf.keras.optimizers.SGD().apply_gradients(zip(tape.gradient(loss, [w]), [w]))
"""
    assert codes(tmp_path, HEAD + body, select=["RND"]) == expected


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (HEAD + "tf.image.sample_distorted_bounding_box(a, b, seed=1)" + FIT, "bounding_box"),
        (HEAD + "tf.nn.fractional_avg_pool(a, 1.4)" + FIT, "fractional_avg_pool"),
        ("import mindspore as ms\nms.ops.UniformReal(1)\nms.Model(n).train(1, d)", "UniformReal"),
    ],
)
def test_the_list_of_sources_has_ops_with_seeds_of_their_own(tmp_path, text, label):
    assert any(label in f.message for f in findings(tmp_path, text, select=["RND020"]))


@pytest.mark.parametrize(
    ("package", "optimizer", "version", "expected"),
    [
        ("keras", "'adam'", "1.15", ["RND023"]),
        ("keras", "keras.optimizers.RMSprop(decay=0.1)", None, ["RND023"]),
        ("keras", "'adam'", None, []),
        ("keras", "keras.optimizers.adam_v2.Adam(decay=0.1)", None, []),
        ("keras", "'rmsprop'", "1.15", []),
        ("keras", "keras.optimizers.SGD(decay=0.1)", "2.15", []),
        ("tensorflow.keras as keras", "'adam'", "1.15", []),
    ],
)
def test_old_keras_races_on_its_step(tmp_path, package, optimizer, version, expected):
    text = f"import {package}\nm = keras.Sequential()\nm.compile({optimizer}, 'mse')\nm.fit(x)\n"
    files = {"train.py": text}
    if version:
        files["pyproject.toml"] = f'[tool.porter]\nframework-version = "{version}"\n'
    assert codes(tmp_path, files, select=["RND023"]) == expected


def test_joint_hooks_of_a_gan_race(tmp_path):
    text = "import tensorflow_gan as gan\ngan.gan_train(ops, 'log', gan.get_joint_train_hooks())\n"
    assert codes(tmp_path, "import tensorflow\n" + text, select=["RND023"]) == ["RND023"]


RIVALS = """\
import hashlib
import tensorflow as tf

made = tf.layers.dense(tf.random.normal([16, 32]), 32, tf.tanh, name="forger")
for depth in range(4):
    made = tf.layers.dense(made, 32, tf.tanh, name="judge%d" % depth)
score = tf.reduce_mean(made)
forge = tf.train.AdamOptimizer().minimize(-score, var_list=tf.trainable_variables("forger"))
judge = tf.train.AdamOptimizer().minimize(score, var_list=tf.trainable_variables("judge"))
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(300):
        session.run([forge, judge])
    print(hashlib.md5(session.run(tf.trainable_variables()[0])).hexdigest())
"""


@on_runtimes("tf115")
def test_updates_that_are_fetched_together_repeat_once_parted(tmp_path, runtime):
    assert "RND023" in codes(tmp_path, RIVALS, select=["RND"])
    parted = RIVALS.replace("run([forge, judge])", "run(forge), session.run(judge)")
    assert codes(tmp_path, fixed(tmp_path, parted, select=["RND"]), select=["RND"]) == []
    first, second = (runtime.run("train.py", cwd=tmp_path).stdout for _ in range(2))
    assert first == second != ""


def test_calls_that_later_keras_kept_do_not_date_it(tmp_path):
    source = """
        import keras

        model = keras.Sequential()
        model.compile("adam")
        model.fit_generator(batches)
        model.predict_classes(x)
        """
    assert codes(tmp_path, source, select=["RND023"]) == []


@pytest.mark.parametrize(("is_training", "expected"), [(True, ["RND008"]), (False, [])])
def test_a_wrapped_function_gets_the_inputs_that_it_is_fed(tmp_path, is_training, expected):
    body = (
        "def load(row, is_training):\n    return jitter(row) if is_training else row\n"
        "rows = tf.data.Dataset.range(4)\n"
        f"x = rows.map(lambda row: tf.numpy_function(load, [row, {is_training}], 'float'), 4)"
    )
    assert codes(tmp_path, HEAD + SEEDED + body + FIT, select=["RND"]) == expected


def test_a_module_named_relative_to_its_package_is_read(tmp_path):
    body = "x = importlib.import_module('.plain', 'sets').load()"
    files = {"train.py": HEAD + NOT_NUMPY + body + FIT, "sets/plain.py": "def load():\n    pass\n"}
    assert codes(tmp_path, files, select=["RND005"]) == []


DESCENT = """\
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
w = tf.Variable(tf.random.normal([4]))
step = w.assign_sub(0.1 * tf.gradients(tf.reduce_sum(w * w), w)[0])
with tf.Session() as session:
    session.run(w.initializer)
    for _ in range(10):
        session.run(step)
"""


@on_runtimes("tf2new")
def test_descent_without_an_optimizer_is_fixed_and_verified(tmp_path, runtime):
    assert sorted(codes(tmp_path, DESCENT)) == ["DMP001", "RND005"]
    fixed(tmp_path, DESCENT)
    assert porter.verify([runtime.python, tmp_path / "train.py"]).verdict == "pass"


@pytest.mark.parametrize(("tested", "expected"), [("SEED", []), ("DEBUG", ["RND007"])])
def test_a_setting_that_is_none_and_tested_first_is_no_seed(tmp_path, tested, expected):
    body = f"import cfg\nif cfg.{tested} is not None:\n    np.random.seed(cfg.SEED)"
    files = {"train.py": HEAD + body + FIT, "cfg.py": "SEED = DEBUG = None\n"}
    assert codes(tmp_path, files, select=["RND007"]) == expected


def test_a_choice_among_globals_is_among_the_scripts_own(tmp_path):
    body = "from npu_bridge.npu_init import *\nglobals()[sys.argv[1]](1, 2)"
    assert codes(tmp_path, HEAD + body + FIT, select=["NPU", "OFF"]) == []
