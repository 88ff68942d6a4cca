"""Real GradientTape loops on each TensorFlow. The loops are in tapes_scenarios.py."""

import pickle
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import porter
from tests.support.histories import assert_history_fits
from tests.support.recordings import read_rank
from tests.support.runtimes import on_runtimes, runtime_param

SCRIPT = Path(__file__).with_name("tapes_scenarios.py")
MLPS = [
    "warmed_up",  # first, since it trains before the first hook of its process
    "eager",
    "function",
    "indexed",
    "minimize",
    "forward_function",
    "nested",
    "method",
    "concrete",
    "compiled",
    "range_loop",
    "dataset_loop",
    "branch",
    "scaled",
]
OTHERS = [
    "raw",
    "sized_by_the_data",
    "without_tape",
    "dropout",
    "dropout_function",
    "embedding",
    "two_optimizers",
    "late_optimizer",
    "slow_generator",
    "saved",
]
# Those that begin with `auto_` run with no hook.
AS_IF_HOOKED = ["auto_eager", "auto_function", "auto_two_optimizers", "auto_slow_generator"]
BY_HAND = [
    "auto_by_hand",
    "auto_by_hand_function",
    "auto_by_hand_loop",
    "auto_raw_ops",
    "auto_in_numpy",
    "auto_write_first",
]
AUTO_MLPS = [
    "auto_subclass",
    "auto_lazy_optimizer",
    "auto_own_train_step",
    "auto_like_horovod",
    "auto_not_steps",
    "auto_recomputed",
    *BY_HAND,
]
AUTO_OTHERS = ["auto_by_hand_dropout", "auto_shared_trace", "auto_fit_with_a_tape"]
APART = ["auto_never_trains", "auto_own_graph"]
ALL = [*MLPS, *OTHERS, *AS_IF_HOOKED, *AUTO_MLPS, *AUTO_OTHERS, *APART]
SCENARIOS = {
    "tf2new": [name for name in ALL if name != "minimize"],  # Keras 3 lacks it
    "tf215": [*MLPS, *OTHERS, "auto_function", "auto_subclass", "auto_by_hand_function"],
    "tf26": ALL,
    "tf115": [
        "eager",
        "function",
        "indexed",
        "minimize",
        "raw",
        "dropout",
        "dropout_function",
        "two_optimizers",
        "auto_eager",
        "auto_function",
        "auto_by_hand",
        "auto_by_hand_function",
    ],
}
RATE = 0.125
DATA = np.random.RandomState(0)
X = DATA.normal(size=(22, 4)).astype("float32")
Y = DATA.normal(size=(22, 2)).astype("float32")


class Dump:
    def __init__(self, folder):
        self.folder = folder / "rank_0"

    @cached_property
    def manifest(self):
        return read_rank(self.folder)

    def entries(self, step=0, role=None):
        tensors = self.manifest["tensors"]
        return {t["name"]: t for t in tensors if t["step"] == step and role in (None, t["role"])}

    def values(self, step=0, role=None):
        entries = self.entries(step, role)
        return {name: np.load(self.folder / entry["file"]) for name, entry in entries.items()}


@pytest.fixture(scope="module")
def load(request, tmp_path_factory, lent):
    """Gives a scenario's dump. The selected scenarios of a runtime share one process."""
    folders = {}
    cases = [item.callspec.params for item in request.session.items if hasattr(item, "callspec")]

    def load(runtime, name):
        if runtime not in folders:
            out = folders[runtime] = tmp_path_factory.mktemp("tapes")
            env = {**lent, "PORTER_FULL": "1"}
            selected = {case.get("name") for case in cases}
            selected |= {name.removeprefix("auto_") for name in selected & {*AS_IF_HOOKED}}
            names = [name for name in SCENARIOS[runtime.name] if name in selected]
            runtime.run(SCRIPT, out, *names, cwd=out, env=env)
        dump = Dump(folders[runtime] / name)
        dump.result = pickle.loads((folders[runtime] / name / "result.pkl").read_bytes())
        assert "error" not in dump.result, dump.result["error"]
        return dump

    return load


@pytest.fixture
def dump(load, runtime, name):
    return load(runtime, name)


def on_scenarios(*names):
    cases = [
        runtime_param(runtime, name, id=f"{runtime}-{name}")
        for runtime, known in SCENARIOS.items()
        for name in known
        if name in names
    ]
    return pytest.mark.parametrize(("runtime", "name"), cases)


def line_of(entry):
    assert entry["source"]["file"] == str(SCRIPT)
    return SCRIPT.read_text().splitlines()[entry["source"]["line"] - 1]


