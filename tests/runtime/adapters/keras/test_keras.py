"""Real training on each Keras. The models are in keras_scenarios.py."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.forks import Job, outcome_of, run_jobs
from tests.support.histories import assert_history_fits
from tests.support.recordings import read_rank
from tests.support.runtimes import on_runtimes, runtime_param

SCRIPT = Path(__file__).with_name("keras_scenarios.py")
ANYWHERE = "plain generator on_batch callback lazy functional subclassed recurrent adversarial"
WITH_TRAIN_STEP = (
    "recompiled hooked_twice two_models eager jit several_steps lazy_eager lazy_jit "
    "lazy_several_steps compiled_call custom_step compiled_step float16 bfloat16 copied "
    "drawn_in_trace nested_noise no_history_drawn_in_trace no_history_nested_noise "
    "no_history_several_steps"
)
IN_SESSION = "recompiled hooked_twice two_models loaded made_later closed v1_optimizer"
UNHOOKED = "unhooked_adversarial unhooked_loaded unhooked_bystanders unhooked_searched"
OVERRIDING = "unhooked_overriding unhooked_no_train_step"
EAGER_SUITE = f"{ANYWHERE} {WITH_TRAIN_STEP} {UNHOOKED} {OVERRIDING}".split()
SESSION_SUITE = f"{ANYWHERE} {IN_SESSION} {UNHOOKED} unhooked_generator".split()
# Keras 2.6 has no `jit_compile`, and cannot pickle a model.
AFTER_2_6 = ("jit", "lazy_jit", "copied")
# The scenarios of each runtime and flavour of Keras, which share a process.
SUITES = {
    ("tf2new", "tf"): EAGER_SUITE,
    ("tf215", "tf"): EAGER_SUITE,
    ("tf26", "tf"): [name for name in EAGER_SUITE if name not in AFTER_2_6],
    ("tf26", "v1"): ["plain", "lazy", "functional", "subclassed"],
    ("tf215", "v1"): ["plain", "lazy", "functional", "subclassed"],
    ("tf115", "tf"): ["dataset", "scaled", *SESSION_SUITE],
    ("tf115", "standalone"): SESSION_SUITE,
}
MLPS = (
    "plain eager jit several_steps recompiled callback hooked_twice copied generator dataset "
    "on_batch loaded closed v1_optimizer scaled unhooked_loaded unhooked_generator"
)
RATE = 0.125
DATA = np.random.RandomState(0)
X = DATA.normal(size=(22, 4)).astype("float32")
Y = DATA.normal(size=(22, 2)).astype("float32")


class Dump:
    def __init__(self, folder, flavour):
        self.name, self.flavour = folder.name, flavour
        self.result = pickle.loads((folder / "result.pkl").read_bytes())
        assert "error" not in self.result, self.result["error"]
        self.folder = folder / "rank_0"
        self.manifest = read_rank(self.folder)

    def entries(self, step=0, role=None):
        tensors = self.manifest["tensors"]
        return {t["name"]: t for t in tensors if t["step"] == step and role in (None, t["role"])}

    def values(self, step=0):
        return {name: np.load(self.folder / t["file"]) for name, t in self.entries(step).items()}


@pytest.fixture(scope="module")
def suites():
    return {}


@pytest.fixture
def recording(runtime, flavour, name, suites, tmp_path_factory, lent):
    suite = runtime.name, flavour
    if suite not in suites:
        out = suites[suite] = tmp_path_factory.mktemp("scenarios")
        runtime.run(SCRIPT, out, flavour, *SUITES[suite], cwd=out, env=lent)
    return Dump(suites[suite] / name, flavour)


def scenarios(names=None):
    """A case for each of these scenarios, or of all, on each Keras that has it."""
    cases = [
        runtime_param(runtime, flavour, name, id=f"{runtime}-{flavour}-{name}")
        for (runtime, flavour), suite in SUITES.items()
        for name in suite
        if names is None or name in names.split()
    ]
    assert names is None or {case.values[2] for case in cases} == set(names.split())
    return pytest.mark.parametrize(("runtime", "flavour", "name"), cases)


@scenarios()
def test_dumping_changes_no_weight_log_or_global_generator(recording):
    result = recording.result
    assert len(result["undumped"]["logs"]) >= 4
    assert result["dumped"] == result["undumped"]


@on_runtimes("tf2new", "tf215")
def test_with_onednn_dumping_changes_only_last_bits(runtime, tmp_path, lent):
    names = ["functional", "subclassed", "two_models", "compiled_step"]
    env = lent | {"TF_ENABLE_ONEDNN_OPTS": "1"}
    runtime.run(SCRIPT, tmp_path, "tf", *names, cwd=tmp_path, env=env)
    for name in names:
        result = Dump(tmp_path / name, "tf").result
        dumped, undumped = (
            np.frombuffer(b"".join(result[run]["weights"]), "float32")
            for run in ("dumped", "undumped")
        )
        assert_allclose(dumped, undumped, rtol=0, atol=1e-6, err_msg=name)


@scenarios("no_history_drawn_in_trace no_history_nested_noise no_history_several_steps")
def test_other_steps_run_without_the_taps_unless_that_would_restart_a_random_op(recording, name):
    [usual], counts = set(recording.result["undumped_calls"]), recording.result["dumped_calls"]
    calls = "".join("-" if count == usual else "T" for count in counts)
    # With steps_per_execution=4, steps 4 and 5 share a call, and so do 10 and 11.
    expected = {"drawn_in_trace": "TT-------T--", "several_steps": "TT------T-"}
    assert calls == expected.get(name.removeprefix("no_history_"), "T" * 12)


@scenarios()
def test_manifest_describes_the_files(recording):
    manifest = recording.manifest
    assert (manifest["status"], manifest["error"]) == ("finished", None)
    has_two = recording.name in ("two_models", "made_later", "unhooked_searched")
    steps = [0, 1, 6, 9] if has_two else [0, 1, 9]
    assert (manifest["steps"], manifest["steps_run"]) == (steps, 12)
    assert len(manifest["idle_optimizers"]) == (recording.name == "unhooked_bystanders")
    assert "tensorflow" in manifest["frameworks"]
    files = [recording.folder / tensor["file"] for tensor in manifest["tensors"]]
    assert sorted(files) == sorted(recording.folder.glob("*/*.npy"))
    times = [int(file.name.split(".")[2]) for file in files]
    assert times == sorted(set(times))
    for tensor, file in zip(manifest["tensors"], files, strict=True):
        assert re.fullmatch(r"[A-Za-z0-9_-]+\.\d+\.\d{16}\.npy", file.name)
        assert list(np.load(file).shape) == tensor["shape"]
    assert len(recording.entries(role="initial_weight")) == len(recording.entries(role="weight"))
    assert not recording.entries(9, "initial_weight")


@scenarios(MLPS)
def test_values_match_training_done_by_hand(recording):
    start = recording.values(0)
    parts = ["hidden_kernel", "hidden_bias", "out_kernel", "out_bias"]
    weights = [start[f"initial_{part}"].astype("float64") for part in parts]
    for step in range(10):
        rows = slice(step % 6 * 4, step % 6 * 4 + 4)
        x, y = X[rows], Y[rows]
        hidden = np.tanh(x @ weights[0] + weights[1])
        out = hidden @ weights[2] + weights[3]
        d_out = 2 * (out - y) / out.size
        d_hidden = d_out @ weights[2].T * (1 - hidden**2)
        gradients = [x.T @ d_hidden, d_hidden.sum(0), hidden.T @ d_out, d_out.sum(0)]
        weights = [w - RATE * g for w, g in zip(weights, gradients, strict=True)]
        expected = {"batch_x": x, "batch_y": y}
        if recording.flavour == "standalone":
            expected["batch_sample_weight"] = np.ones(len(x))
        expected |= {"hidden": hidden, "out": out}
        expected["loss"] = np.mean((out - y) ** 2)
        expected |= {f"grad_{p}": g for p, g in zip(parts[::-1], gradients[::-1], strict=True)}
        expected |= {f"weight_{p}": w for p, w in zip(parts, weights, strict=True)}
        if step in (0, 1, 9):
            values = recording.values(step)
            assert [name for name in values if not name.startswith("initial_")] == list(expected)
            for tensor, value in expected.items():
                assert_allclose(values[tensor], value, atol=1e-5, err_msg=f"{tensor} at {step}")


@scenarios()
def test_each_gradient_explains_the_update_of_its_weight(recording):
    values, gradients = recording.values(), recording.entries(role="gradient")
    assert len(gradients) >= 4
    for gradient, entry in gradients.items():
        before = values[entry["weight"].replace("weight_", "initial_", 1)]
        assert_allclose(values[entry["weight"]], before - RATE * values[gradient], atol=1e-6)


@scenarios()
def test_a_full_run_ends_with_the_trained_weights(recording):
    final = recording.entries(11, "final_weight").values()
    stored = {np.load(recording.folder / entry["file"]).tobytes() for entry in final}
    trained = set(recording.result["undumped"]["weights"])
    assert trained <= stored


OUTPUTS = {
    "lazy": "dense batch_normalization dropout dropout_1 dense_1",
    "lazy_eager": "dense batch_normalization dropout dropout_1 dense_1",
    "functional": "shared shared-2 loss-2 fc head_fc",
    "subclassed": "block_inner block last",
    "compiled_step": "block_inner block last",
    "unhooked_overriding": "block_inner block last",
    "unhooked_no_train_step": "block_inner block last",
    "custom_step": "first second",
    "recurrent": "embed both over_time rnn",
}
BACKWARD = {
    "lazy": "dense_1 batch_normalization dense",
    "subclassed": "last block_inner",
    "compiled_call": "last block_inner",
    "recurrent": "rnn over_time both embed",
}


@scenarios(" ".join(OUTPUTS))
def test_outputs_have_the_same_names_on_every_version(recording):
    expected = OUTPUTS[recording.name].split()
    for step in (0, 9):
        found = list(recording.entries(step, "output"))
        if recording.name == "functional":  # its two heads may run in either order
            found[-2:] = sorted(found[-2:])
        assert found == expected
    assert recording.manifest["notes"] == []


@scenarios(" ".join(BACKWARD))
def test_gradients_are_in_backward_order(recording):
    layers = BACKWARD[recording.name].split()
    places = [
        next(place for place, layer in enumerate(layers) if name.startswith(f"grad_{layer}_"))
        for name in recording.entries(role="gradient")
    ]
    assert places == sorted(places)
    assert set(places) == set(range(len(layers)))


@scenarios("functional")
def test_a_shared_layer_has_its_gradient_after_all_that_it_feeds(recording):
    gradients = list(recording.entries(role="gradient"))
    assert gradients[4:] == ["grad_shared_bias", "grad_shared_kernel"]


@scenarios("adversarial")
def test_models_that_take_turns_count_a_step_each(recording):
    assert list(recording.entries(0, "output")) == ["hidden", "out"]
    assert list(recording.entries(1, "output")) == ["maker_make", "hidden", "out"]
    assert list(recording.entries(1, "gradient")) == [
        "grad_maker_make_bias",
        "grad_maker_make_kernel",
    ]


@scenarios("unhooked_adversarial")
def test_a_run_with_no_hook_dumps_what_a_hooked_one_does(recording):
    hooked = Dump(recording.folder.parents[1] / "adversarial", recording.flavour)
    for step in (0, 1, 9):
        assert list(recording.entries(step)) == list(hooked.entries(step))
        np.testing.assert_equal(recording.values(step), hooked.values(step))


@scenarios("unhooked_bystanders")
def test_a_run_waits_only_for_a_model_that_may_still_train(recording):
    [idle] = recording.manifest["idle_optimizers"]
    assert SCRIPT.read_text().split("\n")[idle["source"]["line"] - 1].endswith("# line of spare")


@scenarios("functional")
def test_shared_layer_and_structured_batch(recording):
    values = recording.values()
    batch = ["batch_x_left", "batch_x_right", "batch_y_0", "batch_y_1"]
    if recording.flavour == "standalone":  # its inputs are a list
        batch[:2] = "batch_x_0", "batch_x_1"
    assert list(recording.entries(role="batch"))[:4] == batch
    assert_array_equal(values[batch[1]], -2 * X[:4])
    assert_allclose(values["shared-2"], -2 * X[:4] @ values["initial_shared_kernel"], atol=1e-6)
    assert recording.entries()["loss-2"]["inputs"] == ["shared", "shared-2"]


@scenarios("lazy lazy_eager lazy_jit lazy_several_steps")
def test_weights_made_by_the_first_step_are_read_before_it_moves_them(recording):
    values = recording.values()
    assert_array_equal(values["initial_batch_normalization_moving_mean"], np.zeros(8))
    moved = values["weight_batch_normalization_moving_mean"]
    assert_allclose(moved, 0.01 * values["dense"].mean(0), atol=1e-6)


@scenarios("lazy")
def test_dropout_is_the_one_that_trained(recording):
    values = recording.values(1)
    assert recording.entries()["dropout"]["op"] == "Dropout"
    kept = values["dropout"] != 0
    assert 0 < kept.sum() < kept.size
    assert_allclose(values["dropout"], 2 * values["batch_normalization"] * kept)
    expected = values["dropout_1"].T @ (values["dense_1"] - values["batch_y"]) / 4
    assert_allclose(values["grad_dense_1_kernel"], expected, atol=1e-5)


@scenarios("custom_step")
def test_custom_step_gives_each_loss_and_no_metric_state(recording):
    values = recording.values()
    assert_allclose(values["loss-2"], np.mean((values["second"] - Y[:4]) ** 2), rtol=1e-5)
    assert len(recording.entries(role="weight")) == 4


@scenarios("recurrent")
def test_weights_inside_wrappers_are_named_by_their_path(recording):
    inside = {"weight_both_forward_a_simple_rnn_cell_kernel", "weight_over_time_each_bias"}
    assert inside | {"weight_rnn_cell_recurrent_kernel"} <= set(recording.entries())


@scenarios("float16 bfloat16")
def test_mixed_precision_keeps_its_dtype_and_loses_its_scale(recording, name):
    values = recording.values()
    assert recording.entries()["out"]["dtype"] == name
    assert values["out"].dtype == ("float16" if name == "float16" else "float32")
    assert_allclose(values["loss"], np.mean((values["out"] - Y[:4]) ** 2), rtol=0.03)


@scenarios("two_models")
def test_a_second_model_continues_the_count(recording):
    assert list(recording.entries(9, "output")) == ["block_inner", "block", "last"]


@scenarios("compiled_call")
def test_layers_out_of_reach_are_named(recording):
    (note,) = recording.manifest["notes"]
    assert "not dumped: last, block" in note


@scenarios("plain subclassed")
def test_source_is_the_line_that_created_the_layer(recording, name):
    layer, *others = ("hidden", "grad_hidden_bias") if name == "plain" else ("block",)
    for tensor in (layer, *others):
        source = recording.entries()[tensor]["source"]
        assert source["file"] == str(SCRIPT)
        assert SCRIPT.read_text().split("\n")[source["line"] - 1].endswith(f"# line of {layer}")


ON_ASCEND = """\
import numpy as np
import porter_runtime
from npu_bridge.npu_init import *

