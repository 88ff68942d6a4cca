"""Gives each block to the fastest code that is right for it, and adds up the results."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from porter.compare.kernel.fast import ROW, Buffers, Segment, padded
from porter.compare.kernel.general import measure_block
from porter.compare.kernel.parts import Part, can_seek, walk
from porter.compare.metrics import Difference
from porter.dumps.npy import BLOCK, StoredArray, UnreadableError, aligned
from porter.dumps.tiled_io import Block

SMALL = BLOCK // 2
"""Tensors of up to this many elements share their blocks."""


class _Workspaces(threading.local):
    def __init__(self) -> None:
        self.narrowest_first = [Buffers(np.dtype(kind)) for kind in ("float32", "float64")]
        self.stored_y, self.stored_x = (aligned(BLOCK, np.dtype("float64")) for _ in range(2))
        """Room for a block of any type that a workspace holds."""


_workspaces = _Workspaces()


def measure(part: Part) -> Difference:
    """Compare a part of two arrays, which both hold numbers or both hold text."""
    size = part.reference.size
    total = None
    with np.errstate(all="ignore"):
        for y, x, origin in walk(part):
            block = measure_fastest(y, x, size)
            if total is None or block.error.peak > total.error.peak:
                block.worst = origin.position(block.worst, part.reference.shape)
            if total is None:
                total = block
            else:
                total.add(block)
    total = total or Difference(size)
    total.discrete = _is_discrete(part)
    return total


def measure_small(parts: Sequence[Part]) -> dict[int, Difference]:
    """By position, the small and ordinary ones among `parts`, measured many to a block."""
    by_type = defaultdict(list)
    for position, (y, x, _, _) in enumerate(parts):
        plain = can_seek(y, x) and not (y.fortran_order or x.fortran_order or y.holds_text)
        if plain and 0 < y.size <= SMALL and max(y.storage.itemsize, x.storage.itemsize) <= 8:
            by_type[y.storage, y.dtype, x.storage, x.dtype].append(position)
    measured = {}
    with np.errstate(all="ignore"):
        for positions in by_type.values():
            for segments in _packed({at: parts[at].reference.size for at in positions}):
                with suppress(UnreadableError):  # Taken one by one, only the bad file will fail.
                    measured.update(_measure_together(parts, segments))
    return measured


def _packed(sizes: dict[int, int]) -> Iterator[dict[int, Segment]]:
    segments: dict[int, Segment] = {}
    start = 0
    for position, size in sizes.items():
        if start + size > BLOCK:
            yield segments
            segments, start = {}, 0
        segments[position] = Segment(start, size, size)
        start += padded(size)
    yield segments


def _measure_together(parts: Sequence[Part], segments: dict[int, Segment]) -> dict[int, Difference]:
    members, places = [parts[position] for position in segments], list(segments.values())
    y = _read_together([part.reference for part in members], places, _workspaces.stored_y)
    x = _read_together([part.candidate for part in members], places, _workspaces.stored_x)
    workspace = next(_workspaces_for(y, x), None)
    if workspace is None:
        return {}
    measured, discrete = {}, _is_discrete(members[0])
    for position, difference in zip(segments, workspace.measure(y, x, places), strict=True):
        if difference:
            difference.discrete = discrete
            measured[position] = difference
    return measured


def _read_together(arrays: list[StoredArray], segments: list[Segment], buffer: Block) -> Block:
    block = buffer.view(arrays[0].storage)[: segments[-1].start + padded(segments[-1].length)]
    if any(segment.length % ROW for segment in segments):
        block.view(np.uint8).fill(0)
    for array, (start, length, _) in zip(arrays, segments, strict=True):
        array.read_whole(block[start : start + length])
    return arrays[0].decoded(block)


def measure_fastest(y: Block, x: Block, size: int) -> Difference:
    for workspace in _workspaces_for(y, x):
        if measured := workspace.measure(y, x, [Segment(0, y.size, size)])[0]:
            return measured
    return measure_block(y, x, size)


def _workspaces_for(y: Block, x: Block) -> Iterator[Buffers]:
    return (space for space in _workspaces.narrowest_first if space.holds(y) and space.holds(x))


def _is_discrete(part: Part) -> bool:
    return not (part.reference.holds_floats and part.candidate.holds_floats)
