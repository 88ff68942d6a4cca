"""Real training in sessions and Estimators. The models are in graph_scenarios.py."""

import pickle
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import porter
from porter.runtime.adapters.tensorflow.ascend_options import step_ranges
from tests.support.histories import assert_history_fits
from tests.support.recordings import read_rank
from tests.support.runtimes import on_runtimes, runtime_param

SCRIPT = Path(__file__).with_name("graph_scenarios.py")
HAS = {
    "tf2new": ("scenario",),
    "tf215": ("scenario", "with_estimators"),
    "tf26": ("scenario", "with_estimators", "with_adapter"),
    "tf115": ("scenario", "with_estimators", "with_adapter", "with_contrib"),
}
SCENARIOS = {name: kind for kind, name in re.findall(r"@(\w+)\ndef (\w+)", SCRIPT.read_text())}
ESTIMATORS = [
    "trained_twice",
    "exported",
    "resumed",
    "tpu_on_cpu",
    "offload_npu_estimator",
    "offload_hook",
]
MLPS = [
    *ESTIMATORS,
    *("fed", "interactive", "callable_never_closed", "monitored", "supervised", "slim"),
    *("own_optimizer", "tape", "offload_session"),
]
UNHOOKED = [
    "fed",
    "monitored",
    "slim",
    "imported",
    "alternating",
    "exported",
    "offload_npu_estimator",
]
PATHS = ["out_bias", "out_kernel", "hidden_bias", "hidden_kernel"]
RATE = 0.125
DATA = np.random.RandomState(0)
X = DATA.normal(size=(48, 3)).astype("float32")
Y = DATA.normal(size=(48, 2)).astype("float32")


class Dump:
    def __init__(self, folder, result):
        assert "error" not in result, result["error"]
        self.dumped, self.undumped = result["dumped"], result["undumped"]
        self.unhooked = result.get("unhooked")
        self.folder = folder / "rank_0"
        self.manifest = read_rank(self.folder)
        self.notes = " ".join(self.manifest["notes"])

    def entries(self, step=0, role=None):
        tensors = self.manifest["tensors"]
        return {t["name"]: t for t in tensors if t["step"] == step and role in (None, t["role"])}

    def values(self, step=0):
        return {name: np.load(self.folder / t["file"]) for name, t in self.entries(step).items()}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, lent):
    """Runs all the scenarios of a runtime, once."""
    folders = {}

    def read(runtime, name, onednn="0"):
        key = runtime, onednn
        if key not in folders:
            out = folders[key] = tmp_path_factory.mktemp("graphs")
            env = runtime.with_doubles({**lent, "TF_ENABLE_ONEDNN_OPTS": onednn})
            runtime.run(SCRIPT, out, *(UNHOOKED if onednn == "0" else ()), env=env)
        results = pickle.loads((folders[key] / "results.pkl").read_bytes())
        return Dump(folders[key] / name, results[name])

    return read


@pytest.fixture
def dump(trained, runtime, name):
    return trained(runtime, name)


def scenarios(*names):
    cases = [
        runtime_param(runtime, name, id=f"{runtime}-{name}")
        for runtime, kinds in HAS.items()
        for name in names
        if SCENARIOS[name] in kinds
    ]
    return pytest.mark.parametrize(("runtime", "name"), cases)


def line_of(entry):
    assert entry["source"]["file"] == str(SCRIPT)
    return SCRIPT.read_text().split("\n")[entry["source"]["line"] - 1]


@scenarios(*SCENARIOS)
def test_dumping_changes_no_weight_and_writes_nothing_of_the_users(dump):
    assert dump.dumped["weights"].keys() == dump.undumped["weights"].keys()
    for key, value in dump.undumped["weights"].items():
        assert dump.dumped["weights"][key].tobytes() == value.tobytes(), key
    assert dump.dumped["untouched"]
    manifest = dump.manifest
    assert (manifest["status"], manifest["steps"], manifest["steps_run"]) == (
        "finished",
        [0, 1, 9],
        12,
    )


