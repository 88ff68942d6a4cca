"""A gradient that one rank leaves out of an average that the script makes by hand."""

import linecache
import sys
from pathlib import Path

import porter

SCRIPT = Path(__file__).with_name("averaging_scenarios.py")


def test_equal_runs_fail_and_name_the_rank_and_the_weight():
    result = porter.verify([sys.executable, SCRIPT], timeout=300)
    [failure] = [it for it in result.tensors if it.status == "fail"]
    [replicas] = result.replicas
    assert not result.passed
    assert (replicas.runs, replicas.replicated_by) == (("reference", "candidate"), None)
    assert failure is result.first_disagreement
    assert (failure.name, failure.step, failure.rank) == ("weight_out_kernel", 0, 1)
    assert failure.kind == "not_averaged"
    assert "Adam()" in linecache.getline(failure.source.file, failure.source.line)
