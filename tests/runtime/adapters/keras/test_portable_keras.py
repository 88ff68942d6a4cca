"""Portable runs agree on every Keras. The models are in portable_keras_scenarios.py."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import porter
from tests.support.recordings import read_rank
from tests.support.runtimes import Runtime, runtime_param

SCRIPT = Path(__file__).with_name("portable_keras_scenarios.py")
ANYWHERE = (
    "noise distributions convolution recurrent subclassed assorted restored sequence generator "
    "flow zipped weighted two_fits unshuffled digits sorted_digits live"
)
IN_TENSORFLOW = f"{ANYWHERE} dataset operators own_variable"
RECENT = f"{IN_TENSORFLOW} attention augmentation short_epochs windows"
REFERENCE = "tf2new", "tf"
SUITES = {
    REFERENCE: RECENT.split(),
    ("tf215", "tf"): RECENT.split(),
    ("tf26", "tf"): RECENT.split(),
    ("tf115", "tf"): IN_TENSORFLOW.split(),
    ("tf115", "standalone"): ANYWHERE.split(),
}
# Keras 3 does not track a tf.Variable, and a live op gives each version other values.
UNLIKE = ("own_variable", "live")
WITH_ADAM = ("subclassed", "digits", "sorted_digits")
X = np.random.RandomState(0).normal(size=(30, 6)).astype("float32")


class Run:
    def __init__(self, folder):
        self.folder = folder
        self.result = json.loads(folder.with_suffix(".json").read_text())
        assert "error" not in self.result, self.result["error"]
        self.manifest = read_rank(folder / "rank_0")

    def values(self, step=0, *roles):
        return {
            tensor["name"]: np.load(self.folder / "rank_0" / tensor["file"])
            for tensor in self.manifest["tensors"]
            if tensor["step"] == step and (not roles or tensor["role"] in roles)
        }


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, lent):
    """Gives a scenario's run. All the scenarios of one Keras share a process."""
    folders = {}

    def find(runtime, flavour, name):
        suite = runtime, flavour
        if suite not in folders:
            out = folders[suite] = tmp_path_factory.mktemp("portable")
            env = {**lent, "PORTER_PORTABLE": "1"}
            Runtime(runtime).run(SCRIPT, out, flavour, *SUITES[suite], cwd=out, env=env)
        return Run(folders[suite] / name)

    return find


@pytest.fixture
def run(recorded, runtime, flavour, name):
    return recorded(runtime.name, flavour, name)


def scenarios(names=RECENT, but=(), suites=SUITES):
    cases = [
        runtime_param(runtime, flavour, name, id=f"{runtime}-{flavour}-{name}")
        for runtime, flavour in suites
        for name in names.split()
        if name in SUITES[runtime, flavour] and name not in but
    ]
    return pytest.mark.parametrize(("runtime", "flavour", "name"), cases)


OTHERS = [suite for suite in SUITES if suite != REFERENCE]


@scenarios(but=UNLIKE, suites=OTHERS)
def test_versions_match_from_identical_weights_and_batches(run, recorded, flavour, name):
    reference = recorded(*REFERENCE, name)
    for step in (0, 1, 9):
        assert run.values(step).keys() == reference.values(step).keys() != set()
        drawn = run.values(step, "initial_weight", "batch")
        for tensor, value in reference.values(step, "initial_weight", "batch").items():
            assert_array_equal(drawn[tensor].ravel(), value.ravel(), err_msg=tensor)
    assert run.values(0, "initial_weight")
    first = porter.compare(reference.folder, run.folder).first_divergence
    if first and flavour == "standalone" and name in WITH_ADAM:
        # Its Adam reads the step count in a race with the increment, and so takes other steps.
        assert first.role == "weight"
    else:
        assert first is None


@scenarios("own_variable", suites=OTHERS)
def test_a_layers_plain_variable_is_drawn_on_the_host(run, recorded, name):
    expected = recorded(*REFERENCE, name).result["value"]
    assert run.result["value"] == pytest.approx(expected, rel=1e-5)


@scenarios(but=["live"])
def test_no_random_op_is_left(run):
    assert run.manifest["live_random_ops"] == []


@scenarios("live")
def test_live_ops_are_listed_with_their_lines(run):
    lines = enumerate(SCRIPT.read_text().splitlines(), 1)
    marked = [{"file": str(SCRIPT), "line": at} for at, line in lines if line.endswith("# live")]
    assert [op["source"] for op in run.manifest["live_random_ops"]] == marked