@scenarios(*UNHOOKED)
def test_a_run_without_hooks_gives_the_same_tensors(dump):
    assert dump.unhooked["untouched"]
    folder = dump.folder.parent / "all" / "rank_0"
    manifest = read_rank(folder)
    for key in ("steps", "steps_run", "planned_steps", "idle_optimizers"):
        assert manifest[key] == dump.manifest[key]
    for found, hooked in zip(manifest["tensors"], dump.manifest["tensors"], strict=True):
        assert (found["name"], found["inputs"]) == (hooked["name"], hooked["inputs"])
        assert (folder / found["file"]).read_bytes() == (dump.folder / hooked["file"]).read_bytes()


@on_runtimes("tf2new", "tf215")
def test_with_onednn_dumping_changes_only_last_bits(trained, runtime):
    for name in (name for name, kind in SCENARIOS.items() if kind in HAS[runtime.name]):
        dump = trained(runtime, name, onednn="1")
        for key, value in dump.undumped["weights"].items():
            assert_allclose(dump.dumped["weights"][key], value, rtol=0, atol=1e-6, err_msg=name)


@scenarios(*MLPS)
def test_values_agree_with_numpy(dump, name):
    first = dump.values(0)
    x = "batch_x_row" if name in ESTIMATORS else "batch_x"
    for step, weights in ((0, "initial"), (1, "weight")):
        values = dump.values(step)
        assert_array_equal(values[x], X[4 * step : 4 * step + 4])
        assert_array_equal(values["batch_y"], Y[4 * step : 4 * step + 4])
        before = {path: first[f"{weights}_{path}"] for path in PATHS}
        hidden = np.tanh(values[x] @ before["hidden_kernel"] + before["hidden_bias"])
        assert_allclose(values["Tanh"], hidden, atol=1e-6)
        hidden *= values["dropout_GreaterEqual"] / 0.75
        error = hidden @ before["out_kernel"] + before["out_bias"] - values["batch_y"]
        assert_allclose(values["loss"], np.mean(error**2), rtol=1e-5)
        assert_allclose(values["grad_out_kernel"], hidden.T @ error / 4, atol=1e-5)
        for path in PATHS:
            expected = before[path] - RATE * values[f"grad_{path}"]
            assert_allclose(values[f"weight_{path}"], expected, atol=1e-6)
    assert not dump.entries(1, "initial_weight")
    assert not dump.entries(9, "initial_weight")
    final = dump.values(11)
    assert sorted(final) == sorted(f"final_{path}" for path in PATHS)
    assert_array_equal(final["final_out_kernel"], dump.dumped["weights"]["out/kernel"])


@scenarios("fed", "trained_twice")
def test_labels_lead_to_the_source(dump):
    entries = dump.entries()
    assert "the product's line" in line_of(entries["out_MatMul"])
    assert "the kernel's line" in line_of(entries["grad_out_kernel"])
    assert entries["hidden_BiasAdd"]["inputs"] == ["hidden_MatMul"]
    assert (entries["Tanh"]["op"], entries["dropout_GreaterEqual"]["op"]) == ("Tanh", "Dropout")
    gradients = {name: entry["weight"] for name, entry in entries.items() if entry["weight"]}
    assert list(gradients.items()) == [(f"grad_{path}", f"weight_{path}") for path in PATHS]
    roles = list(dict.fromkeys(entry["role"] for entry in entries.values()))
    assert roles == ["initial_weight", "batch", "output", "loss", "gradient", "weight"]
    assert "tf.tanh" in line_of(entries["gradients_Tanh_grad_TanhGrad"])


@scenarios("imported")
def test_an_imported_graph_gives_the_gradients_that_it_applies(dump):
    values = dump.values()
    expected = values["initial_out_kernel"] - RATE * values["grad_out_kernel"]
    assert_allclose(values["weight_out_kernel"], expected, atol=1e-6)
    assert "was not dumped as `loss`" in dump.notes


