"""Tells where a failure arose, what kind of fault it is, and what the difference looks like."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from porter.compare.attributes import changes
from porter.compare.criteria import FEW, GROWTH, MARGIN, ROUNDING
from porter.compare.dataflow import FORWARD, GIVEN, WEIGHTS, Node, StepGraph
from porter.compare.judge import Ruling
from porter.compare.metrics import Difference, unravel
from porter.compare.noise import is_factor, is_multiple
from porter.compare.results import Kind, Origin
from porter.dumps.model import Op, Source
from porter.dumps.npy import UnreadableError

KINDS: dict[str | None, Kind] = {
    "batch": "data_order",
    "initial_weight": "initial_weights",
    "output": "forward",
    "loss": "forward",
    "gradient": "gradient",
    "weight": "update",
    "final_weight": "update",
}
DROPOUT = re.compile("dropout|drop_?path", re.IGNORECASE)
LARGEST_FLOAT16 = 65504


def leaps(step: StepGraph, rulings: Mapping[Node, Ruling]) -> Iterator[Node]:
    """The outputs that pass, though their error is more than the errors before them explain."""
    largest = 0.0
    for node in step.having("output", None):
        ruling = rulings.get(node)
        if ruling and ruling.status == "pass" and ruling.expected and not ruling.is_noise:
            is_many = node.difference and node.difference.size >= FEW
            if is_many and node.error > max(ruling.expected, GROWTH * largest):
                yield node
            largest = max(largest, node.error)


def origins(
    steps: Sequence[StepGraph], rulings: Mapping[Node, Ruling]
) -> Iterator[tuple[Node, Origin]]:
    """Of each failure of one rank. Where the graph is not known, all before it counts as input."""
    judged = {node for node, ruling in rulings.items() if ruling.status != "negligible"}
    in_weights = 0.0
    for step in steps:
        in_step = 0.0
        for node in (it for it in step.nodes if it in judged):
            has_failed = rulings[node].status == "fail"
            if has_failed and node.difference:
                errors = [it.error for it in (*node.inputs, node.gradient) if it and it in judged]
                given = 0.0 if node.role in GIVEN else max(in_weights, *(errors or [in_step]))
                yield node, "inherited" if _inherits(node, rulings[node], given) else "added"
            if node.role not in (*WEIGHTS, "initial_weight"):
                in_step = max(in_step, node.error)
            elif has_failed:
                in_weights = max(in_weights, node.error)


def _inherits(node: Node, ruling: Ruling, given: float) -> bool:
    if ruling.by_attribute or (is_multiple(node) and node.error > GROWTH * given):
        return False
    limit = max(MARGIN * given, ruling.expected)
    return limit > 0 and node.error <= limit


def kind_of(node: Node, ruling: Ruling, origin: Origin | None, *, is_first: bool) -> Kind | None:
    kind, difference = KINDS.get(node.role), node.difference
    if difference is None:
        return kind
    if ruling.kind or ruling.by_attribute or node.role in GIVEN or not node.error:
        return ruling.kind or kind
    if ruling.is_noise or (node.is_measured and _is_last_bits(node)):
        return "noise"
    if (
        node.role == "output"
        and origin == "added"
        and ((node.is_a(DROPOUT) and not node.sides[-1].between) or (is_first and _is_masked(node)))
    ):
        return "dropout_mask"
    return kind


def _is_last_bits(node: Node) -> bool:
    unit = max(ROUNDING.get(file.dtype or "", 0.0) for file in node.files)
    is_weight = node.role in WEIGHTS and not node.update  # A real fault in it is little more.
    return node.error <= (unit / GROWTH if is_weight else unit * GROWTH)


def _is_masked(node: Node) -> bool:
    """Whether the sides differ only where just one is zero: dropout inside some other layer."""
    dropped = revived = False
    if not (node.is_measured and node.arrays):
        return False
    with suppress(UnreadableError):
        for left, right in zip(*(array.blocks() for array in node.arrays), strict=True):
            if np.any((left != right) & (left != 0) & (right != 0)):
                return False
            dropped |= bool(np.any((left != 0) & (right == 0)))
            revived |= bool(np.any((left == 0) & (right != 0)))
    return dropped and revived


def cause_of(node: Node, reason: str | None) -> tuple[str | None, Source | None]:
    """What the difference is, where that is plain, and the line of a setting that differs."""
    changed = list(changes(node.pair))
    reference, candidate = node.pair
    found = [text for text in map(str, changed) if text != reason]
    if reference and candidate and reference.op and candidate.op and reference.op != candidate.op:
        found.insert(0, f"the candidate has {candidate.op}, and the reference {reference.op}")
    if shape := node.judged and _shape_of_error(node, node.judged):
        found.append(shape)
    return "; ".join(found) or None, changed[0].source if changed else None


def _shape_of_error(node: Node, it: Difference) -> str | None:
    sides = [
        ("candidate", it.candidate, it.candidate_infs - it.reference_infs, it.reference),
        ("reference", it.reference, it.reference_infs - it.candidate_infs, it.candidate),
    ]
    for side, own, more_infinities, other in sides:
        if more_infinities > 0:
            return (
                f"an overflow in the {side}: {more_infinities:,} of {it.size:,} values are infinite"
            )
        if own.peak == LARGEST_FLOAT16 < other.peak:
            return f"an overflow in the {side}: its values stop at the largest float16"
    if not it.differing or it.is_unbounded:
        return None
    if node.update and not all(node.update.moved):
        return f"the {'candidate' if node.update.moved[0] else 'reference'}'s weight did not move"
    if it.reference.peak and not it.candidate.peak:
        return "the candidate is all zeros"
    if (
        not it.discrete
        and it.reference.peak
        and (it.size == 1 or (is_factor(it) and abs(it.cosine) > 1 - 1 / MARGIN))
    ):
        it = node.measure_update().difference if node.update else it
        exact = it.size == 1 or abs(it.factor - 1) > (1 - 1 / MARGIN**2) * it.relative_l2
        subject = "the candidate's update" if node.update else "the candidate"
        digits = 3 + max(0, round(-math.log10(min(abs(it.factor - 1), 1) or 1)))
        return (
            f"{subject} is {'' if exact else 'about '}{it.factor:.{digits}g} times the reference's"
        )
    if it.size > 1 and it.error.peak > (1 - 1 / MARGIN**2) * it.error.rms * math.sqrt(it.size):
        index = f", at {list(unravel(it.worst, node.shape))}" if it is node.difference else ""
        return f"the error lies in one element{index}"
    return None


def way_to(node: Node, step: StepGraph) -> tuple[tuple[str, ...], tuple[Op, ...]]:
    """The last compared tensors before a node and the ops since, if there are or may be any."""
    if node.role not in ("output", "gradient") or node.sides[-1].scheme != "porter":
        return (), ()
    inputs, ops = _through_unpaired(node)
    if (
        inputs
        and node.sides[-1].between is not None
        and (node.role == "output" or not node.parameter)
    ):
        return (tuple(it.name for it in inputs), tuple(ops)) if ops else ((), ())
    if node.sides[-1].between == ():
        return (), ()
    earlier = step.nodes[: step.nodes.index(node)]
    roles = (*FORWARD, "batch") if node.role == "output" else ("loss", "gradient")
    known = [it for it in earlier if it.role in roles and it.pair.complete]
    if node.role == "gradient":  # Those of its own layer were computed beside it.
        known = [
            it for it in known if it.role == "loss" or it.sides[-1].source != node.sides[-1].source
        ]
    return tuple(it.name for it in inputs or known[-1:]), tuple(ops)


def _through_unpaired(node: Node) -> tuple[list[Node], list[Op]]:
    inputs: dict[Node, None] = {}
    ops: dict[Op, None] = {}
    pending, seen = [node], {node}
    while pending:
        current = pending.pop()
        side = current.sides[-1]
        if current is not node:
            ops[Op(op=side.op or current.name, source=side.source)] = None
        ops.update((op, None) for op, _ in reversed(side.between or ()))
        for it in current.inputs:
            if it.pair.complete:
                inputs[it] = None
            elif it not in seen:
                seen.add(it)
                pending.append(it)
    return list(inputs), list(reversed(ops))
