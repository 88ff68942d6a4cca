"""Walks over the ops of a graph."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Callable, Iterable, Iterator

from . import ops


class Subgraph:
    """The ops that some ops or tensors need, short of the tensors that are fed."""

    def __init__(self, wanted: Iterable[Any], fed: frozenset[str]) -> None:
        self.fed = fed
        roots = (getattr(item, "op", item) for item in wanted if item.name not in fed)
        self.ops = reach(roots, self.needs)
        self._consumers: dict[Any, list[Any]] = defaultdict(list)
        for op in self.ops:
            for tensor in self.inputs(op):
                self._consumers[tensor.op].append(op)

    def inputs(self, op: Any) -> list[Any]:
        return [tensor for tensor in op.inputs if tensor.name not in self.fed]

    def needs(self, op: Any) -> list[Any]:
        return [*(tensor.op for tensor in self.inputs(op)), *op.control_inputs]

    def sequence(self) -> list[Any]:
        """Each op after those that it needs. A switch is created after the op that reads it."""

        def needs(op: Any) -> list[Any]:
            return in_order(it for it in self.needs(op) if not it.type.endswith("NextIteration"))

        return list(after_needs(in_order(self.ops), needs))

    def consumers(self, op: Any) -> list[Any]:
        return self._consumers.get(op, [])

    def takes_feed(self, op: Any) -> bool:
        return any(tensor.name in self.fed for tensor in op.inputs)

    def upstream(self, roots: Iterable[Any]) -> set[Any]:
        """The roots, and the ops on whose values theirs depend."""
        return reach(roots, lambda op: [t.op for t in self.inputs(op) if op.type not in ops.SHAPES])

    def downstream(
        self, roots: Iterable[Any], through: Callable[[Any], bool] | None = None
    ) -> set[Any]:
        """The roots, and the ops whose values depend on theirs."""
        passes = through or (lambda op: op.type not in ops.SHAPES)
        return reach(roots, lambda op: filter(passes, self.consumers(op)))

    def is_repeatable(self) -> bool:
        """Whether it can run in a call of its own, and leave no trace."""
        return all(map(ops.is_repeatable, self.ops))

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


def after_needs(items: list[Any], needs: Callable[[Any], list[Any]]) -> Iterator[Any]:
    """In the given order, except that what an item needs is moved before it."""
    seen = set()
    pending = [(item, False) for item in reversed(items)]
    while pending:
        item, is_ready = pending.pop()
        if is_ready:
            yield item
        elif item not in seen:
            seen.add(item)
            pending += [(item, True), *((it, False) for it in reversed(needs(item)))]


def ancestors(roots: Iterable[Any]) -> set[Any]:
    """The roots, and all the ops that they wait for when nothing is fed."""
    return reach(roots, lambda op: [*(tensor.op for tensor in op.inputs), *op.control_inputs])


def descendants(roots: Iterable[Any]) -> set[Any]:
    """The roots, and all the ops of the graph that use their results."""
    return reach(roots, lambda op: [user for tensor in op.outputs for user in tensor.consumers()])


def in_order(found: Iterable[Any]) -> list[Any]:
    """As they were created. Unlike the executor's order, that is the same in every run."""
    return sorted(found, key=lambda op: op._id)
