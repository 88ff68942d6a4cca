"""The variables of a graph. Under a distribution strategy, each replica may have its own copy."""

from __future__ import annotations

from typing import Any, Callable, Hashable, Iterable, Sequence

from ....lazy_modules import tf
from . import ops


class Reader:
    """Fetches each variable once, in calls of their own. It serves until a variable changes."""

    def __init__(self, fetch: Callable[[list[Any]], Sequence[Any]]) -> None:
        self._fetch = fetch
        self._arrays: dict[Hashable, Any] = {}

    def read(self, given: Iterable[Any]) -> list[Any]:
        """Each is a variable, or a tensor that reads one."""
        keyed = [(op_of(it) if isinstance(it.op, tf.Operation) else id(it), it) for it in given]
        unread = {key: it for key, it in keyed if key not in self._arrays}
        if unread:
            self._arrays.update(zip(unread, self._fetch(list(unread.values()))))
        return [self._arrays[key] for key, _ in keyed]


def copies(variable: Any) -> tuple[Any, ...]:
    """One for each replica of this process, or a single one that they share."""
    is_distributed = any(kind.__name__ == "DistributedVariable" for kind in type(variable).__mro__)
    return tuple(variable.values) if is_distributed else (variable,)


def collected(graph: Any, collection: str) -> list[Any]:
    """Each copy of each variable in a collection."""
    return [copy for variable in graph.get_collection(collection) for copy in copies(variable)]


def op_of(variable: Any) -> Any:
    return ops.variable_behind(variable.op)
