"""Runs the nodes that lie between some known values and some wanted ones."""

from __future__ import annotations

from collections import Counter
from typing import Any, Callable, Container, Iterable, NamedTuple

from .rounding import Rounding
from .trace import Node, Value


class Cone(NamedTuple):
    """All that some values are computed from, back to those that are known."""

    wanted: list[Value]
    nodes: list[Node]
    """Each after those that it needs."""
    given: list[Value]
    """The known values that the nodes read, and those that nothing computes."""

    def run(self, tensor_of: Callable[[Value], Any], rounding: Rounding | None) -> list[Any]:
        """The wanted tensors. One that is also known is computed, but others read the known one."""
        given, wanted = set(self.given), set(self.wanted)
        uses = Counter(value for node in self.nodes for value in node.inputs)
        live: dict[Value, Any] = {}
        results = {value: tensor_of(value) for value in wanted if value.node is None}
        for node in self.nodes:
            for value in node.inputs:
                if value not in live:
                    live[value] = tensor_of(value)
            outputs = node.run([live[value] for value in node.inputs], rounding)
            for value in node.inputs:
                uses[value] -= 1
                if not uses[value]:
                    del live[value]
            for value, tensor in zip(node.outputs, outputs):
                if value in wanted:
                    results[value] = tensor
                if uses[value] and value not in given:
                    live[value] = tensor
        return [results[value] for value in self.wanted]


def cone(wanted: Iterable[Value], known: Container[Value] = ()) -> Cone:
    wanted = list(wanted)
    nodes: dict[Node, None] = {}
    given = {value: None for value in wanted if value.node is None}
    pending = [(value.node, False) for value in reversed(wanted) if value.node]
    while pending:  # A graph may be deeper than Python's stack.
        node, is_ready = pending.pop()
        if is_ready:
            nodes[node] = None
        elif node not in nodes:
            pending.append((node, True))
            for value in reversed(node.inputs):
                if value.node is None or value in known:
                    given[value] = None
                elif value.node not in nodes:
                    pending.append((value.node, False))
    return Cone(wanted, list(nodes), list(given))
