"""The tracer of a recorded step. It copies tensors, and sees none of the ops between cells."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Iterator, NamedTuple, Sequence

import mindspore as ms
import numpy as np
from mindspore import Tensor

from ....arrays import Stored
from ....releases import Release
from ....replay.trace import Call, Capture, Trace, Value
from .. import values
from ..channel import PLAIN_TYPES, leaves
from .layers import Plan
from .tracer import Tracer

_HAS_BACKWARD_NODES = Release("MindSpore", ms.__version__).number >= (2, 10)


class LateGradient(NamedTuple):
    """From a graph, which can tell the cell but not the call."""

    cell: Any
    is_input: bool
    place: int
    tensor: Stored
    gradient: Stored
    tracer: Any
    """That of the step in which it came. Most likely it belongs there."""


def assign_gradients(gradients: Sequence[LateGradient], tracers: Sequence[Any]) -> None:
    """Each goes to the last call that had its tensor, unless another would go there too."""
    calls = defaultdict(list)
    for tracer in tracers if gradients else ():
        for call, subject in tracer.subjects.items():
            calls[subject].append((tracer, call))
    claims = defaultdict(list)
    for late in gradients:
        latest = calls[late.cell][::-1]
        for tracer, call in (*(it for it in latest if it[0] is late.tracer), *latest):
            found = (call.inputs if late.is_input else call.outputs)[late.place : late.place + 1]
            if found and _are_equal(tracer.copies[found[0]], late.tensor):
                claims[tracer, call, found[0]].append(late.gradient)
                break
    for (tracer, call, value), claimed in claims.items():
        tracer.note_differentiated(call)
        if len(claimed) == 1:
            tracer.note_gradient(call, value, claimed[0])


class RecordingTracer(Tracer):
    """Each call has values of its own, so the gradient of an input is that call's share."""

    def __init__(self) -> None:
        super().__init__()
        self.copies: dict[Value, Stored] = {}
        self._unnamed: list[tuple[Sequence[Any], Sequence[Stored]]] = []
        self._latest: dict[int, Value] = {}

    def value(self, tensor: Any, is_data: bool = False) -> Value:
        copy = values.fetch(tensor)
        role = "input" if is_data and not self.is_differentiated else "result"
        value = Value(role, copy.dtype, copy.array.shape)
        self.copies[value] = copy
        return value

    def weight(self, parameter: Any, tensor: Any) -> Value:
        copy, latest = values.fetch(tensor), self._latest.get(id(parameter))
        if latest is None or not _are_equal(self.copies[latest], copy):
            latest = self._latest[id(parameter)] = self.value(copy)
        return latest

    def updated(self, parameter: Any, tensor: Any) -> Value:
        self._latest.pop(id(parameter), None)  # It is a result, even if it is the same as before.
        return self.weight(parameter, tensor)

    def initial(self, parameter: Any, tensor: Any) -> Value:
        value = self.value(tensor)
        value.role = "state"
        return value

    def note_unnamed_gradients(self, lists: Sequence[Any], gradients: Sequence[Stored]) -> None:
        """They are those of one of these lists of parameters."""
        self.is_differentiated = True
        self._unnamed.append((lists, gradients))

    def captured(self, trace: Trace) -> Capture:
        for lists, gradients in self._unnamed:
            shapes = [gradient.array.shape for gradient in gradients]
            fitting = [it for it in lists if [tuple(weight.shape) for weight in it] == shapes]
            if len(fitting) == 1:
                self.note_gradients(fitting[0], gradients)
        trace.has_gaps = True
        return Capture(trace, self.copies.get)

    def note_gradient(self, call: Call, value: Value, gradient: Any) -> None:
        """Left out where a graph tells apart what Python holds as one tensor."""
        self.note_differentiated(call)
        others = (it for it in call.inputs if it is not value)
        is_alias = any(_are_equal(self.copies[it], self.copies[value]) for it in others)
        if not is_alias and value not in self.backward.gradients:
            self.backward.gradients[value] = self.value(gradient)

    def hook_gradients(self, call: Call, plan: Plan, inputs: Sequence[Any], result: Any) -> None:
        """For a call that Python has run. Hooks add no op, so every sum keeps its order."""
        outputs = [tensor for _, tensor in leaves(result) if tensor.dtype in PLAIN_TYPES]
        if not _HAS_BACKWARD_NODES:
            return
        if plan.output_gradients or (plan.output_gradient and isinstance(result, Tensor)):
            for value, tensor in zip(call.outputs, outputs):
                if tensor._grad_node is not None:
                    tensor.register_hook(self._hook(call, value))
        if plan.input_gradients:
            self._hook_shares(call, inputs, outputs)

    def _hook(self, call: Call, value: Value) -> Any:
        def note(gradient: Any) -> None:
            if gradient is not None:
                self.note_gradient(call, value, gradient)

        return note

    def _hook_shares(self, call: Call, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        """A share is what the backward ops of the call hand to the op that made the input."""
        made = [it for it in zip(call.inputs, inputs) if it[1]._grad_node is not None]
        made = [it for it in made if not it[1]._grad_node.is_leaf()]
        if not made:
            return
        start = max(tensor._grad_node._sequence_nr() for _, tensor in made)
        parts: dict[tuple[int, int], list[Stored]] = {}
        for value, tensor in made:
            edge = tensor._grad_node._sequence_nr(), tensor._output_index
            tensor.register_hook(self._total(call, value, parts.setdefault(edge, [])))
        for node in _nodes_since(start, outputs):
            edges = (
                parts.get((it._sequence_nr(), index)) if it is not None else None
                for it, index in node.next_functions
            )
            wanted = {place: found for place, found in enumerate(edges) if found is not None}
            if wanted:
                node.register_hook(_collecting(wanted))

    def _total(self, call: Call, value: Value, parts: list[Stored]) -> Any:
        """The input's own hook runs after the others, and only if its gradient is needed."""

        def note(_gradient: Any) -> None:
            if parts:
                with np.errstate(all="ignore"):
                    total = np.asarray(sum(part.array for part in parts[1:]) + parts[0].array)
                self.note_gradient(call, value, parts[0]._replace(array=total))

        return note


def _collecting(wanted: dict[int, list[Stored]]) -> Any:
    def collect(gradients: Sequence[Any], _incoming: Any) -> None:
        for place, parts in wanted.items():
            if gradients[place] is not None:
                parts.append(values.fetch(gradients[place]))

    return collect


def _nodes_since(start: int, outputs: Sequence[Any]) -> Iterator[Any]:
    """The backward nodes that lead to these tensors, and have later numbers than `start`."""
    pending, seen = [tensor._grad_node for tensor in outputs], set()
    while pending:
        node = pending.pop()
        if node is not None and not node.is_leaf():
            number = node._sequence_nr()
            if number > start and number not in seen:
                seen.add(number)
                pending += [following for following, _ in node.next_functions]
                yield node


def _are_equal(first: Stored, second: Stored) -> bool:
    left, right = first.array, second.array
    if (left.shape, left.dtype) != (right.shape, right.dtype):
        return False
    bits = f"u{left.itemsize}"
    return bool(np.array_equal(left.reshape(-1).view(bits), right.reshape(-1).view(bits)))
