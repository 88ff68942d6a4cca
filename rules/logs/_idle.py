"""The print and assert ops of a program: those that run, and those that never do."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.analysis.values import Member, Value
from porter.frameworks.tensorflow.training import updates
from porter.rules.logs import _modes
from porter.rules.logs._demand import Demand, copies_of_loss, needed
from porter.rules.logs._tables import apis, section


class Idle(NamedTuple):
    """One call in the source whose op never runs, with each time that the trace passes it."""

    visits: list[Call]
    reason: str
    is_aside: bool = False
    """Whether it is tied to some tensor other than the step, which is not computed either."""

    @property
    def op(self) -> Call:
        return self.visits[0]

    @property
    def is_assert(self) -> bool:
        return self.op.api in apis("asserts")


def idle_ops(program: Program, version: str | None) -> list[Idle]:
    by_node: dict[ast.AST, list[Call]] = defaultdict(list)
    for call in program.calls(f"{section('prints')} {section('asserts')}"):
        if call.api not in apis("static-asserts"):
            by_node[call.node].append(call)
    found = [
        _explain(program, visits)
        for visits in by_node.values()
        if all(_never_runs(program, op, version) for op in visits)
    ]
    return [
        idle
        for idle in found
        if not idle.is_assert or (not idle.is_aside and any(map(_checks_at_run_time, idle.visits)))
    ]


def device_prints(program: Program) -> Iterator[Call]:
    """The prints that run as part of a graph. An input pipeline's stay on the host."""
    dequeues = set(program.calls("*.outfeed_dequeue_op"))
    for op in program.calls(section("prints")):
        is_plain = _modes.kinds(op) <= {"directly", "control-flow", "layers"}
        if is_plain and op in program.derive(Demand).computed and dequeues.isdisjoint(needed([op])):
            yield op


def _never_runs(program: Program, op: Call, version: str | None) -> bool:
    kinds = _modes.kinds(op)
    if None in kinds or not _modes.is_in_graph(program, op, version):
        return False
    if "layers" in kinds and not _modes.is_version_1(program, version):
        return False
    if "function" in kinds:
        return _is_call_discarded(op)
    return op not in program.derive(Demand).computed


def _is_call_discarded(op: Call) -> bool:
    """In a graph, a `tf.function` is one more op, and runs its prints only if it runs."""
    return [site for kind, site in _modes.callers(op) if kind == "function"][-1].is_bare


def _explain(program: Program, visits: list[Call]) -> Idle:
    op, demand = visits[0], program.derive(Demand)
    kinds = _modes.kinds(op)
    if "function" in kinds:
        return Idle(visits, "its `tf.function` is called in a graph, and the result is dropped")
    users = demand.users(op)
    if not demand.fed.isdisjoint([op, *users]):
        return Idle(visits, "its result is fed, which replaces it; feed the placeholder instead")
    gradients = program.calls(" ".join(section("gradients").values()))
    if any(op in needed(copies_of_loss(call)[0]) for call in gradients):
        return Idle(visits, "the train op needs only the gradient of the loss, not its value")
    if users:
        is_aside = set(updates(program)).isdisjoint(ancestors(users))
        return Idle(visits, f"it is tied to {users[0].label}, which is never fetched", is_aside)
    if any(op in needed(block.args) for block in program.calls("*.control_dependencies")):
        return Idle(visits, "no new op is made under its `control_dependencies`")
    if "control-flow" in kinds:
        return Idle(visits, "the result of its branch or loop body does not depend on it")
    if "layers" in kinds:
        return Idle(visits, "on TensorFlow 1, the output of its layer or loss must depend on it")
    return Idle(visits, "nothing that is fetched depends on it")


def _checks_at_run_time(op: Call) -> bool:
    """An `assert_*` on values that are known early raises while the graph is built."""
    static = section("static-names").split()

    def is_static(value: Value) -> bool:
        return isinstance(value, Call | Member) and value.name in static

    operands = [*op.args[:2], *(op.kwargs[name] for name in "xy" if name in op.kwargs)]
    return op.name == "Assert" or any(
        isinstance(value, Call) and value.api.startswith(("tensorflow.", "keras.", "slim."))
        for value in ancestors(operands, stop=is_static)
    )
