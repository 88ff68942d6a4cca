"""Opens tensors as an Ascend device stored them, and gives them back their original shape."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from porter.dumps import tiled_io
from porter.dumps.formats import PLAIN, Arrangement, Shape, arrangements
from porter.dumps.model import RawStorage, Tensor
from porter.dumps.npy import BLOCK, StoredArray
from porter.dumps.tiled_io import Block, Box

SLAB = 1 << 18
"""Elements that are put in order at a time."""
LARGEST_TILE = 4 * SLAB

_STORAGE = {
    "bool": "|b1", "int8": "|i1", "int16": "<i2", "int32": "<i4", "int64": "<i8",
    "uint8": "|u1", "uint16": "<u2", "uint32": "<u4", "uint64": "<u8",
    "bfloat16": "<u2", "float16": "<f2", "float32": "<f4", "float64": "<f8",
    "complex64": "<c8", "complex128": "<c16",
}  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class RestoredArray(StoredArray):
    """An array whose file has it tiled, padded or transposed. `shape` is the original's."""

    arrangement: Arrangement

    def blocks(self) -> Iterator[Block]:
        stored = replace(self, shape=self.arrangement.stored_shape)
        slabs = tiled_io.boxes(self.shape, tiled_io.slab_shape(self.shape, SLAB))
        return tiled_io.rechunked((run for box in slabs for run in self._runs(stored, box)), BLOCK)

    def _runs(self, stored: StoredArray, slab: Box) -> Iterator[Block]:
        """Read the box that encloses a slab's stored elements, and pick them out of it."""
        indices = self.arrangement.locate(np.ix_(*(np.arange(r.start, r.stop) for r in slab)))
        box = tuple(range(np.min(index), np.max(index) + 1) for index in indices)
        lengths = [len(span) for span in box]
        if math.prod(lengths) > LARGEST_TILE:
            for half in _halves(slab):
                yield from self._runs(stored, half)
            return
        terms = [
            (index - span.start) * math.prod(lengths[axis + 1 :])
            for axis, (index, span) in enumerate(zip(indices, box, strict=True))
        ]
        # Last axes first: then only the final additions are as large as the slab.
        offsets = sum(sorted(terms, key=np.shape))
        yield stored.tile(box).ravel().take(np.ravel(offsets))


def _halves(slab: Box) -> tuple[Box, Box]:
    axis, span = next((axis, span) for axis, span in enumerate(slab) if len(span) > 1)
    before, after, middle = slab[:axis], slab[axis + 1 :], len(span) // 2
    return (*before, span[:middle], *after), (*before, span[middle:], *after)


def restorations(
    array: StoredArray, format: str | None, shape: Shape, axes: str | None = None, groups: int = 1
) -> list[StoredArray]:
    """Each way to read `array`, which is in `format`, as an original of `shape`."""
    if array.fortran_order:
        return []
    return [
        RestoredArray(**{**vars(array), "shape": shape}, arrangement=arrangement)
        for arrangement in arrangements(array.shape, format, shape, axes, groups)
    ]


def open_raw(tensor: Tensor) -> list[StoredArray]:
    """The readings of a tensor in a raw file that its header allows, the likeliest first."""
    if (stored := tensor.stored) is None:
        raise ValueError(tensor.fault)
    array = _as_stored(tensor, stored)
    original, axes = stored.original_shape, stored.original_format
    if original is None or not array.size:
        return [array]
    if stored.format in PLAIN and original == array.shape and axes in (None, stored.format):
        return [array]
    found = restorations(array, stored.format, original, axes, stored.groups)
    if original == array.shape:
        # An absent original format reads as NCHW, so this may be untouched.
        return [array, *found]
    if not found and stored.format not in PLAIN:
        raise ValueError(f"porter cannot turn {stored.format} {array.shape} back into {original}")
    return found or [array]


def _as_stored(tensor: Tensor, stored: RawStorage) -> StoredArray:
    if stored.dtype not in _STORAGE:
        raise ValueError(f"porter cannot read its type, {stored.dtype}")
    storage = np.dtype(_STORAGE[stored.dtype])
    shape = stored.shape
    if not shape and stored.size != storage.itemsize:  # Not a scalar: the shape was left out.
        shape = stored.original_shape if stored.format in PLAIN and stored.original_shape else ()
        shape = shape or (stored.size // storage.itemsize,)
    if math.prod(filter(None, shape)) >> 56:
        raise ValueError(f"its header has the impossible shape {shape}")
    if (needed := math.prod(shape) * storage.itemsize) > stored.size:
        raise ValueError(f"its shape {shape} needs {needed} bytes, but it has {stored.size}")
    if (missing := stored.offset + stored.size - tensor.path.stat().st_size) > 0:
        raise ValueError(f"it is truncated, {missing} bytes before this tensor's end")
    return StoredArray(
        path=tensor.path,
        offset=stored.offset,
        shape=shape,
        dtype=stored.dtype,
        storage=storage,
        fortran_order=False,
    )
