"""Carries events to the host from wherever they happen.

Eager events go there at once. Those of a `tf.function` leave as extra results, which any device
and compiler can give. Only a step inside a loop or branch of the graph needs a call to the host.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Callable, Iterator, Sequence

from ... import recording
from ...lazy_modules import tf
from ...replay.trace import Capture
from ..keras.events import Event, Parts, Received, Scope
from ..keras.lineage import LayerLineage
from ..keras.op_history import MAX_TENSORS
from ..tensorflow import ascend_options, internals, strategies, tfdbg
from ..tensorflow.tracing import hooks
from . import call_stack, threads
from .inner_steps import InnerStep, UninitializedError
from .receiver import Receiver
from .variables import Write, read

_ATTRIBUTE = "_porter_trace"
#: The kinds of event that may end a step.
UPDATES = ("update", "write")


class Trace:
    """What has been heard in one graph."""

    def __init__(self, graph: Any) -> None:
        # Keras 2 puts the layers of all functional models into one graph, which never runs.
        is_function = graph.building_function and graph.name != "keras_graph"
        self.is_heard = is_function and call_stack.is_in_tape_loop()
        self.has_results = False
        """Whether it is that of a `tf.function`, which can return more than the script asks."""
        self.has_loop = False
        self.scopes = _scopes()
        self.inner: list[Trace] = []
        self.events: list[Received] = []
        """Those that have yet to leave the graph."""
        self.writes: dict[int, Write] = {}
        """Those since the last event."""
        self.handles: dict[int, Any] = {}
        """The variable that each resource placeholder, by its id, was traced with."""
        self.when_ordered: list[Callable[[], None]] = []
        """What to call when TensorFlow has put the graph's uses of each variable in order."""


class Channel:
    def __init__(self) -> None:
        self._receiver = Receiver()
        self._eager = _scopes()
        self._eager_steps: dict[int, int] = {}
        """For each replica, the step in which its eager scope began."""
        self._turn: Any = None

    @property
    def receiver(self) -> Receiver:
        """Each task of a process pool has a recording of its own."""
        if self._receiver.recording is not recording.current():
            self._receiver, self._eager = Receiver(), _scopes()
        return self._receiver

    def scope(self) -> Scope:
        trace = current_trace()
        return (trace.scopes if trace else self._eager)[strategies.local_id()]

    def send(self, event: Event, tensors: list[Parts]) -> None:
        trace = current_trace()
        if trace is None:
            self.receiver.receive(event, tensors)
        elif event.kind == "loop":
            trace.has_loop = True
        else:
            is_inner_step = event.kind in UPDATES and not trace.has_results
            if is_inner_step and hooks.is_on() and not event.replica:
                trace.events.append(_trace_event(event))
            trace.events.append((event, tensors))
            if is_inner_step:
                self._call_host()

    def send_values(self, event: Event, first: list[Parts], variables: Sequence[Any]) -> None:
        """Send an event for each replica that this thread works for, with its own copies."""
        for replica in filter(threads.stands_for, range(self.receiver.replicas)):
            copies = (strategies.copy_of(variable, replica) for variable in variables)
            values = [{"values": read(copy)} for copy in copies]
            self.send(event._replace(replica=replica), [*first, *values])

    def begin_eager_pass(self) -> None:
        """Forget the last step's tensors. A second optimizer may have needed them until now."""
        receiver, replica = self.receiver, strategies.local_id()
        receiver.begin_pass()
        step = receiver.next_step(replica)
        is_full = len(self._eager[replica].lineage.history) >= MAX_TENSORS
        if step != self._eager_steps.get(replica) or is_full or not receiver.may_train:
            self._eager.pop(replica, None)
            self._eager_steps[replica] = step

    def send_undoings(self, updated: Sequence[Any] = ()) -> None:
        """Tell of the factors that gradients have lost by now, here or around this branch."""
        trace, graph = current_trace(), tf.compat.v1.get_default_graph()
        found = [trace.scopes if trace else self._eager]
        while trace and type(graph).__name__.startswith("Cond"):
            graph = graph.outer_graph
            found.append(_trace_of(graph).scopes)
        for scopes in found:
            for replica in sorted(filter(threads.stands_for, scopes)):
                for event, tensors in scopes[replica].undoings(updated):
                    self.send(event._replace(replica=replica), tensors)

    def end_trace(self, trace: Trace) -> None:
        """Deal with the events that are still in the current graph."""
        if not trace.has_results:
            if trace.has_loop and any(event.kind == "backward" for event, _ in trace.events):
                self._call_host()
            return
        self.send_undoings()
        missed = [event.name for event in _left_behind(trace) if event.kind == "output"]
        if missed and (trace.has_loop or any(event.variables for event, _ in trace.events)):
            recording.current().note(
                "These layers run inside a loop or branch of a tf.function, so their outputs were "
                f"not dumped: {', '.join(dict.fromkeys(missed))}."
            )
        if trace.has_loop:
            trace.events.append((Event("loop"), []))
        plan = [*_left_behind(trace), *(e for e, _ in trace.events if e.kind == "update")]
        unused = unused_gradients(plan)
        if unused:
            trace.events.append((Event("differentiated", variables=tuple(unused.values())), []))

    def _call_host(self) -> None:
        """Have the current graph, and first those around it, hand over their events as they run."""
        record = recording.current()
        graphs, graph = [], tf.compat.v1.get_default_graph()
        while getattr(graph, "building_function", False):
            graphs.append(graph)
            graph = graph.outer_graph
        if any(_is_compiled(graph) for graph in graphs):
            record.fail(
                "cannot dump a step inside a loop or branch that XLA compiles: put jit_compile on "
                "a function of one step, and the loop or branch outside it"
            )
        record.note(
            "Steps ran inside a loop or branch of a tf.function, and called the host to be dumped. "
            "A device that cannot do that may run them on the CPU."
        )
        if ascend_options.is_npu_open():
            record.note(
                "npu_device does not support that call, so it did not offload the loop. To record "
                "the steps as the NPU runs them, call a tf.function of one step from a Python loop."
            )
        if self._turn is None:
            with tf.init_scope():  # A strategy would make copies of a `tf.Variable`.
                kind = internals.module("ops.resource_variable_ops").ResourceVariable
                self._turn = kind(0, dtype=tf.int64, trainable=False)
        for graph in reversed(graphs):
            trace = _trace_of(graph)
            trace.has_loop = True
            if trace.events:
                with tf.Graph.as_default(graph):
                    self._add_host_call(trace.events)
                trace.events = []

    def _add_host_call(self, events: list[Received]) -> None:
        plan = [event for event, _ in events]
        tensors = [parts for _, parts in events]
        layout = tf.nest.map_structure(lambda _: None, tensors)

        def receive(turn: Any, *values: Any) -> Any:
            for event, parts in zip(plan, tf.nest.pack_sequence_as(layout, values)):
                self.receiver.receive(event, parts)
            tfdbg.switch_on()  # the loop goes straight on to its next step
            return turn

        # TensorFlow keeps the uses of a variable in order, and with them these calls.
        inputs = [self._turn.read_value(), *tf.nest.flatten(tensors)]
        self._turn.assign(tf.reshape(tf.numpy_function(receive, inputs, tf.int64), ()))


