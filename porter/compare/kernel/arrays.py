"""Gives each block to the fastest code that is right for it, and adds up the results."""

import threading

import numpy as np

from porter.compare.kernel.fast import Buffers
from porter.compare.kernel.general import measure_block
from porter.compare.kernel.parts import Part, walk
from porter.compare.metrics import Difference
from porter.dumps.tiled_io import Block


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.narrowest_first = [Buffers(np.dtype(kind)) for kind in ("float32", "float64")]


_buffers = _PerThread()


def measure(part: Part) -> Difference:
    """Compare a part of two arrays, which both hold numbers or both hold text."""
    reference, candidate, _, _ = part
    is_discrete = not (reference.holds_floats and candidate.holds_floats)
    total = Difference(reference.size, is_discrete)
    with np.errstate(all="ignore"):
        for y, x, start in walk(part):
            block = measure_fastest(y, x, total.size)
            if block.error.peak > total.error.peak:
                block.worst = start.position(block.worst, reference.shape)
            total.add(block)
    return total


def measure_fastest(y: Block, x: Block, size: int) -> Difference:
    for buffers in _buffers.narrowest_first:
        if buffers.holds(y) and buffers.holds(x) and (measured := buffers.measure(y, x, size)):
            return measured
    return measure_block(y, x, size)
