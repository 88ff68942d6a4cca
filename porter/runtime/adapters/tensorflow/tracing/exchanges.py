"""A reduction over replicas is one node, whatever ops a library makes of it. No op is added."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

from ....lazy_modules import np, tf
from ....replay.trace import Value
from ..graph import ops
from .execution import EagerTensors
from .log import Log, Operand
from .nodes import LoggedNode

_ATTRIBUTE = "_porter_exchanges"


class ExchangeNode(LoggedNode):
    """It can be computed only where there is one rank, which gets what it has sent."""

    is_exact = True

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        return inputs

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        return [f"{output} = {given}" for output, given in zip(outputs, inputs)]


class LocalNode(LoggedNode):
    """That over the replicas of one process, which are all in the trace."""

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        tensors, [output] = EagerTensors(), self.outputs
        join = np.concatenate if self.kind == "Concat" else sum
        result = join(list(map(tensors.array, inputs)))
        return [tensors.tensor(result * self._factor(), output.dtype)]

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        call = "tf.concat([{}], 0)" if self.kind == "Concat" else "tf.add_n([{}])"
        return [f"{outputs[0]} = {call.format(', '.join(inputs))} * {self._factor()}"]

    def _factor(self) -> float:
        return self.attrs()["factor"] if self.outputs[0].is_float else 1


class Exchange(NamedTuple):
    kind: str
    sent: list[Any]
    received: list[Any]
    attributes: Mapping[str, Any]

    def add_to(self, log: Log, find: Callable[[Any], Operand | None]) -> None:
        """It takes the place of the ops that have made what was received."""
        sent, received = (
            [it for it in map(find, tensors) if isinstance(it, Value)]
            for tensors in (self.sent, self.received)
        )
        made = [it.node for it in received if isinstance(it.node, LoggedNode) and it not in sent]
        if (len(sent), len(made)) == (len(self.sent), len(self.received)):
            first, node = min(made, key=lambda it: it.position), self.node(sent, received)
            node.position, node.scope = first.position, first.scope
            node.replica, node.source = first.replica, first.source

    def node(self, sent: Sequence[Value], received: Sequence[Value]) -> LoggedNode:
        is_local = self.kind in ("AddN", "Concat")
        node = (LocalNode if is_local else ExchangeNode)(self.kind, sent, received)
        node.attrs = lambda: self.attributes
        node.is_drawn = not is_local and self.attributes != {"ranks": 1, "factor": 1}
        return node


def over_ranks(sent: Any, received: Any, ranks: int, factor: float | None) -> Iterator[Exchange]:
    """For two equal structures of tensors. `factor` is that of the sum, if the result is one."""
    attributes = {"ranks": ranks} if factor is None else {"ranks": ranks, "factor": float(factor)}
    for pair in zip(tf.nest.flatten(sent), tf.nest.flatten(received)):
        if pair[0] is pair[1]:
            continue
        if all(isinstance(it, tf.IndexedSlices) for it in pair):
            before, after = ([it.values, it.indices] for it in pair)
            yield Exchange("AllGather", before, after, attributes)
            yield from _of_shape(*pair)
        elif all(isinstance(it, tf.Tensor) for it in pair):
            yield Exchange("AllReduce", [pair[0]], [pair[1]], attributes)


def local(sent: Sequence[Any], received: Sequence[Any], factor: float) -> Iterator[Exchange]:
    """For what each replica of a process has sent, and each copy of their sum."""
    attributes = {"factor": factor}
    for copy in received:
        if all(isinstance(it, tf.IndexedSlices) for it in (*sent, copy)):
            yield Exchange("Concat", [it.values for it in sent], [copy.values], attributes)
            yield Exchange("Concat", [it.indices for it in sent], [copy.indices], attributes)
            yield from _of_shape(sent[0], copy)
        elif all(isinstance(it, tf.Tensor) for it in (*sent, copy)):
            yield Exchange("AddN", list(sent), [copy], attributes)


def _of_shape(sent: Any, received: Any) -> Iterator[Exchange]:
    """The branch that gathers a sparse tensor hands its shape on."""
    shapes = sent.dense_shape, received.dense_shape
    if all(isinstance(it, tf.Tensor) for it in shapes) and shapes[0] is not shapes[1]:
        yield Exchange("Concat", [shapes[0]], [shapes[1]], {})


def kept_on(graph: Any) -> list[Exchange]:
    """Inner ones first, so that a library's outermost function counts."""
    return ops.kept_on(graph, _ATTRIBUTE)
