"""The Kullback-Leibler divergence, as Huawei's accuracy analyzer defines it for tensors."""

import math
from collections.abc import Iterator

import numpy as np

from porter.compare.kernel.parts import Part, walk
from porter.dumps.npy import StoredArray
from porter.dumps.tiled_io import Block

FLOOR = 2.0**-23


def kl_divergence(reference: StoredArray, candidate: StoredArray) -> float | None:
    """Σ p·ln(p/q), with p from the candidate. None unless there are finite, real values.

    Each side becomes a distribution: it is scaled to run from 0 to 1, raised to at least `FLOOR`,
    and divided by its sum. That takes two passes, the first to find the ranges.
    """
    whole = Part(reference, candidate)
    with np.errstate(all="ignore"):
        low, high = np.full((2, 1), math.inf), np.full((2, 1), -math.inf)
        for sides in _finite_values(whole):
            low = np.minimum(low, sides.min(axis=1, keepdims=True))
            high = np.maximum(high, sides.max(axis=1, keepdims=True))
        if not np.isfinite(low).all():
            return None
        width = np.where(high > low, high - low, 1.0)
        q_sum = p_sum = weighted = 0.0
        for sides in _finite_values(whole):
            q, p = np.maximum((sides - low) / width, FLOOR)
            q_sum += float(q.sum())
            p_sum += float(p.sum())
            weighted += float((p * np.log(p / q)).sum())
    return max(0.0, weighted / p_sum - math.log(p_sum / q_sum))


def _finite_values(part: Part) -> Iterator[Block]:
    """Blocks with a row for each side, halved so that their range cannot overflow."""
    for y, x, _ in walk(part):
        if y.dtype.kind not in "biuf" or x.dtype.kind not in "biuf":
            return
        sides = np.array([y, x], np.float64) / 2
        finite = np.isfinite(sides).all(axis=0)
        if finite.any():
            yield sides if finite.all() else sides[:, finite]
