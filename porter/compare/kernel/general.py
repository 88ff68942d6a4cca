"""Measures a block of any type and any values, in float64 or wider."""

import math

import numpy as np

from porter.compare.metrics import THRESHOLDS, Difference, Magnitude
from porter.dumps.tiled_io import Block

LARGEST_EXACT_INTEGER = 2**53


def measure_block(y: Block, x: Block, size: int) -> Difference:
    """Compare a block of the reference, y, and of the candidate, x, from arrays of `size`."""
    if y.dtype.kind in "SU":
        return Difference(size, differing=count(_as_bytes(y) != _as_bytes(x)))
    finite = np.isfinite(y) & np.isfinite(x)
    if finite.all():
        return _measure_finite(y, x, size)
    part = _measure_finite(y[finite], x[finite], size) if finite.any() else Difference(size)
    if part.differing:
        part.worst = int(np.flatnonzero(finite)[part.worst])
    y_nan, x_nan = np.isnan(y), np.isnan(x)
    part.reference_nans, part.candidate_nans = count(y_nan), count(x_nan)
    part.shared_nans = count(y_nan & x_nan)
    part.reference_infs, part.candidate_infs = count(np.isinf(y)), count(np.isinf(x))
    part.differing_infinities = count(~(finite | y_nan | x_nan) & (y != x))
    return part


def count(mask: Block) -> int:
    return int(np.count_nonzero(mask))


def _measure_finite(stored_y: Block, stored_x: Block, size: int) -> Difference:
    wide = np.result_type(stored_y, stored_x, np.float64)
    y, x = stored_y.astype(wide, copy=False), stored_x.astype(wide, copy=False)
    part = Difference(size, finite=y.size)
    part.reference, y_unit = _magnitude(y, size)
    part.candidate, x_unit = _magnitude(x, size)
    part.cosine = _dot(y_unit, x_unit)
    if too_large_for_floats(stored_y) or too_large_for_floats(stored_x):
        error = np.abs(_subtract_exactly(stored_x, stored_y).astype(wide))
    else:
        error = np.abs(x - y)
    unequal = error != 0
    part.differing = count(unequal)
    if not part.differing:
        return part

    part.worst = int(error.argmax())
    relative = np.where(y == 0, unequal, error / np.abs(y))
    scale = 1
    if np.isinf(error[part.worst]):  # Huge values of opposite signs. Their quarters do subtract.
        scale, quarter = 4, np.abs(x / 4 - y / 4)
        relative = np.where(np.isinf(error), quarter / np.abs(y / 4), relative)
        error, part.worst = quarter, int(quarter.argmax())
    peak, rms = _magnitude(error, size)[0]
    part.error = Magnitude(scale * peak, scale * rms)
    part.mean_error = scale * float((error / size).sum())
    part.max_relative = float(relative.max())
    part.mean_relative = float((relative / size).sum())
    part.beyond = (count(relative >= THRESHOLDS[0]), count(relative >= THRESHOLDS[1]))
    return part


def _magnitude(values: Block, size: int) -> tuple[Magnitude, Block]:
    """The size of `values`, and their direction as a real vector of length 1."""
    peak = np.abs(values).max()
    values = values.view(values.real.dtype)
    if not peak:
        return Magnitude(), values
    scale = np.abs(values).max() if np.isinf(peak) else peak
    unit = values / scale  # So that no square overflows or vanishes.
    length = math.sqrt(_dot(unit, unit))
    unit /= length
    least = math.ulp(0.0)  # What is too small for a Python float is still not zero.
    rms = float(scale * (length / math.sqrt(size)))
    return Magnitude(max(float(peak), least), max(rms, least)), unit


def _dot(left: Block, right: Block) -> float:
    # Unlike `dot`, `einsum` wakes no BLAS threads, which cost more than they save here.
    return float(np.einsum("i,i", left, right))


def too_large_for_floats(block: Block) -> bool:
    if block.dtype.kind not in "iu" or block.itemsize < 8:
        return False
    return max(int(block.max()), -int(block.min())) > LARGEST_EXACT_INTEGER


def _subtract_exactly(x: Block, y: Block) -> Block:
    """x - y, rounded only once, where a side holds integers that float64 would round."""
    (x_high, x_low), (y_high, y_low) = _split(x), _split(y)
    difference: Block = (x_high - y_high) + (x_low - y_low)
    return difference


def _split(block: Block) -> tuple[Block, Block | float]:
    """Two floats whose sum is exactly the value."""
    if block.dtype.kind not in "iu" or block.itemsize < 8:
        return block.astype(np.result_type(block, np.float64)), 0.0
    low = block & block.dtype.type(0x7FF)
    return (block - low).astype(np.float64), low.astype(np.float64)


def _as_bytes(text: Block) -> Block:
    return np.char.encode(text, "utf-8", "surrogatepass") if text.dtype.kind == "U" else text
