"""Under which conditions something runs that was built in a branch or a loop.

TensorFlow 1 puts its ops behind switches. TensorFlow 2 puts them into a function of their own.
"""

from __future__ import annotations

from typing import Any, Iterable, Mapping, NamedTuple

from ....lazy_modules import tf
from .. import internals
from .region import Condition
from .scalars import value_of

_SIDES = {"then_branch": True, "else_branch": False, "body": None}


class Nesting(NamedTuple):
    graph: Any
    """The outermost one."""
    functions: list[tuple[str, Any]]
    """Each function's name and the graph around it, innermost first."""

    def caller(self) -> tuple[Any, list[Condition]]:
        """The branch or loop of the outermost graph that holds these functions, if any."""
        op, conditions = None, []
        for name, outer in self.functions:
            op, side = _caller(name, outer)
            if op is None:
                break
            if side is not None:
                conditions.append(Condition(op.inputs[0], side))
        return op, conditions


def current_nesting() -> Nesting | None:
    """Where ops are being built, if that is in a graph for a session."""
    if internals.is_eager_mode():
        return None
    graph, functions = tf.compat.v1.get_default_graph(), []
    while graph.building_function:
        outer = getattr(graph, "outer_graph", None)
        if outer is None:
            return None
        functions.append((getattr(graph, "name", ""), outer))
        graph = outer
    return Nesting(graph, functions)


def is_ruled_out(conditions: Iterable[Condition], values: Mapping[str, Any]) -> bool:
    found = ((value_of(predicate, values), side) for predicate, side in conditions)
    return any(value is not None and bool(value) != side for value, side in found)


def _caller(name: str, outer: Any) -> tuple[Any, bool | None]:
    for op in outer.get_operations():
        for key in _SIDES if op.type.endswith(("If", "While")) else ():
            # Differentiating a function adds to its name.
            if key in op.node_def.attr and f"{op.get_attr(key).name}_".startswith(f"{name}_"):
                return op, _SIDES[key]
    return None, None
