"""Builds the trace of one step. Both sides do it in the same way, from values of their own."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Iterator, Mapping, Sequence

from .... import sources
from ....names import Names
from ....replay.trace import Backward, Call, Capture, Change, Trace, Value, walk
from .. import cells, optimizers
from ..differentiated import Differentiated
from .layers import Plan


@dataclass(eq=False)
class Frame:
    """A call that is running. One that runs several steps is a call in the trace of each."""

    subject: Any
    """A cell, a `Differentiated`, or None for the script's outermost call."""
    plan: Plan
    inputs: Sequence[Any]
    weights: Sequence[Any]
    """What the weights of its plan held when it began."""
    calls: dict[Tracer, Call] = field(default_factory=dict)


class Tracer:
    """A tensor is MindSpore's own, or a `Stored` copy from a graph."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.backward = Backward([])
        """The first gradient of each tensor. Passes of a higher order are checked as a whole."""
        self.is_differentiated = False
        self.subjects: dict[Call, Any] = {}
        self._differentiated: set[Call | None] = set()
        self._state: dict[int, Value] = {}
        """Each parameter as it was first read, by its `id`."""
        self._reads: list[tuple[Call, Any, Value]] = []
        self._writes: list[tuple[Call, Any, Value]] = []

    def value(self, tensor: Any, is_data: bool = False) -> Value:
        """`is_data` if it goes into the script's outermost call."""
        raise NotImplementedError

    def weight(self, parameter: Any, tensor: Any) -> Value:
        """The same value as the last time, unless the parameter has changed."""
        raise NotImplementedError

    def updated(self, parameter: Any, tensor: Any) -> Value:
        """What an update has left in a weight."""
        return self.weight(parameter, tensor)

    def initial(self, parameter: Any, tensor: Any) -> Value:
        """A parameter as it was before the step."""
        raise NotImplementedError

    def detach(self, dropped: Sequence[Call]) -> None:
        """Take what these calls have computed as coming from outside the step."""

    def captured(self, trace: Trace) -> Capture:
        raise NotImplementedError

    def begin(self, frame: Frame, parent: Call | None) -> Call:
        call = Call(frame.plan.kind, "", "")
        call.inputs = [self.value(tensor, frame.subject is None) for tensor in frame.inputs]
        for parameter, tensor in zip(frame.plan.weights, frame.weights):
            call.weights.append(self.weight(parameter, tensor))
            self._state.setdefault(id(parameter), call.weights[-1])
            self._reads.append((call, parameter, call.weights[-1]))
        self.subjects[call] = frame.subject
        self.add(call, parent)
        return call

    def end(self, call: Call, plan: Plan, outputs: Sequence[Any], written: Sequence[Any]) -> None:
        call.outputs = [] if plan.kind == "update" else list(map(self.value, outputs))
        after = self.updated if plan.kind == "update" else self.weight
        self._writes += [(call, it, after(it, new)) for it, new in zip(plan.written, written)]

    def add(self, call: Call, parent: Call | None) -> None:
        (parent.children if parent else self.calls).append(call)

    def note_differentiated(self, call: Call | None) -> None:
        """A backward pass has gone through this call."""
        self.is_differentiated = True
        self._differentiated.add(call)

    def note_gradients(self, parameters: Sequence[Any], gradients: Sequence[Any]) -> None:
        for parameter, gradient in zip(parameters, gradients):
            weight = self._state.get(id(parameter))
            if weight and weight not in self.backward.gradients:
                self.backward.gradients[weight] = self.value(gradient)

    def update_by_hand(self, parameters: Sequence[Any]) -> None:
        """These weights have been changed, by no optimizer."""
        read = [it for it in parameters if id(it) in self._state]
        call = Call("update", "update", "update", weights=[self._state[id(it)] for it in read])
        self._writes += [(call, it, self.updated(it, it)) for it in read]
        self.calls.append(call)

    def finish(self, loose: Mapping[str, tuple[Any, Any]]) -> Capture:
        """`loose` names the parameters that no cell holds, with what they held before the step."""
        dropped = list(self._repeated(self.calls))
        self.detach(dropped)
        self.calls = self._without(self.calls, set(dropped))
        kept, names = set(walk(self.calls)), Names()
        for call in walk(self.calls):
            if call in self.subjects:
                _describe(call, self.subjects[call])
            if call.kind in ("layer", "update"):
                call.name = names.claim(call.name)
        first = {id(it): value for call, it, value in reversed(self._reads) if call in kept}
        for _, parameter, value in (*self._reads, *self._writes):
            value.name = parameter.name  # While a graph runs, this would wait for it.
        for value in first.values():
            value.role, value.node = "state", None  # The recording has nothing earlier.
        others = Call("op", "state", "state")
        for name, (parameter, tensor) in loose.items():
            if id(parameter) not in first:
                others.weights.append(self.initial(parameter, tensor))
                others.weights[-1].name = name
        calls = [others, *self.calls] if others.weights else self.calls
        return self.captured(Trace(calls, [self.backward], self._changes(first, kept)))

    def _changes(self, first: Mapping[int, Value], kept: set[Call]) -> list[Change]:
        found = {
            id(parameter): Change(first[id(parameter)], after, call)
            for call, parameter, after in self._writes
            if call in kept and (call.kind == "update" or after is not first[id(parameter)])
        }
        for change in found.values():
            change.call.outputs.append(change.after)
        return list(found.values())

    def _repeated(self, calls: Sequence[Call]) -> Iterator[Call]:
        """`loss = net(x); grad(net)(x)` runs the network once or twice, depending on the mode."""
        order = list(walk(self.calls))
        last = {self.subjects.get(it): n for n, it in enumerate(order) if self._has_gradient(it)}
        places = {call: n for n, call in enumerate(order)}

        def visit(inner: Sequence[Call]) -> Iterator[Call]:
            for call in inner:
                subject = self.subjects.get(call)
                if subject not in cells.named_cells():
                    if not isinstance(subject, Differentiated):
                        yield from visit(call.children)
                elif last.get(subject, -1) > places[call] and not self._has_gradient(call):
                    yield call

        return visit(calls)

    def _has_gradient(self, call: Call) -> bool:
        return not self._differentiated.isdisjoint(walk([call]))

    def _without(self, calls: Sequence[Call], dropped: set[Call]) -> list[Call]:
        kept = [call for call in calls if call not in dropped]
        for call in kept:
            call.children = self._without(call.children, dropped)
        return kept


def _describe(call: Call, subject: Any) -> None:
    named = cells.named_cells().get(subject)
    if named:
        label = named.output_label()
        call.name, call.op, call.source = label.name, label.op or "", label.source
        call.half, call.attributes = label.half, label.attributes or {}
    elif isinstance(subject, Differentiated):
        call.name = call.op = "gradients"
        call.source = subject.source
    elif subject is None:
        call.name = call.op = "batch"
    else:
        inner = optimizers.innermost(subject) if cells.is_optimizer(subject) else subject
        call.name = call.op = type(inner).__name__
        call.source = sources.source_of(inner)
