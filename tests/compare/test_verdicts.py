import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from porter.compare.api import compare
from porter.errors import PorterError
from tests.dumps.writers import bfloat16, save

CNN = Path(__file__).parents[2] / "fixtures" / "dumps" / "keras-cnn"
Y = np.random.default_rng(0).uniform(-0.27, 0.27, (16, 8)).astype("f4")
ONES = np.ones(200_000, "f4")


def changed(values, index, value):
    values = values.copy()
    values.flat[index] = value
    return values


@pytest.fixture
def judge(tmp_path):
    def judge(reference, candidate, **options):
        files = save(tmp_path / "y.npy", reference), save(tmp_path / "x.npy", candidate)
        (result,) = compare(*files, **options).tensors
        return result

    return judge


FAULTS = {
    "negated": (Y, -Y, "relative L2 error 2,"),
    "doubled": (Y, 2 * Y, "relative L2 error 1,"),
    "zeroed": (Y, 0 * Y, "relative L2 error 1,"),
    "zero reference": (0 * Y, Y, "all zeros in the reference"),
    "tiny and negated": (Y * 1e-30, Y * -1e-30, "relative L2 error 2,"),
    "squares underflow": (np.full(3, 1e-200), np.full(3, 2e-200), "relative L2 error 1,"),
    "squares overflow": (np.full(3, 1e200), np.full(3, 2e200), "relative L2 error 1,"),
    "error overflows": (np.full(3, 1e308), np.full(3, -1e308), "relative L2 error inf"),
    "scalar": (2.0, -5.0, "relative L2 error 3.5,"),
    "one outlier": (ONES, changed(ONES, -1, 1.01), "an element is off by 0.01"),
    "NaN": (Y, changed(Y, 3, np.nan), "NaN values: 1 in the candidate"),
    "NaN on both sides": ([np.nan], [np.nan], "both runs hold NaN"),
    "NaN elsewhere": ([np.nan, 1], [1, np.nan], "1 in the reference, 1 in the candidate"),
    "opposite infinities": ([1, np.inf], [1, -np.inf], "infinities differ in 1 of 2"),
    "overflow": ([1, 7e4], [1, np.inf], "infinities differ"),
    "hidden by an infinity": ([1, np.inf], [2, np.inf], "relative L2 error 1,"),
    "reshaped": (Y, Y.reshape(8, 16), "shape (8, 16), but (16, 8)"),
    "all NaN": (Y, Y * np.nan, "NaN values: 128 in the candidate"),
    "near 1e-6 and negated": (Y * 4e-6, Y * -4e-6, "relative L2 error 2,"),
    "broadcast": (np.ones(3), 1.0, "shape (), but (3,)"),
    "boolean": ([True, False], [True, True], "differs in 1 of 2 elements, by up to 1"),
    "integer": (100000003, 100000004, "differs in its only element, by up to 1"),
    "integer beyond floats": ([2**62], [2**62 + 1], "by up to 1"),
    "unsigned": (np.uint8([0]), np.uint8([1]), "by up to 1"),
    "complex": ([1 + 1j], [1 - 1j], "relative L2 error 1.41"),
    "text": (["a", "b"], ["a", "c"], "differs in 1 of 2 elements"),
    "text and number": (["1"], [1.0], "type float64, but string"),
}

HEALTHY = {
    "large values": (Y * 1e7, Y * 1e7 * (1 + 2e-7)),
    "float16": (Y, Y.astype("f2")),
    "one float16 ulp": (np.float16([300, 500]), np.float16([300.25, 500])),
    "bfloat16": (Y, bfloat16(Y)),
    "big-endian": (Y, Y.astype(">f4")),
    "Fortran order": (Y, np.asfortranarray(Y)),
    "matching infinities": ([1, -np.inf], [1, -np.inf]),
    "scalars": (2.0, 2.0),
    "zeros": ([0.0], [-0.0]),
    "empty": (np.zeros((0, 2)), np.zeros((0, 2))),
    "integer widths": (np.int32([1, 2]), np.int64([1, 2])),
    "text and bytes": (["é"], ["é".encode()]),
}


@pytest.mark.parametrize(("reference", "candidate", "reason"), FAULTS.values(), ids=FAULTS)
def test_a_fault_fails_with_its_reason(judge, reference, candidate, reason):
    result = judge(reference, candidate)
    assert result.status == "fail"
    assert reason in result.reason


@pytest.mark.parametrize(("reference", "candidate"), HEALTHY.values(), ids=HEALTHY)
def test_a_healthy_pair_passes(judge, reference, candidate):
    assert judge(reference, candidate).status == "pass"


@pytest.mark.parametrize(
    ("tolerance", "passes", "fails"),
    [
        ("exact", 0, 3e-16),
        ("float32", 9e-5, 1.1e-4),
        ("float16", 9e-3, 1.1e-2),
        ("bfloat16", 4.9e-2, 5.1e-2),
        ("1e-3", 9e-4, 1.1e-3),
        (0.5, 0.49, 0.51),
    ],
)
def test_the_tolerance_is_a_preset_or_a_number(judge, tolerance, passes, fails):
    assert judge(1.0, 1.0 + passes, tolerance=tolerance).status == "pass"
    assert judge(1.0, 1.0 + fails, tolerance=tolerance).status == "fail"


@pytest.mark.parametrize("tolerance", ["half", "", "nan", "inf", -1])
def test_any_other_tolerance_is_refused(judge, tolerance):
    with pytest.raises(PorterError, match="one of exact, float32"):
        judge(1.0, 1.0, tolerance=tolerance)


@pytest.mark.parametrize("seed", range(8))
def test_metrics_agree_with_float64(judge, seed):
    rng = np.random.default_rng(seed)
    y = (rng.normal(size=rng.integers(1, 200_000)) * 10.0 ** rng.integers(-30, 30)).astype("f4")
    x = (y * rng.normal(1, 10.0 ** rng.integers(-7, 0), y.size)).astype("f4")
    error = x.astype("f8") - y
    metrics = judge(y, x).metrics
    assert metrics.relative_l2 == pytest.approx(
        np.linalg.norm(error) / np.linalg.norm(y.astype("f8")), rel=1e-6, abs=0
    )
    assert metrics.max_abs_error == np.abs(error).max()
    assert metrics.differing == np.count_nonzero(error)


def test_a_large_tensor_is_never_held_whole(judge):
    judge(1.0, 1.0)  # Leaves imports out of the count.
    reference = np.ones(8_000_000, "f4")
    candidate = changed(reference, -1, 2)
    tracemalloc.start()
    try:
        assert judge(reference, candidate).metrics.differing == 1
        assert tracemalloc.get_traced_memory()[1] < reference.nbytes / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("run", ["keras3", "mixed-float16", "mixed-bfloat16"])
def test_healthy_real_runs_pass(run):
    comparison = compare(CNN / "reference", CNN / run)
    assert comparison.verdict == "pass"
    excused = {tensor.name for tensor in comparison.tensors if tensor.status != "pass"}
    assert excused - {"weight_norm_moving_variance"} == {"grad_stem_bias", "weight_stem_bias"}


@pytest.mark.parametrize(
    ("run", "culprit"),
    [
        ("tanh-gelu", "gelu"),
        ("batchnorm-epsilon", "norm"),
        ("halved-gradient", "grad_hidden_kernel"),
    ],
)
def test_real_faults_are_placed(run, culprit):
    first = compare(CNN / "reference", CNN / run).first_divergence
    assert (first.name, first.step) == (culprit, 0)
