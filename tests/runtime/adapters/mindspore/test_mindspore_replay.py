"""Replays of MindSpore's styles, on the real framework."""

import json
import re
from pathlib import Path

import pytest

import porter
from tests.support.runtimes import runtime_param

SCENARIOS = Path(__file__).with_name("replay_scenarios.py")
HEALTHY = [
    "graph loss_scale_cell",
    "graph two_optimizers",
    "pynative jit_loop",
    "pynative amp_level",
    "pynative by_hand",
    "pynative recurrent",
]
FAULTY = ["graph wrong_ops", "pynative wrong_gradients"]


class Runs:
    def __init__(self, runtime, folder, lent):
        self.runtime, self.folder = runtime, folder
        runtime.run(SCENARIOS, "device", cwd=folder)
        self.plain = json.loads((folder / "report.json").read_text())
        steps = [step for scenario in self.plain.values() for step in scenario["steps"]]
        command, options = [runtime.python, SCENARIOS], {"cwd": folder, "timeout": 600}
        variables = {"PORTER_DUMP_DIR": "npu", "PORTER_STEPS": f"0-{max(steps)}"}
        runtime.launch(SCENARIOS, "device", cwd=folder, env={**lent, **variables})
        self.recorded = json.loads((folder / "report.json").read_text())
        self.replay = porter.replay(folder / "npu", command, reproducer=folder / "bugs", **options)

    def within(self, scenario, found):
        return [it for it in found if it.step in self.plain[scenario]["steps"]]


@pytest.fixture(scope="module", params=[runtime_param("ms")])
def runs(request, tmp_path_factory, lent):
    return Runs(request.param, tmp_path_factory.mktemp("replay"), lent)


def test_a_recorded_run_trains_as_before(runs):
    assert runs.recorded == runs.plain


def test_every_call_of_every_step_is_checked(runs):
    assert (runs.replay.missed, runs.replay.unpinned) == ((), ())
    assert all(count.checked == count.total > 0 for count in runs.replay.coverage.values())
    assert runs.replay.precision["MatMul"] == "float16"


@pytest.mark.parametrize("scenario", HEALTHY)
def test_half_precision_passes(runs, scenario):
    tensors = runs.within(scenario, runs.replay.tensors)
    assert {it.status for it in tensors} == {"pass"}
    assert {it.kind for it in tensors} == {"forward", "gradient", "update"}


@pytest.mark.parametrize("scenario", FAULTY)
def test_each_fault_is_named_by_its_line(runs, scenario):
    marker = re.compile(rf"# {scenario.split()[1]} (\w+)$")
    lines = enumerate(map(marker.search, SCENARIOS.read_text().splitlines()), 1)
    planted = [(number, found[1]) for number, found in lines if found]
    named = [(it.source.line, it.kind) for it in runs.within(scenario, runs.replay.faults)]
    assert sorted(named) == planted


def test_reproducers_need_only_mindspore(runs):
    """They give the right result on this machine, and so exit with 0."""
    for fault in runs.replay.faults:
        result = runs.runtime.run(fault.reproducer / "reproduce.py", cwd=runs.folder)
        assert "this machine: L2 error" in result.stdout
