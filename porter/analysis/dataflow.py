"""Data flow: what a value was computed from, and what was computed from it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from operator import attrgetter
from typing import TypeVar

from porter.analysis.trace import Call, Trace
from porter.analysis.values import (
    Computed,
    Const,
    Member,
    Sequence,
    Symbol,
    Value,
    as_base,
)

Node = TypeVar("Node", bound=Hashable)
_DEEPEST = 8


def reachable(
    roots: Iterable[Node],
    edges: Callable[[Node], Iterable[Node]],
    stop: Callable[[Node], bool] | None = None,
) -> Iterator[Node]:
    """`roots` and all that `edges` lead to, each once. A node that `stop`s is left out, and its
    edges are not followed.

    To carry a state along the edges, make each node a pair of a value and that state.
    """
    pending = list(dict.fromkeys(roots))
    seen = set(pending)
    while pending:
        node = pending.pop()
        if stop and stop(node):
            continue
        yield node
        for neighbour in edges(node):
            if neighbour not in seen:
                seen.add(neighbour)
                pending.append(neighbour)


def ancestors(
    roots: Iterable[Value], stop: Callable[[Value], bool] | None = None
) -> Iterator[Value]:
    """`roots` and all that they were computed from, not passing through values that `stop`."""
    return reachable(roots, attrgetter("inputs"), stop)


def descendants(sources: Iterable[Value], ends: Iterable[Value]) -> Iterator[Value]:
    """`sources` and all that was computed from them on the way to `ends`."""
    users = defaultdict(list)
    for value in ancestors(ends):
        for source in value.inputs:
            users[source].append(value)
    return reachable(sources, users.__getitem__)


def used_values(trace: Trace) -> set[Value]:
    """All that goes into some outside call. Anything else is computed and then dropped."""
    return set(ancestors(value for call in trace.of(Call) for value in call.inputs))


def calls_among(values: Iterable[Value]) -> list[Call]:
    """The outside calls that made these values, in order. A subclass counts as its base."""
    made = map(as_base, values)
    return sorted({value for value in made if isinstance(value, Call)}, key=lambda call: call.index)


def makers(value: Value | None) -> list[Call]:
    """The outside calls whose result `value` may be."""
    return calls_among(value.options) if value else []


def alike(first: Value, second: Value, depth: int = _DEEPEST) -> bool:
    """Whether two values are computed in the same way from the same things."""
    if first is second:
        return True
    if type(first) is not type(second) or not depth:
        return False
    if isinstance(first, Const):
        return bool(first.default == second.default)
    if isinstance(first, Call | Member | Symbol):
        if first.api != getattr(second, "api", None):
            return False
    elif type(first) not in (Computed, Sequence):
        return False
    mine, theirs = (v.given if isinstance(v, Call) else v.inputs for v in (first, second))
    return len(mine) == len(theirs) and all(
        alike(a, b, depth - 1) for a, b in zip(mine, theirs, strict=True)
    )