@scenarios("alternating")
def test_two_optimizers_count_a_step_each(dump):
    for step, layer in enumerate(["out", "hidden"]):
        found = {name for name, entry in dump.entries(step).items() if entry["weight"]}
        assert found == {f"grad_{layer}_kernel", f"grad_{layer}_bias"}


@scenarios("branches_and_loops", "v1_control_flow")
def test_what_leaves_control_flow_is_dumped(dump):
    first, second = dump.values(0), dump.values(1)
    assert not first["grad_hidden_kernel"].any()
    assert second["grad_hidden_kernel"].any()
    expected = first["weight_hidden_kernel"] - RATE * second["grad_hidden_kernel"]
    assert_allclose(second["weight_hidden_kernel"], expected, atol=1e-6)
    assert "inside a branch or loop" in dump.notes
    flows = {"TensorArrayV3", "TensorArrayScatterV3", "TensorArrayGradV3"}
    assert not flows & {entry["op"] for entry in dump.entries().values()}


@scenarios("state_and_sparse")
def test_state_is_a_weight_but_slots_are_not(dump):
    values = dump.values()
    expected = {f"weight_{path}" for path in (*PATHS, "table", "gamma", "moving")}
    assert dump.entries(role="weight").keys() == expected
    assert_allclose(values["penalty"], np.sum(values["initial_table"] ** 2) / 2, rtol=1e-6)
    assert_allclose(values["grad_table"][[0, 2, 3, 5]], values["initial_table"][[0, 2, 3, 5]])


@scenarios("loss_with_an_effect")
def test_a_loss_that_would_change_state_is_left_out(dump):
    assert "loss" not in dump.entries()
    assert "would fail or change the training" in dump.notes


@scenarios("steps_in_a_loop")
def test_a_loop_in_the_graph_gives_the_steps_that_can_be_reached(dump):
    values = dump.values()
    assert_allclose(values["weight_weight"], values["initial_weight"] * 0.75**3, rtol=1e-6)
    assert "several training steps in a loop" in dump.notes


@scenarios("monitored", "supervised", "slim", *ESTIMATORS)
def test_only_the_users_checkpoint_counts_as_resuming(dump, name):
    assert not dump.undumped["untouched"]
    resumed = dump.manifest["resumed"]
    if name == "resumed":
        path = str(dump.folder.resolve().parent / "dumped" / "model" / "model.ckpt-12")
        assert resumed == {"step": 12, "path": path}
    else:
        assert resumed is None


@scenarios("offload_npu_estimator", "offload_hook", "offload_session")
def test_offload_is_off_while_recording(dump, name):
    for run, count in ((dump.undumped, 4), (dump.dumped, 1)):
        assert (run["seen"]["iterations_per_loop"], run["seen"]["loop"]) == (count, count)
    assert "iterations_per_loop was 1, not 4" in dump.notes
    assert ("ran fewer steps" in dump.notes) == (name == "offload_session")


@scenarios("ascend_back_end")
def test_the_ascend_back_end_sets_the_adapters_options(dump):
    seen, folder = dump.dumped["seen"], dump.folder / "ascend"
    assert folder.is_dir()
    assert "enable_dump" not in dump.undumped["seen"]
    keys = ("enable_dump", "dump_path", "dump_step")
    assert [seen[key] for key in keys] == [True, bytes(folder), b"0-1|9"]
    roles = {entry["role"] for entry in dump.entries().values()}
    assert roles == {"initial_weight", "batch", "weight"}


NAMESAKES = """
import porter_runtime
import tensorflow.compat.v1 as tf
porter_runtime.start()
tf.disable_eager_execution()
w = tf.Variable(1.0, name="w")
loss = tf.square(tf.tanh(tf.sin(w, name="weight_w"), name="initial_w"))
train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
porter_runtime.add_dump_hook(train)
with tf.Session() as session:
    session.run(w.initializer)
    for _ in range(2):
        session.run(train)
"""


