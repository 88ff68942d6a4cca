"""What portable mode makes of each source of randomness in TensorFlow, whatever the seed."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import porter
from tests.support.runtimes import Runtime

pytestmark = pytest.mark.runtimes

SCENARIOS = Path(__file__).with_name("portable_tensorflow_scenarios.py")
ALL = ("tf115", "tf26", "tf215", "tf2new")
WITH_V1_LAYERS = ALL[:3]
ROWS = list(range(40))


class Run:
    def __init__(self, name, folder):
        command = [Runtime(name).python, SCENARIOS, str(ALL.index(name) + 1)]
        env = Runtime(name).with_doubles()
        self.made = porter.record(
            folder / "d", command, steps=[0], full=True, portable=True, cwd=folder, env=env
        )
        self._found = pickle.loads((folder / "d" / "found.pkl").read_bytes())

    def __getitem__(self, scenario):
        found = self._found[scenario]
        if isinstance(found, Exception):
            raise found
        assert found is not None
        return found


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return {name: Run(name, tmp_path_factory.mktemp(name)) for name in ALL}


@pytest.fixture(params=ALL)
def run(request, runs):
    return runs[request.param]


ON_ALL = [
    "graph_weights",
    "eager_weights",
    "function_weights",
    "initializer_called_by_hand",
    "weight_made_in_the_first_step",
    "orthogonal",
    "loop_draws",
    "graph_orders",
    "eager_orders",
    "queues",
]


@pytest.mark.parametrize(
    ("scenario", "other"),
    [(scenario, other) for scenario in ON_ALL for other in ALL[1:]]
    + [
        (scenario, other)
        for scenario in ("layer_weights", "numpy_input", "resumed_estimator")
        for other in WITH_V1_LAYERS[1:]
    ],
)
def test_neither_version_nor_seed_nor_names_nor_added_ops_matter(runs, scenario, other):
    assert_equal(runs[other][scenario], runs["tf115"][scenario])


@pytest.mark.parametrize("scenario", ["graph_weights", "eager_weights"])
def test_weights_have_the_distribution_that_was_asked_for(runs, scenario):
    first, second, uniform, truncated = runs["tf2new"][scenario][:4]
    found = [(weight.mean(), weight.std()) for weight in (first, second, uniform, 10 * truncated)]
    assert_allclose(found, [(3, 0.5), (3, 0.5), (0.5, 0.866), (0, 0.88)], atol=0.05)
    assert np.abs(truncated).max() <= 0.2
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.1


def test_initializers_keep_their_scale(runs):
    named, orthogonal = runs["tf115"]["graph_weights"][4], runs["tf115"]["orthogonal"]
    assert np.abs(named).max() == pytest.approx((6 / 50) ** 0.5, rel=0.02)
    assert_allclose(orthogonal.T @ orthogonal, 4 * np.eye(12), atol=1e-5)


def test_slim_draws_as_get_variable_does_and_drops_nothing(runs):
    weight, output, dropped = runs["tf115"]["slim"]
    assert_array_equal(weight, runs["tf2new"]["graph_weights"][4])
    assert_array_equal(dropped, [output, output])


def test_checkpoints_are_left_alone(run):
    assert_array_equal(run["restored"], [1, 2, 3])
    warm, cold = run["warm_start"]
    assert_array_equal(warm, [4, 5])
    assert 0 < np.abs(cold).max() < 2


@pytest.mark.parametrize("name", WITH_V1_LAYERS)
def test_an_estimator_resumes_from_its_checkpoint(runs, name):
    first, second = runs[name]["resumed_estimator"]
    assert_array_equal(second, first + 1)


@pytest.mark.parametrize("scenario", ["graph_dropout", "eager_dropout"])
def test_dropout_is_the_identity(run, scenario):
    assert_array_equal(run[scenario], 1)


@pytest.mark.parametrize("name", WITH_V1_LAYERS)
def test_a_cells_dropout_is_the_identity(runs, name):
    plain, *wrapped = runs[name]["cell_dropout"]
    assert_array_equal(wrapped, [plain, plain])


def test_augmentation_is_off_and_crops_take_the_centre(run):
    assert_array_equal(run["augmentation"], np.zeros((5, 2, 4, 3)))


@pytest.mark.parametrize("scenario", ["graph_orders", "eager_orders"])
def test_datasets_are_still_shuffled(run, scenario):
    orders = run[scenario]
    first, second = orders["repeated"][:40], orders["repeated"][40:]
    assert first == second != orders["other"]
    assert orders["seeded"][0] == orders["seeded"][1]
    for order in (first, orders["other"], orders["seeded"][0], orders["fused"][:40]):
        assert sorted(order) == ROWS != order
    assert len(set(orders["files"])) == 8
    assert orders["files"] != sorted(orders["files"])


@pytest.mark.parametrize("scenario", ["graph_orders", "eager_orders"])
def test_the_number_of_cores_and_threads_does_not_matter(run, scenario):
    assert run[scenario]["interleaved"] == 2 * ROWS[:16] + 2 * ROWS[16:20]
    assert run[scenario]["mapped"] == ROWS


def test_queues_lose_no_row(runs):
    assert sorted(runs["tf115"]["queues"]) == sorted(3 * ROWS)
    assert runs["tf115"]["queues"][:40] != ROWS
    paired, found = [101 * row for row in ROWS], runs["tf115"]["numpy_input"]
    assert found[:40] == found[40:]
    assert sorted(found[:40]) == paired != found[:40]


def test_noise_is_not_frozen(run):
    for scenario in ("graph_noise", "step_noise", "loop_draws"):
        first, second, third, fourth = run[scenario]
        assert not np.array_equal(first, second)
        assert not np.array_equal(third, fourth)


def test_live_ops_are_listed_with_their_lines(run):
    lines = enumerate(SCENARIOS.read_text().splitlines(), 1)
    marked = {(line.split()[-1], str(SCENARIOS), at) for at, line in lines if "# live:" in line}
    assert {(op.op, op.source.file, op.source.line) for op in run.made.live_random_ops} == marked
