"""Recordings of `fit`, replayed. The steps are in keras_replay_scenarios.py."""

from pathlib import Path

import pytest

from tests.support.replays import Replays
from tests.support.runtimes import runtime_param

SCRIPT = Path(__file__).with_name("keras_replay_scenarios.py")
REPRODUCE = Path(__file__).with_name("run_reproducers.py")
HEALTHY = [
    "compiled",
    "ported+mixed",
    "text",
    "images+unfused",
    "other_shape+longer",
    "other_shape_eagerly+longer",
]
FAULTS = {
    "recurrent+half_gate": [("forward", "gate")],
    "own_functions+all": [("forward", "gelu"), ("forward", "lambda"), ("forward", "port")],
    "weighted+all": [("forward", "decay"), ("forward", "share")],
    "gan+momentum": [("update", "momentum")],
    "eagerly+slope": [("forward", "slope")],
    "scaled+epsilon": [("update", "epsilon")],
    "nested+all": [("gradient", "nested")],
    "dropout+rate": [("forward", "dropout")],
}


@pytest.fixture(scope="module", params=[runtime_param(name) for name in ("tf2new", "tf26")])
def runtime(request):
    return request.param


@pytest.fixture(scope="module")
def replays(runtime, tmp_path_factory):
    return Replays(runtime, SCRIPT, [*HEALTHY, *FAULTS], tmp_path_factory.mktemp("replays"))


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_step_passes(replays, name):
    replays.assert_passes(name)


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_is_named_at_its_line_and_nothing_else(runtime, replays, name):
    # Keras 3 weights the losses before it runs the regularizers.
    is_reversed = name == "weighted+all" and runtime.name == "tf2new"
    replays.assert_names(name, *FAULTS[name][:: -1 if is_reversed else 1])


def test_the_precision_of_matmuls_in_a_loop_is_inferred(replays):
    assert replays["recurrent+half_gate"].precision == {"MatMul": "float16"}


def test_a_function_that_only_the_port_has_is_listed_with_its_layer(replays):
    lines = {it.source.line for it in replays["own_functions+all"].faults[-1].lines}
    assert {replays.line("port"), replays.line("gelu")} <= lines


def test_a_reproducer_passes_here_and_fails_on_the_recorded_result(runtime, replays):
    runtime.run(REPRODUCE, *(it.reproducer for name in FAULTS for it in replays[name].faults))
