"""The trace of a step inside a loop or branch of a graph, which hands its tensors to the host."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from ...lazy_modules import tf
from ...replay.trace import Capture, Value
from ..keras.events import Parts
from ..tensorflow.tracing import capture, functions, hooks
from ..tensorflow.tracing.calls import TraceBuilder
from ..tensorflow.tracing.graphs import GraphReader
from ..tensorflow.tracing.log import Log
from ..tensorflow.tracing.variables import Snapshot
from .passes import copied


class UninitializedError(Exception):
    """The graph cannot read its variables before the step, since it initializes them itself."""


class InnerStep:
    """It begins where the loop's body does, or the function around the branch."""

    def __init__(self, weights: Sequence[Any], at_end: Callable[[Any], list[Any]]) -> None:
        """`at_end` gives the list of what to call when a graph's ops have been put in order."""
        graphs = [tf.compat.v1.get_default_graph()]
        while type(graphs[0]).__name__.startswith("Cond"):
            graphs.insert(0, graphs[0].outer_graph)
        self._log = log = Log()
        readers: list[GraphReader] = []
        for graph in graphs:
            readers.append(GraphReader(log, graph))
            readers[-1].bind_captures(readers[:-1])
            readers[-1].read(functions.ops_of(graph))
        self._trace = trace = TraceBuilder(log).build(hooks.variables_of(weights))
        tensors = {value: it for reader in readers for value, it in reader.tensors.items()}
        handles = {variable: it for reader in readers for variable, it in reader.handles.items()}
        if len(Snapshot().take(handles.values())) < len(handles):
            raise UninitializedError

        def read(value: Value) -> Any:
            handle = handles[log.variables[value]]
            return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.as_dtype(value.dtype))

        found = capture.to_fetch(trace, log, tensors, graphs[-1])
        found.update((change.after, read(change.after)) for change in trace.changes)
        with tf.Graph.as_default(graphs[0]):
            state = {it: tf.identity(read(it)) for it in log.before.values()}
        at_end(graphs[0]).append(lambda: _read_first(list(state.values())))
        self._values = [*found, *state]
        self.tensors: list[Parts] = [{"values": it} for it in (*found.values(), *state.values())]

    def capture(self, tensors: Sequence[Parts]) -> Capture | str:
        arrays = {value: copied(parts)["values"] for value, parts in zip(self._values, tensors)}
        log = self._log
        return capture.of_run(
            self._trace,
            log,
            arrays,
            lambda variable: arrays.get(log.before[variable]),
            lambda variable: arrays.get(log.latest[variable]),
        )


def _read_first(copies: Sequence[Any]) -> None:
    """Have each of these copies of a variable made before any other op of its graph uses that."""
    for copy in copies:
        handle = copy.op.inputs[0].op.inputs[0]
        users = handle.consumers()
        first = tf.raw_ops.ReadVariableOp(resource=handle, dtype=copy.dtype)
        for user in users:
            user._add_control_input(first.op)
        copy.op._update_input(0, first)
