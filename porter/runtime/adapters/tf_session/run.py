"""The part of a graph that one call of a session executes, and whether that call trains."""

from __future__ import annotations

import re
from typing import Any, Iterable

from ..tensorflow.graph import ops
from ..tensorflow.graph.subgraph import Subgraph, in_order
from . import graph_state
from .graph_state import Derivation, Gradient

_RELATIVE = re.compile(r".*(Add|Sub)(VariableOp)?")


class Run(Subgraph):
    def __init__(self, graph: Any, wanted: Iterable[Any], fed: frozenset[str]) -> None:
        super().__init__(wanted, fed)
        self.graph = graph
        self.state = graph_state.of(graph)
        self.writers = {op: found for op in self.ops for found in [ops.written(op)] if found}
        self.changed = {variable for found in self.writers.values() for variable in found}
        self.trainable = {
            ops.variable_behind(variable.op)
            for variable in graph.get_collection("trainable_variables")
        }
        self.derivations = [found for found in map(self._executed, self.state.derivations) if found]
        self.updates = self._updates()
        """The ops that make this run a training step. Without any, it is none."""

    def applied(self) -> Derivation:
        """What optimizer kernels are given, for a graph that was imported or built too early."""
        gradients = []
        for op in in_order(self.updates):
            values, indices = ops.argument(op, "grad", "delta"), ops.argument(op, "indices")
            if op in self.writers and values is not None:
                gradients.append(Gradient(self.writers[op][0], values, indices))
        return Derivation(self.state.losses, gradients)

    def _executed(self, derivation: Derivation) -> Derivation | None:
        found = [item for item in derivation.gradients if item.values.op in self.ops]
        return derivation._replace(gradients=found) if found else None

    def _updates(self) -> set[Any]:
        # A hook may have been given a loss along with its train op.
        given = self.ops & self.state.train_ops
        named = {op for op in given if not op.outputs or op in self.writers}
        gradients = [item for found in self.derivations for item in found.gradients]
        derived = self.downstream(item.values.op for item in gradients)
        batched = self.from_batch()
        updates = {
            op
            for op, variables in self.writers.items()
            if ops.applies(op)
            or op in derived
            or (op in batched and _RELATIVE.fullmatch(op.type) and variables[0] in self.trainable)
        }
        return updates or named
