"""Measures what the plain values of a pair hide: a weight's update, and scores beside a mask."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from porter.compare.criteria import PRESETS
from porter.compare.kernel.arrays import measure_fastest
from porter.compare.metrics import Difference, ratio
from porter.dumps.npy import StoredArray, UnreadableError
from porter.dumps.tiled_io import Block
from porter.errors import PorterError

Arrays = tuple[StoredArray, StoredArray]


class UpdateDifference(NamedTuple):
    difference: Difference
    """Of the two updates, without what the weight's last bits and the gradient's error explain."""
    explained: float
    """The relative L2 error that the gradient's error is expected to leave in the update."""
    moved: tuple[bool, bool]


def measure_update(
    after: Arrays, before: Arrays | None, gradient: Arrays | None, last_bits: float, steps: int
) -> UpdateDifference:
    """Compare how two weights moved. Without `before`, they are taken to have begun at zero.

    Whatever the optimizer is, an element of an update is only as exact as that of its gradient:
    where rounding flips the sign of a tiny gradient, Adam takes a full step the other way. The
    gradient is that of the last of the `steps`, and answers for its own share of the update.
    """
    size = after[0].size
    total, explained, moved = Difference(size), 0.0, (False, False)
    with np.errstate(all="ignore"):
        for y, x, y0, x0, gy, gx in _blocks(after, before, gradient):
            dy, dx = (np.nan_to_num(it, posinf=0, neginf=0) for it in (y - y0, x - x0))
            moved = moved[0] or bool(dy.any()), moved[1] or bool(dx.any())
            doubt = np.nan_to_num(np.abs(gx - gy) / np.maximum(np.abs(gx), np.abs(gy)), posinf=0)
            is_noise = (gx != gy) & (np.abs(gy) < PRESETS["float32"] * np.abs(gy).mean())
            doubt = np.where(is_noise, 1, doubt / steps) * np.minimum(
                np.maximum(np.abs(dx), np.abs(dy)), np.abs(dy).max()
            )
            slack, error = 2 * doubt + last_bits * np.abs(y), dx - dy
            total.add(measure_fastest(dy, dy + (error - np.clip(error, -slack, slack)), size))
            explained += float(np.square(doubt, dtype=np.float64).sum())
    return UpdateDifference(total, ratio(math.sqrt(explained / size), total.reference.rms), moved)


def measure_unmasked(arrays: Arrays, limit: float) -> Difference:
    """Compare only the elements whose size in the reference is under `limit`."""
    total = Difference(arrays[0].size)
    with np.errstate(all="ignore"):
        for y, x in _blocks(arrays):
            is_kept = np.abs(y) < limit
            total.add(measure_fastest(np.where(is_kept, y, 0), np.where(is_kept, x, 0), total.size))
    return total


def _blocks(*pairs: Arrays | None) -> Iterator[list[Block]]:
    """The matching blocks of each array, in float32 or wider. Zeros stand for a missing pair."""
    streams = [array.blocks() for pair in pairs if pair for array in pair]
    try:
        for blocks in zip(*streams, strict=True):
            wide = (it.astype(np.promote_types(it.dtype, "f4"), copy=False) for it in blocks)
            yield [next(wide) if pair else np.zeros(1, "f4") for pair in pairs for _ in "yx"]
    except UnreadableError as error:  # It could be read a moment ago.
        raise PorterError(f"cannot read {error}") from error
