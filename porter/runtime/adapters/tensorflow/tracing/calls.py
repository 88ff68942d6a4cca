"""Groups the nodes of a log into the calls of a trace."""

from __future__ import annotations

import numbers
from collections import defaultdict
from typing import Any, Collection, Iterable, Iterator, Sequence

from ....names import Names, join
from ....replay.pairing import stem
from ....replay.trace import Backward, Call, Change, Trace, Value, walk
from ....sources import Source
from ..graph import ops
from . import kinds, scopes, shares
from .exchanges import ExchangeNode
from .log import Log, Pass
from .nodes import LoggedNode
from .scopes import Scope
from .variables import Variable

_FUNCTIONS = ("f", "cond", "body", "then_branch", "else_branch")
_HALVES = ("float16", "bfloat16")
_THRESHOLDS = (*kinds.COMPARISONS, "Floor")


class TraceBuilder:
    def __init__(self, log: Log, by_op: bool = False) -> None:
        """`by_op` makes a call of each op, also within the framework's layers."""
        self._log = log
        self._by_op = by_op
        self._names = Names()
        self._top: list[Call] = []
        self._calls: dict[Scope, Call] = {}
        self._members: dict[Call, list[LoggedNode]] = defaultdict(list)
        self._owners: dict[Scope | None, Scope | None] = {}
        self._readers: dict[Value, list[LoggedNode]] = defaultdict(list)
        self._varying: set[Value] = set()
        self._ends: set[Value] = set()
        self._gradients: set[Value] = set()

    def build(self, weights: Iterable[Variable], results: Sequence[Value] = ()) -> Trace:
        """The trace of all that leads to the new values of some weights, or to some results."""
        log = self._log
        for variable, value in log.before.items():
            value.name = variable.name  # It is initialized before it gets its name.
            value.is_read_only = variable not in log.writers
        changed = [it for it in dict.fromkeys(weights) if it in log.writers]
        ends = [*results, *(log.latest[variable] for variable in changed)]
        needed = set(_behind(ends))
        passes = [
            it for it in log.passes if any(_is_used(g, needed) for g in it.of_weights.values())
        ]
        if not passes:  # The gradients have reached the update by way of NumPy.
            passes = [it for it in log.passes if not it.of_weights.keys().isdisjoint(changed)]
            needed.update(_behind(g for it in passes for g in it.of_weights.values()))
        for found in passes:
            ends += [
                *found.losses,
                *(it for it in found.of_weights.values() if _is_used(it, needed)),
            ]
        nodes = _behind(ends)
        state = self._state_of_layers(nodes, changed)
        self._ends = {*ends, *(log.latest[variable] for variable in state)}
        nodes = _behind(self._ends) if state else nodes
        self._gradients = {it for found in passes for it in found.of_weights.values()}
        self._group(nodes)
        trace = Trace(self._top)
        known = {value for call in walk(self._top) for value in (*call.inputs, *call.outputs)}
        trace.backward = [self._backward(found, known, set(nodes)) for found in passes]
        for variable in (*state, *changed):
            after = log.latest[variable]
            if after.node and after.node.call:
                trace.changes.append(Change(log.before[variable], after, after.node.call))
        for backward in trace.backward:
            shares.add(trace, backward, log)
        return trace

    def _state_of_layers(
        self, nodes: list[LoggedNode], known: Collection[Variable]
    ) -> list[Variable]:
        """Such as moving means. In a session, two writes to one variable may come in any order."""
        layers = {it for node in nodes if node.scope for it in node.scope.chain()}
        return [
            variable
            for variable, writers in self._log.writers.items()
            if "float" in variable.dtype and variable not in known
            if all(it.scope in layers and it.scope and it.scope.kind == "layer" for it in writers)
            if len(writers) == 1 or not writers[0].name
        ]

    def _group(self, nodes: Sequence[LoggedNode]) -> None:
        for node in nodes:
            node.call = None
            for value in node.inputs:
                self._readers[value].append(node)
        in_draws: set[LoggedNode] = set()
        for node in nodes:
            is_varying = any(
                it.role in ("input", "state") or it in self._varying for it in node.inputs
            )
            if (is_varying and node.kind not in ops.SHAPES) or kinds.is_random(node.kind):
                self._varying.update(node.outputs)
            owner = self._owner(node)
            if node in in_draws:
                continue
            if kinds.is_random(node.kind):
                in_draws.update(self._add_draw(node))
            elif kinds.is_collective(node.kind) or (
                node.kind in kinds.HOST and not self._is_backward(node)
            ):
                self._add_op(node, "host" if node.kind in kinds.HOST else "collective")
            elif owner and owner.kind != "backward":
                node.call = self._call_of(owner, node)
                self._members[node.call].append(node)
            elif not owner and any(it.is_float or it in self._varying for it in node.outputs):
                self._add_op(node, "op")
        for scope, call in self._calls.items():
            self._find_boundary(scope, call)

    def _add_draw(self, node: LoggedNode) -> list[LoggedNode]:
        """A mask is recorded in the place of the numbers that it was made of."""
        chain, mask = [node], None
        while mask is None and kinds.distribution(node.kind) == "uniform":
            [value, *_], readers = chain[-1].outputs, self._readers[chain[-1].outputs[0]]
            readers = [it for it in readers if it.kind not in ops.SHAPES]
            if len(readers) != 1 or any(it.shape for it in readers[0].inputs if it is not value):
                break
            chain.append(readers[0])
            if readers[0].kind in _THRESHOLDS:
                mask = readers[0].outputs
            elif readers[0].kind not in kinds.BEFORE_THRESHOLD:
                break
        op = "mask" if mask else kinds.distribution(node.kind)
        call = Call("draw", "", op, _line_of(node), [], list(mask or node.outputs))
        self._place(call, node, self._parent_of(node))
        self._varying.update(call.outputs)
        for member in chain if mask else [node]:
            member.call = call
        return chain if mask else []

    def _add_op(self, node: LoggedNode, kind: str) -> None:
        outputs = [value for value in node.outputs if self._leaves(value, ())]
        outputs = node.outputs if kind == "collective" else outputs
        op = "function" if node.kind.startswith("__") else kinds.plain(node.kind)
        call = node.call = Call(kind, "", op, _line_of(node), node.inputs, outputs)
        attrs = node.attrs()
        call.attributes = attrs if isinstance(node, ExchangeNode) else _settings(attrs)
        call.is_product, call.half = bool(node.products), _half_of([node])
        self._place(call, node, self._parent_of(node))

    def _parent_of(self, node: LoggedNode) -> Call | None:
        scope = self._owner(node) or node.scope
        return self._call_of(scope, node) if scope and scope.kind != "backward" else None

    def _call_of(self, scope: Scope, first: LoggedNode) -> Call:
        if scope not in self._calls:
            around = (it for it in reversed(scope.chain()[:-1]) if it.kind == "layer")
            outer = next(around, None)
            parent = self._call_of(outer, first) if outer else None
            call = Call(
                scope.kind, "", scope.op, scope.source, attributes=_settings(scope.attributes)
            )
            call.source = call.source or _line_of(first)
            self._calls[scope] = call
            self._place(call, first, parent, scope.name)
        return self._calls[scope]

    def _place(
        self, call: Call, node: LoggedNode, parent: Call | None, name: str | None = None
    ) -> None:
        if name is None:
            path = (
                next((it.name for it in reversed(node.scope.chain()) if it.name), "")
                if node.scope
                else ""
            )
            name = node.name if self._by_op and node.name else join(path, call.op)
        call.name, call.replica = self._names.claim(name or "model"), node.replica
        (parent.children if parent else self._top).append(call)

    def _find_boundary(self, scope: Scope, call: Call) -> None:
        """Its arguments and results first, and then whatever else goes in or out."""
        nodes = self._members[call]
        inner = [it for it in walk(call.children) if it.kind in ("op", "collective", "host")]
        deeper = [node for it in walk(call.children) for node in self._members.get(it, ())]
        operands = [*(it.inputs for it in (*nodes, *deeper)), *(it.inputs for it in inner)]
        read = dict.fromkeys(value for values in operands for value in values)
        inside = set(walk([call]))
        taken = [it for it in read if not (it.node and it.node.call in inside)]
        state = [it for it in taken if it in self._log.variables]
        if scope.kind == "layer":
            state.sort(key=lambda value: stem(value.name.rpartition("/")[2]))
        call.weights = list(
            dict.fromkeys(self._log.before[self._log.variables[it]] for it in state)
        )
        call.inputs = [
            it for it in dict.fromkeys(scope.arguments) if it in read and it not in state
        ]
        call.outputs = [it for it in dict.fromkeys(scope.results) if self._leaves(it, inside)]
        if nodes:
            call.inputs += [
                it for it in taken if self._is_data(it, scope) and it not in call.inputs
            ]
            made = (value for node in nodes for value in node.outputs if value not in call.outputs)
            leaked = [
                it
                for it in made
                if it.is_float and it in self._varying and self._leaves(it, inside)
            ]
            call.outputs += sorted(leaked, key=self._log.variables.__contains__)
            call.half = _half_of(nodes)

    def _is_data(self, value: Value, scope: Scope) -> bool:
        if value.role != "result" or not isinstance(value.node, LoggedNode):
            return value.role == "input" or (value.role, scope.kind) == ("number", "update")
        is_wanted = value.is_float or scope.kind == "update"  # as the indices of other ranks' rows
        return value in self._gradients or (is_wanted and value.node.call is not None)

    def _leaves(self, value: Value, inside: Collection[Call]) -> bool:
        """Whether a value is read outside some calls, other than by the backward pass."""
        readers = (it for it in self._readers.get(value, ()) if it.kind not in ops.SHAPES)
        outside = (it for it in readers if it.call not in inside and not self._is_backward(it))
        return value in self._ends or any(True for _ in outside)

    def _backward(self, found: Pass, known: set[Value], nodes: set[LoggedNode]) -> Backward:
        pairs = [*found.gradients.items()]
        pairs += ((self._log.before.get(it), g) for it, g in found.of_weights.items())  # type: ignore[misc]
        gradients = {
            value: gradient
            for value, gradient in pairs
            if value and (value in known or value.role == "state")
            if gradient.node in nodes or gradient in self._readers
        }
        return Backward(found.losses, gradients)

    def _owner(self, node: LoggedNode) -> Scope | None:
        if node.scope not in self._owners:
            self._owners[node.scope] = scopes.owner(node.scope, self._by_op)
        return self._owners[node.scope]

    def _is_backward(self, node: LoggedNode) -> bool:
        owner = self._owner(node)
        return owner is not None and owner.kind == "backward"


