"""What a history keeps of a tensor. An adapter computes the same with its framework's ops.

Each function gives a tuple of numbers and small arrays. A tensor counts as a matrix, with a row for
each index of its first axis. Its margins are the sums of those rows, and then of the columns.
"""

from __future__ import annotations

import math
import zlib
from typing import Any

from ..lazy_modules import np

LARGEST_FLOAT16 = 65504.0


def extremes(array: Any) -> tuple[float, int]:
    """The largest magnitude, apart from NaNs, and the count of elements that are not finite."""
    if not array.size:
        return 0.0, 0
    if array.dtype == np.float16:  # NumPy is slow at it, and the bits are in the same order.
        bits = np.uint16((array.view(np.uint16) & np.uint16(0x7FFF)).max())
        peak = float(bits.view(np.float16))
    else:
        peak = float(np.maximum(array.max(), -array.min()))
    if math.isfinite(peak):
        return peak, 0
    numbers = np.abs(array[~np.isnan(array)])
    return float(numbers.max(initial=0)), array.size - int(np.isfinite(array).sum())


def gradient(array: Any) -> tuple[float, int, float]:
    """Its extremes and its norm. A norm that float16 can hold stands in for the largest value."""
    norm = _norm(array)
    return (norm, 0, norm) if norm < LARGEST_FLOAT16 else (*extremes(array), norm)


def loss(array: Any) -> tuple[float]:
    return (float(array.mean(dtype=np.float64)) if array.size else 0.0,)


def batch(array: Any) -> tuple[Any, Any, int, float]:
    """The margins of its bits and of its values, the number of its rows, and its largest float.

    One-hot rows all have the same sum, so each column counts with a factor of its own.
    """
    if array.dtype.kind in "OSU":
        words = (it if isinstance(it, bytes) else str(it).encode() for it in array.flat)
        array = np.array([zlib.crc32(it) >> 8 for it in words]).reshape(array.shape)
    matrix = _matrix(array)
    factors = column_factors(np.arange(matrix.shape[1], dtype=np.uint32))
    parts = _bits(matrix), matrix.real.astype(np.float32, copy=False)
    bits, values = (
        np.concatenate([np.einsum("ij,j", it, factors.astype(it.dtype)), it.sum(0, it.dtype)])
        for it in parts
    )
    return bits, values, len(matrix), extremes(array)[0] if array.dtype.kind == "f" else 0.0


def column_factors(columns: Any) -> Any:
    """Odd numbers in no order, given the indices."""
    return columns * 74 % 128 + 65


def weight(array: Any, earlier: Any = None) -> tuple[Any, ...]:
    """The margins of its bits, and the norm of its change if the earlier value is known."""
    is_known = earlier is not None and earlier.shape == array.shape
    return (_margins(_bits(array)), *([_norm(array - earlier)] if is_known else []))


def _norm(array: Any) -> float:
    flat = array.reshape(-1).astype(np.promote_types(array.dtype, np.float32), copy=False)
    return math.sqrt(np.einsum("i,i", flat, flat))  # BLAS would start threads of its own.


def _bits(array: Any) -> Any:
    """Numbers count by their value, so that the width of their type does not matter."""
    if array.dtype.kind in "fc":
        return array.real.astype(np.float32, copy=False).view(np.uint32)
    return array.astype(np.uint32)


def _matrix(array: Any) -> Any:
    rows = len(array) if array.ndim else 1
    return array.reshape(rows, array.size // max(rows, 1))


def _margins(array: Any) -> Any:
    matrix = _matrix(array)
    return np.concatenate([matrix.sum(axis, dtype=array.dtype) for axis in (1, 0)])
