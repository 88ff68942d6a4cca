"""Follows half types through a run: those that it declares, and those that its errors suggest."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from porter.compare.attributes import changes
from porter.compare.criteria import (
    FEW,
    GROWTH,
    HALF_PRECISIONS,
    MARGIN,
    PRESETS,
    ROUNDING,
    coarsest,
)
from porter.compare.dataflow import FORWARD, GIVEN, Node, StepGraph
from porter.compare.noise import is_factor
from porter.dumps.npy import UnreadableError
from porter.dumps.tiled_io import Block

MATMUL = re.compile(
    r"matmul|conv(?!ert)|dense|linear|(?<![a-z])fc|einsum|attention|lstm|gru|rnn", re.IGNORECASE
)


class Onset(NamedTuple):
    """Where a half type begins."""

    node: Node
    precision: str
    is_hidden: bool = False
    """Whether it is used only inside float32 tensors."""
    is_visible: bool = True
    """Whether the types or the values show it, and not only the size of the error."""

    def is_strict_about(self, leap: Node) -> bool:
        """The first tensor that rounds has exact inputs, and a hidden type is not trusted."""
        is_in_doubt = self.is_hidden and leap.step == self.node.step
        return leap.error > PRESETS["float32"] and (leap is self.node or is_in_doubt)


def spread(ranks: Sequence[Sequence[StepGraph]]) -> tuple[dict[Node, str], Onset | None]:
    """The coarsest type that each tensor was computed from, and where that began."""
    precisions: dict[Node, str] = {}
    onsets: list[Node] = []
    for steps in ranks:
        of_weights = "float32"
        for step in steps:
            halves = _computed_in_half(step)
            whole = coarsest(of_weights, *(node.half for node in halves))
            if step is steps[0] and step.number:  # The steps before it rounded in the same way.
                of_weights = whole
            # What is equal on both sides hands no error on, though its backward pass may round.
            sources = [it for it in halves if not it.difference or it.difference.differing]
            onsets += (sources or halves)[:1]
            so_far, rounded = of_weights, set(sources)
            for node in step.nodes:
                own = coarsest(of_weights, node.half if node in rounded else None)
                if node.role == "batch":  # The model may have made it, as a GAN's generator does.
                    precisions[node] = whole if node.error else "float32"
                elif node.role in GIVEN:
                    precisions[node] = of_weights = so_far = own
                elif node.role in FORWARD:
                    given = (precisions[it] for it in node.inputs)
                    precisions[node] = coarsest(own, *(given if node.knows_inputs else [so_far]))
                    so_far = coarsest(so_far, precisions[node])
                else:
                    precisions[node] = whole
            of_weights = whole
    if not onsets or coarsest(*precisions.values()) == "float32":
        return precisions, None
    is_hidden = coarsest(*(file.dtype for file in onsets[0].files)) == "float32"
    return precisions, Onset(onsets[0], onsets[0].half, is_hidden)


def _computed_in_half(step: StepGraph) -> list[Node]:
    """The tensors of a half type, without data that was fed so and its mere copies."""
    if all(node.half == "float32" for node in step.nodes):
        return []
    fed = {node.half for node in step.having("batch")}
    trained: set[Node] = set()
    found = []
    for node in step.nodes:
        follows_weights = (
            not trained.isdisjoint(node.inputs) if node.knows_inputs else bool(trained)
        )
        if node.reads or follows_weights or node.role not in (*FORWARD, *GIVEN):
            trained.add(node)
        is_copy = not node.error if node.difference else node.half in fed
        is_data = node.role == "batch" or (node.role in FORWARD and is_copy and node not in trained)
        if node.half != "float32" and not is_data:
            found.append(node)
    return found


def undeclared_onset(node: Node, step: StepGraph) -> Onset | None:
    """The half type whose rounding this first error has the size and the place of, if any.

    An NPU may multiply in float16 inside float32 tensors, but then it does so in every matmul.
    """
    it, arrays = node.judged, node.arrays
    if not (it and arrays and node.is_measured and node.role in (*FORWARD, "batch")):
        return None
    if is_factor(it) or it.differing * MARGIN < it.size or any(changes(node.pair)):
        return None
    with suppress(UnreadableError), np.errstate(all="ignore"):
        y, x = (next(array.blocks()).real.astype(np.float32) for array in arrays)
        for precision in HALF_PRECISIONS:
            unit = ROUNDING[precision]
            if not unit / GROWTH < it.relative_l2 < GROWTH * unit:
                continue
            if it.error.peak > MARGIN * unit * it.reference.peak:
                continue
            is_visible = _fits(x, precision) != _fits(y, precision)
            # Labels and pixels fit any type, so data must be the other side's, rounded.
            is_close = node.role != "batch" or np.allclose(x, y, 2 * unit, 2.0**-24)
            is_rounded = is_visible and is_close
            if is_rounded or (
                _is_first_matmul(node, step) and not _has_a_pattern(y, x, node.shape[-1])
            ):
                return Onset(node, precision, is_hidden=True, is_visible=is_visible)
    return None


def shows_a_flip(step: StepGraph) -> bool:
    """Whether an output is zero in one run only, as where rounding has flipped a ReLU."""
    pairs = (node.arrays for node in step.having(*FORWARD) if node.is_measured)
    with suppress(UnreadableError):
        for reference, candidate in filter(None, pairs):
            blocks = zip(reference.blocks(), candidate.blocks(), strict=True)
            if any(np.any((y == 0) != (x == 0)) for y, x in blocks):
                return True
    return False


def _fits(values: Block, precision: str) -> bool:
    """Whether float32 values leave the bits unused that a half type lacks."""
    spare = 0x1FFF if precision == "float16" else 0xFFFF
    return not (values.view(np.uint32) & spare).any()


def _is_first_matmul(node: Node, step: StepGraph) -> bool:
    earlier = step.nodes[: step.nodes.index(node)]
    if node.role == "batch" or any(
        it.role in FORWARD and it.difference and it.is_a(MATMUL) for it in earlier
    ):
        return False
    matrices = {it.parameter for it in step.nodes if it.is_matrix}
    return math.prod(node.shape) >= FEW and (node.is_a(MATMUL) or bool(node.reads & matrices))


def _has_a_pattern(y: Block, x: Block, channels: int) -> bool:
    """Whether the error follows the value, as under another activation, or only the channel."""
    errors = (x - y).astype(np.float64)
    by_value = errors[np.argsort(y)]
    rows = errors[: errors.size - errors.size % channels].reshape(-1, channels)
    is_offset = len(rows) > 1 and MARGIN * rows.std(axis=0).mean() < np.abs(rows).mean()
    return bool(is_offset or 2 * np.dot(by_value[1:], by_value[:-1]) > np.dot(errors, errors))
