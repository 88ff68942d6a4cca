"""What a MindSpore recording tells the judge, beside the values."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.forks import Job, outcome_of, run_jobs
from tests.support.recordings import read_rank
from tests.support.runtimes import runtime_param

SCENARIOS = Path(__file__).with_name("mindspore_fact_scenarios.py")
LINES = {
    line.partition("# at: ")[2]: number
    for number, line in enumerate(SCENARIOS.read_text().splitlines(), 1)
}
ALL_STEPS = {"PORTER_STEPS": "0-9", "PORTER_FULL": "1"}
VARIABLES = {
    "late_generator": {"PORTER_STOP": "1"},
    "dropouts": {"PORTER_PORTABLE": "1"},
    "forgotten_set_train": {"PORTER_PORTABLE": "1"},
    **dict.fromkeys(("model", "other_optimizers", "own_loop", "mixed_precision"), ALL_STEPS),
    **dict.fromkeys(("loss_scales", "overflow_in_cell", "overflow_in_loop"), ALL_STEPS),
}


class Run:
    def __init__(self, result):
        outcome = outcome_of(result)
        assert outcome.status == 0, outcome.output[-3000:]
        self.results = outcome.results
        self.folder = result / "rank_0"
        self.manifest = read_rank(self.folder)

    def step(self, step):
        tensors = self.manifest["tensors"]
        return {it["name"]: it for it in tensors if it["step"] == step and not it["output"]}

    def load(self, step, name):
        return np.load(self.folder / self.step(step)[name]["file"])


@pytest.fixture(scope="module", params=["graph", "pynative"])
def mode(request):
    return request.param


@pytest.fixture(scope="module", params=[runtime_param("ms")])
def run(request, mode, tmp_path_factory, lent):
    folder = tmp_path_factory.mktemp(mode)
    jobs = [
        Job(SCENARIOS, [name, mode], {"PORTER_DUMP_DIR": folder / name, **more}, folder / name)
        for name, more in VARIABLES.items()
    ]
    run_jobs(request.param, "mindspore", jobs, lent)
    return lambda name: Run(folder / name)


def line(entry):
    return entry["source"]["line"]


def test_an_update_is_located_at_its_optimizer(run):
    first, last = run("model").step(0), run("model").step(3)
    for name in ("weight_head_bias", "weight_body_0_weight", "final_head_bias"):
        assert (last[name]["op"], line(last[name])) == ("Adam", LINES["Adam"])
    assert not last["final_head_bias"]["attributes"]
    assert line(first["weight_body_1_0_moving_mean"]) == LINES["norm"]
    assert line(first["initial_body_0_bias"]) == line(first["grad_body_0_bias"]) == LINES["helper"]


def test_an_update_has_the_settings_of_its_step_and_group(run):
    shared = {"epsilon": 1e-4, "beta_1": 0.9, "beta_2": 0.999}
    for step, rate in enumerate((0.1, 0.2, 0.3, 0.4)):
        found = run("model").step(step)
        for name, own in {"body_0_bias": (rate, 0), "head_bias": (0.5, 0.01)}.items():
            expected = dict(zip(("learning_rate", "weight_decay"), own, strict=True)) | shared
            assert found[f"weight_{name}"]["attributes"].items() >= expected.items()


def test_schedules_and_assigned_rates_are_evaluated(run):
    def settings(scenario):
        return [run(scenario).step(step)["weight_bias"]["attributes"] for step in range(4)]

    assert [it["learning_rate"] for it in settings("own_loop")] == [0.1, 0.05, 0.025, 0.0125]
    others = settings("other_optimizers")
    assert [it["learning_rate"] for it in others] == [0.1, 0.05, 0.2, 0.2]
    assert (others[0]["momentum"], others[2]["beta_1"], others[2]["epsilon"]) == (0.7, 0.8, 1e-8)


def test_the_loss_is_located_at_its_cell_or_function(run):
    assert line(run("model").step(0)["loss"]) == LINES["MSELoss"]
    assert line(run("own_loop").step(0)["loss"]) == LINES["forward"]


def test_a_cell_has_its_settings_weights_and_stack(run):
    found = run("model").step(0)
    expected = {"epsilon": 1e-3, "momentum": 0.8, "training": True}
    assert found["body_1_0"]["attributes"].items() >= expected.items()
    assert found["body_1_1"]["attributes"] == {"alpha": 0.3}
    assert found["body_0"]["weights"] == ["weight_body_0_weight", "weight_body_0_bias"]
    assert not found["Net"]["weights"]
    assert found["body_0"]["stack"][0]["line"] == LINES["helper's caller"]


def test_inputs_are_given_only_where_they_are_sure(run, mode):
    expected = {"body_1_0": ["body_0"], "body_1_1": ["body_1_0"]}
    if mode == "pynative":
        expected |= {"body_0": ["batch_x"], "apart_0": ["body_1_1"], "MSELoss": ["Net", "batch_y"]}
    for name, entry in run("model").step(1).items():
        assert entry["inputs"] == expected.get(name, []), name
        assert entry["between"] == ([] if name in expected else None), name


def test_half_precision_is_marked(run):
    assert [name for name, entry in run("model").step(0).items() if entry["half"]] == ["head"]
    names = ("fc", "fc", "norm", "norm")  # at O0, O1, O2 and auto
    found = [run("mixed_precision").step(step)[name] for step, name in enumerate(names)]
    assert [entry["half"] for entry in found] == [None, *["float16"] * 3]
    assert {entry["dtype"] for entry in found} == {"float32"}


def test_a_view_of_a_weight_is_dumped_before_the_update(run):
    model = run("model")
    views = [it for it in model.manifest["tensors"] if (it["name"], it["step"]) == ("table", 0)]
    assert [np.unique(np.load(model.folder / it["file"])).tolist() for it in views] == [[1]] * 3
    assert (model.load(0, "weight_table_rows") != 1).all()


def test_epochs_are_counted_without_evaluation(run):
    assert run("model").manifest["planned_steps"] == 4
    assert run("model").manifest["epoch_starts"] == run("own_loop").manifest["epoch_starts"]
    assert run("model").manifest["epoch_starts"] == [0, 2]
    assert run("other_optimizers").manifest["epoch_starts"] is None


def test_a_run_goes_on_to_the_first_step_of_each_optimizer(run):
    late = run("late_generator")
    assert (late.manifest["steps"], late.manifest["steps_run"]) == ([0, 1, 9, 12], 13)
    assert not late.manifest["idle_optimizers"]
    moved = late.load(12, "initial_0_bias") - late.load(12, "weight_0_bias")
    np.testing.assert_allclose(moved, 0.1 * late.load(12, "grad_0_bias"), atol=1e-6)
    np.testing.assert_array_equal(late.load(12, "initial_1_bias"), late.load(12, "weight_1_bias"))


# The factors that must be left in the loss and in the gradients.
SCALES = {
    "none": (1, 1),
    "sens and loss_scale": (1, 1),
    "FixedLossScaleManager": (1, 1),
    "a cell that multiplies, and loss_scale": (1, 1),
    "StaticLossScaler": (1, 1),
    "by hand": (1, 1),
    "sens that nothing undoes": (1, 8),
    "a factor that nothing undoes": (1000, 1000),
    "a division alone": (1, 0.25),
}


@pytest.mark.parametrize("spelling", SCALES)
def test_a_loss_scale_is_taken_out_if_it_is_undone(run, spelling):
    scales, step = run("loss_scales"), list(SCALES).index(spelling)
    bias = "network_bias" if "Times" in scales.step(step) else "bias"
    found = scales.load(step, "loss"), scales.load(step, f"grad_{bias}")
    for name, value, factor in zip(("loss", "grad_bias"), found, SCALES[spelling], strict=True):
        np.testing.assert_allclose(value, factor * scales.load(0, name), rtol=1e-5)
    assert scales.step(step)[f"weight_{bias}"]["attributes"]["weight_decay"] == 0.01
    assert not scales.manifest["skipped_steps"]


@pytest.mark.parametrize("scenario", ["overflow_in_cell", "overflow_in_loop"])
def test_a_step_that_the_scaler_skips_is_listed(run, scenario):
    skipping = run(scenario)
    assert (skipping.manifest["skipped_steps"], skipping.manifest["steps_run"]) == ([0], 2)
    assert not skipping.load(0, "weight_bias").any()
    assert skipping.step(0)["weight_bias"]["op"] is None
    assert np.isfinite(skipping.load(0, "loss"))
    for name in ("loss", "grad_bias"):
        np.testing.assert_allclose(skipping.load(1, name), run("loss_scales").load(0, name), 1e-5)


def test_dropouts_that_would_have_dropped_are_listed(run):
    def rates(scenario):
        return sorted(entry["rate"] for entry in run(scenario).manifest["dropouts"])

    assert rates("dropouts") == [0.1, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.4, 0.45, 0.5, 0.55]
    assert rates("forgotten_set_train") == [0.3, 0.45]
    manifest = run("dropouts").manifest
    lines = {entry["rate"]: line(entry) for entry in manifest["dropouts"]}
    assert [lines[0.1], lines[0.45], lines[0.5]] == [
        LINES[name] for name in ("Dropout", "ops.dropout", "mint")
    ]
    assert not manifest["live_random_ops"]
