"""Recordings of sessions, replayed. The graphs are in replay_scenarios.py."""

from pathlib import Path

import pytest

from tests.support.replays import Replays
from tests.support.runtimes import runtime_param

SCRIPT = Path(__file__).with_name("replay_scenarios.py")
FAULTS = {
    "fed_branch+rate": "forward",
    "computed_branch+choice": "forward",
    "loops+loop": "forward",
    "functions+if": "forward",
    "loss_scale+scaled": "update",
    "keras+dropout": "forward",
    "fed_back+slope": "forward",
    "loaded+slope": "forward",
    "fed_weights+slope": "forward",
    "accumulated+slope": "forward",
    "imported+import": "forward",
    "columns+deep": "forward",
    "races+race": "forward",
    "port+keep": "forward",
}
HEALTHY = ["port+healthy", "summaries"]


@pytest.fixture(scope="module", params=[runtime_param("tf115")])
def replays(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replays")
    names = [*HEALTHY, *FAULTS, "fed_branch+inference", "random_loop"]
    return Replays(request.param, SCRIPT, names, folder, request.param.with_doubles())


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_step_passes(replays, name):
    replays.assert_passes(name)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_at_its_line_and_nothing_else(replays, name):
    replays.assert_names(name, (FAULTS[name], name.partition("+")[2]))


def test_random_numbers_in_a_loop_are_no_match_and_no_fault(replays):
    found = replays["random_loop"]
    assert found.verdict == "incomplete"
    assert all("random numbers inside a loop" in tensor.reason for tensor in found.unpinned)


def test_a_step_that_took_another_branch_is_not_replayed(replays):
    reasons = {step.reason for step in replays["fed_branch+inference"].missed}
    assert reasons == {"it ran with training = False, unlike the command's first steps"}
