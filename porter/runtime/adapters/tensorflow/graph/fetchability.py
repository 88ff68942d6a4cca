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


class Fetchability:
    """About the ops of `region`, which may go beyond the run: a train op rarely needs its loss."""

    def __init__(self, run: Subgraph, region: Subgraph) -> None:
        self._run = run
        self._region = region
        self._gates: dict[Any, Gates] = {}
        self._blocked = region.after(op for op in region.ops - run.ops if not ops.is_pure(op))
        self._flows = region.downstream(
            (op for op in region.ops if op.type.startswith("TensorArray") and _gives_flow(op)),
            through=lambda op: not op.type.startswith("TensorArray"),
        )

    def fetchable(self, tensor: Any) -> bool:
        if tensor.name in self._run.fed:
            return True
        op = tensor.op
        return (
            op not in self._blocked
            and op not in self._flows
            and not self._gates_of(tensor)
            and op.graph.is_fetchable(op)
        )

    def repeats(self, op: Any) -> bool:
        """Whether an op is a loop or in one."""
        return op.type == "While" or any(not name for name, _ in self._gates_at(op))

    def is_gated(self, op: Any) -> bool:
        return op.type in ("If", "StatelessIf", "While", "StatelessWhile") or bool(
            self._gates_at(op)
        )

    def conditions(self, op: Any) -> list[Condition]:
        """The switches that an op is behind."""
        gates = sorted(self._gates_at(op))
        tensor = op.graph.get_tensor_by_name
        return [Condition(tensor(name), bool(side)) for name, side in gates if name]

    def racing(self, tensors: Iterable[Any], updates: Iterable[Any]) -> list[Any]:
        """Those that no update waits for and that need only weights, such as a regularizer.

        Within the run they could see a weight before or after its update.
        """
        region = self._region
        awaited = reach(updates, lambda op: [] if op.type in ops.SHAPES else region.needs(op))
        varying = region.after(
            op for op in region.ops if region.takes_feed(op) or not ops.is_pure(op)
        )
        settled = region.ops - awaited - varying
        return [t for t in tensors if t.op in settled and t.graph.is_feedable(t)]

    def _gates_of(self, tensor: Any) -> Gates:
        op = tensor.op
        gates = self._gates_at(op)
        if op.type in ("Switch", "RefSwitch") and op.inputs[1].op.type != "LoopCond":
            return gates | {(op.inputs[1].name, tensor.value_index)}
        return gates

    def _gates_at(self, op: Any) -> Gates:
        if not self._gates:
            for each in in_order(self._region.ops):  # So that the recursion stays shallow.
                self._gates[each] = self._gates.get(each) or self._find_gates(each)
        if op not in self._gates:
            self._gates[op] = self._find_gates(op)
        return self._gates[op]

    def _find_gates(self, op: Any) -> Gates:
        self._gates[op] = frozenset()
        inputs = [t for t in self._region.inputs(op) if not t.op.type.endswith("NextIteration")]
        found = [self._gates_of(tensor) for tensor in inputs]
        if op.type in ("Merge", "RefMerge") and found:
            found = [frozenset.intersection(*found)]
        gates: Gates = frozenset().union(*found, *map(self._gates_at, op.control_inputs))
        depth = sum(not name for name, _ in gates)
        if op.type in ("Enter", "RefEnter"):
            return gates | {("", depth)}
        if op.type in ("Exit", "RefExit"):
            return gates - {("", depth - 1)}
        return gates


def _gives_flow(op: Any) -> bool:
    """A TensorArray's flow is a float that only orders ops. Its memory is never initialized."""
    return any(result.name.startswith("flow") for result in op.op_def.output_arg)
