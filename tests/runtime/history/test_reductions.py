"""What a history keeps of a tensor, on the host and on a device."""

from pathlib import Path

import numpy as np
import pytest

from porter.runtime.history import statistics
from porter.runtime.history.checksums import checksum, sketch
from porter.runtime.history.overflows import Extremes, OverflowFinder
from tests.support.histories import read_rows
from tests.support.runtimes import runtime_param

SCRIPT = Path(__file__).with_name("device_scenarios.py")
X = np.random.RandomState(0).normal(size=(8, 6)).astype("float32")


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("values", "expected"),
    [([], (0, 0)), ([1, -3], (3, 0)), ([np.nan, -2], (2, 1)), ([np.nan, -np.inf], (np.inf, 2))],
)
def test_extremes_leave_out_nans_and_count_what_is_not_finite(values, expected, dtype):
    assert statistics.extremes(np.array(values, dtype)) == expected


def swapped(array, first, second):
    flat = array.flatten()
    flat[[first, second]] = flat[[second, first]]
    return flat.reshape(array.shape)


def test_a_checksum_changes_whenever_two_elements_change_places():
    pairs = [(first, second) for first in range(X.size) for second in range(first)]
    found = {checksum([statistics.weight(swapped(X, *pair))[0]]) for pair in pairs}
    assert checksum([statistics.weight(X)[0]]) not in found


@pytest.mark.parametrize("batch", [X, np.eye(8, dtype="int32"), np.array(list("abcdefgh"))])
def test_a_batch_in_another_order_has_another_checksum_and_sketch(batch):
    (bits, values, rows, _), (other_bits, other_values, *_) = map(
        statistics.batch, (batch, batch[::-1])
    )
    assert checksum([bits]) != checksum([other_bits])
    assert sketch(values, rows) != sketch(other_values, rows)


def test_rounding_hardly_moves_a_sketch():
    (exact, size), (rounded, _) = (sketch(*statistics.batch(it)[1:3]) for it in (X, X.astype("f2")))
    assert 0 < abs(exact - rounded) < 1e-3 * size


@pytest.mark.parametrize(
    ("role", "is_scaled", "peaks", "first"),
    [
        ("output", False, [9, 65504], 1),
        ("output", False, [9, 65504.5], 1),  # with a bias
        ("output", False, [9, 60000, 65510, 70000], None),  # float32, on its way up
        ("output", False, [9, 65535, 65535], None),  # 16-bit data
        ("output", False, [65504, 65504], None),  # a mask
        ("gradient", False, [9, 65504], 1),
        ("gradient", True, [9, 65504, 40000], None),
        ("gradient", True, [9, 65504, 65504], 2),
    ],
)
def test_saturation_is_told_from_a_value_that_only_comes_near(role, is_scaled, peaks, first):
    finder = OverflowFinder()
    found = [finder.find([Extremes("a", role, it, 0, is_scaled)], False) for it in peaks]
    assert next((step for step, it in enumerate(found) if it), None) == first


@pytest.mark.parametrize(
    ("runtime", "style"),
    [
        runtime_param(runtime, style, id=f"{runtime}-{style}")
        for runtime, style in (
            *((it, "keras") for it in ("tf2new", "tf26")),
            *(("ms", it) for it in ("graph", "pynative")),
        )
    ],
)
def test_the_reductions_for_a_device_give_the_rows_of_the_host(runtime, style, tmp_path, lent):
    for place in ("host", "device"):
        variables = {"PORTER_DUMP_DIR": str(tmp_path / place), "PORTER_STEPS": "0"}
        runtime.run(SCRIPT, style, place, env=lent | variables)
    host, device = (read_rows(tmp_path / place / "rank_0") for place in ("host", "device"))
    assert [bool(row.get("overflow")) for row in host] == [False] * 5 + [True]
    for ours, theirs in zip(host, device, strict=True):
        assert ours.keys() == theirs.keys()
        for key, value in ours.items():
            if key in ("loss", "gradient_norm", "update_norm", "peaks", "batch_sketch"):
                np.testing.assert_allclose(theirs[key], value, rtol=1e-4, err_msg=key)
            else:
                assert theirs[key] == value, key
