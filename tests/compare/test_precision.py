"""What a half type loosens, and when a coarser tolerance is suggested."""

import numpy as np
import pytest

from tests.compare.runs import A, B, C, after, blurred, judge, named, normal, text, through_float16

BRANCHES = {"left": after("batch_x"), "right": after("batch_x"), "head": after("left")}
RUN = {0: {"batch_x": A, "left": B, "right": C, "head": A}}


def test_a_half_type_loosens_only_what_is_computed_from_it(tmp_path):
    changes = {"left": B.astype("f2"), "right": blurred(C, 1e-3), "head": blurred(A, 1e-3)}
    comparison = judge(tmp_path, RUN, {0: changes}, BRANCHES)
    assert named(comparison, "fail") == ["right"]
    assert "Rounding to float16 begins at left (step 0, output), at train.py:11" in text(comparison)


def test_without_a_graph_it_loosens_only_what_follows(tmp_path):
    changes = {"left": blurred(B, 1e-3), "right": C.astype("f2"), "head": blurred(A, 1e-3)}
    assert named(judge(tmp_path, RUN, {0: changes}), "fail") == ["left"]


def test_a_layer_may_say_that_it_computed_in_a_half_type(tmp_path):
    facts = {"left": after("batch_x", half="bfloat16")}
    comparison = judge(tmp_path, RUN, {0: {"left": blurred(B, 4e-3)}}, BRANCHES, facts)
    assert (comparison.passed, comparison.preset, comparison.rounding) == (
        True,
        "bfloat16",
        "bfloat16",
    )


@pytest.mark.parametrize("name", ["fc", "grad_fc_kernel"])
def test_an_input_that_is_fed_as_float16_loosens_nothing(tmp_path, name):
    run = {0: {"batch_x": A.astype("f2"), "flat": A.astype("f2"), "fc": B, "grad_fc_kernel": C}}
    comparison = judge(tmp_path, run, {0: {name: blurred(run[0][name], 3e-3)}})
    assert (named(comparison, "fail"), comparison.tolerance) == ([name], 1e-4)
    assert comparison.first_rounding is None


def test_smoothed_labels_are_not_rounded_ones(tmp_path):
    labels = (A > 1).astype("f4")
    comparison = judge(tmp_path, {0: {"batch_y": 0.995 * labels + 0.001}}, {0: {"batch_y": labels}})
    assert (comparison.verdict, comparison.suggested_tolerance) == ("fail", None)


def test_an_equal_forward_pass_in_float16_still_rounds_its_gradients(tmp_path):
    run = {0: {"fc": A.astype("f2"), "grad_fc_kernel": C}}
    assert judge(tmp_path, run, {0: {"grad_fc_kernel": blurred(C, 1e-3)}})


NET = {0: {"dense": A, "dense_1": B, "dense_2": C, "grad_dense_kernel": A}}
ROUNDED = {name: blurred(values, 4e-4) for name, values in NET[0].items()}


def test_matmuls_that_round_unasked_get_a_suggestion_that_holds(tmp_path):
    comparison = judge(tmp_path / "default", NET, {0: ROUNDED})
    assert (comparison.verdict, comparison.suggested_tolerance) == ("fail", "float16")
    assert judge(tmp_path / "advised", NET, {0: ROUNDED}, tolerance="float16")


@pytest.mark.parametrize(
    "changes",
    [
        {name: ROUNDED[name] for name in ("dense_1", "dense_2")},
        {name: blurred(values, 4e-3) for name, values in NET[0].items()},
        ROUNDED | {"grad_dense_kernel": blurred(A, 0.03)},
        ROUNDED | {"dense": A * np.float32(1.0004)},
        ROUNDED | {"dense": A + 4e-4 * normal(5, 16)},
        ROUNDED | {"dense": np.where(A < 0, A * np.float32(1.001), A)},
    ],
    ids=[
        "one matmul is exact",
        "only of the size of bfloat16",
        "no flip",
        "factor",
        "offset",
        "slope",
    ],
)
def test_a_float32_fault_gets_no_suggestion(tmp_path, changes):
    comparison = judge(tmp_path, NET, {0: changes})
    assert (comparison.verdict, comparison.suggested_tolerance) == ("fail", None)


@pytest.mark.parametrize("onset", [ROUNDED["dense"], through_float16(A), A.astype("f2")])
@pytest.mark.parametrize(
    ("name", "values"),
    [("dense_2", blurred(C, 0.3)), ("dense_2", 1.005 * C), ("grad_dense_kernel", 0.9 * A)],
)
def test_under_rounding_the_headline_is_where_the_error_leaps(tmp_path, onset, name, values):
    comparison = judge(tmp_path, NET, {0: ROUNDED | {"dense": onset, name: values}})
    assert (comparison.first_divergence.name, comparison.first_rounding.name) == (name, "dense")
    assert comparison.suggested_tolerance is None


def test_a_leap_under_the_tolerance_is_never_passed_in_silence(tmp_path):
    changes = ROUNDED | {"dense_2": blurred(C, 6e-3)}
    unasked = judge(tmp_path / "unasked", NET, {0: changes})
    assert (unasked.first_divergence.name, unasked.suggested_tolerance) == ("dense_2", None)
    declared = judge(tmp_path / "declared", NET, {0: changes | {"dense": A.astype("f2")}})
    assert declared.passed
    assert "the error leaps to 0.006" in declared.warnings[0]


def test_an_error_that_grows_gradually_is_one_that_cannot_be_told(tmp_path):
    run = {0: {f"layer{depth}": A for depth in range(8)}}
    changes = {name: blurred(A, 3e-4 * 3**depth).astype("f2") for depth, name in enumerate(run[0])}
    comparison = judge(tmp_path, run, {0: changes})
    assert (comparison.first_divergence.name, comparison.suggested_tolerance) == ("layer7", None)
    assert "porter cannot tell a fault from rounding here" in text(comparison)