@on_scenarios(*MLPS, *OTHERS, *AS_IF_HOOKED, *AUTO_MLPS, *AUTO_OTHERS)
def test_dumping_changes_no_weight_result_or_global_generator(dump, name):
    assert dump.result["dumped"] == dump.result["undumped"]
    late = {"late_optimizer": [2], "slow_generator": [11]}.get(name.removeprefix("auto_"), [])
    steps = sorted([0, 1, 9, *late])
    if name not in ("saved", "auto_fit_with_a_tape"):  # These leave models or optimizers to `fit`.
        assert dump.manifest["idle_optimizers"] == []
    assert (dump.manifest["steps"], dump.manifest["steps_run"]) == (steps, 12)
    final = {value.tobytes() for value in dump.values(11, "final_weight").values()}
    assert len(final) >= 2
    assert final <= set(dump.result["undumped"]["weights"])


@on_scenarios(*MLPS, *AUTO_MLPS)
def test_values_match_training_done_by_hand(dump):
    parts = ["hidden_kernel", "hidden_bias", "out_kernel", "out_bias"]
    weights = [dump.values()[f"initial_{part}"].astype("float64") for part in parts]
    for step in range(10):
        rows = slice(step % 6 * 4, step % 6 * 4 + 4)
        x, y = X[rows], Y[rows]
        hidden = np.tanh(x @ weights[0] + weights[1])
        out = hidden @ weights[2] + weights[3]
        d_out = 2 * (out - y) / out.size
        d_hidden = d_out @ weights[2].T * (1 - hidden**2)
        gradients = [x.T @ d_hidden, d_hidden.sum(0), hidden.T @ d_out, d_out.sum(0)]
        weights = [w - RATE * g for w, g in zip(weights, gradients, strict=True)]
        expected = {"batch_x": x, "batch_y": y, "hidden": hidden, "out": out}
        expected["loss"] = np.mean((out - y) ** 2)
        expected |= {f"grad_{p}": g for p, g in zip(parts[::-1], gradients[::-1], strict=True)}
        expected |= {f"weight_{p}": w for p, w in zip(parts, weights, strict=True)}
        if step in (0, 1, 9):
            values = dump.values(step)
            assert [name for name in values if step or "initial_" not in name] == list(expected)
            for tensor, value in expected.items():
                assert_allclose(values[tensor], value, atol=1e-5, err_msg=f"{tensor} at {step}")


@on_scenarios(*OTHERS, *AUTO_OTHERS)
def test_each_gradient_explains_the_update_of_its_weight(dump):
    values, gradients = dump.values(), dump.entries(role="gradient")
    assert len(gradients) >= 2
    for gradient, entry in gradients.items():
        before = values[entry["weight"].replace("weight_", "initial_", 1)]
        assert_allclose(values[entry["weight"]], before - RATE * values[gradient], atol=1e-6)


@on_scenarios(*MLPS, *AUTO_MLPS)
def test_only_a_step_that_calls_the_host_is_noted(dump, name):
    calls_host = name in ("range_loop", "dataset_loop", "branch", "auto_by_hand_loop")
    assert ["called the host" in note for note in dump.manifest["notes"]] == [True] * calls_host


@on_scenarios(*AS_IF_HOOKED)
def test_a_loop_with_no_hook_is_dumped_like_a_hooked_one(dump, load, runtime, name):
    def contents(dump):
        entries = dump.manifest["tensors"]
        return [{**it, "file": np.load(dump.folder / it["file"]).tobytes()} for it in entries]

    assert contents(dump) == contents(load(runtime, name.removeprefix("auto_")))


@on_scenarios(*BY_HAND)
def test_an_update_by_hand_is_located_at_the_line_that_writes(dump):
    for step, role in ((0, "weight"), (9, "weight"), (11, "final_weight")):
        lines = [line_of(entry) for entry in dump.entries(step, role).values()]
        assert [line.endswith("# line of the write") for line in lines] == [True] * 4


@on_scenarios("auto_own_graph")
def test_with_no_history_the_other_steps_run_the_graph_of_the_script(dump):
    is_own = dump.result["dumped"]["seen"][:12]
    assert [step for step in range(12) if not is_own[step]] == [0, 1, 9]


@on_scenarios("auto_never_trains")
def test_a_program_that_never_trains_is_left_alone(dump):
    assert dump.result["dumped"] == dump.result["undumped"]
    assert not dump.folder.exists()


@on_scenarios("eager", "function")
def test_a_layer_has_its_source_and_inputs(dump):
    entries = dump.entries()
    for tensor in ("hidden", "initial_hidden_bias", "grad_hidden_kernel"):
        assert line_of(entries[tensor]).endswith("# line of hidden")
    assert (entries["hidden"]["inputs"], entries["out"]["inputs"]) == (["batch_x"], ["hidden"])


@on_scenarios("dropout", "dropout_function", "auto_by_hand_dropout")
def test_weights_made_by_the_first_step_are_read_before_it_moves_them(dump):
    values = dump.values()
    assert_array_equal(values["initial_batch_normalization_moving_mean"], np.zeros(8))
    moved = values["weight_batch_normalization_moving_mean"]
    assert_allclose(moved, 0.01 * values["dense"].mean(0), atol=1e-6)
    assert dump.entries()["dropout"]["op"] == "Dropout"
    kept = values["dropout"] != 0
    assert 0 < kept.sum() < kept.size
    assert_allclose(values["dropout"][kept], 2 * values["batch_normalization"][kept], atol=1e-6)


