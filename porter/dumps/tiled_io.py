"""Reads an array in another order than its file has, a box at a time, in bounded memory."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Block = NDArray[Any]
Box = tuple[range, ...]
"""A range of indices on each axis."""

TILE_BYTES = 8 << 20
CHEAP_READ_BYTES = 32 << 10
"""Reading this much, wanted or not, costs about as much as one more call to read."""


def slab_shape(shape: Sequence[int], limit: int) -> list[int]:
    """The largest box of at most `limit` elements that is one run in row-major order."""
    lengths = []
    for length in reversed(shape):
        lengths.append(max(1, min(length, limit)))
        limit //= length
    return lengths[::-1]


def tile_shape(shape: Sequence[int], limit: int) -> list[int]:
    """A box of at most `limit` elements that has long runs in row- and in column-major order."""
    lengths = slab_shape(shape[::-1], math.isqrt(limit))[::-1]
    for axis in reversed(range(len(shape))):
        lengths[axis] = min(shape[axis], max(1, limit // (math.prod(lengths) // lengths[axis])))
    return lengths


def boxes(shape: Sequence[int], lengths: Sequence[int]) -> Iterator[Box]:
    """Cover `shape`, in row-major order."""
    return product(
        *(
            [range(start, min(start + step, end)) for start in range(0, end, step)]
            for end, step in zip(shape, lengths, strict=True)
        )
    )


def gather(
    read: Callable[[int, Block], None], box: Box, strides: Sequence[int], dtype: np.dtype[Any]
) -> Block:
    """The values in a box. `read(position, out)` fills `out`; `strides` count elements."""
    # Seen with the file's slowest axis first, the box is a list of runs that can be read in place.
    order = sorted(range(len(box)), key=lambda axis: -strides[axis])
    tile = np.empty([len(box[axis]) for axis in order], dtype)
    start = sum(indices.start * stride for indices, stride in zip(box, strides, strict=True))
    _fill(read, tile, start, [strides[axis] for axis in order])
    return tile.transpose(np.argsort(order))


def _fill(read: Callable[[int, Block], None], out: Block, start: int, strides: list[int]) -> None:
    extent = _extent(out.shape, strides)
    if extent == out.size:
        read(start, out.reshape(-1))
    elif extent * out.itemsize <= min(TILE_BYTES, CHEAP_READ_BYTES * max(1, len(out) // 16)):
        run = np.empty(extent, out.dtype)
        read(start, run)
        out[...] = np.ndarray(out.shape, out.dtype, run, 0, [s * out.itemsize for s in strides])
    elif len(out) > 1 and strides[0] * out.itemsize * 16 <= CHEAP_READ_BYTES:
        half = len(out) // 2
        _fill(read, out[:half], start, strides)
        _fill(read, out[half:], start + half * strides[0], strides)
    elif _extent(out.shape[1:], strides[1:]) == out.size // len(out):
        for index, run in enumerate(out.reshape(len(out), -1)):
            read(start + index * strides[0], run)
    else:
        for index, inner in enumerate(out):
            _fill(read, inner, start + index * strides[0], strides[1:])


def _extent(shape: Sequence[int], strides: Sequence[int]) -> int:
    return 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))


def rechunked(pieces: Iterable[Block], length: int) -> Iterator[Block]:
    """The same flat values, in blocks of `length` and then one that holds the rest."""
    rest: Block | None = None
    for piece in pieces:
        if rest is not None and rest.size:
            piece = np.concatenate([rest, piece], dtype=piece.dtype)
        whole = piece.size - piece.size % length
        for start in range(0, whole, length):
            yield piece[start : start + length]
        rest = piece[whole:].copy()
    if rest is not None and rest.size:
        yield rest
