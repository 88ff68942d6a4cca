"""The trace of one call of a session."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Mapping, Sequence

from ....replay.trace import Capture, Value
from ..graph import ops
from ..graph.region import Region
from ..graph.subgraph import Subgraph, in_order
from . import capture, variables
from .calls import TraceBuilder
from .graphs import GraphReader
from .log import Log
from .variables import Variable

#: Fetches tensors in a call of their own.
Ask = Callable[[Sequence[Any]], Sequence[Any]]


class SessionTrace:
    def __init__(
        self, graph: Any, run: Subgraph, losses: Iterable[Any], weights: Iterable[Any], by_op: bool
    ) -> None:
        """`weights` are the ops of variables. See `TraceBuilder` for `by_op`."""
        region = Region([*run.ops, *losses], run)
        self._log = log = Log()
        reader = GraphReader(log, graph)
        for tensor in map(graph.get_tensor_by_name, run.fed):
            reader.feed(tensor)
        reader.read(in_order(region.ops))
        self._ops = {variables.of_op(op): op for op in region.ops if op.type in ops.VARIABLES}
        own = [*capture.trained(log), *map(variables.of_op, weights)]
        self._trace = TraceBuilder(log, by_op).build(own)
        found = (it for it in capture.wanted(self._trace, log) if it in reader.tensors)
        self._tensors = {
            it: reader.tensors[it] for it in found if region.fetchable(reader.tensors[it])
        }
        self.tensors = list(self._tensors.values())
        """Those to fetch with the step, unless they are fed."""

    def read_state(self, ask: Ask) -> dict[Variable, Any]:
        """Before the step. Fetched with the train op, a variable would race with it."""
        return self._read([it for it in self._trace.values() if it.role == "state"], ask)

    def capture(
        self, before: Mapping[Variable, Any], fetched: Mapping[str, Any], ask: Ask
    ) -> Capture | str:
        """`fetched` holds the arrays of the step, and its feeds, by the names of their tensors."""
        after = self._read([change.before for change in self._trace.changes], ask)
        arrays = {value: fetched.get(tensor.name) for value, tensor in self._tensors.items()}
        return capture.of_run(self._trace, self._log, arrays, before.get, after.get)

    def _read(self, state: Iterable[Value], ask: Ask) -> dict[Variable, Any]:
        reads = {it: _read_of(self._ops[it]) for it in map(self._log.variables.__getitem__, state)}
        known = {variable: tensor for variable, tensor in reads.items() if tensor is not None}
        return dict(zip(known, ask(list(known.values())))) if known else {}


def _read_of(variable: Any) -> Any:
    """A tensor with a variable's value, that needs nothing else to run."""
    [tensor] = variable.outputs
    if variable.type != "VarHandleOp":
        return tensor
    reads = (
        op for op in tensor.consumers() if op.type == "ReadVariableOp" and not op.control_inputs
    )
    return next((op.outputs[0] for op in in_order(reads)), None)
