"""Measures ordinary real numbers, in few passes over buffers that stay in the cache.

Float32 arithmetic is enough for float32 and narrower types: subtraction and division round by
6e-8 at most, and sums are only taken over short rows before they go on in float64. Values that
could break this, by NaN, infinity or extreme size, are declined.

A block is padded to whole rows with zeros on both sides, which change no sum, peak or count.
"""

import math
from typing import Any

import numpy as np

from porter.compare.kernel.general import count, too_large_for_floats
from porter.compare.metrics import THRESHOLDS, Difference, Magnitude
from porter.dumps.npy import BLOCK
from porter.dumps.tiled_io import Block

ROW = 512
SAFE_TO_SQUARE = {4: (1e-15, 1e15), 8: (1e-140, 1e140)}
"""By item size: the peaks whose squares neither overflow nor lose digits."""
FLOAT16_LIMIT = 65536.0


class Buffers:
    """The buffers for one float type. Each thread needs its own."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype
        self._bits = np.dtype(f"i{dtype.itemsize}")
        self._smallest, self._largest = SAFE_TO_SQUARE[dtype.itemsize]
        self._y, self._x, self._error, self._scratch = np.empty((4, BLOCK), dtype)
        self._mask = np.empty(BLOCK, bool)
        self._ones = np.ones(ROW, dtype)

    def holds(self, block: Block) -> bool:
        return np.can_cast(block.dtype, self._dtype) and not too_large_for_floats(block)

    def measure(self, stored_y: Block, stored_x: Block, size: int) -> Difference | None:
        """What `general.measure_block` gives, or None if the values are declined."""
        y, x = self._convert(stored_y, self._y), self._convert(stored_x, self._x)
        error, scratch = self._error[: y.size], self._scratch[: y.size]
        np.abs(np.subtract(x, y, error), error)
        worst = int(error.argmax())  # Or the first NaN.
        error_peak = error.item(worst)
        if not error_peak < math.inf or 0 < error_peak <= self._smallest:
            return None
        x_peak = _peak(np.abs(x, scratch))
        y_peak = _peak(np.abs(y, scratch)) if error_peak else x_peak
        if not (self._can_square(y_peak, stored_y) and self._can_square(x_peak, stored_x)):
            return None
        yy = _dot(y, y)
        reference = Magnitude(y_peak, math.sqrt(yy / size))
        part = Difference(size, False, stored_y.size, 0, reference, reference, cosine=1.0)
        if not error_peak:
            return part

        xx, ee = _dot(x, x), _dot(error, error)
        # The law of cosines saves a pass, if neither side is lost.
        xy = (xx + yy - ee) / 2 if ee < yy / 4 else _dot(x, y)
        part.cosine = xy / math.sqrt(xx) / math.sqrt(yy) if xx and yy else 0.0
        part.differing, part.worst = count(error.view(self._bits)), worst
        part.candidate = Magnitude(x_peak, math.sqrt(xx / size))
        part.error = Magnitude(error_peak, math.sqrt(ee / size))
        part.mean_error = _dot(error, self._ones) / size
        self._set_relative_errors(part, np.divide(error, scratch, scratch), y)
        return part if part.mean_relative < math.inf else None

    def _set_relative_errors(self, part: Difference, relative: Block, y: Block) -> None:
        """Where y is zero and x is not, the relative error counts as 1."""
        mask, peak, ones = self._mask[: y.size], _peak(relative), 0
        if not peak < math.inf:
            # Clear the quotients by zero. Multiplying bits is far faster than assigning by mask.
            bits = relative.view(self._bits)
            np.multiply(bits, np.not_equal(y, 0, mask), bits)
            peak, ones = _peak(relative), part.differing - count(bits)
        near, far = (
            0 if peak < limit / 2 else count(np.greater_equal(relative, limit, mask))
            for limit in THRESHOLDS
        )
        part.max_relative = max(peak, 1.0) if ones else peak
        part.mean_relative = (_dot(relative, self._ones) + ones) / part.size
        part.beyond = near + ones, far + ones

    def _can_square(self, peak: float, stored: Block) -> bool:
        largest = FLOAT16_LIMIT if stored.dtype == np.float16 else self._largest
        return not peak or self._smallest < peak < largest

    def _convert(self, block: Block, buffer: Block) -> Block:
        """The block in the working type, in whole rows."""
        if block.dtype == self._dtype and not block.size % ROW:
            return block
        out = buffer[: block.size + -block.size % ROW]
        if block.dtype == np.float16 and out.itemsize == 4:
            _widen_float16(block, out[: block.size])
        else:
            out[: block.size] = block
        out[block.size :] = 0
        return out


def _peak(values: Block) -> float:
    """The largest value, or NaN. On a small block, `max` takes longer."""
    return float(values[values.argmax()])


def _dot(left: Block, right: Block) -> float:
    """A longer sum would gather rounding error, and wake the threads of BLAS."""
    rows = np.matmul(left.reshape(-1, 1, ROW), right.reshape(-1, ROW, 1))
    return math.fsum(rows.ravel().tolist())


def _widen_float16(block: Block, out: Block) -> None:
    """Several times faster than NumPy's cast. NaN and infinity become `FLOAT16_LIMIT` or more."""
    bits = out.view(np.int32)
    np.copyto(bits, block.view(np.int16))
    bits <<= 13
    bits &= np.int32(~0x7000_0000)  # The copies of the sign, which now lie in the exponent.
    out *= np.float32(2.0**112)  # The difference between the two exponent biases.
