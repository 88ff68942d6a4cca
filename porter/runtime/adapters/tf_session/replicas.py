"""The replicas that a distribution strategy has put into a graph. Each is recorded as a rank."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...labels import Weight
from ..tensorflow.graph import ops, variables
from .run import Run


class Replica(NamedTuple):
    number: int
    total: int
    variables: dict[Any, tuple[str, Any]]
    """For the op of each variable that it uses, the first copy's name and its own copy."""
    foreign: set[Any]
    """The ops of the other replicas' copies."""

    def weight(self, op: Any) -> Weight:
        name, variable = self.variables[op]
        return Weight(name, name, ops.source_of(op), op.graph.as_graph_element(variable))

    def plain(self, name: str) -> str:
        """An op's name as the first replica has it."""
        return name.replace(f"replica_{self.number}/", "") if self.number else name


def within(run: Run) -> list[Replica]:
    """Towers that share their variables are one replica."""
    found = [variables.copies(each) for each in run.graph.get_collection("variables")]
    used = (copies for copies in found if variables.op_of(copies[0]) in run.ops)
    total = max(map(len, used), default=1)
    everything = {variables.op_of(copy) for copies in found for copy in copies}
    replicas = []
    for number in range(total):
        own = ((copies[0], copies[number % len(copies)]) for copies in found)
        named = {variables.op_of(copy): (first.op.name, copy) for first, copy in own}
        replicas.append(Replica(number, total, named, everything - named.keys()))
    return replicas


def strategy_of(run: Run) -> Any:
    """The strategy that keeps the copies of the run's variables equal, if any."""
    for variable in run.graph.get_collection("trainable_variables"):
        first = variables.copies(variable)[0]
        if first is not variable and variables.op_of(first) in run.ops:
            return variable.distribute_strategy
    return None
