"""Splits a pair of arrays into parts, and reads a part's two sides in step."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from porter.compare.metrics import unravel
from porter.dumps import tiled_io
from porter.dumps.npy import BLOCK, StoredArray
from porter.dumps.tiled_io import Block

PART = 1 << 24
"""Elements in a part. Parts never depend on the workers, so neither does any sum's rounding."""
BLOCK_BYTES = 2 << 20
"""Bounds a block of long strings."""


class Part(NamedTuple):
    """A share of the work on two arrays of one shape, apart from axes of length 1."""

    reference: StoredArray
    candidate: StoredArray
    number: int = 0
    parts: int = 1


def split(reference: StoredArray, candidate: StoredArray) -> list[Part]:
    parts = max(1, -(-reference.size // PART)) if can_seek(reference, candidate) else 1
    return [Part(reference, candidate, number, parts) for number in range(parts)]


class BlockStart(NamedTuple):
    """Where a block starts: in the whole array or, if there is a box, within that box."""

    start: int
    fortran_order: bool = False
    box: tiled_io.Box | None = None

    def position(self, offset: int, shape: tuple[int, ...]) -> int:
        """The row-major position in the whole array of one of the block's elements."""
        position = self.start + offset
        if self.box:
            inside = unravel(position, tuple(map(len, self.box)))
            index = [indices[step] for indices, step in zip(self.box, inside, strict=True)]
        elif self.fortran_order:
            index = list(reversed(unravel(position, shape[::-1])))
        else:
            return position
        return int(np.ravel_multi_index(index, shape))


def walk(part: Part) -> Iterator[tuple[Block, Block, BlockStart]]:
    """The matching blocks of a part, in the order that is fastest to read."""
    reference, candidate, number, parts = part
    if not can_seek(reference, candidate):
        start = 0
        for y, x in zip(reference.blocks(), candidate.blocks(), strict=True):
            yield y, x, BlockStart(start)
            start += y.size
        return
    itemsize = max(reference.storage.itemsize, candidate.storage.itemsize)
    length = min(BLOCK, max(1, BLOCK_BYTES // itemsize))
    if reference.fortran_order == candidate.fortran_order:
        start = number * PART
        span = range(start, reference.size if number == parts - 1 else start + PART)
        for y, x in zip(
            reference.stream(span, length), candidate.stream(span, length), strict=True
        ):
            yield y, x, BlockStart(start, reference.fortran_order)
            start += length
        return
    shape = reference.shape
    candidate = replace(candidate, shape=shape)
    lengths = tiled_io.tile_shape(shape, max(1, tiled_io.TILE_BYTES // max(itemsize, 4)))
    for box in islice(tiled_io.boxes(shape, lengths), number, None, parts):
        y, x = reference.tile(box).ravel(), candidate.tile(box).ravel()
        for start in range(0, math.prod(map(len, box)), length):
            yield y[start : start + length], x[start : start + length], BlockStart(start, box=box)


def can_seek(reference: StoredArray, candidate: StoredArray) -> bool:
    """An array in a device layout can only be read from its start."""
    return type(reference) is type(candidate) is StoredArray
