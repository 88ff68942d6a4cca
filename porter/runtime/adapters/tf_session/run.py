"""The part of a graph that one call of a session executes, and whether that call trains."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any, Callable, Iterable

from . import ops
from .marks import Derivation, Gradient, Marks

_RELATIVE = re.compile(r".*(Add|Sub)(VariableOp)?")


class Subgraph:
    """Some ops and all that they need, short of the tensors that are fed."""

    def __init__(self, roots: Iterable[Any], fed: frozenset[str]) -> None:
        self.fed = fed
        self.ops = self.upstream(roots, control=True)
        self._consumers: dict[Any, list[Any]] = defaultdict(list)
        for op in self.ops:
            for tensor in self.inputs(op):
                self._consumers[tensor.op].append(op)

    def inputs(self, op: Any) -> list[Any]:
        return [tensor for tensor in op.inputs if tensor.name not in self.fed]

    def needs(self, op: Any) -> list[Any]:
        return [*(tensor.op for tensor in self.inputs(op)), *op.control_inputs]

    def takes_feed(self, op: Any) -> bool:
        return any(tensor.name in self.fed for tensor in op.inputs)

    def upstream(self, roots: Iterable[Any], control: bool = False) -> set[Any]:
        """The roots, and the ops whose values (or, with `control`, whose ends) they wait for."""
        if control:
            return reach(roots, self.needs)
        return reach(roots, lambda op: [t.op for t in self.inputs(op) if op.type not in ops.SHAPES])

    def downstream(
        self, roots: Iterable[Any], through: Callable[[Any], bool] | None = None
    ) -> set[Any]:
        """The roots, and the ops whose values depend on theirs."""
        passes = through or (lambda op: op.type not in ops.SHAPES)
        return reach(roots, lambda op: filter(passes, self._consumers.get(op, ())))

    def after(self, roots: Iterable[Any]) -> set[Any]:
        """The roots, and the ops that cannot run without them."""
        waiting = defaultdict(list)
        for op in self.ops:
            for needed in self.needs(op):
                waiting[needed].append(op)
        return reach(roots, waiting.__getitem__)

    def from_batch(self) -> set[Any]:
        return self.downstream(op for op in self.ops if ops.is_input(op) or self.takes_feed(op))


def reach(roots: Iterable[Any], neighbours: Callable[[Any], Iterable[Any]]) -> set[Any]:
    found = set(roots)
    pending = list(found)
    while pending:
        for op in neighbours(pending.pop()):
            if op not in found:
                found.add(op)
                pending.append(op)
    return found


def in_order(found: Iterable[Any]) -> list[Any]:
    """As they were created. Unlike the executor's order, that is the same in every run."""
    return sorted(found, key=lambda op: op._id)


class Run(Subgraph):
    def __init__(self, graph: Any, marks: Marks, roots: list[Any], fed: frozenset[str]) -> None:
        super().__init__(roots, fed)
        self.graph = graph
        self.marks = marks
        self.writers = {op: found for op in self.ops for found in [ops.written(op)] if found}
        self.trainable = {
            ops.variable_behind(variable.op)
            for variable in graph.get_collection("trainable_variables")
        }
        self.derivations = [found for found in map(self._executed, marks.derivations) if found]
        self.updates = self._updates()
        """The ops that make this run a training step. Without any, it is none."""

    def tensor(self, name: str) -> Any:
        return self.graph.get_tensor_by_name(name)

    def applied(self) -> Derivation:
        """What optimizer kernels are given, for a graph that was imported or built too early."""
        gradients = []
        for op in in_order(self.updates):
            values, indices = ops.argument(op, "grad", "delta"), ops.argument(op, "indices")
            if op in self.writers and values is not None:
                rows = None if indices is None else indices.name
                gradients.append(Gradient(self.writers[op][0].name, values.name, rows))
        return Derivation([self.marks.loss] if self.marks.loss else [], gradients)

    def _executed(self, derivation: Derivation) -> Derivation | None:
        found = [item for item in derivation.gradients if self.tensor(item.values).op in self.ops]
        return derivation._replace(gradients=found) if found else None

    def _updates(self) -> set[Any]:
        # A hook may have been given a loss along with its train op.
        named = {op for op in self.ops if op.name in self.marks.train_ops and _is_action(op)}
        if not self.writers:
            return named
        gradients = [item for found in self.derivations for item in found.gradients]
        derived = self.downstream(self.tensor(item.values).op for item in gradients)
        batched = self.from_batch()
        updates = {
            op
            for op, variables in self.writers.items()
            if ops.applies(op)
            or op in derived
            or (op in batched and _RELATIVE.fullmatch(op.type) and variables[0] in self.trainable)
        }
        return updates or named


def _is_action(op: Any) -> bool:
    return not op.outputs or bool(ops.written(op))
