"""What no seed cures: racing workers, unordered pipelines, sets, listings and input queues."""

from textwrap import dedent

import pytest

from tests.support.linting import codes, findings, fixed, write
from tests.support.runtimes import Runtime, on_runtimes, runtime_param
from tests.support.training import CASES

ORDER = ["RND008", "RND009", "RND010", "RND011", "RND012", "RND013"]
HEAD = """\
import collections, glob, multiprocessing, os, random
from concurrent.futures import as_completed
from pathlib import Path
import numpy as np, pandas as pd, tensorflow as tf
model = tf.keras.models.load_model("m")
words = open("corpus").read().split()
data = tf.data.TFRecordDataset("shard")
"""
MINDSPORE = """\
import numpy as np, mindspore as ms, mindspore.dataset as ds
from mindspore.dataset import transforms, vision
def noisy(x):
    return x + np.random.rand()
class Rows:
    def __getitem__(self, index):
        return noisy(index)
data = ds.ImageFolderDataset("images")
"""
SEQUENCE = """\
class Rows(tf.keras.utils.Sequence):
    def __init__(self, **options):
        super().__init__(**options)
    def {}(self, index=0):
        return np.random.rand(4)
"""
NOISY = "lambda x: x + tf.random.normal([])"


def program(body):
    """`body` makes `x`, on which a Keras model then trains."""
    return HEAD + body + ("\n" if "model.fit" in body else "\nmodel.fit(x)\n")


def assert_cured(folder, text, code, change, safety):
    """The one finding has a fix of that safety, which brings `change` and leaves no finding."""
    found = findings(folder, text, select=ORDER)
    assert [(finding.code, finding.fix) for finding in found] == [(code, safety)]
    if safety:
        after = fixed(folder, text, select=ORDER, unsafe_fixes=True)
        assert change in after
        assert codes(folder, after, select=ORDER) == []


@pytest.mark.parametrize(
    ("body", "change"),
    [
        (f"x = data.map({NOISY}, 4)", ", None)"),
        ("x = data.map(lambda x: tf.image.random_flip_left_right(x, seed=1), -1)", ", None)"),
        (
            "flip = tf.keras.Sequential([tf.keras.layers.RandomFlip(seed=1)])\n"
            "x = data.map(lambda x: flip(x, training=True), num_parallel_calls=tf.data.AUTOTUNE)",
            "num_parallel_calls=None",
        ),
        ("x = data.map(tf.keras.layers.RandomFlip(), 2)", ", None)"),
        (
            "rng = tf.random.Generator.from_seed(1)\nx = data.map(lambda x: rng.normal([]), 2)",
            ", None)",
        ),
        (
            "x = data.map(lambda x: tf.numpy_function(lambda a: np.random.rand(), [x], T), 2)",
            ", None)",
        ),
        (f"x = data.interleave(lambda f: data.map({NOISY}), 4, 1, 4)", "4, 1, None)"),
        (f"x = data.apply(tf.data.experimental.map_and_batch({NOISY}, 8))", "calls=1"),
        (
            f"x = data.apply(tf.contrib.data.map_and_batch({NOISY}, 8, num_parallel_batches=2))",
            "num_parallel_batches=None, num_parallel_calls=1",
        ),
        (
            "if os.getenv('A'):\n    tf.config.experimental.enable_op_determinism()\n"
            f"x = data.map({NOISY}, 4)",
            ", None)",
        ),
        (SEQUENCE.format("__getitem__") + "model.fit(Rows(), workers=4)", "workers=1"),
        (
            "def rows():\n    while True:\n        random.shuffle(words)\n        yield words\n"
            "model.fit_generator(rows(), workers=4)",
            "workers=1",
        ),
        (
            "maker = tf.keras.preprocessing.image.ImageDataGenerator(rotation_range=9)\n"
            "model.fit(maker.flow(a, b), workers=4)",
            "workers=1",
        ),
    ],
)
def test_racing_draws_are_serialised(tmp_path, body, change):
    assert_cured(tmp_path, program(body), "RND008", change, "unsafe")


