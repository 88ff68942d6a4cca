"""Seeds, draws and listings that reach training by a detour."""

import sys
from textwrap import dedent
from unittest.mock import MagicMock

import numpy as np
import pytest

from tests.support.linting import codes, findings, fixed

HEAD = "import os, queue, threading, time\nimport numpy as np\nimport tensorflow as tf\n"
TAIL = "\ntf.keras.models.load_model('m').fit(x, shuffle=False)\n"
IN_STEP = """
x, y = np.arange(50), np.arange(50)
def mix():
    {first}
    np.random.seed({seed})
    np.random.shuffle(x)
    np.random.seed({seed})
    np.random.shuffle(y)
    {last}
    orders.append((list(x), list(y)))
    x.sort(), y.sort()
orders = []
for epoch in range(2):
    mix()
"""


def program(body):
    return HEAD + dedent(body) + TAIL


def orders_of(text, monkeypatch):
    """Run a script whose draws are all NumPy's, and leave out its training."""
    monkeypatch.setitem(sys.modules, "tensorflow", MagicMock())
    np.random.seed()
    names = {}
    exec(text, names)
    return names["orders"]


@pytest.mark.parametrize(("name", "last"), [("seed", "print(seed)"), ("now", "")])
def test_samples_and_labels_keep_one_seed(tmp_path, monkeypatch, name, last):
    body = IN_STEP.format(first=f"{name} = int(time.time())", seed=name, last=last)
    after = fixed(tmp_path, program(body), select=["RND"], unsafe_fixes=True)
    (x, y), (next_x, next_y) = orders = orders_of(after, monkeypatch)
    assert x == y != next_x == next_y
    assert orders_of(after, monkeypatch) == orders
    assert codes(tmp_path, {}, select=["RND"]) == []


@pytest.mark.parametrize(
    ("first", "seed", "last"),
    [("now = int(time.time())", "now", "print(time.time() - now)"), ("", "int(time.time())", "")],
)
def test_a_shared_seed_that_cannot_stay_shared_gets_no_fix(tmp_path, first, seed, last):
    text = program(IN_STEP.format(first=first, seed=seed, last=last))
    assert [f.fix for f in findings(tmp_path, text, select=["RND007"])] == [None, None]


def test_only_the_clock_is_replaced_where_it_is_a_fallback(tmp_path):
    text = program("seed = chosen or int(time.time())\nnp.random.seed(seed)")
    assert "seed = chosen or 1234\n" in fixed(tmp_path, text, select=["RND007"], unsafe_fixes=True)


@pytest.mark.parametrize(
    ("default", "fallback", "expected"), [(None, None, ["RND007"]), (None, 3, []), (3, None, [])]
)
def test_a_flag_is_read_through_get_flag_value(tmp_path, default, fallback, expected):
    text = program(f"""
        from absl import flags
        flags.DEFINE_integer("seed", {default}, "")
        np.random.seed(flags.FLAGS.get_flag_value("seed", {fallback}))
        """)
    assert codes(tmp_path, text, select=["RND007"]) == expected
    fixed(tmp_path, text, select=["RND007"])
    assert codes(tmp_path, {}, select=["RND007"]) == []


@pytest.mark.parametrize(
    ("sample", "item", "expected"),
    [
        ("np.random.rand(4)", "next(source)", ["RND008"]),
        ("np.ones(4)", "next(source)", []),
        ("np.random.rand(4)", "first", []),
    ],
)
def test_workers_that_advance_one_generator_race(tmp_path, sample, item, expected):
    text = program(f"""
        def samples():
            while True:
                yield {sample}, 0
        source, ready = samples(), queue.Queue()
        first = next(source)
        def fill():
            ready.put({item})
        for _ in range(4):
            threading.Thread(target=fill).start()
        x = ready.get()
        """)
    assert codes(tmp_path, text, select=["RND008"]) == expected


@pytest.mark.parametrize(("is_random", "expected"), [(True, ["RND008"]), (False, [])])
def test_tensorlayer_augments_in_threads(tmp_path, is_random, expected):
    text = program(f"""
        from tensorlayer import prepro
        def cut(image, is_random=True):
            return prepro.crop(image, 8, 8, is_random=is_random)
        x = prepro.threading_data(images, fn=cut, is_random={is_random})
        x = prepro.threading_data(x, fn=lambda image: image / 255)
        """)
    assert codes(tmp_path, text, select=["RND008"]) == expected


@pytest.mark.parametrize(("read", "expected"), [("./index.txt", ["RND012"]), ("other.txt", [])])
def test_a_listing_reaches_training_through_a_file(tmp_path, read, expected):
    text = program(f"""
        with open("index.txt", "w") as index:
            for name in os.listdir(root):
                index.write(name)
        x = tf.data.TextLineDataset("{read}")
        """)
    assert codes(tmp_path, text, select=["RND012"]) == expected


def test_two_lists_are_sorted_in_one_statement(tmp_path):
    text = program("a, b = os.listdir('a'), os.listdir('b')\na.sort(), b.sort()\nx = (a, b)")
    assert codes(tmp_path, text, select=["RND012"]) == []


def test_a_sonnet_module_is_followed_into_its_build(tmp_path):
    text = program("""
        import sonnet
        class Noise(sonnet.AbstractModule):
            def _build(self, x):
                return x + np.random.rand()
        x = Noise()(images)
        """)
    assert codes(tmp_path, text, select=["RND005"]) == ["RND005"]


def test_a_function_in_a_named_tuple_runs_where_it_is_called(tmp_path):
    text = program("""
        import collections
        Step = collections.namedtuple("Step", "run")
        step = Step(lambda: np.random.rand())
        %s
        x = step.run()
        """)
    assert codes(tmp_path, text % "np.random.seed(0)", select=["RND005"]) == []
    assert codes(tmp_path, text % "", select=["RND005"]) == ["RND005"]