@on_scenarios("raw", "saved")
def test_raw_variables_and_the_loop_variables_as_the_batch(dump):
    assert list(dump.entries(role="weight"))[:2] == ["weight_kernel", "weight_variable"]
    assert line_of(dump.entries()["grad_kernel"]).endswith("# line of kernel")
    assert_array_equal(dump.values(1)["batch_x"], X[4:8])
    assert_array_equal(dump.values(1)["batch_y"], Y[4:8])


@on_scenarios("without_tape")
def test_what_a_step_without_a_tape_lacks_is_noted(dump):
    notes = dump.manifest["notes"]
    assert [note.split()[:2] for note in notes] == [["No", "batch"], ["No", "GradientTape"]]


@on_scenarios("two_optimizers")
def test_each_optimizer_has_a_step_with_its_own_loss(dump):
    first, second = dump.values(0), dump.values(1)
    assert "batch_x" in first
    assert dump.manifest["notes"] == []
    assert list(dump.entries(0, "output")) == ["maker_fc", "judge_fc", "judge_fc-2"]
    assert_allclose(first["loss"], np.mean((first["judge_fc"] - 1) ** 2), atol=1e-6)
    judged = np.mean(first["judge_fc"] ** 2) + np.mean((first["judge_fc-2"] - 1) ** 2)
    assert_allclose(second["loss"], judged, atol=1e-6)
    expected = "loss grad_judge_fc_bias grad_judge_fc_kernel weight_judge_fc_kernel"
    assert list(dump.values(9)) == [*expected.split(), "weight_judge_fc_bias"]
    assert list(second) == ["initial_judge_fc_kernel", "initial_judge_fc_bias", *dump.values(9)]
    moved = first["initial_judge_fc_kernel"] - RATE * second["grad_judge_fc_kernel"]
    assert_allclose(second["weight_judge_fc_kernel"], moved, atol=1e-6)


UNEDITED = """\
import hashlib
import random

import numpy as np
import tensorflow as tf

tf.compat.v1.enable_eager_execution()
random.seed(1)
np.random.seed(1)
tf.compat.v1.set_random_seed(1)

x = np.random.normal(size=(16, 4)).astype("float32")
dataset = tf.data.Dataset.from_tensor_slices((x, x[:, :1])).shuffle(16).batch(4)
layers = tf.keras.layers
stack = [layers.Dense(8), layers.Dropout(0.5, name="drop"), layers.Dense(1, name="top")]
model = tf.keras.Sequential(stack)
optimizer = tf.keras.optimizers.SGD(0.125)

for images, labels in dataset:
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(images, training=True) - labels))
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))


@tf.function
def train_step(x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x, training=True) - y))
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))


for images, labels in dataset:
    train_step(images, labels)

with open("trained.txt", "a") as log:
    print(hashlib.sha256(b"".join(w.tobytes() for w in model.get_weights())).hexdigest(), file=log)
"""


@on_runtimes(*SCENARIOS)
def test_an_unedited_script_verifies_and_trains_as_if_undumped(runtime, tmp_path):
    """Steps 0 to 3 are eager, and 4 to 7 in a tf.function."""
    script, recording = tmp_path / "train.py", tmp_path / "recording"
    script.write_text(UNEDITED)
    command = [runtime.python, script]
    where = {"cwd": tmp_path, "in_place": True}  # Each run appends to one file.

    runtime.run(script, cwd=tmp_path)
    porter.record(recording, command, steps=[0, 1, 4, 5], full=True, **where)
    result = porter.verify(command, against=recording, tolerance="exact", **where)

    assert result.verdict == "pass"
    undumped, *dumped = (tmp_path / "trained.txt").read_text().split()
    assert dumped == [undumped, undumped]
    dump = Dump(recording)
    for step in (1, 5):
        before, now = dump.values(step - 1), dump.values(step)
        kernel, bias = before["weight_top_kernel"], before["weight_top_bias"]
        error = now["drop"] @ kernel + bias - now["batch_y"]
        gradient = now["drop"].T @ error * 2 / error.size
        assert_array_equal(now["batch_y"], now["batch_x"][:, :1])
        assert_allclose(now["loss"], np.mean(error**2), rtol=1e-5)
        assert_allclose(now["grad_top_kernel"], gradient, atol=1e-5)
        assert_allclose(now["weight_top_kernel"], kernel - RATE * gradient, atol=1e-5)


@on_scenarios(*MLPS, *OTHERS, *AS_IF_HOOKED, *AUTO_MLPS, *AUTO_OTHERS)
def test_the_history_fits_the_dumps(dump):
    assert_history_fits(dump.folder)
