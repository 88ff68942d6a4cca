"""Which tensors can be fetched along with a run, without failing it or changing what it does."""

from __future__ import annotations

from typing import Any, FrozenSet, Iterable, NamedTuple, Tuple

from . import ops
from .subgraph import Subgraph, in_order, reach

# The branches and loops that a tensor lives in: a predicate and its side, or "" and a loop's depth.
Gates = FrozenSet[Tuple[str, int]]


class Condition(NamedTuple):
    predicate: Any
    side: bool


class Region(Subgraph):
    """The ops behind what could be fetched. They may go beyond the run, as a loss often does."""

    def __init__(self, wanted: Iterable[Any], run: Subgraph) -> None:
        super().__init__(wanted, run.fed)
        self._blocked = self.after(op for op in self.ops - run.ops if not ops.is_pure(op))
        self.flows = self.downstream(
            filter(_gives_flow, self.ops), through=lambda op: not op.type.startswith("TensorArray")
        )
        self._gates: dict[Any, Gates] = {}
        for op in in_order(self.ops):  # So that the recursion stays shallow.
            self.gates_at(op)

    def fetchable(self, tensor: Any) -> bool:
        if tensor.name in self.fed:
            return True
        op = tensor.op
        return (
            op not in self._blocked
            and op not in self.flows
            and not self.gates_of(tensor)
            and op.graph.is_fetchable(op)
        )

    def is_blocked(self, op: Any) -> bool:
        """Whether it needs a placeholder or a stateful op that the run does not."""
        return op in self._blocked

    def repeats(self, op: Any) -> bool:
        """Whether an op is a loop or in one."""
        return op.type == "While" or any(not name for name, _ in self.gates_at(op))

    def is_gated(self, op: Any) -> bool:
        is_block = op.type in ("If", "StatelessIf", "While", "StatelessWhile")
        return is_block or bool(self.gates_at(op))

    def conditions(self, op: Any) -> list[Condition]:
        """The switches that an op is behind."""
        gates = sorted(self.gates_at(op))
        tensor = op.graph.get_tensor_by_name
        return [Condition(tensor(name), bool(side)) for name, side in gates if name]

    def racing(self, tensors: Iterable[Any], updates: Iterable[Any]) -> list[Any]:
        """Those that no update waits for and that need only weights, such as a regularizer.

        Within the run they could see a weight before or after its update.
        """
        awaited = reach(updates, lambda op: [] if op.type in ops.SHAPES else self.needs(op))
        varying = self.after(op for op in self.ops if self.takes_feed(op) or not ops.is_pure(op))
        settled = self.ops - awaited - varying
        return [t for t in tensors if t.op in settled and t.graph.is_feedable(t)]

    def gates_of(self, tensor: Any) -> Gates:
        op = tensor.op
        gates = self.gates_at(op)
        if op.type in ops.SWITCHES and op.inputs[1].op.type != "LoopCond":
            return gates | {(op.inputs[1].name, tensor.value_index)}
        return gates

    def gates_at(self, op: Any) -> Gates:
        if op not in self._gates:
            self._gates[op] = self._find_gates(op)
        return self._gates[op]

    def _find_gates(self, op: Any) -> Gates:
        inputs = [t for t in self.inputs(op) if not t.op.type.endswith("NextIteration")]
        found = [self.gates_of(tensor) for tensor in inputs]
        if op.type in ops.MERGES and found:
            found = [frozenset.intersection(*found)]
        gates: Gates = frozenset().union(*found, *map(self.gates_at, op.control_inputs))
        depth = sum(not name for name, _ in gates)
        if op.type in ("Enter", "RefEnter"):
            return gates | {("", depth)}
        if op.type in ("Exit", "RefExit"):
            return gates - {("", depth - 1)}
        return gates


def _gives_flow(op: Any) -> bool:
    """A TensorArray's flow is a float that only orders ops. Its memory is never initialized."""
    results = op.op_def.output_arg if op.type.startswith("TensorArray") else ()
    return any(result.name.startswith("flow") for result in results)