def test_a_queue_that_does_not_shuffle_gets_one_thread(tmp_path):
    source = HEAD + "model.fit(tf.train.batch([row], 8, num_threads=4))\n"
    assert "num_threads=1" in fixed(tmp_path, source, select=["RND013"], unsafe_fixes=True)


def test_workers_passed_on_to_a_base_class_are_reported(tmp_path):
    text = program(SEQUENCE.format("__getitem__") + "x = Rows(workers=4)")
    assert_cured(tmp_path, text, "RND008", None, None)


@pytest.mark.parametrize(
    ("step", "safety"),
    [
        ("data.map(noisy, 'x')", "unsafe"),
        ("data.map(transforms.Compose([noisy]), 'x', num_parallel_workers=8)", "unsafe"),
        ("data.map([vision.ToPIL(), vision.RandomCrop(4)], 'x')", "unsafe"),
        ("data.batch(2, per_batch_map=noisy)", "unsafe"),
        (
            "ds.GeneratorDataset(Rows(), num_parallel_workers=2, python_multiprocessing=False)",
            "unsafe",
        ),
        ("ds.GeneratorDataset(Rows()).map(noisy, num_parallel_workers=1)", None),
        ("data.map([vision.Decode(), vision.RandomCrop(4)], 'x', num_parallel_workers=8)", "clean"),
        ("data.map(noisy, 'x', num_parallel_workers=8, python_multiprocessing=True)", "clean"),
        ("ds.GeneratorDataset(Rows(), num_parallel_workers=4)", "clean"),
        ("ds.GeneratorDataset(Rows())", "clean"),
    ],
)
def test_mindspore_races_only_in_python_threads(tmp_path, step, safety):
    text = f"{MINDSPORE}ms.Model(net).train(1, {step})\n"
    if safety == "clean":
        assert codes(tmp_path, text, select=ORDER) == []
    else:
        assert_cured(tmp_path, text, "RND008", "num_parallel_workers=1", safety)


@pytest.mark.parametrize(
    ("switch", "expected"),
    [
        ("flags.processes", ["error"]),
        ("not flags.processes", []),
        ("flags.device == 'GPU'", ["error"]),
        ("flags.device != 'CPU'", []),
        ("config['device'] != 'CPU'", ["warning"]),
        ("config['processes']", []),
    ],
)
def test_a_setting_may_turn_mindspore_workers_into_threads(tmp_path, switch, expected):
    text = MINDSPORE + dedent(f"""
        import argparse, yaml
        parser = argparse.ArgumentParser()
        parser.add_argument("--processes", action="store_true")
        parser.add_argument("--device", default="Ascend")
        flags, config = parser.parse_args(), yaml.safe_load(open("config.yaml"))
        data = data.map(noisy, num_parallel_workers=4, python_multiprocessing={switch})
        ms.Model(net).train(1, data)
        """)
    assert [finding.severity for finding in findings(tmp_path, text, select=ORDER)] == expected
    if expected:
        assert_cured(tmp_path, text, "RND008", "num_parallel_workers=1", "unsafe")


@pytest.mark.parametrize(
    ("body", "change"),
    [
        ("x = data.interleave(f, num_parallel_calls=4, deterministic=False)", "deterministic=True"),
        ("x = data.apply(tf.contrib.data.parallel_interleave(f, 4, sloppy=True))", "sloppy=False"),
        ("o = tf.data.Options()\no.deterministic = False\nx = data.with_options(o)", "ic = True"),
        ("x = list(multiprocessing.Pool().imap_unordered(f, words))", "Pool().imap(f, words)"),
        ("x = [job.result() for job in as_completed(jobs)]", "in iter(jobs)"),
    ],
)
def test_unordered_input_is_put_in_order(tmp_path, body, change):
    assert_cured(tmp_path, program(body), "RND009", change, "unsafe")


