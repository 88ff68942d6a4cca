"""Which calls of a trace have made each of its values, and from what."""

from __future__ import annotations

from collections import defaultdict
from typing import Container, Iterable, NamedTuple

from .trace import Backward, Call, Trace, Value, leaves, walk


class Origin(NamedTuple):
    calls: list[Call]
    parents: list[Value]


class Origins:
    def __init__(self, trace: Trace) -> None:
        self.leaves = leaves(trace.calls)
        self.parents = {child: call for call in walk(trace.calls) for child in call.children}
        self._users: dict[Value, list[Call]] = defaultdict(list)
        self._origins: dict[Value, Origin] = {}
        for call in self.leaves:
            for value in dict.fromkeys([*call.inputs, *call.weights]):
                self._users[value].append(call)
            inner = [child for child in call.children if child.kind == "collective"]
            parents = [*call.inputs, *(value for child in inner for value in child.outputs)]
            for value in set(call.outputs).difference(call.inputs) if call.kind != "draw" else ():
                self._origins.setdefault(value, Origin([call], parents))
            for value in {it for child in inner for it in child.inputs}.difference(call.inputs):
                self._origins.setdefault(value, Origin([call], call.inputs))
        losses = [loss for backward in trace.backward for loss in backward.losses]
        fed = (value for call in self.leaves if call.kind == "layer" for value in call.inputs)
        self._before_loss = set(self.trace_back([*losses, *fed], ())[0] if losses else ())
        self.gradients: set[Value] = set()
        self._differentiated: dict[Backward, set[Call]] = {}
        for backward in trace.backward:
            self._differentiated[backward] = {
                call
                for call in self.leaves
                if any(it in backward.gradients and it not in call.inputs for it in call.outputs)
            }
            self._add_gradients(backward)
            self.gradients.update(backward.gradients.values(), backward.shares.values())
        for call in (it for it in self.leaves if it.kind == "collective"):
            for value in call.inputs:  # What no call has made comes from a backward pass.
                if value.is_float and value.role == "result" and value not in self._origins:
                    self._origins[value] = Origin([call], [])
                    self.gradients.add(value)
        if trace.has_gaps:
            given = {it for call in walk(trace.calls) if call.is_given for it in call.outputs}
            for value in trace.values():
                if value.role == "result" and value not in given:
                    self._origins.setdefault(value, Origin([], []))

    def __contains__(self, value: Value) -> bool:
        return value in self._origins

    def users(self, value: Value) -> list[Call]:
        return self._users.get(value, [])

    def phase_of(self, call: Call) -> str:
        """Ops that do not lead to a loss or a layer can only lead to an update."""
        is_step = call.kind in ("op", "collective")
        is_after = is_step and self._before_loss and call not in self._before_loss
        return "update" if is_after or call.kind == "update" else "forward"

    def work(self) -> set[tuple[Call, bool]]:
        """Each call that computes something, and whether that is a gradient."""
        found = ((call, value) for value, it in self._origins.items() for call in it.calls)
        return {(call, value in self.gradients) for call, value in found if self._is_work(call)}

    def trace_back(
        self, values: Iterable[Value], known: Container[Value]
    ) -> tuple[list[Call], list[Value]]:
        """The calls since the nearest known values, nearest first, and those values."""
        calls: dict[Call, None] = {}
        frontier = []
        pending = list(values)
        seen = set(pending)
        for value in pending:
            if value in known:
                frontier.append(value)
            elif value in self._origins:
                origin = self._origins[value]
                calls.update(dict.fromkeys(origin.calls))
                pending += [parent for parent in origin.parents if parent not in seen]
                seen.update(origin.parents)
        return list(calls), frontier

    def share(self, backward: Backward, call: Call, value: Value) -> Value | None:
        """What a call adds to the gradient of a value, if one tensor holds just that."""
        users = self._differentiated_users(backward, value)
        inside = [user for user in users if self._is_within(user, call)]
        own = backward.shares.get((inside[0], value)) if len(inside) == 1 else None
        return own or (backward.gradients.get(value) if 0 < len(inside) == len(users) else None)

    def _is_work(self, call: Call) -> bool:
        """A constant that no call reads is a part of a draw, such as the width of its range."""
        is_constant = call.kind == "op" and all(it.role == "constant" for it in call.inputs)
        return not call.is_given and (not is_constant or any(map(self.users, call.outputs)))

    def _is_within(self, inner: Call | None, call: Call) -> bool:
        while inner is not None and inner is not call:
            inner = self.parents.get(inner)
        return inner is call

    def _differentiated_users(self, backward: Backward, value: Value) -> list[Call]:
        return [it for it in self._users.get(value, ()) if it in self._differentiated[backward]]

    def _add_gradients(self, backward: Backward) -> None:
        def incoming(calls: Iterable[Call]) -> list[Value]:
            outputs = (value for call in calls for value in call.outputs)
            return [backward.gradients[value] for value in outputs if value in backward.gradients]

        def add(gradient: Value, calls: list[Call], parents: list[Value]) -> None:
            if parents and gradient not in parents:  # An addition hands its gradient on.
                self._origins.setdefault(gradient, Origin(calls, parents))

        done = set()
        for call in reversed(self.leaves):
            for value in (*call.inputs, *call.weights):
                if (call, value) in backward.shares:
                    add(backward.shares[call, value], [call], incoming([call]))
                if value in backward.gradients and value not in done:
                    users = self._differentiated_users(backward, value)
                    if users and users[0] is call:
                        done.add(value)
                        whole = [user for user in users if (user, value) not in backward.shares]
                        shares = (backward.shares.get((user, value)) for user in users)
                        parents = [*filter(None, shares), *incoming(whole)]
                        add(backward.gradients[value], whole, parents)
        # The chain has gaps where a gradient is sparse, or is out of reach within a function.
        seeds = {backward.gradients.get(loss) for loss in backward.losses}
        for value, gradient in backward.gradients.items():
            if gradient not in seeds and gradient.role == "result":
                self._origins.setdefault(gradient, Origin(self._users.get(value, []), []))
