"""Sessions and Estimators that no hook names. The models are in unhooked_scenarios.py."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import porter
from tests.support.histories import assert_history_fits
from tests.support.recordings import read_rank
from tests.support.runtimes import on_runtimes, runtime_param

SCRIPT = Path(__file__).with_name("unhooked_scenarios.py")
HAS = {"tf2new": ("",), "tf215": ("HAS_KERAS_2",), "tf115": ("", "HAS_KERAS_2", "IS_V1")}
SCENARIOS = {
    name: when
    for when, name in re.findall(r"@scenario\((?:when=)?(\w*)\)\ndef (\w+)", SCRIPT.read_text())
}
RATE = 0.125
X = np.random.RandomState(0).uniform(-1, 1, (6, 4, 3)).astype("float32")


class Rank:
    def __init__(self, folder):
        self.folder, self.manifest = folder, read_rank(folder)

    def entries(self, step):
        return {t["name"]: t for t in self.manifest["tensors"] if t["step"] == step}

    def values(self, step):
        return {name: np.load(self.folder / t["file"]) for name, t in self.entries(step).items()}


@pytest.fixture(scope="module")
def folders():
    return {}


@pytest.fixture
def out(folders, runtime, name, tmp_path_factory, lent):
    """Runs all the scenarios of a runtime, once."""
    if runtime not in folders:
        folders[runtime] = tmp_path_factory.mktemp("unhooked")
        runtime.run(SCRIPT, folders[runtime], env={**lent, "TF_ENABLE_ONEDNN_OPTS": "0"})
    result = pickle.loads((folders[runtime] / "results.pkl").read_bytes())[name]
    assert "error" not in result, result["error"]
    for dumped, undumped in zip(result["dumped"], result["undumped"], strict=True):
        assert_array_equal(dumped, undumped)
    return folders[runtime] / name


@pytest.fixture
def rank(out):
    found = Rank(out / "rank_0")
    assert (found.manifest["steps"], found.manifest["steps_run"]) == ([0, 1], 3)
    return found


def scenarios(*names):
    cases = [
        runtime_param(runtime, name, id=f"{runtime}-{name}")
        for runtime, kinds in HAS.items()
        for name in names
        if SCENARIOS[name] in kinds
    ]
    return pytest.mark.parametrize(("runtime", "name"), cases)


def line_of(entry):
    return SCRIPT.read_text().split("\n")[entry["source"]["line"] - 1]


@scenarios(
    *("loaded", "assigned", "flat", "applied", "scipy", "watched_gradients"),
    *("keras_function", "keras_function_of_tensors"),
)
def test_a_step_holds_the_call_that_differentiates_and_the_weights_after_the_write(rank, name):
    for step, role in enumerate(["initial", "weight"]):
        values, before = rank.values(step), rank.values(0)
        x, kernel, bias = values["batch_x"], before[f"{role}_kernel"], before[f"{role}_bias"]
        assert_array_equal(x, X[0 if name == "scipy" else step])
        assert_allclose(values["Tanh"], np.tanh(x @ kernel + bias), atol=1e-6)
        assert_allclose(values["loss"], np.mean(values["Tanh"] ** 2), atol=1e-6)
        assert_allclose(values["weight_kernel"], kernel - RATE * values["grad_kernel"], atol=1e-6)
        assert_allclose(values["weight_bias"], bias - RATE * values["grad_bias"], atol=1e-6)
        assert not np.array_equal(values["weight_bias"], bias)
        assert [key for key in values if key.startswith("batch_")] == ["batch_x"]
    assert rank.values(2).keys() == {"final_kernel", "final_bias"}
    assert (rank.manifest["notes"], rank.manifest["idle_optimizers"]) == ([], [])


@scenarios("loaded")
def test_a_weight_from_the_host_has_the_line_that_writes_it(rank):
    assert "# the write" in line_of(rank.entries(0)["weight_kernel"])


@scenarios("accumulated")
def test_each_call_of_an_accumulation_is_in_the_step(rank):
    values, entries = rank.values(0), rank.entries(0)
    assert_array_equal([values["batch_x"], values["batch_x-2"]], X[[0, 3]])
    change = RATE * (values["grad_bias"] + values["grad_bias-2"])
    assert_allclose(values["weight_bias"], values["initial_bias"] - change, atol=1e-6)
    assert entries["MatMul-2"]["inputs"] == ["batch_x-2"]
    assert entries["weight_bias"]["attributes"] == {"learning_rate": RATE}


@scenarios("partly_written")
def test_a_step_ends_though_some_gradients_are_not_applied(rank):
    values = rank.values(0)
    assert_array_equal(values["weight_bias"], values["initial_bias"])
    expected = values["initial_kernel"] - RATE * values["grad_kernel"]
    assert_allclose(values["weight_kernel"], expected, atol=1e-6)


@scenarios("never_trained", "only_exported")
def test_a_program_that_never_trains_leaves_no_recording(out):
    assert not out.exists()


@scenarios("learning_rule")
def test_a_learning_rule_needs_no_gradients(rank):
    values = rank.values(0)
    assert_allclose(values["weight_centres"], X[5] + RATE * np.tanh(X[0] - X[5]), atol=1e-6)


@scenarios("wide")
def test_a_large_tensor_with_two_names_is_written_once(rank):
    files = [
        [rank.folder / rank.entries(n)[key]["file"] for key in ("Tanh", "same")] for n in (0, 1)
    ]
    assert all(first.samefile(second) for first, second in files)
    assert_allclose(rank.values(1)["same"], np.tanh(rank.values(0)["weight_w"]), atol=1e-6)


@scenarios("built_twice")
def test_a_second_copy_of_a_model_is_not_waited_for(rank):
    (idle,) = rank.manifest["idle_optimizers"]
    assert "# never run" in line_of({"source": idle["stack"][0]})


@scenarios("towers")
def test_towers_are_one_rank(rank, out):
    values = rank.values(0)
    change = RATE * (values["grad_bias"] + values["grad_bias-2"]) / 2
    assert_allclose(values["weight_bias"], values["initial_bias"] - change, atol=1e-6)
    assert {"loss", "loss-2"} <= values.keys()
    assert not (out / "rank_1").exists()


@scenarios("mirrored_session", "mirrored_estimator")
def test_each_replica_is_a_rank(rank, out, name):
    ranks = [rank, Rank(out / "rank_1")]
    first, second = (each.values(0) for each in ranks)
    assert first.keys() == second.keys()
    for x, values in zip(X[:2], (first, second), strict=True):
        expected = np.tanh(x @ values["initial_kernel"] + values["initial_bias"])
        assert_allclose(values["Tanh"], expected, atol=1e-6)
        assert name == "mirrored_session" or np.array_equal(values["batch_x"], x)
        change = RATE * (first["grad_bias"] + second["grad_bias"])
        assert_allclose(values["weight_bias"], values["initial_bias"] - change, atol=1e-6)
    for each in ranks:
        assert each.manifest["replicated_by"] == "MirroredStrategy"
        assert each.manifest["idle_optimizers"] == []
        assert each.values(2).keys() == {"final_kernel", "final_bias"}


@scenarios("canned", "keras_estimator")
def test_an_estimator_that_a_library_makes_is_dumped(rank):
    values = rank.values(1)
    assert_array_equal(values["batch_x_row"], X[1])
    assert "loss" in values
    assert (rank.manifest["planned_steps"], rank.manifest["idle_optimizers"]) == (3, [])


@scenarios("keras_fit")
def test_a_step_of_keras_is_counted_once(rank):
    assert "dense" in rank.entries(0)
    assert rank.manifest["idle_optimizers"] == []


MADE_LATE = """\
import numpy as np
import tensorflow.compat.v1 as tf


def session():
    return tf.get_default_session() or tf.InteractiveSession()


tf.disable_v2_behavior()
w, x = tf.Variable(tf.random_normal([2])), tf.placeholder(tf.float32, [2])
loss = tf.reduce_sum(tf.nn.dropout(w - x, rate=0.5) ** 2)
train, [gradient] = tf.train.GradientDescentOptimizer(0.1).minimize(loss), tf.gradients(loss, w)
session().run(tf.global_variables_initializer())
for _ in range(20):
    session().run(train, {x: np.random.rand(2)})
    change, old = session().run([gradient, w], {x: np.random.rand(2)})
    w.load(old - 0.1 * change)
"""


@on_runtimes("tf115")
def test_an_untouched_script_passes_a_portable_verify(runtime, tmp_path):
    (tmp_path / "train.py").write_text(MADE_LATE)
    result = porter.verify([runtime.python, "train.py"], cwd=tmp_path, portable=True)
    assert result.verdict == "pass"


@scenarios(*SCENARIOS)
def test_the_history_fits_the_dumps(out, name):
    for folder in out.glob("rank_*"):
        assert_history_fits(folder, lacking=["weight"] if name == "scipy" else [])
