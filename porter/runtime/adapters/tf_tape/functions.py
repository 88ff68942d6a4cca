"""Gets the tensors of a `tf.function`'s events out of its graph.

The script's code is traced once, as it would be without porter. A second function, the wide one, is
made from the same graph, and also returns those tensors. It runs for the steps that may be dumped,
and for all if there is a history. It has kernels of its own, so in a graph with seeded random ops
it runs for every step too.
"""

from __future__ import annotations

from contextlib import nullcontext, suppress
from typing import Any, Callable, ContextManager, Iterator, Sequence

from ...lazy_modules import tf
from ..keras import optimizers, scaling
from ..keras.events import Event, Received
from ..tensorflow import tfdbg
from ..tensorflow.graph import ops
from ..tensorflow.tracing import backward, hooks, widening
from ..tensorflow.tracing.capture import FunctionTrace
from .channel import UPDATES, Trace, traced, unused_gradients
from .variables import Write

_ATTRIBUTE = "_porter_function"
_COUNTED = ("backward", "differentiated", *UPDATES)
#: Calls a concrete function with the script's arguments.
Call = Callable[[Any], Any]


class TracedFunction:
    def __init__(self, graph: Any, trace: Trace, expects_training: bool) -> None:
        self._graph = graph
        self._events = trace.events
        self.plan = plan = [event for event, _ in trace.events]
        self.is_training = any(event.variables for event in plan)
        self.has_tape = any(event.taped and event.taps for event in plan)
        is_applying = all(event.kind in ("applied", "initial", "update") for event in plan)
        self.has_pass = (self.has_tape and not is_applying) or bool(backward.passes_of(graph))
        """Whether it computes gradients of its own."""
        self.steps = sum(event.kind in UPDATES and not event.replica for event in plan)
        self.is_closed = bool(plan) and plan[-1].kind == "update" and not unused_gradients(plan)
        """Whether none of its events belongs to a step that ends after the call."""
        writes = (write for event in plan if event.kind == "write" for write in event.owner)
        differentiated = unused_gradients(plan)
        self.written = [item.variable for item in writes if id(item.variable) in differentiated]
        """The variables that it updates by hand before a forward pass."""
        owners = [event.owner for event in plan if event.kind == "update" and not event.replica]
        # What a loss scaler did between two of its steps does not show after the call.
        hides_scale = any(owners.count(owner) > 1 and scaling.state_of(owner) for owner in owners)
        self._is_seeded = _has_seeded_op(graph)
        self._weights_of_steps = _weights_of_steps(plan, list(trace.writes.values()))
        self._traces: list[FunctionTrace] = []
        """That of each step, if the function holds all of each."""
        may_be_wide = self.is_training or expects_training
        self._is_always_wide = hides_scale or (may_be_wide and self._is_seeded)
        self._wide: Any = None
        self._places: dict[int, int] = {}
        """Where each tensor, by its id, is among the results of the wide function."""

    @staticmethod
    def of(graph: Any, trace: Trace, expects_training: bool) -> TracedFunction:
        if not hasattr(graph, _ATTRIBUTE):
            setattr(graph, _ATTRIBUTE, TracedFunction(graph, trace, expects_training))
        found: TracedFunction = getattr(graph, _ATTRIBUTE)
        return found

    def runs_wide(self, is_wanted: bool, is_taped: bool) -> bool:
        """Seeded ops stay with one function. Under a tape, TensorFlow has other kernels anyway."""
        is_bound = self._is_seeded and (tf.executing_eagerly() or not is_wanted)
        return self._is_always_wide or (is_taped and bool(self.plan) if is_bound else is_wanted)

    def run_own(self, call: Call, own: Any) -> tuple[Any, list[Received]]:
        """Gives the result, and the events that are needed to count the steps."""
        counted = [event for event in self.plan if event.kind in _COUNTED]
        before = [loss_scale(event.owner) if event.kind == "update" else None for event in counted]
        result = call(own)
        return result, [
            (event, [] if scale is None else [{}, scale, scale and loss_scale(event.owner)])
            for event, scale in zip(counted, before)
        ]

    def holds_whole_steps(self, own: Any) -> bool:
        """Whether it gives the traces of its steps by itself, with no log of eager ops."""
        self._widen(own)
        return bool(self._traces)

    def run_wide(self, call: Call, own: Any, is_traced: bool = False) -> tuple[Any, list[Received]]:
        """Gives the result, and all events with their tensors. `is_traced` adds the traces."""
        self._widen(own)
        with hooks.reading_state() if is_traced else nullcontext() as before:
            results, places = call(self._wide), self._places
        events = [
            (event, [{k: _picked(v, places, results) for k, v in it.items()} for it in tensors])
            for event, tensors in self._events
        ]
        if before:
            ends = [n for n, it in enumerate(self.plan) if it.kind == "update" and not it.replica]
            for end, trace in reversed(list(zip([*ends, len(events)], self._traces))):
                fetched = [_picked(tensor, places, results) for tensor in trace.tensors]
                events.insert(end, traced(trace.capture(fetched, before)))
        return widening.own_results(own, results), events

    def vendor_dumps(self) -> ContextManager[Any]:
        kinds = {event.kind for event in self.plan}
        if self.steps or "loop" in kinds:
            return tfdbg.dumping(max(1, self.steps))
        if "backward" in kinds:
            tfdbg.switch_on()
        return nullcontext()

    def _widen(self, own: Any) -> None:
        if self._wide is None:
            values = [v for _, tensors in self._events for it in tensors for v in it.values()]
            if hooks.is_on():
                with suppress(Exception):  # The log of the step will fail too, and say why.
                    values += self._between_calls()
            self._wide, self._places = widening.widened(own, values)

    def _between_calls(self) -> list[Any]:
        """The tensors that a replay needs."""
        graph, updated = self._graph, map(hooks.variables_of, self._weights_of_steps)
        traces = [FunctionTrace(graph, is_whole=True, updated=it) for it in updated]
        if traces and all(it.trace.backward for it in traces) and not _takes_variables(graph):
            self._traces = traces
        else:
            traces = [FunctionTrace(graph, is_whole=False)]
        return [tensor for trace in traces for tensor in trace.tensors]


