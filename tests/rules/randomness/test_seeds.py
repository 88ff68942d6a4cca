"""Whether a seed reaches a source first."""

import pytest

import porter
from tests.support.linting import findings, fixed, write

HEAD = "import argparse, random, sys\nimport numpy as np\nimport tensorflow.compat.v1 as tf\n"
FLAG = "p = argparse.ArgumentParser()\np.add_argument('--seed', default=%s)\na = p.parse_args()\n"
TAIL = "\ntf.Session().run(tf.train.AdamOptimizer().minimize(tf.Variable(0.0)))\n"
NP, TF = "np.random.rand()", "tf.random.normal([1])"


def messages(folder, body, **options):
    return [f.message for f in findings(folder, HEAD + body + TAIL, select=["RND"], **options)]


@pytest.mark.parametrize(
    "body",
    [
        f"np.random.seed(0)\n{NP}",
        f"if x:\n    np.random.seed(1)\nelse:\n    np.random.seed(2)\n{NP}",
        f"if x:\n    np.random.seed(1)\nelse:\n    sys.exit(1)\n{NP}",
        f"if x:\n    np.random.seed(1)\n    {NP}",
        f"def seed(n=3):\n    if n is not None:\n        np.random.seed(n)\nseed()\n{NP}",
        f"def draw():\n    return {NP}\nnp.random.seed(1)\ndraw()",
        f"for seed in (random.seed, np.random.seed):\n    seed(1)\n{NP}",
        FLAG % 42 + f"if a.seed >= 0:\n    np.random.seed(a.seed)\n{NP}",
        FLAG % None + f"if a.seed is None:\n    a.seed = 1\nnp.random.seed(a.seed)\n{NP}",
        FLAG % None + f"np.random.seed(a.seed or 1)\n{NP}",
        FLAG % 1 + f"if a.go:\n    np.random.seed(1)\nif a.go:\n    {NP}",
        "import functools\ndef logged(f):\n    @functools.wraps(f)\n    def g():\n        f()\n"
        f"    return g\n@logged\ndef draw():\n    {NP}\nnp.random.seed(1)\ndraw()",
        "import time\nclass Config(dict): pass\ndef run(seed, log):\n    np.random.seed(seed)\n"
        "run(**Config({'seed': 0, 'log': time.time()}))",
        "data = tf.data.Dataset.range(3) if x else produce()\n"
        "tf.keras.models.load_model('m').fit(data)\n"
        "# porter: ignore-file[unseeded-initializer, unseeded-dropout]",
        "tf.random.normal([1], seed=0)",
        f"with tf.Graph().as_default():\n    tf.set_random_seed(1)\n    {TF}",
        f"g = tf.Graph()\ng.seed = 1\nwith g.as_default():\n    {TF}",
        f"g = tf.Graph()\nwith g.as_default():\n    tf.set_random_seed(1)\n"
        f"with tf.Session(graph=g):\n    {TF}",
        f"tf.set_random_seed(1)\nwith tf.get_default_graph().as_default():\n    {TF}",
        f"tf.set_random_seed(1)\nif x:\n    tf.reset_default_graph()\n"
        f"    tf.set_random_seed(1)\n{TF}",
        "r = np.random.RandomState()\nr.seed(1)\nr.rand()",
    ],
)
def test_a_seeded_program_is_quiet(tmp_path, body):
    assert messages(tmp_path, body) == []


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"random.seed(1)\n{NP}", "there is no seed for NumPy"),
        (f"tf.reset_default_graph()\n{TF}", "there is no seed for TensorFlow"),
        (f"{NP}\nnp.random.seed(1)", "comes too late, on line 5"),
        (f"if x:\n    np.random.seed(1)\n{NP}", "on line 5 is set on some paths only"),
        (f"def s():\n    if x:\n        return\n    np.random.seed(1)\ns()\n{NP}", "some paths"),
        (FLAG % None + f"if a.seed is not None:\n    np.random.seed(a.seed)\n{NP}", "some paths"),
        (FLAG % 0 + f"if a.seed:\n    np.random.seed(a.seed)\n{NP}", "some paths"),
        (f"tf.set_random_seed(1)\nwith tf.Graph().as_default():\n    {TF}", "another graph"),
        (f"tf.set_random_seed(1)\ntf.reset_default_graph()\n{TF}", "after the call on line 5"),
        (f"tf.set_random_seed(1)\nif x:\n    tf.reset_default_graph()\n{TF}", "after the call"),
        (f"tf.set_random_seed(1)\ntf.disable_eager_execution()\n{TF}", "after the call"),
        (f"tf.set_random_seed(1)\ntf.keras.backend.clear_session()\n{TF}", "after the call"),
        (f"tf.set_random_seed(1)\nfor k in x:\n    {TF}\n    tf.reset_default_graph()", "line 7"),
        (f"np.random.seed()\n{NP}", "is None"),
        (FLAG % None + f"np.random.seed(a.seed)\n{NP}", "is None unless it is set"),
        (f"import os\nnp.random.seed(os.getpid() + 1)\n{NP}", "the process id"),
        (f"import datetime as d\nnp.random.seed(d.datetime.now().second)\n{NP}", "the clock"),
        ("import time\ntf.random.normal([1], seed=int(time.time()))", "the clock"),
        ("def f(seed=None):\n    np.random.RandomState(seed).rand()\nf()", "operating system"),
        ("random.SystemRandom().random()", "operating system"),
    ],
)
def test_the_finding_says_why_the_seed_does_not_reach(tmp_path, body, reason):
    [message] = messages(tmp_path, body)
    assert reason in message


