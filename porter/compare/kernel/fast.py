"""Measures ordinary real numbers, in few passes over buffers that stay in the cache.

Float32 arithmetic is enough for float32 and narrower types: subtraction and division round by
6e-8 at most, and sums are only taken over short rows before they go on in float64. Values that
could break this, by NaN, infinity or extreme size, are declined.

A block is cut into segments, so that many small tensors can share each pass. Each segment is
padded to whole rows with zeros on both sides, which change no sum, peak or count.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from porter.compare.kernel.general import count, too_large_for_floats
from porter.compare.metrics import THRESHOLDS, Difference, Magnitude
from porter.dumps.npy import BLOCK, aligned
from porter.dumps.tiled_io import Block

ROW = 512
SAFE_TO_SQUARE = {4: (1e-15, 1e15), 8: (1e-140, 1e140)}
"""By item size: the peaks whose squares neither overflow nor lose digits."""
FLOAT16_LIMIT = 65536.0


class Segment(NamedTuple):
    """A run of one pair's values within a block."""

    start: int
    length: int
    size: int
    """Of the whole tensor."""


def padded(length: int) -> int:
    return length + -length % ROW


class _Totals:
    """Reduces a block to one number for each segment."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self.slices = [slice(start, start + length) for start, length, _ in segments]
        self._starts = np.array([segment.start for segment in segments])
        self._first_rows = self._starts // ROW

    def peaks(self, values: Block) -> list[float]:
        totals: list[float] = np.maximum.reduceat(values, self._starts).tolist()
        return totals

    def counts(self, values: Block) -> list[int]:
        return [count(values[segment]) for segment in self.slices]

    def dots(self, left: Block, right: Block) -> list[float]:
        totals: list[float] = np.add.reduceat(_row_dots(left, right), self._first_rows).tolist()
        return totals


class Buffers:
    """The buffers for one float type. Each thread needs its own."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype
        self._bits = np.dtype(f"i{dtype.itemsize}")
        self._smallest, self._largest = SAFE_TO_SQUARE[dtype.itemsize]
        self._y, self._x, self._error, self._relative = (aligned(BLOCK, dtype) for _ in range(4))
        self._mask = np.empty(BLOCK, bool)
        self._ones = np.ones(ROW, dtype)

    def holds(self, block: Block) -> bool:
        return np.can_cast(block.dtype, self._dtype) and not too_large_for_floats(block)

    def measure(
        self, stored_y: Block, stored_x: Block, segments: Sequence[Segment]
    ) -> list[Difference | None]:
        """For each segment, what `general.measure_block` gives, or None if it is declined."""
        totals = _Totals(segments)
        y, x = self._convert(stored_y, self._y), self._convert(stored_x, self._x)
        error, relative = self._error[: y.size], self._relative[: y.size]
        np.abs(np.subtract(x, y, error), error)
        worst = [int(error[segment].argmax()) for segment in totals.slices]  # Or the first NaN.
        error_peaks = [error.item(s.start + at) for s, at in zip(segments, worst, strict=True)]
        if not any(peak < math.inf for peak in error_peaks):
            return [None] * len(segments)
        y_peaks, yy = totals.peaks(np.abs(y, relative)), totals.dots(y, y)
        if any(error_peaks):
            xx, ee = totals.dots(x, x), totals.dots(error, error)
            error_sums = totals.dots(error, self._ones)
            differing = totals.counts(error.view(self._bits))
            spreads = self._spreads(np.divide(error, relative, relative), y, differing, totals)
            x_peaks = totals.peaks(np.abs(x, relative))
        else:
            x_peaks = y_peaks

        y_limit, x_limit = self._limit(stored_y), self._limit(stored_x)
        parts: list[Difference | None] = []
        for i, (start, length, size) in enumerate(segments):
            y_peak, x_peak, error_peak = y_peaks[i], x_peaks[i], error_peaks[i]
            if not (
                (self._smallest < y_peak < y_limit or not y_peak)
                and (self._smallest < x_peak < x_limit or not x_peak)
                and (self._smallest < error_peak or not error_peak)
            ):
                parts.append(None)
                continue
            reference = Magnitude(y_peak, math.sqrt(yy[i] / size))
            part = Difference(size, False, length, 0, reference, reference, cosine=1.0)
            if error_peak:
                part.differing, part.worst = differing[i], worst[i]
                part.candidate = Magnitude(x_peak, math.sqrt(xx[i] / size))
                part.error = Magnitude(error_peak, math.sqrt(ee[i] / size))
                part.mean_error = error_sums[i] / size
                part.max_relative, relative_sum, part.beyond = spreads[i]
                part.mean_relative = relative_sum / size
                if ee[i] < yy[i] / 4:  # The law of cosines saves a pass, if neither side is lost.
                    xy = (xx[i] + yy[i] - ee[i]) / 2
                else:
                    rows = slice(start, start + padded(length))
                    xy = float(_row_dots(x[rows], y[rows]).sum())
                part.cosine = xy / math.sqrt(xx[i]) / math.sqrt(yy[i]) if xx[i] and yy[i] else 0.0
            parts.append(part if part.mean_relative < math.inf else None)
        return parts

    def _spreads(
        self, relative: Block, y: Block, differing: list[int], totals: _Totals
    ) -> list[tuple[float, float, tuple[int, int]]]:
        """Each segment's largest relative error, their sum, and how many reach each threshold."""
        mask = self._mask[: y.size]
        peaks = totals.peaks(relative)
        off_zero = none = [0] * len(peaks)
        if not sum(peaks) < math.inf:
            # Clear the quotients by zero. Multiplying bits is far faster than assigning by mask.
            bits = relative.view(self._bits)
            np.multiply(bits, np.not_equal(y, 0, mask), bits)
            peaks = totals.peaks(relative)
            off_zero = [n - m for n, m in zip(differing, totals.counts(bits), strict=True)]
        near, far = (
            none
            if all(peak < limit / 2 for peak in peaks)
            else totals.counts(np.greater_equal(relative, limit, mask))
            for limit in THRESHOLDS
        )
        sums = totals.dots(relative, self._ones)
        return [
            (max(peak, 1.0) if ones else peak, total + ones, (first + ones, second + ones))
            for peak, total, first, second, ones in zip(
                peaks, sums, near, far, off_zero, strict=True
            )
        ]

    def _limit(self, stored: Block) -> float:
        return FLOAT16_LIMIT if stored.dtype == np.float16 else self._largest

    def _convert(self, block: Block, buffer: Block) -> Block:
        """The block in the working type, in whole rows."""
        if block.dtype == self._dtype and not block.size % ROW:
            return block
        out = buffer[: padded(block.size)]
        if block.dtype == np.float16 and out.itemsize == 4:
            _widen_float16(block, out[: block.size])
        else:
            out[: block.size] = block
        out[block.size :] = 0
        return out


def _row_dots(left: Block, right: Block) -> Block:
    """A longer sum would gather rounding error, and wake the threads of BLAS."""
    rows: Block = np.matmul(left.reshape(-1, 1, ROW), right.reshape(-1, ROW, 1))
    return rows.ravel().astype(np.float64)


def _widen_float16(block: Block, out: Block) -> None:
    """Several times faster than NumPy's cast. NaN and infinity become `FLOAT16_LIMIT` or more."""
    bits = out.view(np.int32)
    np.copyto(bits, block.view(np.int16))
    bits <<= 13
    bits &= np.int32(~0x7000_0000)  # The copies of the sign, which now lie in the exponent.
    out *= np.float32(2.0**112)  # The difference between the two exponent biases.
