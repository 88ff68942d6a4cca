"""How large the values of a tensor are, in a form that tells what any loss scale would do."""

from typing import Any

import numpy as np

SMALLEST = 2.0**-24
"""The least positive float16. Half of it or less rounds to 0."""
_BLOCK = 1 << 20
# `frexp` gives float64 exponents from -1073 to 1024.
_OFFSET, _BINS = 1080, 2112


class Spectrum:
    """For each power of two, the values just below it. Zeros, infinities and NaNs are left out."""

    def __init__(self, array: Any) -> None:
        self.peak = 0.0
        self.extreme = 0.0
        """The value with that magnitude."""
        self._counts = np.zeros(_BINS)
        self._squares = np.zeros(_BINS)
        flat = np.ravel(array, order="K")
        for start in range(0, flat.size, _BLOCK):
            block = flat[start : start + _BLOCK].astype(np.float64)
            self._add(block[np.isfinite(block) & (block != 0)])
        [used] = np.nonzero(self._counts)
        self._bounds = used - _OFFSET
        self._counts, self._squares = self._counts[used], self._squares[used]

    @property
    def count(self) -> int:
        return int(self._counts.sum())

    def vanishing(self, exponent: int = 0) -> int:
        """How many values would be 0 in float16, once they are multiplied by 2**exponent."""
        return int(self._counts[self._bounds + exponent <= -25].sum())

    def loss(self, exponent: int = 0) -> float:
        """The relative L2 error that subnormal numbers and zeros would then give."""
        bounds = self._bounds + exponent
        subnormal = self._counts[(bounds > -25) & (bounds <= -14)].sum()
        lost = self._squares[bounds <= -25].sum() + subnormal * (SMALLEST / 2.0**exponent) ** 2 / 12
        return float(min(1, np.sqrt(lost / self._squares.sum()))) if self.count else 0.0

    def _add(self, values: Any) -> None:
        if values.size:
            bins = np.frexp(values)[1] + _OFFSET
            with np.errstate(over="ignore"):
                self._squares += np.bincount(bins, np.square(values), _BINS)
            self._counts += np.bincount(bins, minlength=_BINS)
            extreme = float(values[np.abs(values).argmax()])
            self.peak, self.extreme = max((self.peak, self.extreme), (abs(extreme), extreme))