def current_trace() -> Trace | None:
    """None for eager code."""
    return None if tf.executing_eagerly() else _trace_of(tf.compat.v1.get_default_graph())


def is_in_step() -> bool:
    """Whether the running code may be a part of a tape loop."""
    trace = current_trace()
    return trace.is_heard if trace else call_stack.is_in_tape_loop()


def known_trace(graph: Any) -> Trace | None:
    return getattr(graph, _ATTRIBUTE, None)


def unused_gradients(plan: Sequence[Event]) -> dict[int, Any]:
    """The variables, by id, that get a gradient but no call of an optimizer."""
    updated = {id(item) for event in plan if event.kind == "update" for item in event.variables}
    found = (item for event in plan if event.kind == "backward" for item in event.variables)
    return {id(variable): variable for variable in found if id(variable) not in updated}


def is_loop_or_branch(graph: Any) -> bool:
    return type(graph).__name__.startswith(("While", "Cond"))


def _trace_of(graph: Any) -> Trace:
    trace = known_trace(graph)
    if trace is None:
        trace = Trace(graph)
        setattr(graph, _ATTRIBUTE, trace)
        if is_loop_or_branch(graph):
            _trace_of(graph.outer_graph).inner.append(trace)
    return trace


def traced(found: Capture | str) -> Received:
    """The event that gives the next step its trace."""
    return Event("trace", owner=lambda _: found), []


def _trace_event(update: Event) -> Received:
    is_by_hand = update.kind == "write"
    weights = [write.variable for write in update.owner] if is_by_hand else update.variables
    try:
        step = InnerStep(weights, lambda graph: _trace_of(graph).when_ordered)
    except UninitializedError:
        return traced("its variables are initialized in the same call of a tf.function")
    except Exception as error:  # The training goes on.
        return traced(f"porter could not trace it: {error!r}")
    return Event("trace", owner=step.capture), step.tensors


def _scopes() -> dict[int, Scope]:
    """One for each replica."""
    return defaultdict(lambda: Scope(LayerLineage()))


def _left_behind(trace: Trace) -> Iterator[Event]:
    for inner in trace.inner:
        yield from (event for event, _ in inner.events if event.taped)
        yield from _left_behind(inner)


def _is_compiled(graph: Any) -> bool:
    context = graph._get_control_flow_context()
    return bool(context and context.IsXLAContext())
