"""Where a failure is placed, and what is said about it."""

import numpy as np
import pytest

from porter import compare
from tests.compare.runs import A, B, C, after, judge, named, record, text
from tests.compare.test_verdicts import changed

RUN = {0: {"a": A, "b": B}}


def line(number, **facts):
    return {"source": {"file": "train.py", "line": number}, **facts}


@pytest.mark.parametrize(
    ("reference", "candidate", "cause"),
    [
        (B, 8 * B, "the candidate is 8 times the reference's"),
        (B, B * np.float32(1.0005), "the candidate is 1.0005 times the reference's"),
        (B, 0 * B, "the candidate is all zeros"),
        (B, changed(B, 19, 50), "the error lies in one element, at [1, 3]"),
        (B, changed(B, 0, np.inf), "an overflow in the candidate: 1 of 1,024 values are infinite"),
        (changed(B, 0, -np.inf), B, "an overflow in the reference: 1 of 1,024 values are infinite"),
        (B * 1e5, np.clip(B * 1e5, -65504, 65504), "an overflow in the candidate: its values stop"),
        (B, C, None),
    ],
)
def test_a_plain_difference_is_named(tmp_path, reference, candidate, cause):
    first = judge(tmp_path, {0: {"b": reference}}, {0: {"b": candidate}}).first_divergence
    assert first.cause.startswith(cause) if cause else first.cause is None


def test_an_attribute_that_differs_is_named(tmp_path):
    ours, theirs = ({"b": after("a", attributes={"epsilon": it, "axis": 1})} for it in (1e-5, 1e-3))
    first = judge(tmp_path, RUN, {0: {"b": C}}, ours, theirs).first_divergence
    assert first.cause == "epsilon is 0.001 in the candidate, but 1e-05 in the reference"


def test_another_spelling_of_an_attribute_fails_nothing(tmp_path):
    ours = {"b": {"op": "BatchNorm", "attributes": {"axis": -1, "momentum": 0.9}}}
    theirs = {"b": {"op": "mint.BatchNorm", "attributes": {"axis": [3], "momentum": 0.1}}}
    assert judge(tmp_path, RUN, {}, ours, theirs)


def test_equal_nans_are_held_and_do_not_differ(tmp_path):
    comparison = judge(tmp_path, {0: {"a": A, "b": changed(B, 0, np.nan), "c": C * np.nan}}, {})
    assert text(comparison).startswith("FAIL: 2 of 3 tensors hold NaN")
    assert "differ" not in text(comparison)


def test_a_shared_nan_hides_no_difference(tmp_path):
    comparison = judge(
        tmp_path, {0: {"b": changed(B, 0, np.nan)}}, {0: {"b": changed(C, 0, np.nan)}}
    )
    assert comparison.first_divergence.kind == "forward"


def test_an_op_that_was_not_dumped_shares_the_blame(tmp_path):
    facts = {"b": after("a") | {"between": [line(7, op="LeakyRelu")]}}
    comparison = judge(tmp_path, RUN, {0: {"b": C}}, facts)
    assert "between a and b: in LeakyRelu at train.py:7" in text(comparison)


def test_it_takes_the_blame_if_its_attribute_differs(tmp_path):
    ours, theirs = (
        {"b": after("a") | {"between": [line(7, op="LeakyRelu", attributes={"alpha": alpha})]}}
        for alpha in (0.2, 0.21)
    )
    comparison = judge(tmp_path, RUN, {0: {"b": C}}, ours, theirs)
    assert comparison.first_divergence.source.line == 7
    assert "between a and b" in text(comparison)


def test_nothing_is_between_two_layers_that_touch(tmp_path):
    assert "between" not in text(judge(tmp_path, RUN, {0: {"b": C}}, {"b": after("a")}))


def test_a_shared_helper_comes_with_its_callers(tmp_path):
    facts = {"b": {"stack": [{"file": "model.py", "line": 30}, {"file": "train.py", "line": 5}]}}
    expected = "at train.py:11\n    called from model.py:30\n    called from train.py:5\n"
    assert expected in text(judge(tmp_path, RUN, {0: {"b": C}}, facts))


@pytest.mark.parametrize("evidence", ["line_crc", "inputs"])
def test_an_added_op_does_not_shift_the_pairs(tmp_path, evidence):
    def facts(**tensors):
        return {
            name: line(
                len(tensors) * 10 + at, **{evidence: {"line_crc": crc, "inputs": [given]}[evidence]}
            )
            for at, (name, (crc, given)) in enumerate(tensors.items())
        }

    ours = facts(dense=(1, "x"), Reshape=(2, "dense"))
    theirs = facts(Reshape=(3, "x"), dense=(1, "Reshape"), Reshape_1=(2, "dense"))
    reference = record(tmp_path / "a", {0: {"x": A, "dense": B, "Reshape": B}}, ours)
    candidate = record(
        tmp_path / "b", {0: {"x": A, "Reshape": A, "dense": B, "Reshape_1": B}}, theirs
    )
    notes = [(it.name, it.status, it.note) for it in compare(reference, candidate).tensors]
    assert notes[1:] == [
        ("Reshape", "unpaired", None),
        ("dense", "pass", None),
        ("Reshape", "pass", "paired with Reshape_1:0"),
    ]


def test_layers_that_are_all_renumbered_pair_in_order(tmp_path):
    def run(first):
        return {
            0: {
                f"{kind}dense_{first + at}": it
                for kind in ("", "weight_")
                for at, it in enumerate((A, B, C))
            }
        }

    comparison = compare(record(tmp_path / "a", run(1)), record(tmp_path / "b", run(2)))
    assert len(named(comparison, "pass")) == len(comparison.tensors) == 6


def test_an_op_of_another_name_in_the_same_place_is_compared(tmp_path):
    def side(folder, op, values):
        facts = {op: after("a", op=op), "b": after(op)}
        return record(tmp_path / folder, {0: {"a": A, op: values, "b": 2 * values}}, facts)

    first = compare(side("a", "Relu", B), side("b", "Elu", C)).first_divergence
    assert (first.name, first.cause) == ("Relu", "the candidate has Elu, and the reference Relu")


def test_an_op_that_only_the_port_has_is_named(tmp_path):
    reference = record(tmp_path / "a", RUN, {"b": after("a")})
    facts = {"clip": after("a", op="Minimum"), "b": after("clip")}
    candidate = record(tmp_path / "b", {0: {"a": A, "clip": C, "b": C}}, facts)
    assert "between a and b: in Minimum at train.py:11" in text(compare(reference, candidate))


@pytest.mark.parametrize(("item", "failed"), [(B, []), (C, ["batch_x_1"])])
def test_the_parts_of_a_batch_pair_by_their_values(tmp_path, item, failed):
    reference = record(tmp_path / "a", {0: {"batch_x_0": A, "batch_x_1": B}})
    candidate = record(tmp_path / "b", {0: {"batch_x_item": item, "batch_x_user": A}})
    comparison = compare(reference, candidate)
    assert (named(comparison, "fail"), comparison.coverage) == (failed, 1)