@pytest.mark.parametrize(("method", "count"), [("train", 1), ("evaluate", 0), ("predict", 0)])
def test_an_estimator_draws_weights_only_to_train(tmp_path, method, count):
    model = "def model_fn(features):\n    tf.layers.dense(features, 1)\n"
    run = f"tf.estimator.Estimator(model_fn).{method}(input_fn)"
    assert len(messages(tmp_path, model + run)) == count


@pytest.mark.parametrize(
    ("arguments", "shuffles"),
    [("load(), epochs=2", False), ("load(), y", True), ("load(), batch_size=8", True)],
)
def test_fit_on_unknown_data_shuffles_if_it_looks_like_arrays(tmp_path, arguments, shuffles):
    found = messages(tmp_path, f"tf.keras.models.load_model('m').fit({arguments})")
    assert any("shuffles" in message for message in found) == shuffles


def test_clear_session_keeps_the_seed_on_tensorflow_2(tmp_path):
    (tmp_path / ".porter.yaml").write_text("framework-version: '2.15'\n")
    assert not messages(tmp_path, f"tf.set_random_seed(1)\ntf.keras.backend.clear_session()\n{TF}")


def test_an_imported_module_gets_one_finding(tmp_path):
    files = {
        "train.py": HEAD + "import data\ndata.load()\nnp.random.rand()\nnp.random.randn()" + TAIL,
        "data.py": "import numpy as np\ndef load():\n    np.random.shuffle(x)\n"
        "    np.random.rand()\ndef unused():\n    np.random.rand()\n",
    }
    found = findings(tmp_path, files, select=["RND"])
    assert [(f.path.name, f.line) for f in found] == [
        ("data.py", 3),
        ("train.py", 6),
        ("train.py", 7),
    ]
    assert "and 1 more, on line 4" in found[0].message


def test_shared_seeds_settle_when_two_programs_build_the_layers_in_opposite_orders(tmp_path):
    layer = "def %s(seed):\n    return Dense(4, kernel_initializer=HeNormal(seed=seed))\n"
    head = "from keras.layers import Dense\nfrom keras.initializers import HeNormal\n"
    train = "import keras\nfrom net import *\nkeras.Sequential([%s(7), %s(7)]).fit(x, y)\n"
    files = {
        "net.py": head + layer % "a" + layer % "b",
        "one.py": train % ("a", "b"),
        "two.py": train % ("b", "a"),
    }
    write(tmp_path, files)
    result = porter.fix(tmp_path, select=["RND016", "PTR"], unsafe_fixes=True)
    assert {finding.code for finding in result.findings} <= {"RND016"}


def test_a_numpy_seed_is_not_held_back_by_what_only_tensorflows_seed_would_repeat(tmp_path):
    source = (
        f"{HEAD}{FLAG % None}np.random.seed(a.seed)\n"
        "noise = tf.keras.layers.GaussianNoise(0.1)\n"
        "data = tf.data.Dataset.from_tensor_slices(x).map(lambda x: noise(x, training=True))\n"
        "tf.keras.models.load_model('start.keras').fit(data, epochs=3)\n"
    )
    after = fixed(tmp_path, source, select=["RND007"])
    assert "np.random.seed(1234 if a.seed is None else a.seed)\n" in after
