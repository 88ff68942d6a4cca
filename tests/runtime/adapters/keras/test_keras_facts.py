"""The facts that Keras and tape recordings hold for the judge, on each real framework."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.forks import Job, outcome_of, run_jobs
from tests.support.recordings import read_rank
from tests.support.runtimes import runtime_param

SCRIPT = Path(__file__).with_name("keras_facts_scenarios.py")
LINES = SCRIPT.read_text().splitlines()

CASES = {
    "layered": "tf2new/fit tf2new/tape tf215/fit tf26/function tf115/fit tf115/standalone",
    "functional": "tf2new/eager tf26/fit",
    "scheduled": "tf2new/fit tf215/function tf115/fit",
    "decayed": "tf26/tape tf115/fit",
    "called_back": "tf2new/eager tf115/standalone",
    "overflowing": "tf2new/fit tf215/tape tf26/fit tf115/fit",
    "by_hand": "tf26/fit tf26/tape tf215/function",
    "by_reciprocal": "tf115/tape",
    "not_undone": "tf2new/tape",
    "minimized": "tf215/tape tf115/tape",
    "sliced": "tf115/fit tf26/function",
    "late_generator": "tf115/standalone tf26/tape tf26/function",
    "noisy": "tf2new/fit tf26/tape tf115/fit tf115/standalone",
    "flagged": "tf115/session",
    "lacking": "tf26/fit tf26/tape",
    "lacking_portable": "tf26/fit",
}
PORTABLE = ("functional", "noisy", "flagged", "lacking_portable")


class Dump:
    def __init__(self, result):
        outcome = outcome_of(result)
        assert outcome.status == 0, outcome.output[-3000:]
        self.folder = result / "rank_0"
        self.manifest = read_rank(self.folder)

    def entries(self, step=0):
        return {t["name"]: t for t in self.manifest["tensors"] if t["step"] == step}

    def values(self, step=0):
        return {name: np.load(self.folder / t["file"]) for name, t in self.entries(step).items()}

    def rates(self):
        weights = (self.entries(step)["weight_a_bias"] for step in (0, 1, 9))
        return [weight["attributes"].get("learning_rate") for weight in weights]


@pytest.fixture(scope="module")
def folders():
    return {}


@pytest.fixture
def result(request, runtime, flavour, name, folders, tmp_path_factory, lent):
    """The selected scenarios of a runtime share one import of its framework."""
    if runtime not in folders:
        out = folders[runtime] = tmp_path_factory.mktemp("facts")
        items = (item for item in request.session.items if item.module is request.module)
        cases = [item.callspec.params for item in items]
        jobs = []
        for style, scenario in {
            (c["flavour"], c["name"]) for c in cases if c["runtime"] == runtime
        }:
            result = out / f"{scenario}-{style}"
            env = {"PORTER_DUMP_DIR": str(result), "PORTER_STOP": "1"}
            env["PORTER_FULL"] = str(int(scenario == "layered"))
            env["PORTER_PORTABLE"] = str(int(scenario in PORTABLE))
            jobs.append(Job(SCRIPT, [scenario, style], env, result))
        run_jobs(runtime, "tensorflow", jobs, env=lent)
    return folders[runtime] / f"{name}-{flavour}"


@pytest.fixture
def dump(result):
    return Dump(result)


def scenarios(*names):
    cases = [
        runtime_param(*where.split("/"), name, id=f"{name}-{where}")
        for name in names
        for where in CASES[name].split()
    ]
    return pytest.mark.parametrize(("runtime", "flavour", "name"), cases)


def mark(source):
    assert source["file"] == str(SCRIPT)
    return LINES[source["line"] - 1].partition("  # ")[2]


@scenarios("layered")
def test_an_update_is_located_at_its_optimizer(dump):
    entries = dump.entries()
    weight = entries["weight_a_kernel"]
    assert (mark(weight["source"]), weight["op"]) == ("adam", "Adam")
    settings = {"learning_rate": 0.01, "beta_1": 0.5, "beta_2": 0.999, "epsilon": 0.001}
    assert weight["attributes"] == settings | {"amsgrad": False}
    assert mark(entries["weight_norm_moving_mean"]["source"]) == "norm"
    assert mark(entries["grad_a_kernel"]["source"]) == "helper"
    final = dump.entries(11)["final_a_kernel"]
    assert (mark(final["source"]), final["op"], final["attributes"]) == ("adam", "Adam", {})


@scenarios("layered")
def test_a_layer_has_its_stack_settings_and_weights(dump):
    entries = dump.entries()
    assert [mark(entries["a"]["source"]), mark(entries["a"]["stack"][0])] == ["helper", "a"]
    floats = {
        (name, key): value
        for name in ("a", "norm", "leak")
        for key, value in entries[name]["attributes"].items()
        if isinstance(value, float)
    }
    expected = {("norm", "momentum"): 0.9, ("norm", "epsilon"): 0.01}
    assert floats == expected | {("leak", "negative_slope"): 0.1}
    assert entries["a"]["attributes"]["activation"] == "linear"
    assert entries["a"]["weights"] == ["weight_a_kernel", "weight_a_bias"]
    assert len(entries["norm"]["weights"]) == 4


@scenarios("layered")
def test_what_ran_between_two_layers(dump):
    entries = dump.entries()
    for name, before in (("a", "batch_x"), ("norm", "a"), ("leak", "norm")):
        assert (entries[name]["inputs"], entries[name]["between"]) == ([before], [])
    (op,) = entries["b"]["between"]
    assert (op["op"], op["attributes"]) == ("LeakyRelu", {"alpha": 0.21})
    assert mark(op["source"]) == "leaky_relu"
    assert [name for name, entry in entries.items() if entry["half"]] == ["c"]
    assert mark(entries["loss"]["source"]) == "error"
    assert {"c", "batch_y"} <= set(entries["loss"]["inputs"])


@scenarios("functional")
def test_a_functional_model_with_a_plain_op_and_a_loss_object(dump):
    entries = dump.entries()
    assert [(op["op"], mark(op["source"])) for op in entries["b"]["between"]] == [
        ("Softplus", "softplus")
    ]
    assert (mark(entries["loss"]["source"]), entries["loss"]["between"]) == ("huber", [])
    assert entries["loss"]["attributes"]["delta"] == 0.5
    assert mark(entries["weight_a_bias"]["source"]) == "compile"


@scenarios("scheduled", "decayed", "called_back")
def test_the_learning_rate_is_the_one_of_the_step(dump, name, flavour):
    expected = {
        "scheduled": [0.01, 0.02, 0.1],
        "decayed": [0.1, 0.1 / 1.5, 0.1 / 5.5],
        "called_back": [0.1, 0.1, 0.025],
    }[name]
    assert_allclose(dump.rates(), expected, rtol=1e-6)
    before, now = dump.values(0), dump.values(1)
    moved = before["weight_a_bias"] - expected[1] * now["grad_a_bias"]
    assert_allclose(now["weight_a_bias"], moved, atol=1e-6)
    if flavour == "fit" and name != "called_back":
        assert mark(dump.entries()["loss"]["source"]) == "compile"


@scenarios("scheduled", "called_back")
def test_fit_tells_its_epochs_and_its_plan(dump, flavour):
    expected = (None, None) if flavour in ("tape", "function") else ([0, 4, 8], 12)
    assert (dump.manifest["epoch_starts"], dump.manifest["planned_steps"]) == expected


def assert_scaled_by(factor, values, kernel, bias):
    error = values["batch_x"] @ kernel + bias - values["batch_y"]
    assert_allclose(values["loss"], factor * np.mean(error**2), rtol=1e-5)
    assert_allclose(values["grad_a_bias"], factor * error.sum(0) / 4, rtol=1e-4)


@scenarios("by_hand", "by_reciprocal", "not_undone", "minimized")
def test_a_loss_scale_is_taken_out_only_if_the_script_undoes_it(dump, name):
    before = dump.values(0)
    factor = 1000 if name == "not_undone" else 1
    assert_scaled_by(factor, dump.values(1), before["weight_a_kernel"], before["weight_a_bias"])
    assert (mark(dump.entries()["loss"]["source"]) == "error") == (factor == 1)


@scenarios("overflowing")
def test_skipped_updates_are_listed(dump):
    skipped = dump.manifest["skipped_steps"]
    assert skipped[:2] == [0, 1]
    assert 9 not in skipped
    assert_array_equal(dump.values(1)["weight_a_kernel"], dump.values(0)["initial_a_kernel"])
    assert dump.entries(9)["weight_a_bias"]["op"] == "SGD"
    assert dump.values(9)["loss"] < 1000


@scenarios("lacking", "lacking_portable")
def test_a_missing_private_name_stops_the_run(result, name, flavour):
    missing = "api:ag_ctx" if flavour == "fit" else "Function._clone"
    outcome = outcome_of(result)
    assert outcome.status == 2
    assert ("TensorLikeDataAdapter" if name == "lacking_portable" else missing) in outcome.output


@scenarios("sliced")
def test_a_slice_of_a_weight_is_dumped_as_it_was_before_the_update(dump):
    values = dump.values()
    assert_array_equal(values["rows"], np.ones((4, 4)))
    assert (values["weight_rows_table"][:4] != 1).all()


@scenarios("late_generator")
def test_a_run_goes_on_to_the_first_step_of_each_optimizer(dump):
    manifest = dump.manifest
    assert (manifest["steps"], manifest["steps_run"]) == ([0, 1, 9, 30], 31)
    assert manifest["idle_optimizers"] == []
    values = dump.values(30)
    assert_array_equal(values["initial_maker_make_kernel"], np.full((4, 4), 0.5))
    moved = 0.5 - 0.01 * values["grad_maker_make_kernel"]
    assert_allclose(values["weight_maker_make_kernel"], moved, atol=1e-6)


@scenarios("noisy", "flagged")
def test_each_dropout_that_would_have_dropped_is_listed_once(dump, runtime, name):
    expected = [(0.1, "dropouts"), (0.15, "dropouts"), (0.2, "rnn"), (0.3, "rnn"), (0.4, "backend")]
    expected += [] if runtime.name == "tf115" else [(0.5, "attention")]
    found = sorted((item["rate"], mark(item["source"])) for item in dump.manifest["dropouts"])
    assert found == (expected if name == "noisy" else [(0.1, "fed"), (0.2, "fed")])
