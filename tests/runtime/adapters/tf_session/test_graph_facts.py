"""What the manifest of a session says beyond the values. See graph_facts_scenarios.py."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.forks import Job, outcome_of, run_jobs
from tests.support.recordings import read_rank
from tests.support.runtimes import on_runtimes

SCRIPT = Path(__file__).with_name("graph_facts_scenarios.py")
everywhere = on_runtimes("tf2new", "tf115", "tf26")
with_layers = on_runtimes("tf115", "tf26")


class Dump:
    def __init__(self, folder):
        error = folder / "error.txt"
        assert not error.exists(), error.read_text()
        self.folder = folder / "rank_0"
        self.manifest = read_rank(self.folder)
        self.rates = sorted(entry["rate"] for entry in self.manifest["dropouts"])

    def entries(self, step=0):
        return {t["name"]: t for t in self.manifest["tensors"] if t["step"] == step}

    def value(self, name, step=0):
        return np.load(self.folder / self.entries(step)[name]["file"])


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, lent):
    folders = {}

    def read(runtime, name):
        if runtime not in folders:
            out = folders[runtime] = tmp_path_factory.mktemp("facts")
            kinds = ("plain", "portable", "eager")
            jobs = [Job(SCRIPT, [str(out), kind], {}, out / kind) for kind in kinds]
            run_jobs(runtime, "tensorflow", jobs, runtime.with_doubles(lent))
            assert not any(outcome_of(job.result).results for job in jobs)
        return Dump(folders[runtime] / name)

    return read


def line_of(source):
    assert source["file"] == str(SCRIPT)
    return SCRIPT.read_text().split("\n")[source["line"] - 1]


@everywhere
def test_a_loss_scale_leaves_no_trace(recorded, runtime):
    plain = recorded(runtime, "unscaled")
    names = ["fixed", "dynamic", "divided", "multiplied", "seeded", "fed"]
    for name in names + ["contrib", "npu"] * (runtime.name == "tf115"):
        scaled = recorded(runtime, name)
        assert scaled.manifest["skipped_steps"] == scaled.manifest["idle_optimizers"] == [], name
        for step in (0, 1):
            assert list(scaled.entries(step)) == list(plain.entries(step)), name
            for key in plain.entries(step):
                found, expected = scaled.value(key, step), plain.value(key, step)
                assert_allclose(found, expected, 1e-5, 1e-6, err_msg=f"{name}: {key}")
        entries = scaled.entries()
        assert "# the loss" in line_of(entries["loss"]["source"]), name
        update = entries["weight_table"]
        assert "# the optimizer" in line_of(update["source"]), name
        assert update["op"] == "MomentumOptimizer"
        assert update["attributes"] == {"learning_rate": 0.01, "momentum": 0.5, "nesterov": False}


@everywhere
def test_a_factor_that_is_not_undone_stays(recorded, runtime):
    plain, scaled = recorded(runtime, "unscaled"), recorded(runtime, "not_undone")
    for name in ("loss", "grad_first"):
        assert_allclose(scaled.value(name), plain.value(name) * 128)


@everywhere
def test_an_overflow_is_a_skipped_step(recorded, runtime):
    dump = recorded(runtime, "overflowing")
    assert dump.manifest["skipped_steps"] == [0, 1]
    assert_array_equal(dump.value("weight_first"), dump.value("initial_first"))


@everywhere
def test_the_script_may_fetch_a_result_that_is_computed_ahead_of_the_step(recorded, runtime):
    dump = recorded(runtime, "fetched_penalty")
    assert_allclose(dump.value("penalty"), np.sum(dump.value("initial_first") ** 2) / 2, 1e-6)


@everywhere
def test_losses_are_numbered_as_they_were_differentiated(recorded, runtime):
    dump = recorded(runtime, "two_losses")
    assert_allclose(dump.value("loss"), dump.value("loss-2") ** 2, 1e-6)
    assert_allclose(dump.value("grad_second"), recorded(runtime, "unscaled").value("grad_second"))


@everywhere
def test_a_view_of_a_variable_is_dumped_as_it_was_before_the_update(recorded, runtime):
    dump = recorded(runtime, "views")
    for step, table in enumerate([dump.value("initial_table"), dump.value("weight_table")]):
        assert (dump.value("weight_table", step) != table).any()
        for name in ("part", "reshaped", "squeezed"):
            assert_array_equal(dump.value(name, step).squeeze(), table[:6], name)
        for name in ("halves", "chosen"):
            assert_array_equal(dump.value(name, step), table[8:], name)


@everywhere
def test_a_subclass_gives_its_line_and_the_rate_of_each_step(recorded, runtime):
    dump = recorded(runtime, "subclass")
    for step, rate in enumerate([0.01, 0.005]):
        entry = next(t for t in dump.entries(step).values() if t["role"] == "weight")
        assert (entry["op"], "# the subclass" in line_of(entry["source"])) == ("Decaying", True)
        assert entry["attributes"] == {"learning_rate": rate, "weight_decay": 0.01, "epsilon": 1e-6}
    for name in ("initial_first", "grad_first"):
        assert "get_variable" in line_of(dump.entries()[name]["source"])
    final = dump.entries(1)["final_first"]
    assert (final["op"], final["attributes"]) == ("Decaying", {})


@everywhere
def test_the_first_step_of_each_optimizer_is_dumped(recorded, runtime):
    dump = recorded(runtime, "rivals")
    assert dump.manifest["steps"] == [0, 1, 9, 20]
    (idle,) = dump.manifest["idle_optimizers"]
    assert "# never run" in line_of(idle["source"])
    first, late = dump.entries(), dump.entries(20)
    settings = {"learning_rate": 0.125, "beta_1": 0.5, "beta_2": 0.999, "epsilon": 1e-8}
    assert first["weight_second"]["attributes"] == settings
    assert first["weight_first"]["op"] is None
    assert [name for name in late if name.startswith("initial_")] == ["initial_first"]
    assert "# the maker" in line_of(late["weight_first"]["source"])
    assert late["weight_first"]["attributes"].items() >= {("learning_rate", 0.25), ("rho", 0.9)}


@everywhere
def test_an_op_gives_its_settings_and_weights(recorded, runtime):
    entries = recorded(runtime, "unscaled").entries()
    assert entries["LeakyRelu"]["attributes"] == {"alpha": 0.25}
    assert (entries["LeakyRelu"]["weights"], entries["LeakyRelu"]["between"]) == ([], [])
    assert entries["MatMul"]["weights"] == ["weight_first"]
    assert not any(entry["half"] for entry in entries.values())


@with_layers
def test_a_call_gives_the_settings_and_weights_of_its_insides(recorded, runtime):
    entries = recorded(runtime, "whole_calls").entries()
    dense, norm, choice = (entries[name] for name in ("dense", "norm", "choice"))
    assert dense["weights"] == ["weight_dense_kernel", "weight_dense_bias"]
    assert (dense["attributes"]["activation"], dense["between"]) == ("relu", [])
    assert norm["attributes"].items() >= {("epsilon", 0.01), ("momentum", 0.9)}
    assert (norm["inputs"], norm["between"], norm["half"]) == (["dense"], [], None)
    assert entries["eighth"]["attributes"] == {"constant": "0.125"}
    assert choice["half"] == "float16"
    if runtime.name == "tf115":
        assert [op["op"] for op in choice["between"]] == ["Cast", "Tanh", "Cast"]
        assert "# the branch" in line_of(choice["between"][1]["source"])
    else:
        assert choice["between"] is None


@everywhere
def test_restarting_the_iterator_begins_an_epoch(recorded, runtime):
    assert recorded(runtime, "epochs").manifest["epoch_starts"] == [0, 3]
    assert recorded(runtime, "unscaled").manifest["epoch_starts"] is None


@with_layers
def test_an_estimator_states_its_steps_and_keeps_its_optimizer(recorded, runtime):
    manifest = recorded(runtime, "estimator").manifest
    assert (manifest["planned_steps"], manifest["steps"]) == (7, [0, 1])
    assert (manifest["idle_optimizers"], manifest["epoch_starts"]) == ([], None)


@everywhere
def test_the_dropouts_that_a_step_would_run_are_recorded(recorded, runtime):
    dump = recorded(runtime, "dropouts")
    assert dump.rates == [0.1, 0.2, 0.3, 0.5, 0.6]
    first = dump.manifest["dropouts"][0]
    assert "# the helper" in line_of(first["source"])
    assert "# its caller" in line_of(first["stack"][0])


@with_layers
def test_so_are_those_of_layers_and_cells(recorded, runtime):
    assert recorded(runtime, "layer_dropouts").rates == [0.1, 0.2, 0.3, 0.6]


@on_runtimes("tf115")
def test_the_adapters_dropout_takes_the_share_to_keep(recorded, runtime):
    assert recorded(runtime, "npu_dropout").rates == [0.1]


@on_runtimes("tf2new", "tf26")
def test_outside_a_session_dropout_counts_under_a_tape(recorded, runtime):
    dump = recorded(runtime, "taped")
    assert dump.rates == [0.1, 0.2, 0.2]
    assert all("# the helper" in line_of(entry["source"]) for entry in dump.manifest["dropouts"])
