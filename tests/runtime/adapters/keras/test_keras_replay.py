"""Recordings of `fit`, replayed. The steps are in keras_replay_scenarios.py."""

from pathlib import Path

import pytest

from tests.support.replays import Replays
from tests.support.runtimes import runtime_param

SCRIPT = Path(__file__).with_name("keras_replay_scenarios.py")
HEALTHY = ["recurrent+half"]
FAULTS = {
    "recurrent+half_gate": [("forward", "gate")],
}


@pytest.fixture(scope="module", params=[runtime_param(name) for name in ("tf2new", "tf26")])
def replays(request, tmp_path_factory):
    return Replays(request.param, SCRIPT, [*HEALTHY, *FAULTS], tmp_path_factory.mktemp("replays"))


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_step_passes(replays, name):
    replays.assert_passes(name)


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_is_named_at_its_line_and_nothing_else(replays, name):
    replays.assert_names(name, *FAULTS[name])


def test_the_precision_of_matmuls_in_a_loop_is_inferred(replays):
    assert replays["recurrent+half"].precision == {"MatMul": "float16"}
