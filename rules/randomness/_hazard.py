"""A place where a seed would make equal what differs without one."""

from __future__ import annotations

from typing import NamedTuple

from porter.analysis.trace import Call, Site
from porter.analysis.values import Computed, Const, Member, Sequence, Symbol, Value
from porter.rewrite.edits import Edit
from porter.rules.randomness._sources import Source

_DEEPEST = 8


class Hazard(NamedTuple):
    source: Source
    generators: tuple[str, ...]
    """The generators whose seed does the harm. A seed that the source is given does it too."""
    effect: str
    """What a seed does, to follow the name of the source in a message."""
    cure: tuple[Edit, ...] = ()
    """Edits with which the draws vary in spite of the seed."""
    may_be_meant: bool = False
    """Whether an author who set the seed may want this, as for the folds of an experiment."""
    is_safe: bool = True
    """Whether the cure is safe where the seed is the author's."""
    is_needed: bool = False
    """Whether the script would go wrong without the seed, so that no fix may take it away."""
    fallback: tuple[Edit, ...] = ()
    """Where there is no cure: edits that a recorded run needs besides the seed, to repeat."""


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
    mine, theirs = _given(first), _given(second)
    return len(mine) == len(theirs) and all(
        alike(a, b, depth - 1) for a, b in zip(mine, theirs, strict=True)
    )


def _given(value: Value) -> tuple[Value, ...]:
    if isinstance(value, Call):
        return (*value.callee.inputs, *value.args, *value.kwargs.values())
    return value.inputs


def is_inside(site: Site, scope: Site) -> bool:
    return any(outer is scope for outer in site.within(type(scope)))
