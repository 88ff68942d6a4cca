"""Makes single numbers of a tensor's margins. Each changes if two of its elements change places."""

from __future__ import annotations

import functools
import zlib
from typing import Any, Iterable

from ..lazy_modules import np


def checksum(margins: Iterable[Any]) -> int:
    """It is exact, and does not depend on the order of the tensors."""
    return sum(zlib.crc32(it.astype("<u4").tobytes()) for it in margins) % 2**32


def sketch(margins: Any, rows: int) -> tuple[float, float]:
    """A projection that rounding hardly moves, and about how far another batch would move it."""
    values = margins.astype(np.float64)
    values[:rows] /= 128  # The mean of the columns' factors.
    centered = np.concatenate([it - it.mean() for it in (values[:rows], values[rows:])])
    factors = _directions(values.size)
    spread, size = (np.sqrt(np.square(it).sum()) for it in (centered, values))
    return float((centered * factors).sum()), float(spread + size / 256)


@functools.lru_cache(maxsize=256)
def _directions(count: int) -> Any:
    """Numbers between -1 and 1 that look random."""
    odd = np.arange(count, dtype=np.uint32) * np.uint32(2) + np.uint32(1)
    return (odd * odd * odd * np.uint32(0x9E3779B1)).view(np.int32) / 2.0**31
