"""The print and assert ops that never run, and the reason for each."""

from typing import NamedTuple

from porter.analysis.api_tables import listed, section
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call, visits_by_node
from porter.analysis.values import Member, Value
from porter.frameworks.tensorflow.execution import (
    callbacks_to,
    caller_kinds,
    is_in_graph,
    is_version_1,
)
from porter.frameworks.tensorflow.liveness import Liveness, copies_of_loss, needed
from porter.frameworks.tensorflow.training import updates


class DeadOp(NamedTuple):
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
        return self.op.api in listed("asserts")


def dead_ops(program: Program, version: str | None) -> list[DeadOp]:
    ops = program.calls(f"{section('prints')} {section('asserts')}")
    found = [
        _explain(program, visits)
        for visits in visits_by_node(op for op in ops if op.api not in listed("static-asserts"))
        if all(_never_runs(program, op, version) for op in visits)
    ]
    return [
        dead
        for dead in found
        if not dead.is_assert or (not dead.is_aside and any(map(_checks_at_run_time, dead.visits)))
    ]


def _never_runs(program: Program, op: Call, version: str | None) -> bool:
    kinds = caller_kinds(op)
    if None in kinds or not is_in_graph(program, op, version):
        return False
    if "layers" in kinds and not is_version_1(program, version):
        return False
    if "function" in kinds:
        # In a graph, a `tf.function` is one more op, and runs its prints only if it runs.
        return [site for kind, site in callbacks_to(op) if kind == "function"][-1].is_bare
    return op not in program.derive(Liveness).live


def _explain(program: Program, visits: list[Call]) -> DeadOp:
    op, liveness = visits[0], program.derive(Liveness)
    kinds = caller_kinds(op)
    if "function" in kinds:
        return DeadOp(visits, "its `tf.function` is called in a graph, and the result is dropped")
    if liveness.is_fed(op):
        return DeadOp(visits, "its result is fed, which replaces it; feed the placeholder instead")
    gradients = program.calls(" ".join(section("gradients").values()))
    if any(op in needed(copies_of_loss(call)[0]) for call in gradients):
        return DeadOp(visits, "the train op needs only the gradient of the loss, not its value")
    if users := liveness.users(op):
        is_aside = set(updates(program)).isdisjoint(ancestors(users))
        return DeadOp(visits, f"it is tied to {users[0].label}, which is never fetched", is_aside)
    if any(op in needed(block.args) for block in program.calls("*.control_dependencies")):
        return DeadOp(visits, "no new op is made under its `control_dependencies`")
    if "control-flow" in kinds:
        return DeadOp(visits, "the result of its branch or loop body does not depend on it")
    if "layers" in kinds:
        return DeadOp(visits, "on TensorFlow 1, the output of its layer or loss must depend on it")
    return DeadOp(visits, "nothing that is fetched depends on it")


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
