"""The tracer of the script's own step in a replay. It makes a node of each op."""

from __future__ import annotations

import weakref
from typing import Any, Callable, Sequence

from mindspore import Parameter, Tensor

from .... import sources
from ....arrays import Stored
from ....replay.trace import Call, Capture, Node, Trace, Value
from .. import values
from ..channel import leaves
from .nodes import DrawNode, MindSporeTensors, Operation, OpNode, Slot, dtype_of, substituted
from .tracer import Tracer


class ByIdentity:
    """A weak dictionary for tensors, whose `==` gives a tensor."""

    def __init__(self) -> None:
        self._items: dict[int, tuple[Any, Any]] = {}

    def get(self, tensor: Any) -> Any:
        reference, item = self._items.get(id(tensor), (None, None))
        return item if reference and reference() is tensor else None

    def set(self, tensor: Any, item: Any) -> None:
        key, items = id(tensor), self._items
        items[key] = weakref.ref(tensor, lambda _: items.pop(key, None)), item


data = ByIdentity()
"""The tensors that depend on the data or on chance. Only a recording can stand in for them."""


class Tape(Tracer):
    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[Node] = []
        """In execution order."""
        self.constant: set[Node] = set()
        """Those through which no gradient flows."""
        self._values = ByIdentity()
        self._initial: dict[int, Value] = {}
        self._copies: dict[Value, Stored] = {}
        self._fixed: set[Value] = set()
        """The constants, and what is computed from them alone."""

    def known(self, tensor: Any) -> Value | None:
        found: Value | None = self._values.get(tensor)
        return found

    def bind(self, tensor: Any, value: Value) -> Value:
        self._values.set(tensor, value)
        if value not in self._fixed:
            data.set(tensor, True)
        return value

    def value(self, tensor: Any, is_data: bool = False) -> Value:
        found = self.known(tensor)
        if found:
            return found
        if isinstance(tensor, Parameter):
            value = self._initial[id(tensor)] = new_value(tensor, "state")
            value.name = tensor.name
        else:
            value = new_value(tensor, "input" if is_data or data.get(tensor) else "constant")
        if value.role == "constant":
            self._fixed.add(value)
        # The script's own weights are no stand-in for recorded ones, but its settings are.
        if value.role == "constant" or (value.role == "state" and not value.shape):
            self._copies[value] = values.fetch(tensor)
        return self.bind(tensor, value)

    def weight(self, parameter: Any, _tensor: Any) -> Value:
        return self.value(parameter)

    def initial(self, parameter: Any, _tensor: Any) -> Value:
        return self._initial.get(id(parameter)) or new_value(parameter, "state")

    def detach(self, dropped: Sequence[Call]) -> None:
        for call in dropped:
            for value in set(call.outputs).difference(call.inputs):
                value.role, value.node = "input", None

    def captured(self, trace: Trace) -> Capture:
        return Capture(trace, self._copies.get, MindSporeTensors())

    def end(self, call: Call, plan: Any, outputs: Sequence[Any], written: Sequence[Any]) -> None:
        if plan.kind == "collective":
            outputs = [self.bind(tensor, new_value(tensor)) and tensor for tensor in outputs]
            self.add_node(DrawNode("AllReduce", call.inputs, list(map(self.value, outputs))), call)
        super().end(call, plan, outputs, written)

    def follow(
        self,
        operation: Operation,
        arguments: tuple[Any, dict[str, Any]],
        written: Sequence[Any],
        contexts: Sequence[Any],
        is_new: bool = False,
    ) -> Callable[[Any], OpNode | None]:
        """Read an op's inputs before it runs. Give a function that takes what it has returned.

        A result that is one of the arguments is only handed on, unless it `is_new`.
        """
        slots: dict[Value, Slot] = {}
        given: dict[int, Slot] = {}

        def slot_of(tensor: Any) -> Slot:
            given[id(tensor)] = slots.setdefault(self.value(tensor), Slot(len(slots)))
            return given[id(tensor)]

        template = substituted(arguments, slot_of)

        def finish(result: Any) -> OpNode | None:
            results = {path: it for path, it in leaves(result) if is_new or id(it) not in given}
            tensors = [*written, *results.values()]
            if not tensors:
                return None
            outputs = list(map(new_value, tensors))
            if self._fixed.issuperset(slots):
                self._fixed.update(outputs)
            for tensor, value in zip(tensors, outputs):
                self.bind(tensor, value)
            writes = [(given[id(it)].number, isinstance(it, Parameter)) for it in written]
            return OpNode(
                operation, template, list(slots), outputs, writes, list(results), contexts
            )

        return finish

    def add_node(self, node: Node, call: Call | None) -> None:
        node.call = call
        self.nodes.append(node)

    def add_op(self, node: Node, parent: Call | None, is_within: bool, kind: str = "op") -> None:
        """An op is a call of its own, unless it `is_within` one of MindSpore's layers."""
        if is_within and kind == "op":
            self.add_node(node, parent)
            return
        call = Call(kind, node.kind, node.kind, sources.caller(), node.inputs[:], node.outputs[:])
        call.is_product = bool(node.products)
        self.add(call, parent)
        self.add_node(node, call)

    def is_variable(self, value: Value) -> bool:
        return value.is_float and value not in self._fixed


def new_value(tensor: Tensor, role: str = "result") -> Value:
    return Value(role, dtype_of(tensor), tuple(tensor.shape))
