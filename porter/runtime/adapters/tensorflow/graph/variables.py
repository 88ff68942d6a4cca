"""The variables of a graph. Under a distribution strategy, each replica may have its own copy."""

from __future__ import annotations

from typing import Any

from . import ops


def copies(variable: Any) -> tuple[Any, ...]:
    """One for each replica of this process, or a single one that they share."""
    is_distributed = any(kind.__name__ == "DistributedVariable" for kind in type(variable).__mro__)
    return tuple(variable.values) if is_distributed else (variable,)


def collected(graph: Any, collection: str) -> list[Any]:
    """Each copy of each variable in a collection."""
    return [copy for variable in graph.get_collection(collection) for copy in copies(variable)]


def op_of(variable: Any) -> Any:
    return ops.variable_behind(variable.op)
