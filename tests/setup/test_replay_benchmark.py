"""The replay benchmark as a judge: its cases and its scoring."""

import ast
import importlib

import pytest

from benchmarks.measure import HERE
from benchmarks.replay import score
from benchmarks.replay_cases import SETS, Case, Fault, sample

COMMANDS = sorted(file.stem for file in HERE.glob("*.py") if "def main" in file.read_text())
CELL = SETS["tune"][0]


@pytest.mark.parametrize("name", COMMANDS)
def test_benchmark_can_be_imported(name):
    assert importlib.import_module(f"benchmarks.{name}").main


def test_no_net_is_both_tuned_and_scored_on():
    tuned, scored = ({cell.net for cell in cells} for cells in SETS.values())
    assert not tuned & scored


@pytest.mark.parametrize("cells", SETS.values(), ids=SETS)
def test_each_fault_has_one_line_to_be_named_at(cells):
    for cell in cells:
        text = cell.file.read_text()
        nodes = (it for it in ast.walk(ast.parse(text)) if isinstance(it, ast.Call | ast.stmt))
        whole = {node.lineno for node in nodes if node.lineno == node.end_lineno}
        assert {fault.line for fault in cell.faults()} <= whole, cell
        in_script = [fault.kind for fault in cell.faults() if fault.in_script]
        assert len(set(in_script)) == len(in_script) == text.count('pick("'), cell


@pytest.mark.parametrize("cells", SETS.values(), ids=SETS)
def test_sample_is_fixed_and_has_every_kind_of_fault(cells):
    cases = list(sample(cells, 0))
    assert cases == list(sample(cells, 0))
    kinds = {fault.kind for cell in cells for fault in cell.faults()}
    assert {fault.kind for case in cases for fault in case.faults} == kinds
    assert all(len({fault.line for fault in it.faults}) == len(it.faults) for it in cases)


def reported(line, *listed, file=CELL.file.name):
    lines = [{"source": {"file": file, "line": number}} for number in listed]
    places = {"source": {"file": file, "line": line}, "lines": lines, "stack": [], "layer": None}
    return {"name": "op", "kind": "forward", "reason": "", **places}


@pytest.mark.parametrize(
    ("faults", "outcomes"),
    [
        ([reported(10), reported(10), reported(20)], ["right", "right"]),
        ([reported(10)], ["right", "missed"]),
        ([reported(10), reported(20), reported(30)], ["crowded", "crowded"]),
        ([reported(10), reported(19, 19, 20)], ["right", "listed"]),
        ([reported(10), reported(9, 9, 10)], ["crowded", "missed"]),
        ([reported(10, file="train.py")], ["missed", "missed"]),
    ],
)
def test_a_fault_is_right_only_at_its_line_with_nothing_else_named(faults, outcomes):
    case = Case(CELL, "float16-casts", (Fault("tail", 10, False), Fault("slope", 20, True)))
    result = score(case, {"verdict": "fail", "faults": faults, "tensors": [], "missed": []})
    assert list(result.outcomes.values()) == outcomes