@pytest.mark.parametrize(
    ("body", "change", "safety"),
    [
        ("x = list(set(words))", "x = sorted(set(words))", "safe"),
        ("x = [w for w in {'a', 'b'}]", "in sorted({'a', 'b'})]", "safe"),
        ("x = ''.join({w.lower() for w in lines})", "join(sorted({w.lower()", "safe"),
        ("x = list(dict.fromkeys(set(words)))", "fromkeys(sorted(set(words)))", "safe"),
        ("x = sorted(set(words), key=len)", "sorted(sorted(set(words)), key=len)", "safe"),
        (
            "ids = {}\nfor w in set(words):\n    ids[w] = len(ids)\nx = [ids[w] for w in words]",
            "in sorted(set(words)):",
            "safe",
        ),
        (
            "x = sorted((w, i) for i, w in enumerate(set(words)))",
            "enumerate(sorted(set(words)))",
            "safe",
        ),
        (
            "x = np.zeros(9)\nfor i, w in enumerate(set(words)):\n    x[i] = len(w)",
            "enumerate(sorted(set(words)))",
            "safe",
        ),
        ("t = pd.read_csv('t')\nx = t[list(set(t.columns) - {'y'})]", "key=lambda item", "safe"),
        ("x = list(json.keys() - {'y'})", "key=lambda item", "safe"),
        ("s = set(words) if os.getenv('A') else [1]\nx = list(s)", "sorted(s)", "unsafe"),
        ("x = sorted(random.sample(list(set(words)), 3))", "sample(sorted(set(words))", "safe"),
        ("x = set(words).pop()", None, None),
        ("x = list({tf.keras.layers.Dense(1), tf.keras.layers.Dense(2)})", None, None),
    ],
)
def test_sets_are_sorted(tmp_path, body, change, safety):
    assert_cured(tmp_path, program(body), "RND010", change, safety)


@pytest.mark.parametrize(
    ("body", "change"),
    [
        ("x = os.listdir('d')\nrandom.seed(1)\nrandom.shuffle(x)", "sorted(os.listdir('d'))"),
        ("x = sorted(os.listdir('d')[:9])", "sorted(os.listdir('d'))[:9]"),
        ("x = list(Path('d').glob('*'))", "x = sorted(Path('d').glob('*'))"),
        ("it = glob.iglob('*')\nx = next(it)", "iter(sorted(glob.iglob('*')))"),
        ("with os.scandir('d') as it:\n    x = [e.path for e in it]", "in sorted(it, key="),
        ("x = tf.data.TFRecordDataset(tf.io.gfile.glob('*'))", "sorted(tf.io.gfile.glob('*'))"),
        ("x = next(os.walk('d'))[2]", "next(iter(sorted((top, "),
        (
            "x = []\nfor top, sub, files in os.walk('d'):\n    x += [top, *sorted(files)]",
            ":\n    sub.sort()\n    x +=",
        ),
        (
            "x = []\nfor top, _, names in sorted(os.walk('d')):\n    x += names",
            "sorted(files)",
        ),
        (
            "def convert_images():\n    for name in os.listdir('d'):\n"
            "        writer.write(np.load(name))\nconvert_images()\nx = data",
            "sorted(os.listdir('d'))",
        ),
    ],
)
def test_listings_are_sorted(tmp_path, body, change):
    assert_cured(tmp_path, program(body), "RND012", change, "safe")