porter_runtime.add_dump_callback()
sess = set_keras_session_npu_config()
make = sess._make_callable_from_options
sess._make_callable_from_options = lambda options: print("GRAPH") or make(options)
model = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=(4,))])
model.compile("sgd", "mse")
for step in range(10):
    model.train_on_batch(np.full((1, 4), step / 8), np.ones((1, 2)))
"""


@on_runtimes("tf115")
def test_the_ascend_back_end_runs_every_step_in_one_graph(runtime, tmp_path, lent):
    (tmp_path / "train.py").write_text(ON_ASCEND)
    env = runtime.with_doubles(lent | {"PORTER_DUMP_DIR": "dumps", "PORTER_BACKEND": "ascend"})
    assert runtime.run("train.py", cwd=tmp_path, env=env).stdout.count("GRAPH") == 1
    folder = tmp_path / "dumps" / "rank_0"
    last = {entry["name"]: entry for entry in read_rank(folder)["tensors"] if entry["step"] == 9}
    assert list(last) == ["batch_x", "batch_y", "weight_dense_kernel", "weight_dense_bias"]
    assert_array_equal(np.load(folder / last["batch_x"]["file"]), np.full((1, 4), 9 / 8))


UNDER_A_STRATEGY = """\
import numpy as np
import porter_runtime
import tensorflow as tf

porter_runtime.add_dump_callback()
with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
    model = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=(2,))])
    model.compile("sgd", "mse")
x = np.ones((4, 2), "float32")
print("LOSS", model.evaluate(x, model.predict(x), verbose=0))
model.fit(x, x)
"""


@on_runtimes("tf115")
def test_a_model_that_cannot_be_dumped_is_refused_only_when_it_trains(runtime, tmp_path, lent):
    script = tmp_path / "train.py"
    script.write_text(UNDER_A_STRATEGY)
    job = Job(script, [], {"PORTER_DUMP_DIR": "dumps"}, tmp_path / "job")
    run_jobs(runtime, "tensorflow", [job], lent)
    outcome = outcome_of(job.result)
    assert outcome.status == 2
    assert re.search("LOSS 0.*MirroredStrategy.* trains in a session", outcome.output, re.S)


@scenarios()
def test_the_history_fits_the_dumps(recording, name):
    if name.startswith("no_history_"):
        assert not (recording.folder / "history.jsonl").exists()
    else:
        assert_history_fits(recording.folder)
