"""Which ops a program runs. Where the trace loses sight of an op, it counts as live."""

import ast
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cache, cached_property

from porter.analysis import syntax
from porter.analysis.api_tables import labels, listed, section
from porter.analysis.dataflow import reachable
from porter.analysis.program import Program
from porter.analysis.trace import Call, Store
from porter.analysis.values import ANY_TYPE, Instance, Mapping, Member, Value, leaves
from porter.frameworks.tensorflow.training import fetches


class Liveness:
    """Which values are computed by the calls that run a graph."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._calls = program.of(Call)
        self.runners = [c for c in self._calls if labels("uses").get(c.api) != "builds"]
        """The calls that run what they are given, or may."""
        self.needs = cache(lambda runner: needed(_given(runner), fed(runner)))
        """What one of the runners computes."""
        self._fed = {value for call in self.runners for value in fed(call)}

    @cached_property
    def live(self) -> set[Value]:
        by_feed: dict[frozenset[Value], list[Value]] = defaultdict(list)
        for call in self.runners:
            feed = frozenset(value for value in fed(call) if value.inputs and _is_op(value))
            by_feed[feed] += _given(call)
        by_feed[frozenset()] += self._kept_out_of_sight()
        found = {value for feed, roots in by_feed.items() for value in needed(roots, feed)}
        return found | needed(self._looked_up(found))

    def is_fed(self, op: Call) -> bool:
        """Whether some run replaces `op`, or an op that uses it, by a feed."""
        return not self._fed.isdisjoint([op, *self.users(op)])

    def users(self, op: Call) -> list[Call]:
        """The ops that take `op` as an argument, or wait for it."""
        later = (c for c in self._calls if c.index > op.index and c.name != "control_dependencies")
        return [call for call in later if op in _nearest_calls(call)]

    def _kept_out_of_sight(self) -> Iterator[Value]:
        yield from (store.value for store in self._program.of(Store))
        for row in section("collected"):
            if self._program.calls(row["by"]):
                yield from self._program.calls(row["ops"])
        yield from filter(_spans_a_yield, self._program.calls("*.control_dependencies"))
        for call in self._calls:
            if call.results and labels("callers").get(call.api) != "control-flow":
                yield from call.results
        for call in self.runners:
            given = leaves(*_given(call))
            yield from (v for o in given if isinstance(o, Instance) for v in o.names.values())

    def _looked_up(self, found: set[Value]) -> Iterator[Value]:
        """What is fetched by its name in the graph, or from an object that the trace has lost."""
        texts = {v.default for v in found if isinstance(v.default, str)}
        op_names = {text.rpartition("/")[2].partition(":")[0] for text in texts}
        for call in self._calls:
            if (name := call.kwargs.get("name")) and call not in found and name.default in op_names:
                yield call
        lost = {v.name for v in found if isinstance(v, Member) and v.owner.type == ANY_TYPE}
        for owner in {call.frame.names.get("self") for call in self._calls}:
            if isinstance(owner, Instance):
                yield from (value for name, value in owner.names.items() if name in lost)


def needed(roots: Iterable[Value], feed: Container[Value] = ()) -> set[Value]:
    """What fetching `roots` computes. A fed tensor is not computed, nor what leads only to it."""
    return set(reachable(roots, _inputs, stop=feed.__contains__))


def fed(run: Call) -> set[Value]:
    """The tensors that a run is certain to feed."""
    feed = _feed(run)
    feeds = [option for option in feed.options if isinstance(option, Mapping)] if feed else []
    keys = [{key for key, _ in mapping.others} for mapping in feeds]
    return set.intersection(*keys) if keys else set()


def is_run(call: Call) -> bool:
    return call.api in listed("session-runs")


def copies_of_loss(call: Call) -> tuple[list[Call], list[Value]]:
    """The copies through which `call` differentiates a loss, and the losses behind them."""
    chain = list(reachable(_operands(call, "gradients"), lambda v: _operands(v, "copies")))
    copies = [value for value in chain if isinstance(value, Call) and _operands(value, "copies")]
    losses = [value for value in chain if value not in copies]
    return ([] if any(map(_is_unreduced, losses)) else copies), losses


def _operands(op: Value, kind: str) -> tuple[Value, ...]:
    """What `op` may be given for the parameter under which the section `kind` lists it."""
    if isinstance(op, Call) and (parameter := labels(kind).get(op.api)):
        return given.options if (given := op.argument(parameter, 0)) else ()
    return ()


def _inputs(value: Value) -> Iterable[Value]:
    if not isinstance(value, Call):
        return value.inputs
    if is_run(value):
        return ()
    copies, losses = copies_of_loss(value)
    if not copies:
        return value.inputs
    loss = value.argument(labels("gradients").get(value.api) or "", 0)
    return [*losses, *(source for source in value.inputs if source is not loss)]


def _is_unreduced(loss: Value) -> bool:
    if not isinstance(loss, Call):
        return False
    along_an_axis = loss.name.startswith("reduce_") and loss.argument("axis", 1) is not None
    return along_an_axis or loss.api in listed("unreduced")


def _feed(run: Call) -> Value | None:
    return run.argument("feed_dict", 1) if is_run(run) else None


def _given(call: Call) -> list[Value]:
    if is_run(call) and not call.is_open and (fetched := fetches(call)):
        return [fetched]
    return [value for value in call.inputs if value is not _feed(call)]


def _is_op(value: Value) -> bool:
    return not (isinstance(value, Call) and value.name == "placeholder")


def _nearest_calls(op: Call) -> Iterator[Value]:
    """The calls behind the inputs of `op`, and the plain values between them."""
    return reachable(op.inputs, lambda value: () if isinstance(value, Call) else value.inputs)


def _spans_a_yield(call: Call) -> bool:
    """A context manager of the program's own applies the dependencies to its caller's ops."""
    inner = syntax.statements([call.statement])
    return any(isinstance(getattr(node, "value", None), ast.Yield) for node in inner)
