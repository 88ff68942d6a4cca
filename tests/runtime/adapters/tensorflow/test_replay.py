"""Recordings of real steps, replayed. The steps are in replay_scenarios.py."""

from pathlib import Path

import pytest

from tests.support.replays import Replays
from tests.support.runtimes import runtime_param

SCRIPT = Path(__file__).with_name("replay_scenarios.py")
STYLES = ["fit", "eager", "function"]
FAULTS = {
    "two": [("forward", "norm"), ("forward", "slope")],
    "extra": [("forward", "extra")],
    "rate": [("forward", "rate")],
    "gradient": [("gradient", "gradient")],
    "average": [("update", "average")],
    "update": [("update", "update")],
    "bfloat16_slope": [("forward", "slope")],
}
CASES = [f"{style}+{fault}" for style in STYLES[:2] for fault in FAULTS] + ["function+gradient"]
HEALTHY = [*STYLES, "eager+float16", "eager+bfloat16", "fused+half", "long_sums+mixed_float16"]
OTHERS = ["fused+tanh", "fused+half_tanh", "overflowing+here", "overflowing+before"]


@pytest.fixture(scope="module", params=[runtime_param(name) for name in ("tf2new", "tf26")])
def replays(request, tmp_path_factory):
    return Replays(
        request.param, SCRIPT, [*HEALTHY, *CASES, *OTHERS], tmp_path_factory.mktemp("replays")
    )


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_step_passes(replays, name):
    replays.assert_passes(name)


@pytest.mark.parametrize("name", CASES)
def test_each_fault_is_named_at_its_line_and_nothing_else(replays, name):
    replays.assert_names(name, *FAULTS[name.partition("+")[2]])


def test_the_precision_is_inferred(replays):
    assert replays["fused+half"].precision["MatMul"] == "bfloat16"
    assert replays["eager+float16"].precision == {"Cast": "float16"}
    assert replays["eager"].precision == {}


def test_an_error_of_the_size_of_rounding_is_not_taken_for_rounding(replays):
    replays.assert_names("fused+tanh", ("forward", "fused"))
    assert replays["fused+tanh"].precision == {}


def test_a_wrong_activation_is_found_in_a_layer_that_the_port_has_rewritten(replays):
    replays.assert_names("fused+half_tanh", ("forward", "inside"))


def test_an_overflow_is_named_once(replays):
    [fault] = replays["overflowing+here"].faults
    assert (fault.source.line, fault.pattern) == (replays.line("overflow"), "overflow")


def test_a_step_that_is_all_nan_is_no_match(replays):
    assert replays["overflowing+before"].verdict == "incomplete"
