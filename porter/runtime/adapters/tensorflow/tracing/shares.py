"""Finds what each call adds to the gradient of a value that several calls read."""

from __future__ import annotations

from collections import defaultdict
from typing import Collection, Sequence

from ....replay.trace import Backward, Call, Trace, Value, leaves
from ..graph import ops
from .log import Log
from .nodes import LoggedNode, Sum


def add(trace: Trace, backward: Backward, log: Log) -> None:
    readers: dict[Value, list[Call]] = defaultdict(list)
    for call in leaves(trace.calls):
        if any(value in backward.gradients for value in call.outputs):
            for value in dict.fromkeys(call.inputs):
                readers[value].append(call)
    known = set(backward.gradients.values())
    for value, calls in readers.items():
        total = backward.gradients.get(value)
        node = total.node if total and value.role != "state" else None
        if total and len(calls) > 1 and isinstance(node, LoggedNode) and node.kind == "AddN":
            parts = _by_call(node.inputs, calls, backward, known)
            found = {call: _summed(own, total, node) for call, own in parts.items()}
            backward.shares.update(((call, value), share) for call, share in found.items())
            if found and len(found) < len(node.inputs):
                _summed(list(found.values()), total, node, into=total)


def _by_call(
    parts: Sequence[Value], calls: list[Call], backward: Backward, known: Collection[Value]
) -> dict[Call, list[Value]]:
    """Empty unless each part can be told to be one call's."""
    found: dict[Call, list[Value]] = defaultdict(list)
    unsure = []
    for part in parts:
        reached = _reached(part, known)
        fed = [
            it for it in calls if not reached.isdisjoint(map(backward.gradients.get, it.outputs))
        ]
        # Two calls may have the same gradient, as both terms of a sum do.
        own = fed if len(fed) == 1 else [call for call in fed if _is_read(call, calls, reached)]
        if len(own) == 1:
            found[own[0]].append(part)
        else:
            unsure.append((part, fed))
    for part, fed in unsure:
        free = [call for call in fed if call not in found]
        if len(free) != 1:
            return {}
        found[free[0]].append(part)
    return found


def _reached(part: Value, known: Collection[Value]) -> set[Value]:
    """The nearest known gradients and forward values that a part is computed from."""
    found, pending = {part}, [part]
    for value in pending:
        node = value.node
        if node and value not in known and not node.call and node.kind not in ops.SHAPES:
            pending += (it for it in node.inputs if it not in found)
            found.update(node.inputs)
    return found


def _is_read(call: Call, calls: list[Call], reached: set[Value]) -> bool:
    """Whether the reached values include one that belongs to this call alone."""
    others = {value for it in calls if it is not call for value in (*it.inputs, *it.weights)}
    is_made = any(value.node and value.node.call is call for value in reached)
    return is_made or not reached.isdisjoint({*call.inputs, *call.weights} - others)


def _summed(
    parts: list[Value], like: Value, beside: LoggedNode, into: Value | None = None
) -> Value:
    if len(parts) == 1 and not into:
        return parts[0]
    total = into or Value("result", like.dtype, like.shape)
    node = Sum(parts, total)
    node.position, node.scope = beside.position, beside.scope
    return total