@on_runtimes("tf2new")
def test_an_op_with_the_name_of_a_weight_has_its_suffix_in_each_step(runtime, tmp_path, lent):
    env = {**lent, "PORTER_DUMP_DIR": tmp_path, "PORTER_TENSORS": "*_w-2"}
    runtime.run("-c", NAMESAKES, env=env)
    found = [(it["step"], it["name"]) for it in read_rank(tmp_path / "rank_0")["tensors"]]
    assert found == [(step, name) for step in (0, 1) for name in ("weight_w-2", "initial_w-2")]


def test_steps_become_the_adapters_ranges():
    assert step_ranges(frozenset({10, 0, 3, 4, 5})) == ["0", "3-5", "10"]


@on_runtimes("tf26")
def test_the_ascend_back_end_refuses_a_device_that_is_already_open(runtime, tmp_path, lent):
    script = tmp_path / "train.py"
    script.write_text(
        "import npu_device, porter_runtime\nnpu_device.open()\nporter_runtime.start()"
    )
    env = runtime.with_doubles({**lent, "PORTER_DUMP_DIR": tmp_path, "PORTER_BACKEND": "ascend"})
    result = subprocess.run([runtime.python, script], env=env, capture_output=True, text=True)
    assert result.returncode == 2
    assert "before npu_device.open()" in result.stderr


SESSION_LOOP = """\
import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
x = tf.placeholder(tf.float32, [None, 3])
w = tf.get_variable("w", [3, 2])
loss = tf.reduce_mean(tf.square(tf.nn.dropout(tf.matmul(x, w), rate=0.5))) + tf.nn.l2_loss(w)
train = tf.train.AdamOptimizer().minimize(loss)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(20):
        sess.run(train, {x: np.random.rand(4, 3)})
"""

ESTIMATOR = """\
import tensorflow.compat.v1 as tf
from npu_bridge.estimator.npu.npu_config import NPURunConfig
from npu_bridge.estimator.npu.npu_estimator import NPUEstimator


def input_fn():
    rows = tf.data.Dataset.from_tensor_slices(tf.random.normal([32, 3]))
    return rows.shuffle(32).repeat().batch(4, drop_remainder=True)


def model_fn(features, mode):
    loss = tf.reduce_mean(tf.square(tf.matmul(features, tf.get_variable("w", [3, 2]))))
    train = tf.train.AdamOptimizer().minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train)


config = NPURunConfig(iterations_per_loop=10, model_dir="model")
estimator = NPUEstimator(model_fn, config=config)
estimator.train(input_fn, max_steps=10)
"""


def fixed(folder, source):
    script = folder / "train.py"
    script.write_text(source)
    porter.fix([script])
    assert "add_dump_callback()" in script.read_text()
    return script


@on_runtimes("tf2new", "tf215", "tf115")
def test_a_fixed_session_loop_passes_verify(runtime, tmp_path):
    result = porter.verify([runtime.python, fixed(tmp_path, SESSION_LOOP)], cwd=tmp_path)
    assert result.verdict == "pass"


@pytest.mark.parametrize(
    ("runtime", "times"), [runtime_param("tf115", 2), runtime_param("tf26", 1)]
)
def test_a_fixed_estimator_with_offload_passes_verify_again(runtime, times, tmp_path):
    command = [runtime.python, fixed(tmp_path, ESTIMATOR.replace("npu_bridge", runtime.adapter))]
    for _ in range(times):
        assert porter.verify(command, cwd=tmp_path, env=runtime.with_doubles()).verdict == "pass"
    assert not (tmp_path / "model").exists()


@scenarios(*SCENARIOS)
def test_the_history_fits_the_dumps(dump, name):
    assert_history_fits(dump.folder, lacking=["batch"] if name == "ascend_back_end" else [])
