"""Carries events to the host from wherever they happen.

Eager events go there at once. Those of a `tf.function` leave as extra results, which any device
and compiler can give. Only a step inside a loop or branch of the graph needs a call to the host.
"""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Callable, Iterator, Sequence

from ... import recording
from ...lazy_modules import tf
from ..keras.events import Event, Parts, Received, Scope
from ..keras.lineage import LayerLineage
from ..keras.op_history import MAX_TENSORS
from ..tensorflow import ascend_options, tfdbg

_ATTRIBUTE = "_porter_scope"


class NestedScope(Scope):
    """Its `events` are those that have yet to leave its graph."""

    def __init__(self, is_function: bool = False) -> None:
        super().__init__(LayerLineage())
        self.is_function = is_function
        self.inner: list[NestedScope] = []
        self.has_loop = False


class Channel:
    def __init__(self, receive: Callable[[Event, list[Parts]], None]) -> None:
        self._receive = receive
        self._eager = NestedScope()
        self._is_stale = False
        self._turn: Any = None

    def scope(self) -> NestedScope:
        if tf.executing_eagerly():
            return self._eager
        return self._scope_of(tf.compat.v1.get_default_graph())

    def send(self, event: Event, tensors: list[Parts]) -> None:
        scope = self.scope()
        if scope is self._eager:
            self._receive(event, tensors)
            self._is_stale |= event.kind == "update"
            return
        if event.kind == "loop":
            scope.has_loop = True
            return
        scope.events.append((event, tensors))
        if event.kind == "update" and not scope.is_function:
            self._call_host()

    def begin_eager_pass(self) -> None:
        """Forget the last step's tensors. A second optimizer may have needed them until now."""
        if self._is_stale or len(self._eager.lineage.history) >= MAX_TENSORS:
            self._eager, self._is_stale = NestedScope(), False

    def send_undoings(self, updated: Sequence[Any] = ()) -> None:
        """Tell of the factors that gradients have lost by now, here or around this branch."""
        scopes, graph = [self.scope()], tf.compat.v1.get_default_graph()
        while not tf.executing_eagerly() and type(graph).__name__.startswith("Cond"):
            graph = graph.outer_graph
            scopes.append(self._scope_of(graph))
        for scope in scopes:
            for event, tensors in scope.undoings(updated):
                self.send(event, tensors)

    @contextmanager
    def function(self) -> Iterator[NestedScope]:
        """Collect the events of a `tf.function` that is being traced, or inlined by the adapter."""
        graph = tf.compat.v1.get_default_graph()
        outer, scope = getattr(graph, _ATTRIBUTE, None), NestedScope(is_function=True)
        setattr(graph, _ATTRIBUTE, scope)
        try:
            yield scope
            self.send_undoings()
        finally:
            setattr(graph, _ATTRIBUTE, outer)
        missed = [event.name for event in _left_behind(scope) if event.kind == "output"]
        if missed:
            recording.current().note(
                "These layers run inside a loop or branch of a tf.function, so their outputs were "
                f"not dumped: {', '.join(dict.fromkeys(missed))}."
            )
        if scope.has_loop:
            scope.events.append((Event("loop"), []))

    def _scope_of(self, graph: Any) -> NestedScope:
        scope: NestedScope | None = getattr(graph, _ATTRIBUTE, None)
        if scope is None:
            scope = NestedScope()
            setattr(graph, _ATTRIBUTE, scope)
            if type(graph).__name__.startswith(("While", "Cond")):
                self._scope_of(graph.outer_graph).inner.append(scope)
        return scope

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
            "Steps ran inside a loop or branch of a tf.function, or in a concrete function, and "
            "called the host to be dumped. A device that cannot do that may run them on the CPU."
        )
        if ascend_options.is_npu_open():
            record.note(
                "npu_device does not support that call, so it did not offload the loop. To record "
                "the steps as the NPU runs them, call a tf.function of one step from a Python loop."
            )
        if self._turn is None:
            with tf.init_scope():
                self._turn = tf.Variable(0, dtype=tf.int64, trainable=False)
        for graph in reversed(graphs):
            scope = self._scope_of(graph)
            scope.has_loop = True
            if scope.events:
                with tf.Graph.as_default(graph):
                    self._add_host_call(scope.events)
                scope.events = []

    def _add_host_call(self, events: list[Received]) -> None:
        plan = [event for event, _ in events]
        tensors = [parts for _, parts in events]
        layout = tf.nest.map_structure(lambda _: None, tensors)

        def receive(turn: Any, *values: Any) -> Any:
            for event, parts in zip(plan, tf.nest.pack_sequence_as(layout, values)):
                self._receive(event, parts)
            tfdbg.switch_on()  # the loop goes straight on to its next step
            return turn

        # TensorFlow keeps the uses of a variable in order, and with them these calls.
        inputs = [self._turn.read_value(), *tf.nest.flatten(tensors)]
        self._turn.assign(tf.reshape(tf.numpy_function(receive, inputs, tf.int64), ()))


def _left_behind(scope: NestedScope) -> Iterator[Event]:
    for inner in scope.inner:
        yield from (event for event, _ in inner.events if event.taped)
        yield from _left_behind(inner)


def _is_compiled(graph: Any) -> bool:
    context = graph._get_control_flow_context()
    return bool(context and context.IsXLAContext())
