"""Noise is excused only where the recording shows its cause."""

import runpy

import numpy as np
import pytest

from porter import compare
from tests.compare.runs import A, B, C, judge, named, normal, text
from tests.compare.test_verdicts import changed
from tests.support.training import CASES

SIGNS, ZEROS = np.sign(normal(3, 16)), np.zeros(16, "f4")
DRIFT = 5e-4 * normal(7, 16)


def step(number):
    return {
        "conv": A,
        "norm": B,
        "grad_norm_beta": normal(5, 16),
        "grad_conv_kernel": C,
        "grad_conv_bias": 1e-7 * normal(4, 16),
        "weight_conv_kernel": A - 1e-3 * number * np.sign(C),
        "weight_conv_bias": 1e-4 * number * normal(4, 16),
        "weight_norm_beta": 1e-3 * number * SIGNS,
        "weight_norm_moving_mean": 1e-2 * number * normal(6, 16),
    }


RUN = {0: {"initial_conv_kernel": A, "initial_conv_bias": ZEROS, **step(1)}, 1: step(2)}
FIRST = {
    "grad_conv_bias": 1e-7 * normal(7, 16),
    "weight_conv_bias": RUN[0]["weight_conv_bias"] + DRIFT,
}
SECOND = {
    "conv": A + DRIFT,
    "grad_conv_bias": 1e-7 * normal(8, 16),
    "weight_conv_bias": RUN[1]["weight_conv_bias"] + 2 * DRIFT,
    "weight_norm_moving_mean": RUN[1]["weight_norm_moving_mean"] + DRIFT / 10,
}


def test_what_a_bias_before_a_normalization_drives_is_not_blamed(tmp_path):
    comparison = judge(tmp_path, RUN, {0: FIRST, 1: SECOND})
    assert comparison.passed
    assert named(comparison, "negligible") == [*FIRST, *SECOND]


def test_without_the_normalization_it_is_a_fault(tmp_path):
    run = {0: {name: it for name, it in RUN[0].items() if "norm" not in name}}
    assert judge(tmp_path, run, {0: FIRST}).first_divergence.name == "grad_conv_bias"


def test_no_drift_excuses_the_first_step(tmp_path):
    comparison = judge(tmp_path, RUN, {0: FIRST | {"conv": A + DRIFT}, 1: SECOND})
    assert (named(comparison, "fail"), comparison.suggested_tolerance) == (["conv"], None)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("conv", 1.01 * A),
        ("conv", C),
        ("norm", B + DRIFT),
        ("weight_conv_bias", SIGNS),
        ("weight_norm_moving_mean", 2 * RUN[1]["weight_norm_moving_mean"]),
        ("weight_norm_beta", 2.1e-3 * SIGNS),
        ("grad_conv_bias", -RUN[1]["grad_conv_bias"]),
        ("grad_conv_bias", 0.01 * SIGNS),
    ],
)
def test_noise_hides_no_fault(tmp_path, name, values):
    assert name in named(judge(tmp_path, RUN, {0: FIRST, 1: SECOND | {name: values}}), "fail")


def test_nothing_is_noise_in_an_exact_comparison(tmp_path):
    first = judge(tmp_path, RUN, {0: FIRST}, tolerance="exact").first_divergence
    assert (first.name, first.kind) == ("grad_conv_bias", "noise")


@pytest.mark.parametrize("tiny", [-C, 0 * C, 2 * C, A, changed(C, 5, 9)])
def test_small_values_are_not_noise(tmp_path, tiny):
    comparison = judge(tmp_path, {0: {"tiny": 1e-9 * C, "norm": B}}, {0: {"tiny": 1e-9 * tiny}})
    assert named(comparison, "fail") == ["tiny"]


@pytest.mark.parametrize("later", ["softmax", "attn_mask", "norm"])
@pytest.mark.parametrize("factor", [-1, 9.5, 0])
def test_a_small_scalar_far_from_a_normalization_is_not_noise(tmp_path, later, factor):
    run = {
        0: {"gate": A, "fc": B, later: C, "grad_fc_kernel": A, "grad_gate_bias": np.float32(5e-6)}
    }
    assert named(
        judge(tmp_path, run, {0: {"grad_gate_bias": np.float32(5e-6 * factor)}}), "fail"
    ) == ["grad_gate_bias"]


def test_the_pairs_that_look_like_noise_all_fail(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(CASES / "verdicts" / "make-excused-pairs.py"))
    firsts = {
        it.name: compare(it / "ref", it / "cand").first_divergence for it in tmp_path.iterdir()
    }
    assert {pair: first and first.name for pair, first in firsts.items()} == {
        "lr_x10": "learning_rate",
        "lr_negated": "learning_rate",
        "transposed_grad": "grad_emb_kernel",
        "loss": "loss",
        "masked": "masked_scores",
    }


@pytest.mark.parametrize("mask", [-1e4, -1e9, -(2.0**32), np.finfo("f4").min, 1e9, -np.inf])
@pytest.mark.parametrize(("factor", "passes"), [(1 + 1e-6, True), (1.01, False)])
def test_scores_are_judged_apart_from_their_mask(tmp_path, mask, factor, passes):
    ours, theirs = (np.where(B > 0, np.float32(mask), it) for it in (A, A * np.float32(factor)))
    assert judge(tmp_path, {0: {"scores": ours}}, {0: {"scores": theirs}}).passed == passes


@pytest.mark.parametrize(
    ("factor", "status"), [(8 / 7, "negligible"), (1.5, "fail"), (0.0, "fail"), (None, "fail")]
)
def test_bessels_correction_is_all_that_a_moving_variance_may_differ_by(tmp_path, factor, status):
    start, added = np.ones(16, "f4"), 0.01 * (1.5 + np.abs(normal(1, 16)))
    name = "weight_norm_moving_variance"
    run = {0: {"initial_norm_moving_variance": start, "norm": A[:8], name: 0.99 * start + added}}
    variance = start if factor is None else 0.99 * start + factor * added
    facts = {"norm": {"attributes": {"momentum": 0.99}}}
    assert named(judge(tmp_path, run, {0: {name: variance}}, facts), status) == [name]


OVERFLOWED = {
    0: {"initial_w": A, "loss": 2.0, "grad_v": C, "grad_w": changed(B, 0, np.nan), "weight_w": A}
}


def test_a_step_that_both_scalers_skip_is_no_fault(tmp_path):
    comparison = judge(tmp_path, OVERFLOWED, {0: {"grad_w": B * np.inf}})
    assert (comparison.passed, comparison.first_nan) == (True, None)
    assert "Both loss scalers skipped the update in step 0" in text(comparison)


@pytest.mark.parametrize(
    "changes", [{"grad_w": B}, {"weight_w": A * np.nan}, {"loss": 3.0}, {"grad_v": -C}]
)
def test_an_overflow_is_excused_only_if_both_runs_absorb_it(tmp_path, changes):
    assert not judge(tmp_path, OVERFLOWED, {0: changes})


def test_weights_that_moved_were_not_skipped(tmp_path):
    assert not judge(tmp_path, {0: OVERFLOWED[0] | {"weight_w": A - B}}, {})
