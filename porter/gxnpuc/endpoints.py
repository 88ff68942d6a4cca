"""Where a model starts and ends in its graph: what INPUT_OPS and OUTPUT_OPS should say."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from porter.errors import PorterError
from porter.gxnpuc.graph import Graph, GraphNode, Shape, node_name
from porter.lint.registry import suggestion

_TRAINING_OP = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]\w*")
_GRADIENT_SCOPE = re.compile(r"(^|/)gradients(_\d+)?/")
_MOST_LISTED = 8

Inputs = Mapping[str, Sequence[int] | None]
"""Nodes to feed, each with its dimensions or with None for the graph's own."""


class Endpoints(NamedTuple):
    inputs: dict[str, tuple[int, ...]]
    outputs: tuple[str, ...]


def endpoints(graph: Graph, inputs: Inputs, outputs: Sequence[str]) -> Endpoints:
    """Complete the user's choice with the graph's outputs, and the placeholders that they need."""
    if graph.serves_function:
        graph = _as_frozen(graph)
    given = {known_node(graph, name): dimensions for name, dimensions in inputs.items()}
    ends = [known_node(graph, name) for name in outputs] or _outputs(graph)
    fed = [node for node in graph.needed(given, ends) if node.is_placeholder or node.name in given]
    if unused := given.keys() - {node.name for node in fed}:
        raise PorterError(f"No output depends on the input {_listed(sorted(unused))}")
    if not fed:
        raise PorterError(f"No placeholder feeds {_listed(ends)}; name an input with --input-op")
    shapes = {node.name: _dimensions(node, given.get(node.name)) for node in fed}
    return Endpoints(shapes, tuple(dict.fromkeys(ends)))


def known_node(graph: Graph, reference: str) -> str:
    if (name := reference.removesuffix(":0")) != node_name(reference):
        raise PorterError(f"gxnpuc takes only a node's first output, so not {reference!r}")
    if name not in graph.nodes:
        raise PorterError(f"The graph has no node {name!r}{suggestion(name, graph.nodes)}")
    return name


def _as_frozen(graph: Graph) -> Graph:
    """The ends of a served function, which freezing names after the keys of its signature."""
    inputs = [
        GraphNode(
            key, "Placeholder", shape=graph.nodes[name].shape if name in graph.nodes else None
        )
        for key, name in graph.signature_inputs.items()
    ]
    fed = tuple(graph.signature_inputs)
    outputs = [GraphNode(key, "Identity", fed) for key in graph.signature_outputs]
    return Graph("binary", {node.name: node for node in inputs + outputs})


def _outputs(graph: Graph) -> list[str]:
    if graph.signature_outputs or not any(map(_is_for_training, graph.nodes.values())):
        # Keras gives each variable a placeholder, through which it sets the weights.
        names = [node.name for node in graph.outputs if not node.op.startswith("Assign")]
        if not names:
            raise PorterError("The graph computes nothing from a placeholder; give --output-op")
        return names
    varying = graph.after(node.name for node in graph.placeholders)
    named = [node for node in varying if node.inputs and _is_named_by_author(node)]
    if names := [node.name for node in named if node.op == "Identity"]:
        return names
    choices = f", such as {_listed(node.name for node in named)}" if named else ""
    raise PorterError(
        "The graph also trains, and no `tf.identity(..., name=...)` marks its result; "
        f"name the output with --output-op{choices}"
    )


def _is_for_training(node: GraphNode) -> bool:
    return bool(_TRAINING_OP.fullmatch(node.op) or _GRADIENT_SCOPE.search(node.name))


def _is_named_by_author(node: GraphNode) -> bool:
    """TensorFlow names a node after its op, or puts it in a scope of its own."""
    stem = re.sub(r"[_\d]", "", node.name).lower()
    return "/" not in stem and not node.op.lower().startswith(stem)


def _dimensions(node: GraphNode, given: Sequence[int] | None) -> tuple[int, ...]:
    if given is not None:
        if any(size < 1 for size in given):
            raise PorterError(f"The dimensions of {node.name!r} must be positive")
        return tuple(given)
    sizes = [
        1 if size is None and axis == 0 else size for axis, size in enumerate(node.shape or ())
    ]
    if node.shape is None or None in sizes:
        raise PorterError(
            f"The graph leaves the shape of {node.name!r} open, and gxnpuc needs it; "
            f"give it as --input-op {node.name}={_with_gaps(tuple(sizes))}"
        )
    return tuple(size for size in sizes if size is not None)


def _with_gaps(shape: Shape) -> str:
    return ",".join("N" if size is None else str(size) for size in shape) or "1,N,..."


def _listed(names: Iterable[str]) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:_MOST_LISTED]) + (", ..." if quoted[_MOST_LISTED:] else "")