@pytest.mark.parametrize(
    "body",
    [
        f"x = data.map({NOISY})",
        f"x = data.map({NOISY}, 1)",
        f"tf.config.experimental.enable_op_determinism()\nx = data.map({NOISY}, 4)",
        f"model.fit(data, validation_data=data.map({NOISY}, 4))",
        "x = data.map(lambda x: x + np.random.rand(), 4)",
        "x = data.map(lambda x: tf.random.stateless_normal([], x), 4)",
        "x = data.interleave(lambda f: tf.data.TFRecordDataset(f).shuffle(9), 4, 1, 4)",
        "f = tf.keras.layers.RandomFlip()\nx = data.map(lambda x: f(x, training=False), 4)",
        SEQUENCE.format("on_epoch_end") + "model.fit(Rows(), workers=4)",
        "x = data.map(f, deterministic=False)",
        "x = sorted(multiprocessing.Pool().imap_unordered(f, words))",
        "x = list(set(words))\nx.sort()",
        "x = len(list(set(words))), np.unique(list(set(words))), max(len(w) for w in set(words))",
        "x = [w for w in words if w in list(set(stop))]",
        "x = list(set(range(9)) - {3}), list({int(w) for w in words})",
        "size = {w: w.count('a') for w in set(words)}\nx = [size[w] for w in words]",
        "for w in set(words):\n    print(w)",
        "os.environ['PYTHONHASHSEED'] = '0'\nx = sorted(set(words))",
        "x = os.listdir('data')\nx.sort()",
        "x = len(os.listdir('data'))",
        "x = tf.data.Dataset.list_files(glob.glob('data/*'))",
        "model = tf.keras.models.load_model(glob.glob('runs/*')[0])",
        "for name in os.listdir('data'):\n    os.remove(name)",
        "model.fit(x)\nmodel.predict([np.load(n) for n in glob.glob('data/*')])",
        "x = []\nfor t, s, n in os.walk('d'):\n    s.sort()\n    x += [t + f for f in sorted(n)]",
    ],
)
def test_what_repeats_or_misses_training_is_left_alone(tmp_path, body):
    assert codes(tmp_path, program(body), select=ORDER) == []


def test_the_late_hash_seed_goes_with_the_safe_fix(tmp_path):
    text = (CASES / "hash-seed-set-too-late.py").read_text()
    assert codes(tmp_path, text, select=ORDER) == ["RND011", "RND010"]
    assert codes(tmp_path, fixed(tmp_path, text, select=ORDER), select=ORDER) == []


def outputs(runtime, folder, text, **env):
    """The RESULT lines of one run, by the name of each."""
    (script,) = write(folder, text)
    lines = runtime.run(script, cwd=folder, env=env).stdout.splitlines()
    return {line.split()[1]: line.split()[2:] for line in lines if line.startswith("RESULT")}


FILES_AND_SETS = """
    import glob, os, sys
    from pathlib import Path

    def train(name, x):
        print("RESULT", name, *x)
        if len(sys.argv) > 1:
            import keras
            keras.Sequential().fit(x)

    def backwards(real):
        class Entries:
            def __init__(self, path):
                self.rest = iter(list(real(path))[::-1])
            __enter__ = __iter__ = lambda self: self
            __exit__ = lambda self, *error: None
            __next__ = lambda self: next(self.rest)
        return Entries

    if os.environ["PYTHONHASHSEED"] == "2":
        exec("os.scandir = backwards(os.scandir)")
    os.chdir("files")
    train("text", list(set("the quick brown fox jumps over a lazy dog".split())))
    train("mixed", list(set(eval("[None, 10, 2, *'abcdefgh']"))))
    train("glob", glob.glob("*/*"))
    found = Path().rglob("*.txt")
    train("iterator", [next(found)])
    with os.scandir(".") as entries:
        train("entries", [entry.name for entry in entries])
    paths = []
    for top, folders, names in os.walk("."):
        paths += [top + name for name in names]
    train("walk", paths)
    train("top", next(os.walk("."))[1])
"""


