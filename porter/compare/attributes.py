"""The settings in which the ops, layers or optimizers of two recordings differ."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from porter.compare.criteria import PRESETS
from porter.compare.pairing import Pair
from porter.dumps.model import Attributes, Op, Source

DEFAULTS = {"gradient_scale": 1.0}
"""The loss scale that a script left in the gradients that it gave its optimizer."""


class Change(NamedTuple):
    key: str
    reference: object
    candidate: object
    source: Source | None
    is_binding: bool
    """Whether it is a number with one meaning on both sides, so that the programs differ."""

    def __str__(self) -> str:
        key, reference, candidate = self[:3]
        return f"{key} is {candidate} in the candidate, but {reference} in the reference"


def changes(pair: Pair, tolerance: float = PRESETS["float32"]) -> Iterator[Change]:
    """In execution order: those of the undumped ops before the tensor, and then its own."""
    reference, candidate = pair
    if not (reference and candidate):
        return
    ours, theirs = reference.between or (), candidate.between or ()
    if [op.op for op, _ in ours] == [op.op for op, _ in theirs]:
        for first, second in zip(ours, theirs, strict=True):
            yield from _changes(*first, *second, tolerance)
    if reference.attributes and candidate.attributes:
        ops = [Op(op=side.op or "", source=side.source) for side in (reference, candidate)]
        yield from _changes(ops[0], reference.attributes, ops[1], candidate.attributes, tolerance)


def _changes(
    our_op: Op, ours: Attributes, their_op: Op, theirs: Attributes, tolerance: float
) -> Iterator[Change]:
    ours, theirs = {**DEFAULTS, **ours}, {**DEFAULTS, **theirs}
    for key in {**ours, **theirs}:
        old, new = ours.get(key), theirs.get(key)
        has_float, is_same_op = float in map(type, (old, new)), our_op.op == their_op.op
        if None in (old, new) and (key == "learning_rate" or not (is_same_op and has_float)):
            continue
        if has_float and isinstance(old, int | float) and isinstance(new, int | float):
            if not math.isclose(old, new, rel_tol=tolerance):
                is_binding = is_same_op or key in ("learning_rate", *DEFAULTS)
                yield Change(key, old, new, their_op.source, is_binding)
        elif old != new:
            yield Change(key, old, new, their_op.source, is_binding=False)
