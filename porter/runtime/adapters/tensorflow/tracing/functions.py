"""The functions that ops call: loops, branches and each `tf.function`."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

from ..graph import ops
from ..graph.subgraph import after_needs
from . import execution, kinds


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


def callees(kind: str, attrs: Mapping[str, Any]) -> list[str]:
    """Of a loop, its condition and its body. Of a branch, each choice by its number."""
    if kind.endswith("While"):
        return [attrs["cond"], attrs["body"]]
    if kind.endswith("If"):
        return [attrs["else_branch"], attrs["then_branch"]]
    return list(attrs["branches"]) if kind.endswith("Case") else [attrs.get("f", kind)]


def ops_of(graph: Any) -> list[Any]:
    """As they were made, except that the gradient of a loop adds inputs to that loop afterwards."""
    return list(after_needs(graph.get_operations(), lambda op: [it.op for it in op.inputs]))


def nodes_of(definition: Any) -> list[Any]:
    """Those that a call runs, each after those that it reads or waits for."""
    nodes = {node.name: node for node in definition.node_def}
    ends = set(map(_maker, (*definition.ret.values(), *definition.control_ret.values())))

    def needs(name: str) -> list[str]:
        return [it for it in map(_maker, nodes[name].input) if it in nodes]

    return [nodes[name] for name in after_needs([it for it in nodes if it in ends], needs)]


def attributes(node: Any) -> dict[str, Any]:
    """As eager execution takes them."""
    declared = getattr(kinds.definition_of(node.op), "attr", ())
    defaults = {it.name: it.default_value for it in declared if it.HasField("default_value")}
    return {key: plain(it) for key, it in {**defaults, **node.attr}.items() if key[0] != "_"}


def plain(attribute: Any) -> Any:
    field = attribute.WhichOneof("value")
    if field == "list":
        return [_item(of.name, it) for of, items in attribute.list.ListFields() for it in items]
    return _item(field, getattr(attribute, field)) if field else []


def _item(field: str, value: Any) -> Any:
    if field == "shape":
        return None if value.unknown_rank else [dim.size for dim in value.dim]
    return value.name if field == "func" else value


def _maker(tensor: str) -> str:
    return tensor.lstrip("^").partition(":")[0]


def _names(node: Any) -> Iterator[str]:
    if node.op.startswith("__") or not node.op[:1].isupper():
        yield node.op
    for value in node.attr.values():
        yield from (named.name for named in (value.func, *value.list.func) if named.name)


def _definition(graph: Any, name: str) -> Any:
    while graph is not None:
        function = graph._get_function(name)
        if function is not None:
            return ops.definition_of(function)
        graph = getattr(graph, "outer_graph", None)
    context = execution.context()
    is_known = hasattr(context, "get_function_def") and context.has_function(name)
    return context.get_function_def(name) if is_known else None
