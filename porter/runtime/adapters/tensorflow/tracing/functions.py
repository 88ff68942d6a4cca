"""The functions that ops call: loops, branches and each `tf.function`."""

from __future__ import annotations

from typing import Any, Iterator

from . import execution


def called_by(graph: Any, node: Any) -> dict[str, Any]:
    """The definitions that a node needs, by name, each after those that it needs itself."""
    found: dict[str, Any] = {}

    def visit(caller: Any) -> None:
        for name in _names(caller):
            definition = None if name in found else _definition(graph, name)
            if definition is not None:
                for inner in definition.node_def:
                    visit(inner)
                found[name] = definition

    visit(node)
    return found


def eager(name: str) -> dict[str, Any]:
    """The same for an eager call. It is empty if the name is that of an op."""
    definition = _definition(None, name) if name.startswith("__") else None
    if definition is None:
        return {}
    inner = (item for node in definition.node_def for item in called_by(None, node).items())
    return {**dict(inner), name: definition}


def register(definitions: dict[str, Any]) -> None:
    """Those of a graph for a session are not known to eager execution."""
    context = execution.context()
    for name, definition in definitions.items():
        if not context.has_function(name):
            context.add_function_def(definition)


def _names(node: Any) -> Iterator[str]:
    if node.op.startswith("__") or not node.op[:1].isupper():
        yield node.op
    for value in node.attr.values():
        yield from (named.name for named in (value.func, *value.list.func) if named.name)


def _definition(graph: Any, name: str) -> Any:
    while graph is not None:
        function = graph._get_function(name)
        if function is not None:
            return getattr(function, "cached_definition", None) or function.definition
        graph = getattr(graph, "outer_graph", None)
    context = execution.context()
    is_known = hasattr(context, "get_function_def") and context.has_function(name)
    return context.get_function_def(name) if is_known else None
