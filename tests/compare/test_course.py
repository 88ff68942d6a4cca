"""What two recordings say about their training, apart from its tensors."""

import pytest

from porter import compare, write_report
from tests.compare.runs import A, record, text

RUN = {0: {"fc": A}, 1: {"fc": A}}


def pair(folder, ours, theirs):
    return compare(record(folder / "a", RUN, **ours), record(folder / "b", RUN, **theirs))


def dropouts(*rates, step=0):
    entries = [
        {"rate": it, "step": step, "source": {"file": "t.py", "line": at}}
        for at, it in enumerate(rates, 1)
    ]
    return {"portable": True, "dropouts": entries}


@pytest.mark.parametrize(
    ("rates", "reason", "line"),
    [
        ((0.9, 0.5), "0.9 in the candidate, but 0.1 in", 1),
        ((0.5, 0.1), "0.5 in the candidate, but 0.1 in", 1),
        ((0.1,), "0 in the candidate, but 0.5 in", 2),
        ((0.1, 0.5, 0.5), "0.5 in the candidate, but 0 in", 3),
    ],
)
def test_dropout_rates_are_compared(tmp_path, rates, reason, line):
    comparison = pair(tmp_path, dropouts(0.1, 0.5), dropouts(*rates))
    first = comparison.first_divergence
    assert (first.kind, first.source.line) == ("dropout_rate", line)
    assert reason in first.reason
    assert text(comparison).startswith("FAIL: the runs differ, though 2 tensors match")
    for suffix in ("html", "csv", "xml", "json"):
        write_report(comparison, tmp_path / f"report.{suffix}")
        assert reason in (tmp_path / f"report.{suffix}").read_text("utf-8")


def test_a_dropout_after_the_compared_steps_is_not_missed(tmp_path):
    assert pair(tmp_path, dropouts(0.1, step=5), dropouts())


def test_a_recording_without_rates_says_so(tmp_path):
    comparison = pair(tmp_path, {"portable": True}, dropouts(0.1))
    assert comparison.passed
    assert "holds no dropout rates, so they were not compared" in comparison.warnings[0]


def test_an_optimizer_that_the_reference_never_reached_is_no_fault(tmp_path):
    longer = record(tmp_path / "b", RUN | {12: {"initial_w": A, "weight_w": A}})
    comparison = compare(record(tmp_path / "a", RUN), longer)
    assert comparison.passed
    assert comparison.warnings == ("only the candidate has step 12: record the reference again",)


def test_an_update_that_one_scaler_skips_parts_the_runs(tmp_path):
    first = pair(tmp_path, {"skipped_steps": [0]}, {"skipped_steps": [0, 1]}).first_divergence
    assert (first.kind, first.step) == ("loss_scale", 1)


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({"planned_steps": 5000, "epoch_starts": [0]}, "of at least 5,000. No epoch boundary"),
        ({"epoch_starts": [0, 1, 2]}, "unknown length. The run crossed into epoch 2"),
        ({"stopped": False}, "2 of the 2 steps of the whole training. The loop does not show"),
        (
            {"idle_optimizers": [{"source": {"file": "t.py", "line": 4}}]},
            "Not compared: the optimizer at t.py:4, which took no step in the first 2",
        ),
    ],
)
def test_a_pass_says_how_much_it_covers(tmp_path, facts, expected):
    assert expected in text(pair(tmp_path, facts, facts))