def test_sets_and_listings_repeat_under_another_hash_seed_and_file_system(tmp_path):
    write(tmp_path, {f"files/{a}/{b}.txt": "" for a in "abc" for b in "xyz"})
    text = dedent(FILES_AND_SETS)

    def differing(text):
        one, two = (outputs(Runtime("tf2new"), tmp_path, text, PYTHONHASHSEED=s) for s in "12")
        return {name: one[name] != two[name] for name in one}

    before = differing(text)
    assert list(before.values()) == [True] * 7
    assert differing(fixed(tmp_path, text, select=ORDER)) == dict.fromkeys(before, False)


REPEAT = """
import hashlib, random, sys, time
import numpy as np

X = np.arange(64, dtype=np.float32)

def slow(x):
    time.sleep(time.perf_counter() * 1e6 % 3 / 1000)
    return x

def noisy(x):
    return np.float32(slow(x) + np.random.rand())

def show(name, runs):
    print("RESULT", name, len({hashlib.md5(np.array(run).tobytes()).digest() for run in runs}))
"""
TF_DATA = """
import tensorflow as tf
from concurrent.futures import ThreadPoolExecutor, as_completed
from multiprocessing.pool import ThreadPool

def rows():
    tf.keras.utils.set_random_seed(1)
    return tf.data.Dataset.from_tensor_slices(X)

def late(x):
    return tf.ensure_shape(tf.numpy_function(slow, [x], tf.float32), [])

def unordered(data):
    options = tf.data.Options()
    options.deterministic = False
    return data.with_options(options)

def train(data):
    if len(sys.argv) > 1:
        tf.keras.Sequential().fit(data)
    return list(data)

ops, pool, N = tf.data.experimental, ThreadPoolExecutor(4), range(3)
one = lambda x: tf.data.Dataset.from_tensors(x).map(late)
show("op", [train(rows().map(lambda x: late(x) + tf.random.normal([], seed=1), 4)) for _ in N])
show("numpy", [train(rows().map(lambda x: tf.numpy_function(noisy, [x], "float32"), 4)) for _ in N])
show("fused", [
    train(rows().apply(ops.map_and_batch(lambda x: late(x) + tf.random.normal([]), 8))) for _ in N
])
show("switch", [train(rows().map(late, 4, deterministic=False)) for _ in N])
show("options", [train(unordered(rows().map(late, 4))) for _ in N])
show("sloppy", [train(rows().apply(ops.parallel_interleave(one, 4, sloppy=True))) for _ in N])
show("pool", [train(list(ThreadPool(4).imap_unordered(slow, X))) for _ in N])
show("futures", [
    train([job.result() for job in as_completed([pool.submit(slow, x) for x in X])]) for _ in N
])
"""
KERAS_WORKERS = """
class Rows(tf.keras.utils.Sequence):
    def __len__(self):
        return 32
    def __getitem__(self, index):
        return np.array([[noisy(index)]]), np.ones((1, 1))

def weights():
    tf.keras.utils.set_random_seed(1)
    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model.compile("adam", "mse")
    model.fit(Rows(), workers=4, verbose=0)
    return model.get_weights()[0]

show("workers", [weights() for _ in N])
"""
QUEUES = """
import tensorflow as tf
slim = tf.contrib.slim

with tf.python_io.TFRecordWriter("rows") as writer:
    for x in X:
        example = tf.train.Example()
        example.features.feature["x"].float_list.value.append(x)
        writer.write(example.SerializeToString())

def row():
    return tf.py_func(slow, tf.train.slice_input_producer([X], shuffle=False), tf.float32)

def provided():
    decoders = slim.tfexample_decoder
    features = {"x": tf.FixedLenFeature([], tf.float32)}
    decoder = decoders.TFExampleDecoder(features, {"x": decoders.Tensor("x")})
    data = slim.dataset.Dataset("rows", tf.TFRecordReader, decoder, 64, {})
    return slim.dataset_data_provider.DatasetDataProvider(data, num_readers=2).get(["x"])[0]

def train(make):
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        batch = make()
        step = tf.train.GradientDescentOptimizer(0).minimize(tf.Variable(1.0) * batch)
        with tf.train.MonitoredSession() as session:
            return [session.run([step, batch])[1] for _ in range(60)]

inputs, N = tf.estimator.inputs, range(4)
ready = lambda: tf.train.slice_input_producer([X], shuffle=False)
numpy = lambda: inputs.numpy_input_fn(X, None, 8, None, shuffle=True, num_threads=2)()
show("numpy", [train(numpy) for _ in N])
show("threads", [train(lambda: tf.train.batch([row()], 4, num_threads=4, shapes=[()])) for _ in N])
show("shuffle", [train(lambda: tf.train.shuffle_batch(ready(), 8, 5000, 4, 2)) for _ in N])
show("provider", [train(provided) for _ in N])
"""
WORKER_THREADS = """
import mindspore as ms

def train(data):
    ms.set_seed(1)
    if len(sys.argv) > 1:
        ms.Model(None).train(1, data)
    return [row[0] for row in data.create_tuple_iterator(num_epochs=1, output_numpy=True)]

rows = lambda: ms.dataset.NumpySlicesDataset({"x": X}, shuffle=False)
show("map", [train(rows().map(noisy, "x", num_parallel_workers=2)) for _ in range(3)])
"""


