"""What rounding explains, and what it does not."""

import numpy as np
import pytest

from porter.compare.api import compare
from tests.compare.runs import A, B, C, blurred, named
from tests.compare.test_verdicts import CNN, changed
from tests.dumps.writers import bfloat16, write_plain, write_recording


@pytest.fixture
def judge(tmp_path):
    def judge(reference, changes, **options):
        candidate = write_plain(tmp_path / "b", reference | changes)
        return compare(write_plain(tmp_path / "a", reference), candidate, **options)

    return judge


@pytest.mark.parametrize(
    ("gradient", "passes"),
    [(blurred(B, 0.15), True), (0.85 * B, False), (0 * B, False), (-B, False), (C, False)],
    ids=["flipped gates", "scaled", "dropped", "negated", "unrelated"],
)
def test_a_half_precision_gradient_may_be_blurred_but_not_scaled(judge, gradient, passes):
    changes = {"fc": bfloat16(A), "grad_fc_kernel": gradient}
    assert judge({"fc": A, "grad_fc_kernel": B}, changes).passed == passes


def test_a_number_is_never_widened(judge):
    changes = {"fc": bfloat16(A), "grad_fc_kernel": blurred(B, 0.15)}
    first = judge({"fc": A, "grad_fc_kernel": B}, changes, tolerance=0.05).first_divergence
    assert (first.name, first.tolerance) == ("grad_fc_kernel", 0.05)


def test_float32_flips_no_gates_in_a_small_model(judge):
    changes = {"fc": blurred(A, 1e-7), "grad_fc_kernel": blurred(B, 3e-4)}
    assert named(judge({"fc": A, "grad_fc_kernel": B}, changes), "fail") == ["grad_fc_kernel"]


def test_a_factor_does_not_hide_under_the_bfloat16_tolerance(judge):
    changes = {"conv": bfloat16(A), "norm": bfloat16(0.98 * B)}
    assert named(judge({"conv": A, "norm": B}, changes), "fail") == ["norm"]


@pytest.mark.parametrize(("others", "failed"), [(0.02, []), (0, ["grad_fc_bias"])])
def test_an_error_along_a_few_large_elements_is_a_factor_only_if_it_is_exact(judge, others, failed):
    bias = np.array([1, -0.7, 0.1, 0.1, -0.1, 0.1, 0.05, 0.02], "f4")
    changes = {
        "fc": A.astype("f2"),
        "grad_fc_bias": 1.05 * bias + others * np.eye(8, dtype="f4")[7],
    }
    assert named(judge({"fc": A, "grad_fc_bias": bias}, changes), "fail") == failed


def test_gradients_go_backwards_and_the_data_comes_first(judge):
    names = ["one", "two", "grad_one_kernel", "grad_two_kernel", "input"]
    order = [tensor.name for tensor in judge(dict.fromkeys(names, A), {}).tensors]
    assert order == ["input", "one", "two", "grad_two_kernel", "grad_one_kernel"]


def test_an_error_is_traced_to_where_it_arose(judge):
    changes = {"a": blurred(A, 1e-7), "b": blurred(B, 7e-5), "c": blurred(C, 3e-4)}
    comparison = judge({"a": A, "b": B, "c": C}, changes)
    assert [tensor.origin for tensor in comparison.tensors] == [None, "added", "inherited"]


def test_inputs_tell_two_branches_apart(tmp_path):
    def record(side, factor):
        steps = {0: {"root": A, "left": factor * B, "right": factor * C}}
        return write_recording(tmp_path / side, steps, entry={"inputs": ["root"]})

    comparison = compare(record("a", 1), record("b", 2))
    assert [tensor.origin for tensor in comparison.tensors] == [None, "added", "added"]


def test_the_first_nan_is_named_beside_the_first_divergence(judge):
    changes = {"a": 2 * A, "b": changed(B, 0, np.nan), "c": C * np.nan}
    comparison = judge({"a": A, "b": B, "c": C}, changes)
    assert (comparison.first_divergence.name, comparison.first_nan.name) == ("a", "b")
    assert [tensor.origin for tensor in comparison.tensors] == ["added", "added", "inherited"]


@pytest.mark.parametrize(
    ("run", "tolerance", "suggested"),
    [
        ("keras3", "exact", "float32"),
        ("mixed-float16", "float32", "float16"),
        ("mixed-bfloat16", "float16", "bfloat16"),
        ("tanh-gelu", None, None),
        ("batchnorm-epsilon", None, None),
        ("halved-gradient", None, None),
    ],
)
def test_a_preset_is_suggested_only_for_reduced_precision(run, tolerance, suggested):
    comparison = compare(CNN / "reference", CNN / run, tolerance=tolerance)
    assert (comparison.verdict, comparison.suggested_tolerance) == ("fail", suggested)


def test_float16_arithmetic_is_recognized_in_float32_files(judge):
    assert judge({"a": A}, {"a": A.astype("f2").astype("f4")}).suggested_tolerance == "float16"


@pytest.mark.parametrize(
    ("values", "passes"), [(3 * A, True), (blurred(A, 0.1), True), (blurred(A, 0.2), False)]
)
def test_the_vendor_preset_is_a_cosine(judge, values, passes):
    assert judge({"a": A}, {"a": values}, tolerance="vendor").passed == passes


def test_size_one_axes_and_dtypes_get_a_note(judge):
    changes = {"a": A[None], "b": B.astype("f8")}
    comparison = judge({"a": A, "b": B, "c": C}, changes, tolerance="exact")
    shaped, typed, plain = (tensor.note for tensor in comparison.tensors)
    assert comparison.passed
    assert ("(1, 64, 16)" in shaped, "float64" in typed, plain) == (True, True, None)
