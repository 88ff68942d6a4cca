"""Recordings of tape loops, replayed. The loops are in replayed_tapes_scenarios.py."""

from pathlib import Path

import pytest

from tests.support.replays import Replays
from tests.support.runtimes import runtime_param

SCRIPT = Path(__file__).with_name("replayed_tapes_scenarios.py")
FAULTS = {"slope": ("forward", "slope"), "gradient": ("gradient", "gradient")}
FAULTS["rate"] = ("update", "rate")
# A replay that names one fault has checked all the rest too, so few scenarios run without one.
CASES = {
    "tf2new": [
        "small_data",
        "own_functions+gradient",
        "gan",
        "accumulated",
        "loop+slope",
        "lengths_in_function+gradient",
    ],
    "tf26": [
        "small_data",
        "in_numpy+gradient",
        "numpy_gradients+slope",
        "accumulated",
        "own_functions+gradient",
        "nested_functions+gradient",
        "gan_function+slope",
        "in_turn+rate",
        "arguments+slope",
        "inner_steps+slope",
        "loop+gradient",
        "branch+slope",
        "replicas",
        "threads",
        "lengths_from_dataset+gradient",
        "lengths_as_arguments+gradient",
        "lengths_by_hand+gradient",
        "masked+gradient",
    ],
    "tf215": ["nested_functions+gradient", "branch"],
    "tf115": [
        "small_data",
        "lengths_from_dataset+slope",
        "in_numpy+slope",
        "own_functions+gradient",
    ],
}


@pytest.fixture(scope="module")
def replays_on(tmp_path_factory):
    found = {}

    def replays_on(runtime):
        if runtime not in found:
            folder = tmp_path_factory.mktemp("replays")
            found[runtime] = Replays(runtime, SCRIPT, CASES[runtime.name], folder)
        return found[runtime]

    return replays_on


@pytest.mark.parametrize(
    ("runtime", "name"),
    [
        runtime_param(runtime, name, id=f"{runtime}-{name}")
        for runtime, names in CASES.items()
        for name in names
        if name != "threads"
    ],
)
def test_every_call_is_checked_and_only_a_fault_is_named(replays_on, runtime, name):
    fault = FAULTS.get(name.partition("+")[2])
    if fault:
        replays_on(runtime).assert_names(name, fault)
    else:
        replays_on(runtime).assert_passes(name)


@pytest.mark.parametrize("runtime", [runtime_param("tf26")])
def test_steps_that_overlap_are_not_judged(replays_on, runtime):
    folder = replays_on(runtime).folder / "threads" / "recording" / "rank_0"
    for step in (0, 1):
        assert "another thread has trained" in (folder / f"step_{step}/trace.json").read_text()
