"""Joins a trace with the tensors of one run."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Mapping, Sequence

from ....lazy_modules import tf
from ....replay.trace import Capture, Trace, Value
from .. import internals
from . import functions
from .calls import TraceBuilder
from .execution import EagerTensors
from .graphs import GraphReader
from .log import Log
from .nodes import HostNode
from .variables import Snapshot, Variable

_TENSORS = EagerTensors()
_UNSTORED = ("resource", "variant")
#: Gives the value of a variable, or None.
Reader = Callable[[Variable], Any]


class FunctionTrace:
    """That of the graph of a `tf.function`, as far as it has been built."""

    def __init__(self, graph: Any, is_whole: bool, updated: Sequence[Variable] = ()) -> None:
        """A graph that is not a whole step has a trace of all that leads to its results.

        A step is the update of all that has got a gradient, unless `updated` names some variables.
        """
        self._log = log = Log()
        reader = GraphReader(log, graph)
        for handle in () if is_whole else graph.inputs:  # A call may give it any variable.
            if handle.dtype == tf.resource:
                reader.bind(handle, Variable("argument", "float32", tf.TensorShape(None)))
        reader.bind_captures()
        reader.read(functions.ops_of(graph))
        outputs = () if is_whole else set(map(id, graph.outputs))
        results = [value for value, tensor in reader.tensors.items() if id(tensor) in outputs]
        weights = trained(log) if is_whole else [it for it in log.writers if "float" in it.dtype]
        self.trace = TraceBuilder(log).build(updated or weights, results)
        found = to_fetch(self.trace, log, reader.tensors, graph)
        self._wanted, self.tensors = list(found), list(found.values())
        """Those that the function has to return as well."""

    def capture(self, results: Sequence[Any], before: Snapshot) -> Capture | str:
        return of_eager(self.trace, self._log, before, dict(zip(self._wanted, results)))


def trained(log: Log) -> list[Variable]:
    return [variable for found in log.passes for variable in found.of_weights]


def to_fetch(trace: Trace, log: Log, tensors: dict[Value, Any], graph: Any) -> dict[Value, Any]:
    """The tensors of a function's graph that a trace needs. It may add ops to that graph."""
    if not internals.is_compiled_by_xla(graph):
        with graph.as_default():
            for value, (mask, holder) in log.masks.items():
                if value.node and value.node.call and holder in tensors:
                    tensors[value] = mask.flattened(tensors[holder])
    return {value: tensors[value] for value in wanted(trace, log) if value in tensors}


def wanted(trace: Trace, log: Log) -> list[Value]:
    """The values that have to be fetched with the step. Variables are read before and after it."""

    def parts(value: Value) -> Iterator[Value]:
        if isinstance(value.node, HostNode) and value not in gradients:
            yield from (part for it in value.node.inputs for part in parts(it))
        elif value in log.variables:
            yield from [value] if log.variables[value] in log.overwritten else []
        elif value.dtype not in _UNSTORED:
            yield value

    gradients = {
        it
        for backward in trace.backward
        for v, it in backward.gradients.items()
        if v.role != "state"
    }
    return list(dict.fromkeys(part for value in trace.values() for part in parts(value)))


def of_eager(
    trace: Trace, log: Log, before: Snapshot, fetched: Mapping[Value, Any]
) -> Capture | str:
    return of_run(trace, log, fetched, before.values.get, before.now)


def of_run(
    trace: Trace, log: Log, fetched: Mapping[Value, Any], before: Reader, now: Reader
) -> Capture | str:
    if not (trace.changes or trace.backward):
        return "its update ran in a loop of the graph, on another thread, or without a gradient"
    # The step may also read what an earlier update in the same function has left.
    left = {it for it in trace.values() if it.role == "result"}.intersection(log.latest.values())
    written = {it: log.variables[it] for it in (*(change.after for change in trace.changes), *left)}
    read = {value: now(it) for value, it in written.items() if it not in log.overwritten}
    after = {value: found for value, found in read.items() if found is not None}

    def array(value: Value) -> Any:
        if value.role == "state":
            found = before(log.variables[value]) if value in log.variables else None
        else:
            found = next((it[value] for it in (after, fetched, log.held) if value in it), None)
        if found is None and value in log.masks:
            mask, holder = log.masks[value]
            found = mask.flattened(log.held[holder]) if holder in log.held else None
        if found is None and isinstance(value.node, HostNode):
            parts = list(map(array, value.node.inputs))
            return None if any(it is None for it in parts) else value.node.on_host(parts)
        return None if found is None or value.dtype in _UNSTORED else _TENSORS.array(found)

    return Capture(trace, array, _TENSORS)