@pytest.mark.parametrize(
    ("runtime", "scenarios"),
    [
        runtime_param("tf2new", TF_DATA),
        runtime_param("tf215", TF_DATA + KERAS_WORKERS),
        runtime_param("tf115", QUEUES),
        runtime_param("ms", WORKER_THREADS),
    ],
)
def test_seeded_input_differs_as_written_and_repeats_once_fixed(tmp_path, runtime, scenarios):
    text = REPEAT + scenarios
    before = outputs(runtime, tmp_path, text)
    assert len(before) == scenarios.count("show(")
    assert [name for name, distinct in before.items() if distinct == ["1"]] == []
    after = outputs(runtime, tmp_path, fixed(tmp_path, text, select=ORDER, unsafe_fixes=True))
    assert after == {name: ["1"] for name in before}


@on_runtimes("tf115")
def test_tensorflow_sorts_the_files_that_it_matches(tmp_path, runtime):
    write(tmp_path, {f"files/{name}": "" for name in "qwertyuiop"})
    text = """
        import tensorflow as tf

        patterns = ["files/y", "files/[a-x]"]
        once = tf.train.match_filenames_once(patterns)
        listed = tf.data.Dataset.list_files(patterns, shuffle=False).batch(10)
        with tf.Session() as session:
            session.run(tf.local_variables_initializer())
            print("RESULT once", *map(bytes.decode, session.run(once)))
            listed = session.run(listed.make_one_shot_iterator().get_next())
            print("RESULT listed", *map(bytes.decode, listed))
    """
    expected = [f"files/{name}" for name in sorted("qwertyuiop")]
    assert outputs(runtime, tmp_path, text) == {"once": expected, "listed": expected}


@pytest.mark.parametrize(
    ("body", "sortings"),
    [
        ("s = set(words)\nx = {w: i for i, w in enumerate(s)}\nback = dict(enumerate(s))", 2),
        ("x = {w: i for i, w in enumerate(set(words))}\nback = list(set(words))", 2),
        ("x = {w: i for i, w in enumerate(set(words))}\nother = list(set(open('b')))", 1),
        ("x = list(enumerate(os.listdir('a')))\nback = os.listdir('a')", 2),
        ("x = list(enumerate(os.listdir('a')))\nheld_out = list(enumerate(os.listdir('b')))", 2),
        ("x = list(enumerate(os.listdir('a')))\nprint(os.listdir('b'), len(os.listdir('a')))", 1),
    ],
)
def test_what_counts_on_the_same_order_is_sorted_too(tmp_path, body, sortings):
    assert fixed(tmp_path, program(body), select=ORDER).count("sorted(") == sortings
