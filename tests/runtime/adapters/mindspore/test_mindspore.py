"""MindSpore's styles, on the real framework."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.histories import assert_history_fits
from tests.support.recordings import read_rank
from tests.support.runtimes import on_runtimes, runtime_param

SCENARIOS = Path(__file__).with_name("mindspore_scenarios.py")
RATE = np.float32(0.1)
TRAINED = ["head_2_bias", "head_2_weight", "head_0_beta", "head_0_gamma", "fc_bias", "fc_weight"]
OUTPUTS = ["fc", "relu", "relu-2", "head_0", "head_1", "head_2", "Net", "MSELoss"]
ALIKE = [
    *(
        f"{mode} {style}"
        for mode in ("graph", "pynative")
        for style in ("model_train", "one_step_cell", "home_made", "plain_loop")
    ),
    "graph model_fit",
    "pynative jit_loop",
    "pynative late_tensor_dump",
    "pynative gradient_made_in_jit",
]


class Runs:
    def __init__(self, runtime, folder, lent, *arguments):
        self.folder = folder / "dumped"
        steps = ",".join(map(str, range(100)))
        recorded = {"PORTER_DUMP_DIR": "dumps", "PORTER_STEPS": steps, "PORTER_FULL": "1"}
        self.reports = {}
        kinds = {"dumped": recorded} if arguments else {"plain": {}, "dumped": recorded}
        for name, variables in kinds.items():
            (folder / name).mkdir()
            result = runtime.run(SCENARIOS, *arguments, cwd=folder / name, env=lent | variables)
            self.errors = result.stderr
            self.reports[name] = json.loads((folder / name / "report.json").read_text())
        self.rank = self.folder / "dumps" / "rank_0"
        self.manifest = read_rank(self.rank)
        self.notes = " ".join(self.manifest["notes"])

    def entries(self, scenario, step=0):
        step += self.reports["dumped"][scenario]["first_step"]
        return [
            entry
            for entry in self.manifest["tensors"]
            if entry["step"] == step and entry["role"] != "final_weight"
        ]

    def names(self, scenario, role, step=0):
        return [entry["name"] for entry in self.entries(scenario, step) if entry["role"] == role]

    def values(self, scenario, step=0):
        return {entry["name"]: self.load(entry) for entry in self.entries(scenario, step)}

    def load(self, entry):
        return np.load(self.rank / entry["file"])


@pytest.fixture(scope="module", params=[runtime_param("ms")])
def runs(request, tmp_path_factory, lent):
    return Runs(request.param, tmp_path_factory.mktemp("mindspore"), lent)


def test_dumping_changes_no_bit_of_the_weights(runs):
    assert runs.reports["dumped"] == runs.reports["plain"]
    assert runs.manifest["steps_run"] == 2 * len(runs.reports["plain"])


@on_runtimes("ms")
def test_a_run_without_hooks_gives_what_a_hooked_one_does(runtime, runs, tmp_path, lent):
    unhooked = Runs(runtime, tmp_path, lent, "unhooked")
    assert unhooked.manifest["steps_run"] == 2 * len(unhooked.reports["dumped"])
    for scenario, report in unhooked.reports["dumped"].items():
        assert report["weights"] == runs.reports["plain"][scenario]["weights"]
        for step in (0, 1):
            found, expected = unhooked.values(scenario, step), runs.values(scenario, step)
            assert list(found) == list(expected), scenario
            np.testing.assert_equal(found, expected)


@pytest.mark.parametrize("scenario", ALIKE)
def test_every_style_and_mode_gives_the_same_names(runs, scenario):
    for step in (0, 1):
        assert runs.names(scenario, "batch", step) == ["batch_x", "batch_y"]
        assert runs.names(scenario, "output", step) == OUTPUTS
        assert runs.names(scenario, "gradient", step) == [f"grad_{name}" for name in TRAINED]
        assert list(runs.values(scenario, step)) == list(runs.values(ALIKE[0], step))
    assert "initial_head_0_moving_mean" in runs.names(scenario, "initial_weight")
    assert not runs.names(scenario, "initial_weight", 1)


@pytest.mark.parametrize("scenario", ALIKE)
def test_values_agree_with_numpy(runs, scenario):
    before = {
        name.replace("initial_", "weight_"): value
        for name, value in runs.values(scenario).items()
        if name.startswith("initial_")
    }
    data = np.random.RandomState(0).rand(2, 4, 5).astype(np.float32)
    for step, rows in enumerate(data):
        dumped = runs.values(scenario, step)
        np.testing.assert_array_equal(np.hstack([dumped["batch_x"], dumped["batch_y"]]), rows)
        error = dumped["Net"] - dumped["batch_y"]
        expected = {
            "fc": dumped["batch_x"] @ before["weight_fc_weight"].T + before["weight_fc_bias"],
            "relu-2": np.maximum(dumped["relu"] - 0.1, 0),
            "MSELoss": np.mean(error**2),
            "grad_head_2_weight": 2 * error.T @ dumped["head_1"] / error.size,
        }
        if scenario != "pynative home_made":  # it returns the loss of another dropout mask
            expected["loss"] = expected["MSELoss"]
        for name in TRAINED:
            expected[f"weight_{name}"] = before[f"weight_{name}"] - RATE * dumped[f"grad_{name}"]
        for name, value in expected.items():
            np.testing.assert_allclose(dumped[name], value, rtol=1e-5, atol=1e-6, err_msg=name)
        before = dumped


def test_labels_give_the_line_the_type_and_the_weight(runs):
    entries = {entry["name"]: entry for entry in runs.entries("graph model_train")}
    source = entries["fc"]["source"]
    assert Path(source["file"]) == SCENARIOS
    assert "the line of fc" in SCENARIOS.read_text().split("\n")[source["line"] - 1]
    assert entries["grad_fc_bias"]["source"] == source
    assert entries["grad_fc_bias"]["weight"] == "weight_fc_bias"
    assert entries["head_1"]["op"] == "Dropout"


@pytest.mark.parametrize("scenario", ["graph skipped_update", "pynative copied_and_exported"])
def test_nested_outputs_keep_their_types(runs, scenario):
    nested = [entry for entry in runs.entries(scenario) if entry["name"] == "nested"]
    assert [entry["output"] for entry in nested] == [0, 1, 2]
    assert [entry["dtype"] for entry in nested] == ["float32", "bfloat16", "bool"]
    exact, rounded, _ = map(runs.load, nested)
    assert not (rounded.view(np.uint32) & 0xFFFF).any()
    np.testing.assert_allclose(rounded, exact, rtol=2**-7)
    assert runs.names(scenario, "output") == ["nested"] * 3 + ["fc", "twin", "Odd", "MSELoss"]


def test_no_output_of_a_cell_is_an_input_of_its_others(runs):
    entries = runs.entries("pynative copied_and_exported")
    assert [it["inputs"] for it in entries if it["name"] == "nested"] == [["batch_x"]] * 3


def test_a_cell_keeps_its_precision(runs):
    assert runs.values("graph half_precision")["fc"].dtype == np.float16


def test_a_step_without_an_update_counts(runs):
    first = runs.values("graph skipped_update")
    np.testing.assert_array_equal(first["weight_fc_bias"], first["initial_fc_bias"])
    assert not runs.names("graph skipped_update", "gradient")
    assert runs.names("graph skipped_update", "gradient", 1)


def test_a_recomputed_cell_is_left_out_with_a_note(runs):
    assert runs.names("graph recompute", "output") == OUTPUTS[1:]
    assert "recompute" in runs.notes


def test_optimizers_that_alternate_count_a_step_each(runs):
    assert runs.names("pynative two_optimizers", "output") == OUTPUTS
    assert "initial_twin_bias" in runs.values("pynative two_optimizers", 1)
    assert "weight_head_2_bias" not in runs.values("pynative two_optimizers", 1)


def test_steps_that_share_a_call_hide_only_their_weights(runs):
    assert runs.names("pynative sunk", "output") == OUTPUTS
    assert runs.names("pynative sunk", "batch") == ["batch_x", "batch_y"]
    assert not runs.names("pynative sunk", "weight")
    first, last = runs.values("pynative sunk"), runs.values("pynative sunk", 1)
    moved = RATE * (first["grad_fc_weight"] + last["grad_fc_weight"])
    np.testing.assert_allclose(last["weight_fc_weight"], first["initial_fc_weight"] - moved, 1e-5)
    assert "hides the weights" in runs.notes


def test_a_sunk_graph_without_taps_gives_its_last_step(runs):
    assert not runs.entries("pynative sunk_without_taps")
    assert {"loss", "weight_fc_bias"} <= runs.values("pynative sunk_without_taps", 1).keys()
    assert "Sink mode ran 2 steps in one call" in runs.notes


def test_tensor_dump_writes_each_small_file_and_is_waited_for(runs):
    scenario = "pynative late_tensor_dump"
    entries = runs.entries(scenario) + runs.entries(scenario, 1)
    assert (runs.folder / "late_dumps").stat().st_size == len(entries)
    for entry in entries:
        assert list(runs.load(entry).shape) == entry["shape"]


def test_checkpoints_go_to_scratch(runs):
    assert list(runs.folder.with_name("plain").glob("saved/*.ckpt"))
    assert not (runs.folder / "saved").exists()
    assert runs.manifest["resumed"] is None


def test_no_deprecated_module_is_imported(runs):
    assert "'mindspore.common.api' is deprecated" not in runs.errors


@on_runtimes("ms")
def test_a_release_without_a_private_name_stops_the_run(runtime, tmp_path, lent):
    code = (
        "import mindspore, porter_runtime;"
        "del mindspore.train.serialization._load_into_param_dict;"
        "porter_runtime.start()"
    )
    env = {**os.environ, **lent, "PORTER_DUMP_DIR": str(tmp_path), "PORTER_AUTOMATIC": "0"}
    result = subprocess.run([runtime.python, "-c", code], env=env, capture_output=True, text=True)
    assert result.returncode == 2
    assert re.search(r"cannot record MindSpore 2\..*:_load_into_param_dict\.", result.stderr)


def test_the_manifest_describes_the_run(runs):
    assert runs.manifest["status"] == "finished"
    assert runs.manifest["frameworks"]["mindspore"].startswith("2.")
    assert runs.manifest["threads"]["op_threads"] == 1
    assert "TensorDump did not work" not in runs.notes
    final = next(entry for entry in runs.manifest["tensors"] if entry["name"] == "final_fc_bias")
    np.testing.assert_array_equal(runs.load(final), runs.values(ALIKE[0], 1)["weight_fc_bias"])


def test_the_history_fits_the_dumps(runs):
    assert_history_fits(runs.rank)