def _behind(ends: Iterable[Value]) -> list[LoggedNode]:
    """In the order in which they ran. What a random op is given does not matter."""
    found: set[Any] = set()
    pending: list[Any] = [value.node for value in ends]
    while pending:
        node = pending.pop()
        if node and node not in found:
            found.add(node)
            pending += () if kinds.is_random(node.kind) else (it.node for it in node.inputs)
    return sorted(found, key=lambda node: node.position)


def _line_of(node: LoggedNode) -> Source | None:
    return node.scope.locate(node.source()) if node.scope else node.source()


def _is_used(gradient: Value, nodes: set[LoggedNode]) -> bool:
    """An update reads a sparse gradient, and not the whole array that stands for it."""
    node = gradient.node
    return node in nodes or (
        node is not None and node.kind == "UnsortedSegmentSum" and node.inputs[0].node in nodes
    )


def _half_of(nodes: Iterable[LoggedNode]) -> str | None:
    return next((it.dtype for node in nodes for it in node.outputs if it.dtype in _HALVES), None)


def _settings(attrs: Any) -> dict[str, Any]:
    return dict(_plain(attrs))


def _plain(attrs: Any) -> Iterator[tuple[str, Any]]:
    """Those that a user sets, alike for an eager op and that of a graph. Types are integers."""
    for key, value in attrs.items():
        if key in _FUNCTIONS:
            continue
        if isinstance(value, float):
            yield key, float(f"{value:.6g}")
        elif isinstance(value, (bytes, str)) and value and key.islower() and len(value) < 40:
            yield key, value if isinstance(value, str) else value.decode(errors="replace")
        elif value is True or (isinstance(value, numbers.Integral) and key == "axis"):
            yield key, int(value) if key == "axis" else True
        elif key in ("strides", "ksize", "dilations", "dilation_rate", "pool_size"):
            yield key, [int(it) for it in value] if isinstance(value, (list, tuple)) else value
