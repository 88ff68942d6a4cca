"""MindSpore training that no hook names: how it is found, and where its steps end."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from tests.support.histories import assert_history_fits
from tests.support.recordings import read_rank
from tests.support.runtimes import on_runtimes, runtime_param

SCENARIOS = Path(__file__).with_name("unhooked_mindspore_scenarios.py")
DATA = np.random.RandomState(0).rand(4, 4, 5).astype(np.float32)
RATE, STEPS, DUMPED = 0.5, 4, (0, 3)


class Runs(NamedTuple):
    plain: dict
    recorded: dict
    rank: Path
    manifest: dict

    def values(self, scenario, step):
        step += STEPS * list(self.recorded).index(scenario)
        entries = (it for it in self.manifest["tensors"] if it["step"] == step)
        return {it["name"].replace("net_", ""): np.load(self.rank / it["file"]) for it in entries}


@pytest.fixture(scope="module", params=[runtime_param("ms")])
def runs(request, tmp_path_factory, lent):
    folder, reports = tmp_path_factory.mktemp("unhooked"), []
    steps = ",".join(str(step) for step in range(200) if step % STEPS in DUMPED)
    for variables in ({}, {"PORTER_DUMP_DIR": "dumps", "PORTER_STEPS": steps, "PORTER_FULL": "1"}):
        request.param.run(SCENARIOS, cwd=folder, env=lent | variables)
        reports.append(json.loads((folder / "report.json").read_text()))
    return Runs(*reports, folder / "dumps/rank_0", read_rank(folder / "dumps/rank_0"))


def test_every_step_is_counted_once_and_no_bit_changes(runs):
    assert runs.recorded == runs.plain
    assert runs.manifest["steps_run"] == STEPS * len(runs.plain)
    assert not runs.manifest["idle_optimizers"]


def test_numpy_retraces_each_training(runs):
    # On a CPU, the graph of a gradient function never sees what `set_data` has set.
    others = ("two_optimizers", "dropout", "interpreted", "host_noise", "graph in_numpy")
    for scenario in (it for it in runs.plain if not it.endswith(others)):
        first = runs.values(scenario, 0)
        weight, bias = first["initial_fc_weight"], first["initial_fc_bias"]
        for step, rows in enumerate(DATA):
            x, y = rows[:, :3], rows[:, 3:]
            output = x @ weight.T + bias
            gradient = 2 * (output - y) / y.size
            weight, bias = weight - RATE * gradient.T @ x, bias - RATE * gradient.sum(0)
            expected = {"batch_x": x, "fc": output, "loss": np.mean((output - y) ** 2)}
            expected |= {"grad_fc_weight": gradient.T @ x, "weight_fc_weight": weight}
            for name in expected if step in DUMPED else ():
                where = f"{scenario}, step {step}, {name}"
                found = runs.values(scenario, step).get(name, np.nan)
                np.testing.assert_allclose(found, expected[name], atol=1e-6, err_msg=where)


@pytest.mark.parametrize("style", ["primitives", "in_numpy", "branching", "two_optimizers"])
def test_both_modes_give_the_same_names(runs, style):
    for step in DUMPED:
        names = [set(runs.values(f"{mode} {style}", step)) for mode in ("graph", "pynative")]
        assert {name for name in names[0] ^ names[1] if not name.startswith("final_")} == set()


def test_each_train_cell_in_a_cell_has_its_own_step(runs):
    for step, weight in zip(DUMPED, ("weight", "bias"), strict=True):
        names = runs.values("graph two_optimizers", step).keys()
        assert {"batch_x", "fc", "loss"} <= names
        assert [name for name in names if name.startswith("grad_")] == [f"grad_fc_{weight}"]


def test_a_graph_in_which_python_runs_code_reports_too(runs):
    names = runs.values("graph interpreted", 3).keys()
    assert {"batch_x", "fc", "loss", "grad_fc_bias", "weight_fc_bias"} <= names


@on_runtimes("ms")
def test_with_no_history_other_steps_run_a_graph_that_sends_no_tensor(runtime, tmp_path, lent):
    env = lent | {"PORTER_DUMP_DIR": "dumps", "PORTER_STEPS": "0,2,4,6", "PORTER_HISTORY": "0"}
    counts = runtime.run(SCENARIOS, "graph count_reports", cwd=tmp_path, env=env).stdout.split()
    # The script's own graph sends nothing, and one with a branch tells of the update.
    assert [int(count) for count in counts[1::2]] == [0, 0, 1, 1]
    assert all(int(count) >= 3 for count in counts[::2])
    assert read_rank(tmp_path / "dumps/rank_0")["steps_run"] == 8


def test_a_manual_update_has_final_weights(runs):
    last = runs.values("pynative in_numpy", STEPS - 1)
    finals = [value for name, value in last.items() if name.startswith("final_fc_bias")]
    assert any(np.array_equal(value, last["weight_fc_bias"]) for value in finals)


@on_runtimes("ms")
def test_a_run_does_not_wait_for_unused_optimizers(runtime, tmp_path, lent):
    env = lent | {"PORTER_DUMP_DIR": "dumps", "PORTER_STOP": "1"}
    runtime.run(SCENARIOS, "pynative unused_optimizers", cwd=tmp_path, env=env)
    manifest = read_rank(tmp_path / "dumps/rank_0")
    assert (manifest["steps_run"], manifest["idle_optimizers"]) == (10, [])


@on_runtimes("ms")
def test_a_program_that_never_trains_leaves_no_recording(runtime, tmp_path, lent):
    env = lent | {"PORTER_DUMP_DIR": "dumps", "PORTER_JOURNAL": "journal"}
    runtime.run(SCENARIOS, "graph no_training", cwd=tmp_path, env=env)
    assert not list(tmp_path.glob("dumps/*"))
    journal = (tmp_path / "journal").read_text()
    assert f"a MindSpore optimizer at {SCENARIOS}" in journal


def test_the_history_fits_the_dumps(runs):
    assert_history_fits(runs.rank)
