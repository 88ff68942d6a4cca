"""A TensorFlow graph, and the paths through it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from porter.analysis.dataflow import reachable
from porter.errors import PorterError

Kind = Literal["binary", "text", "saved_model", "meta_graph"]
Shape = tuple[int | None, ...]
"""None stands for a dimension that the graph leaves open."""
Attribute = str | int | bool | tuple[int, ...]

_VARIABLES = frozenset({"Variable", "VariableV2", "VarHandleOp"})
_PLACEHOLDERS = frozenset({"Placeholder", "PlaceholderV2"})
_WITHOUT_RESULT = frozenset({"Assert", "NoOp"})


class GraphError(PorterError):
    """A file cannot be read as a graph. `reason` says why, without the file's name."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"Cannot read {self.path} as a TensorFlow graph: {self.reason}"


@dataclass(frozen=True)
class GraphNode:
    name: str
    op: str
    inputs: tuple[str, ...] = ()
    """The nodes whose values it takes, by name, without `:0`."""
    controls: tuple[str, ...] = ()
    """The nodes that must only run before it."""
    shape: Shape | None = None
    """None if the file does not give the rank, as for most inner nodes."""
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    """Those that are text, a flag or integers, such as `strides` or a short `value`."""
    is_zero: bool = False
    """Whether it is a float32 constant that holds only zeros."""

    @property
    def is_variable(self) -> bool:
        return self.op in _VARIABLES

    @property
    def is_placeholder(self) -> bool:
        """Whether it must be fed. One with a default need not be."""
        return self.op in _PLACEHOLDERS


@dataclass(frozen=True)
class Graph:
    """Every list of nodes is in the file's order, and ignores names that the graph lacks."""

    kind: Kind
    nodes: Mapping[str, GraphNode]
    signature_inputs: Mapping[str, str] = field(default_factory=dict)
    signature_outputs: Mapping[str, str] = field(default_factory=dict)
    """The nodes that a SavedModel serves, by their keys in its signature."""

    @property
    def is_frozen(self) -> bool:
        return not any(node.is_variable for node in self.nodes.values())

    @property
    def serves_function(self) -> bool:
        """Whether the model is hidden in a function, as in a SavedModel of TensorFlow 2."""
        served = self._in_order(self.signature_outputs.values())
        return any(node.op.endswith("PartitionedCall") for node in served)

    @property
    def placeholders(self) -> tuple[GraphNode, ...]:
        return tuple(node for node in self.nodes.values() if node.is_placeholder)

    @property
    def outputs(self) -> tuple[GraphNode, ...]:
        """A SavedModel's served nodes, or else the values from a placeholder that nothing takes."""
        if self.signature_outputs:
            return self._in_order(self.signature_outputs.values())
        return tuple(
            node
            for node in self.after(node.name for node in self.placeholders)
            if node.inputs and node.op not in _WITHOUT_RESULT and node.name not in self.consumers
        )

    @cached_property
    def consumers(self) -> Mapping[str, list[str]]:
        """For each node whose value is taken, the nodes that take it."""
        consumers = defaultdict(list)
        for node in self.nodes.values():
            for name in node.inputs:
                consumers[name].append(node.name)
        return dict(consumers)

    def after(self, inputs: Iterable[str]) -> tuple[GraphNode, ...]:
        """The inputs, and every node whose value depends on one."""
        return self._in_order(reachable(inputs, lambda name: self.consumers.get(name, ())))

    def needed(self, inputs: Iterable[str], outputs: Iterable[str]) -> tuple[GraphNode, ...]:
        """All that runs to give the outputs when the inputs are fed, with the inputs it uses."""
        unfed = self.nodes.keys() - inputs

        def sources(name: str) -> tuple[str, ...]:
            return self.nodes[name].inputs + self.nodes[name].controls if name in unfed else ()

        return self._in_order(reachable(outputs, sources))

    def between(self, inputs: Iterable[str], outputs: Iterable[str]) -> tuple[GraphNode, ...]:
        """The nodes on a path from an input to an output, with the outputs but not the inputs."""
        fed = set(inputs)
        varying = {node.name for node in self.after(fed)} - fed
        return tuple(node for node in self.needed(fed, outputs) if node.name in varying)

    def _in_order(self, names: Iterable[str]) -> tuple[GraphNode, ...]:
        wanted = set(names)
        return tuple(node for name, node in self.nodes.items() if name in wanted)


def node_name(reference: str) -> str:
    """The node that `name`, `name:1` or `^name` refers to."""
    return re.sub(r"^\^|:\d+\Z", "", reference)