@scenarios(but=["distributions", "subclassed"])
def test_the_scripts_streams_do_not_move(run):
    assert run.result["next_draws"] == [random.Random(1).random(), np.random.RandomState(1).rand()]


@scenarios("subclassed")
def test_an_initializer_of_the_script_draws_once_from_its_stream(run):
    *drawn, following = np.random.RandomState(1).uniform(size=7)
    assert_array_equal(run.values()["initial_scale_shift"], np.float32(drawn))
    assert run.result["next_draws"][1] == following


# The mean, standard deviation and greatest distance from the mean of a 50 by 100 kernel.
ROOT_3, CUT = 3**0.5, 0.8796
DISTRIBUTIONS = {
    "glorot_uniform": (0, (2 / 150) ** 0.5, ROOT_3),
    "glorot_normal": (0, (2 / 150) ** 0.5, 2 / CUT),
    "he_normal": (0, (2 / 50) ** 0.5, 2 / CUT),
    "he_uniform": (0, (2 / 50) ** 0.5, ROOT_3),
    "lecun_normal": (0, (1 / 50) ** 0.5, 2 / CUT),
    "fan_out": (0, (3 / 100) ** 0.5, ROOT_3),
    "uniform": (1.5, 0.5 / ROOT_3, ROOT_3),
    "normal": (1, 2, None),
    "truncated": (1, 2 * CUT, 2 / CUT),
    "custom": (3, 0.5, None),
    "delegating": (0, 2 * (2 / 50) ** 0.5, ROOT_3),
    "numpy": (0, 1, None),
}


@scenarios("distributions")
def test_weights_have_the_distribution_that_was_asked_for(run):
    kernels = {name[8:-7]: value for name, value in run.values(0, "initial_weight").items()}
    for name, (mean, deviation, bound) in DISTRIBUTIONS.items():
        standard = (kernels[name] - mean) / deviation
        assert (standard.mean(), standard.std()) == pytest.approx((0, 1), abs=0.05), name
        furthest = np.abs(standard).max()
        assert furthest == pytest.approx(bound, rel=0.01) if bound else furthest > 3, name
    assert_allclose(kernels["orthogonal"] @ kernels["orthogonal"].T, 4 * np.eye(50), atol=1e-5)
    assert_array_equal(kernels["constant"], 0.5)
    assert abs(np.corrcoef(kernels["twin"].flat, kernels["glorot_uniform"].flat)[0, 1]) < 0.05


@scenarios("restored")
def test_a_checkpoint_is_left_alone(run):
    values = run.values()
    assert_array_equal(values["initial_dense_1_kernel"], 0.25)
    assert_array_equal(values["initial_dense_1_bias"], 1)


@scenarios("noise")
def test_noise_is_the_identity_and_keeps_its_config(run):
    outputs = run.values(0, "output")
    del outputs["dense"]
    assert len(outputs) == 6
    for output in outputs.values():
        assert_array_equal(output, run.values()["batch_x"])
    assert run.result["value"] == 0.5


@scenarios("augmentation")
def test_augmentation_is_off_and_a_crop_takes_the_centre(run):
    values = run.values()
    assert_array_equal(values["random_contrast"], values["batch_x"])
    assert_array_equal(values["random_crop"], values["batch_x"][:, 2:6, 1:7])


def rows_at(run, step):
    return [X.tolist().index(row) for row in run.values(step)["batch_x"].tolist()]


@scenarios("restored two_fits")
def test_each_epoch_has_an_order_of_its_own(run):
    first, second, third_epoch = (rows_at(run, step) for step in (0, 1, 9))
    assert len({*first, *second}) == 16
    assert sorted(first) != list(range(8))
    assert third_epoch != second


@scenarios("unshuffled")
def test_rows_are_shuffled_only_where_the_script_asks(run):
    assert rows_at(run, 1) == rows_at(run, 9) == list(range(8, 16))


@scenarios("zipped")
def test_flows_with_one_seed_stay_in_step(run):
    assert_array_equal(run.values(9)["batch_x"], run.values(9)["batch_y"])


@scenarios("digits sorted_digits")
def test_a_portable_run_still_learns(run):
    assert run.result["value"] > 0.9
