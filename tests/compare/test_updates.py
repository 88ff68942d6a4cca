"""A weight is judged by how it moved."""

import numpy as np
import pytest

from tests.compare.runs import A, B, C, blurred, judge, named, normal, text

STEP = 2e-5 * np.sign(B)
RUN = {0: {"initial_w": A, "fc": C, "grad_w": B, "weight_w": A - STEP}}
HALF = {"fc": C.astype("f2")}


@pytest.mark.parametrize("precision", [{}, HALF], ids=["float32", "float16"])
@pytest.mark.parametrize(
    ("factor", "cause"),
    [(0, "did not move"), (-1, "update is -1 times"), (1.5, "update is 1.5 times")],
)
def test_a_wrong_update_fails_however_small_it_is(tmp_path, precision, factor, cause):
    changes = {"weight_w": A - factor * STEP, **precision}
    first = judge(tmp_path, RUN, {0: changes}).first_divergence
    assert (first.name, first.kind) == ("weight_w", "update")
    assert first.metrics.relative_l2 < 1e-4 < first.update_error
    assert cause in first.cause


def test_a_weight_that_should_be_frozen_may_not_move(tmp_path):
    first = judge(
        tmp_path, {0: {"initial_w": A, "weight_w": A}}, {0: {"weight_w": A - STEP}}
    ).first_divergence
    assert first.cause == "the reference's weight did not move"


def test_the_last_bit_of_a_weight_is_no_error_of_its_update(tmp_path):
    assert judge(tmp_path, RUN, {0: {"weight_w": np.nextafter(A - STEP, np.float32(9))}})


def test_a_full_step_the_other_way_is_explained_only_by_its_own_gradient(tmp_path):
    gradient = B.copy()
    gradient[0] = 1e-8
    run = {0: RUN[0] | {"grad_w": gradient, "weight_w": A - 1e-3 * np.sign(gradient)}}
    for row, passes in ((0, True), (1, False)):
        flipped, direction = gradient.copy(), np.sign(gradient)
        flipped[0] *= -1
        direction[0] *= -1
        direction[row] = -np.sign(gradient[row])
        if row:
            direction[1:] *= -1
        changes = {"grad_w": flipped, "weight_w": A - 1e-3 * direction}
        assert judge(tmp_path / str(row), run, {0: changes}).passed == passes


def test_a_gradient_that_fails_excuses_no_update(tmp_path):
    changes = {"grad_w": -B, "weight_w": A + STEP}
    failures = [
        (it.name, it.origin) for it in judge(tmp_path, RUN, {0: changes}).tensors if it.origin
    ]
    assert failures == [("grad_w", "added"), ("weight_w", "inherited")]


def test_an_update_covers_the_steps_since_the_last_dump(tmp_path):
    run = RUN | {9: {"fc": C, "grad_w": B, "weight_w": A - 10 * STEP}}
    comparison = judge(tmp_path, run, {9: {"weight_w": A - 5 * STEP}})
    assert (named(comparison, "fail"), comparison.first_divergence.step) == (["weight_w"], 9)
    assert "try --steps 1-8, for which a stored reference must be recorded again" in text(
        comparison
    )


@pytest.mark.parametrize("tolerance", [None, 1e-3])
def test_a_fault_between_the_dumped_steps_does_not_excuse_itself(tmp_path, tolerance):
    run = RUN | {9: {"fc": C, "grad_w": B, "weight_w": A - 0.1 * B}}
    changes = {"fc": blurred(C, 5e-4), "weight_w": A - 0.1 * blurred(B, 0.02)}
    assert named(judge(tmp_path, run, {9: changes}, tolerance=tolerance), "fail") == ["weight_w"]


def test_an_infinity_in_a_weight_hides_no_update(tmp_path):
    start = np.where(B > 2, np.inf, A).astype("f4")
    run = {0: {"initial_w": start, "grad_w": B, "weight_w": start - STEP}}
    assert named(judge(tmp_path, run, {0: {"weight_w": start}}), "fail") == ["weight_w"]


def test_a_pass_says_when_no_update_could_be_seen(tmp_path):
    comparison = judge(tmp_path, {5: {"weight_w": A}}, {5: {"weight_w": A + STEP}})
    assert comparison.passed
    assert "judged by their size" in comparison.warnings[0]


@pytest.mark.parametrize(
    ("key", "value", "fails"),
    [("learning_rate", 3e-5, True), ("beta_2", 0.99, True), ("epsilon", 1e-4, False)],
)
def test_a_setting_of_the_optimizer_fails_before_it_shows(tmp_path, key, value, fails):
    settings = {"learning_rate": 2e-5, "beta_2": 0.999, "epsilon": 1e-8}
    ours, theirs = (
        {"weight_w": {"op": "Adam", "attributes": it}} for it in (settings, settings | {key: value})
    )
    comparison = judge(tmp_path, RUN, {}, ours, theirs)
    assert comparison.passed != fails
    assert (f"{key} is {value} in the candidate" in text(comparison)) == fails


def test_a_learning_rate_that_differs_takes_the_blame_for_the_drift(tmp_path):
    run = RUN | {9: {"fc": C, "grad_w": B, "weight_w": A - 0.5 * B}}
    ours, theirs = ({"weight_w": {"attributes": {"learning_rate": it}}} for it in (0.5, 0.1))
    del run[0]
    comparison = judge(tmp_path, run, {9: {"fc": blurred(C, 0.4), "weight_w": A}}, ours, theirs)
    assert named(comparison, "fail") == ["weight_w", "fc"]


def test_a_weight_that_another_model_has_trained_is_not_initial(tmp_path):
    tiny = np.where(B > 2, 1e-9, B).astype("f4")
    trained, ported = (A - 1e-2 * np.sign(it) for it in (tiny, np.where(B > 2, -1e-9, B)))
    run = {0: {"initial_w": A, "grad_w": tiny, "weight_w": trained}, 1: {"initial_w": trained}}
    changes = {
        0: {"grad_w": np.where(B > 2, -tiny, tiny), "weight_w": ported},
        1: {"initial_w": ported},
    }
    assert judge(tmp_path, run, changes)


def test_a_second_first_step_is_no_missing_weight(tmp_path):
    run = {7: {"fc": C, "weight_w": A}, 8: {"fc": C, "weight_w": A}}
    assert named(judge(tmp_path, run, {8: {"initial_w": A}}), "unpaired") == ["initial_w"]


def test_the_summary_states_the_widest_tolerance(tmp_path):
    changes = {"fc": C.astype("f2"), "grad_w": blurred(B, 0.05)}
    comparison = judge(tmp_path, {0: {"fc": C, "grad_w": B, "loss": normal(0)}}, {0: changes})
    assert comparison.passed
    assert comparison.tolerance < 0.05 < comparison.widest_tolerance
    assert f"tolerance 0.01, at its widest {comparison.widest_tolerance:.2g})" in text(comparison)
