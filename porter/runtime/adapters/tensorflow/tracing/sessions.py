"""The trace of one call of a session."""

from __future__ import annotations

import functools
from contextlib import suppress
from typing import Any, Callable, Hashable, Iterable, Iterator, Mapping, NamedTuple, Sequence

from ....lazy_modules import tf
from ....replay.trace import Capture, Value
from ..graph import ops
from ..graph.predicates import Predicates
from ..graph.region import Region
from ..graph.subgraph import Subgraph, in_order
from . import capture, variables
from .backward import passes_of
from .calls import TraceBuilder
from .log import Log
from .session_graphs import SessionReader
from .variables import Variable

#: Fetches tensors in a call of their own.
Ask = Callable[[Sequence[Any]], Sequence[Any]]


class Ends(NamedTuple):
    """What a trace leads up to, besides the new values of the variables that have gradients."""

    variables: Sequence[Any] = ()
    """Their ops."""
    tensors: Sequence[Any] = ()


class SessionTraces:
    """Those of one run. It has one for each way in which it sets its predicates."""

    def __init__(self, graph: Any, run: Subgraph, ends: Ends, by_op: bool) -> None:
        """See `TraceBuilder` for `by_op`."""
        region = Region([*run.ops, *_losses(graph, run)], run)
        self._predicates = Predicates(region, {it for op in run.ops for it in ops.written(op)})
        self._build = functools.partial(SessionTrace, graph, region, ends, by_op)
        self._built: dict[Hashable, SessionTrace | str] = {}

    def for_call(self, feeds: Mapping[str, Any], ask: Ask) -> SessionTrace | str:
        """`feeds` are by the names of their tensors. It may give the reason why there is none."""
        flags = self._predicates.flags
        read = ask(list(map(_read_of, flags))) if flags else ()
        values = {**feeds, **{f"{op.name}:0": it for op, it in zip(flags, read)}}
        sides = self._predicates.sides(values)
        key = tuple(sides.values())
        if key not in self._built:
            try:
                self._built[key] = self._build(sides, self._predicates.settings(sides))
            except Exception as error:  # The training and its dumps must go on.
                self._built[key] = f"porter could not trace its graph: {error!r}"
        return self._built[key]


class SessionTrace:
    def __init__(
        self,
        graph: Any,
        region: Region,
        ends: Ends,
        by_op: bool,
        sides: Mapping[str, bool],
        flags: dict[str, bool],
    ) -> None:
        self._log = log = Log()
        reader = SessionReader(log, graph, region, sides)
        reader.read_all()
        self._ops, self._fed = reader.ops, reader.fed_variables
        own = [*capture.trained(log), *map(variables.of_op, ends.variables)]
        self._trace = TraceBuilder(log, by_op).build(own, reader.known(ends.tensors))
        self._trace.flags = flags
        found = (it for it in capture.wanted(self._trace, log) if it in reader.tensors)
        self._tensors = {
            it: reader.tensors[it] for it in found if reader.is_fetchable(reader.tensors[it])
        }
        self._fed_values = {v: it for v, it in reader.tensors.items() if it.name in region.fed}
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
        tensors = {**self._fed_values, **self._tensors}
        arrays = {value: fetched.get(tensor.name) for value, tensor in tensors.items()}
        state = {**before, **{it: fetched[name] for it, name in self._fed.items()}}
        return capture.of_run(self._trace, self._log, arrays, state.get, after.get)

    def _read(self, state: Iterable[Value], ask: Ask) -> dict[Variable, Any]:
        found = map(self._log.variables.__getitem__, state)
        reads = {it: _read_of(self._ops[it]) for it in found if it not in self._fed}
        known = {variable: tensor for variable, tensor in reads.items() if tensor is not None}
        try:
            return dict(zip(known, ask(list(known.values())))) if known else {}
        except tf.errors.FailedPreconditionError:  # Only an assignment or a branch uses one.
            return _initialized(known, ask)


def _initialized(reads: Mapping[Variable, Any], ask: Ask) -> dict[Variable, Any]:
    found = {}
    for variable, tensor in reads.items():
        with suppress(tf.errors.FailedPreconditionError):
            [found[variable]] = ask([tensor])
    return found


def _losses(graph: Any, run: Subgraph) -> Iterator[Any]:
    """A run that computes the gradients of a loss need not compute the loss."""
    for marked in passes_of(graph):
        if any(gradient.op in run.ops for _, gradient in marked.gradients):
            yield from (loss for loss in marked.losses if hasattr(loss, "value_index"))


def _read_of(variable: Any) -> Any:
    """A tensor with a variable's value, that needs nothing else to run."""
    [tensor] = variable.outputs
    if variable.type != "VarHandleOp":
        return tensor
    reads = (
        op for op in tensor.consumers() if op.type == "ReadVariableOp" and not op.control_inputs
    )
    return next((op.outputs[0] for op in in_order(reads)), None)
