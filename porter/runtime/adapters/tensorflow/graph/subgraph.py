"""Walks over the ops of a graph."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Callable, Iterable

from . import ops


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


def ancestors(roots: Iterable[Any]) -> set[Any]:
    """The roots, and all the ops that they wait for when nothing is fed."""
    return reach(roots, lambda op: [*(tensor.op for tensor in op.inputs), *op.control_inputs])


def in_order(found: Iterable[Any]) -> list[Any]:
    """As they were created. Unlike the executor's order, that is the same in every run."""
    return sorted(found, key=lambda op: op._id)
