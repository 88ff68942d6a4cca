"""Portable runs of MindSpore agree between graph and PyNative mode, whatever the script's seed."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import porter
from porter.cli.group import porter as cli
from porter.errors import PorterError
from tests.support.runtimes import on_runtimes, runtime_param

SCENARIOS = Path(__file__).with_name("portable_mindspore_scenarios.py")
MODES = ("graph", "pynative")
SCRIPT = """\
import sys

import mindspore as ms
import numpy as np
from mindspore import nn, ops
from mindspore.dataset import transforms, vision

ms.set_context(mode=ms.GRAPH_MODE if sys.argv[1] == "graph" else ms.PYNATIVE_MODE)
digits = np.load("digits.npz")


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8)
        self.dropout = nn.Dropout(p=0.3)
        self.mix = ms.Parameter(ops.randn(512, 32) * 0.05)
        self.classes = nn.Dense(32, 10)

    def construct(self, x):
        x = self.dropout(ops.relu(self.norm(self.conv(x)))).reshape(-1, 512)
        return self.classes(ops.dropout(x @ self.mix, 0.2, self.training))


data = ms.dataset.NumpySlicesDataset((digits["x"], digits["y"]), ["x", "y"])
data = data.map([transforms.RandomApply([vision.RandomCrop(8, 1)], 0.1), vision.HWC2CHW()], "x")
net = Net()
optimizer = nn.Momentum(net.trainable_params(), 0.02, 0.9)
model = ms.train.Model(net, nn.CrossEntropyLoss(), optimizer)
model.train(3, data.batch(32, drop_remainder=True))
scores = model.predict(ms.Tensor(digits["test_x"].transpose(0, 3, 1, 2))).asnumpy()
print("ACCURACY", np.mean(scores.argmax(1) == digits["test_y"]))
"""


def run(*args):
    return CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)


@pytest.fixture(scope="module", params=[runtime_param("ms")])
def trained(request, tmp_path_factory):
    """A folder with a recording for each mode, of a fixed script on digits sorted by class."""
    from sklearn.datasets import load_digits

    folder = tmp_path_factory.mktemp("trained")
    x, y = load_digits(return_X_y=True)
    x, y = x.reshape(-1, 8, 8, 1).astype("float32") / 16, y.astype("int32")
    held_out = np.arange(len(y)) % 5 == 0
    order = np.flatnonzero(~held_out)[np.argsort(y[~held_out], kind="stable")]
    np.savez(folder / "digits.npz", x=x[order], y=y[order], test_x=x[held_out], test_y=y[held_out])
    (folder / "train.py").write_text(SCRIPT)
    porter.fix([folder / "train.py"])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for mode in MODES:
            command = [request.param.python, "train.py", mode]
            flags = ["--full", "--tensors", "[!f]*"] if mode == "graph" else []
            result = run("record", mode, "--portable", *flags, "--", *command)
            assert result.exit_code == 0, result.output
    return folder


def test_the_modes_match_from_bit_identical_weights(trained):
    result = run("compare", *(trained / mode for mode in MODES), "--output-format", "json")
    printed = json.loads(result.stdout)
    assert (result.exit_code, printed["coverage"], printed["live_random_ops"]) == (0, 1, [])
    assert {tensor["step"] for tensor in printed["tensors"]} == {0, 1, 9}
    drawn = [t for t in printed["tensors"] if t["role"] in ("initial_weight", "batch")]
    assert {"initial_conv_weight", "initial_mix", "batch_x"} <= {t["name"] for t in drawn}
    assert {tensor["metrics"]["differing"] for tensor in drawn} == {0}
    assert any("every epoch repeats" in note for note in printed["notes"])


def test_data_sorted_by_class_still_trains(trained):
    log = (trained / "graph" / "training.log").read_text()
    assert float(re.search(r"ACCURACY (\S+)", log)[1]) > 0.9


@pytest.fixture(scope="module", params=[runtime_param("ms")])
def runs(request, tmp_path_factory):
    """What the scenarios found in each mode, each under another seed."""
    found = {}
    for seed, mode in enumerate(MODES):
        folder = tmp_path_factory.mktemp(mode)
        command = [request.param.python, SCENARIOS, mode, str(seed)]
        made = porter.record(folder / "d", command, steps=[0], full=True, portable=True, cwd=folder)
        line = re.search(r'^\{"weights".*', made.log.read_text(), re.M)[0]
        found[mode] = json.loads(line) | {"live": made.live_random_ops}
    return found


@pytest.mark.parametrize("scenario", ["weights", "orders", "augmentation"])
def test_neither_mode_nor_seed_nor_workers_matter(runs, scenario):
    assert runs["graph"][scenario] == runs["pynative"][scenario]


ROOT_3 = 3**0.5
DISTRIBUTIONS = {
    "normal": (2, 0.5),
    "uniform": (0, 0.3 / ROOT_3),
    "he_uniform": (0, (2 / 100) ** 0.5),
    "xavier_normal": (0, (2 / 300) ** 0.5),
    "truncated": (0, 0.2838),
    "far_tail": (2 - 0.1 / 30, 0.1 / 30),
    "orthogonal": (0, 200**-0.5),
    "sparse": (0, 0.5),
    "randn": (0, 1),
    "rand": (0.5, 0.5 / ROOT_3),
    "scaled": (1, 3),
    "randint": (4.5, 2.872),
    "mint_randn": (0, 1),
    "mint_rand": (0.5, 0.5 / ROOT_3),
    "mint_normal": (1, 3),
    "mint_randint": (4.5, 2.872),
    "normal_in_place": (2, 0.5),
    "uniform_in_place": (0, 0.3 / ROOT_3),
    "lstm": (0, 0.2 / ROOT_3),
    "gru_cell": (0, 0.2 / ROOT_3),
    "dense": (0, 0.1 / ROOT_3),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_weights_have_the_distribution_that_was_asked_for(runs, name):
    (mean, deviation), found = DISTRIBUTIONS[name], runs["graph"]["weights"][name]
    assert (found["mean"], found["std"]) == pytest.approx((mean, deviation), abs=0.04 * deviation)


def test_weights_of_one_shape_differ(runs):
    bits = [weight["bits"] for weight in runs["graph"]["weights"].values()]
    assert len(set(bits)) == len(bits)


@pytest.mark.parametrize("mode", MODES)
def test_dropout_is_the_identity(runs, mode):
    assert runs[mode]["dropout"] == [True] * 9


def test_checkpoints_and_the_scripts_stream_are_left_alone(runs):
    assert runs["graph"]["checkpoint"] == [[1, 1, 1]] * 3
    assert runs["graph"]["script_stream"]


def test_data_is_shuffled_only_where_the_script_asks(runs):
    orders, numbers = dict(runs["graph"]["orders"]), list(range(40))
    assert orders.pop("unshuffled") == numbers
    assert orders.pop("epochs") == 2 * orders["generator"] == 2 * orders["mnist"]
    assert len(orders.pop("some")) == 10
    for name, order in orders.items():
        assert sorted(order) == numbers != order, name


def test_augmentation_stays_on(runs):
    assert len(set(runs["graph"]["augmentation"].values())) == 4


@pytest.mark.parametrize("mode", MODES)
def test_live_ops_are_listed_with_their_lines(runs, mode):
    lines = enumerate(SCENARIOS.read_text().splitlines(), 1)
    marked = {(line.split()[-1], str(SCENARIOS), at) for at, line in lines if "# live:" in line}
    assert {(op.op, op.source.file, op.source.line) for op in runs[mode]["live"]} == marked


@on_runtimes("ms")
def test_a_version_with_other_insides_stops_the_run(runtime, tmp_path, monkeypatch):
    monkeypatch.setenv("PORTER_AUTOMATIC", "0")  # or the check would precede the change
    code = (
        "import mindspore, porter_runtime, sys;"
        "del sys.modules['mindspore.common.initializer']._random_normal;"
        "porter_runtime.start()"
    )
    with pytest.raises(PorterError, match=r"does not understand MindSpore 2\..*_random_normal"):
        porter.record(tmp_path / "d", [runtime.python, "-c", code], portable=True)