def loss_scale(optimizer: Any) -> dict[str, Any]:
    return {key: optimizers.read(part) for key, part in scaling.state_of(optimizer).items()}


def _weights_of_steps(plan: Sequence[Event], writes: Sequence[Write]) -> list[Sequence[Any]]:
    """For each step of a function, and none if one of them begins or ends outside it."""
    if any(event.kind in ("write", "loop") for event in plan):
        return []
    found: list[Sequence[Any]] = [
        event.variables for event in plan if event.kind == "update" and not event.replica
    ]
    unused = unused_gradients(plan)
    by_hand = [write.variable for write in writes if id(write.variable) in unused]
    return [] if len(by_hand) < len(unused) else [*found, *filter(None, [by_hand])]


def _takes_variables(graph: Any) -> bool:
    """Each call may give it others."""
    arguments = tf.nest.flatten(graph.structured_input_signature)
    return any("Variable" in type(argument).__name__ for argument in arguments)


def _picked(value: Any, places: dict[int, int], results: Sequence[Any]) -> Any:
    return results[places[id(value)]] if id(value) in places else value


def _has_seeded_op(graph: Any) -> bool:
    """Whether a kernel keeps a generator that a second kernel would start anew."""

    def nodes(node: Any) -> Iterator[Any]:
        yield node
        for definition in ops.called(graph, node):
            yield from (found for inner in definition.node_def for found in nodes(inner))

    own = (op.node_def for op in graph.get_operations() if op.type != "Const")
    return any(
        key in found.attr and found.attr[key].i
        for node in own
        for found in nodes(node)
        for key in ("seed", "seed2")
    )
