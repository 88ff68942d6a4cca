"""Builds the nodes of a backward pass from those of the forward pass.

MindSpore runs its backward ops where Python cannot see them, so each gets a node that asks for
the gradients of one forward op. Code of the script's own, such as a `bprop`, is followed op by op.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Callable, Iterable, Sequence

from mindspore import ops

from ....replay.trace import Call, Node, Value
from .nodes import GradientNode, Operation, OpNode, Slot
from .tape import Tape

_SUM = Operation("AddN", lambda *parts: ops.addn(parts), lambda: "(lambda *parts: ops.addn(parts))")
_ONES = Operation("OnesLike", ops.ones_like, lambda: "ops.ones_like")
_ZEROS = Operation("ZerosLike", ops.zeros_like, lambda: "ops.zeros_like")
_FITTED = Operation(
    "Identity",
    lambda seed, like: ops.zeros_like(like) + seed.astype(like.dtype),
    lambda: "(lambda seed, like: ops.zeros_like(like) + seed.astype(like.dtype))",
)


class CustomGradient(Node):
    """Hands on its first inputs. `differentiate` gives the gradients of all from those of these."""

    is_exact = True

    def __init__(
        self,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        differentiate: Callable[[list[Value | None]], Sequence[Value | None]],
    ) -> None:
        super().__init__("Identity", inputs[: len(outputs)], outputs)
        self.arguments = inputs
        self.differentiate = differentiate

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        return inputs

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        return [f"{output} = {name}" for output, name in zip(outputs, inputs)]


class BackwardPass:
    def __init__(self, tape: Tape, nodes: Sequence[Node], wanted: Iterable[Value]) -> None:
        """It has only the gradients that lead to the `wanted` ones."""
        self._tape = tape
        self._varied = set(wanted)
        self._nodes: list[Node] = []
        for node in nodes:
            read = node.arguments if isinstance(node, CustomGradient) else node.inputs
            if node not in tape.constant and not self._varied.isdisjoint(read):
                self._nodes.append(node)
                self._varied.update(value for value in node.outputs if value.is_float)
        self._parts: dict[Value, list[tuple[Call | None, Value]]] = defaultdict(list)
        self._totals: dict[Value, Value] = {}

    def seed(self, output: Value, gradient: Value | None) -> None:
        if output in self._varied:
            if gradient is None:
                gradient = self._node(_ONES, [output], output)
            elif (gradient.dtype, gradient.shape) != (output.dtype, output.shape):
                gradient = self._node(_FITTED, [gradient, output], output)
            self._parts[output].append((None, gradient))

    def run(self) -> None:
        tape = self._tape
        for node in reversed(self._nodes):
            incoming = list(map(self._total, node.outputs))
            for value, gradient in zip(node.outputs, incoming):
                if gradient:
                    tape.backward.gradients.setdefault(value, gradient)
            if any(incoming):
                tape.note_differentiated(node.call)
                for value, gradient in self._through(node, incoming):
                    if gradient and value in self._varied:
                        self._parts[value].append((node.call, gradient))
        for value in list(self._parts):
            self._total(value)

    def gradient(self, value: Value) -> Value:
        return self._total(value) or self._node(_ZEROS, [value], value)

    def _through(self, node: Node, incoming: list[Value | None]) -> Any:
        if isinstance(node, CustomGradient):
            return zip(node.arguments, node.differentiate(incoming))
        assigned = getattr(node, "variables", ())
        varied = [n for n, it in enumerate(node.inputs) if it in self._varied and it.is_float]
        outgoing = {n: _like(node.inputs[n]) for n in varied if n not in assigned}
        if outgoing:
            given = {n: gradient for n, gradient in enumerate(incoming) if gradient}
            self._tape.nodes.append(GradientNode(node, given, outgoing))
        return ((node.inputs[n], gradient) for n, gradient in outgoing.items())

    def _total(self, value: Value) -> Value | None:
        """It is asked for when all that read the value have been passed."""
        if value not in self._totals and self._parts.get(value):
            by_call: dict[Call | None, list[Value]] = defaultdict(list)
            for call, part in self._parts[value]:
                by_call[call].append(part)
            shares = {call: self._sum(parts, call) for call, parts in by_call.items()}
            for call, share in shares.items():
                if call and value in call.inputs:
                    self._tape.backward.shares.setdefault((call, value), share)
            self._totals[value] = self._sum(list(shares.values()), None)
        return self._totals.get(value)

    def _sum(self, parts: list[Value], call: Call | None) -> Value:
        return parts[0] if len(parts) == 1 else self._node(_SUM, parts, parts[0], call)

    def _node(
        self, operation: Operation, inputs: list[Value], like: Value, call: Call | None = None
    ) -> Value:
        slots = {value: Slot(n) for n, value in enumerate(dict.fromkeys(inputs))}
        node = OpNode(operation, (tuple(map(slots.get, inputs)), {}), list(slots), [_like(like)])
        self._tape.add_node(node, call)
        return node.outputs[0]


def _like(value: Value) -> Value:
    return Value("result", value.dtype, value.shape)
