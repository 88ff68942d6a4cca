"""Finds the loops and branches that TensorFlow 1 builds of switches, and cuts each out as a block.

A branch whose predicate is known is no block. Its ops are either dead or ordinary ones.
"""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Hashable, Iterator, Mapping

from . import ops
from .region import Region
from .subgraph import after_needs, in_order, reach

_HANDLES = ("resource", "variant")
_CONTAINERS = re.compile(r"TensorArray.*|Stack(V2)?|(Ref)?Exit")
# The count of a loop's iterations. The gradient loop takes it only when the stacks are filled.
_COUNT = re.compile(r"(.*/)?f_count(_\d+)?")
_BACKWARD = re.compile(r"(.*/)?gradients(_\d+)?/.*")


@dataclass(eq=False)
class Block:
    """Ops that can only run together. A gradient's block holds the forward ops that it needs."""

    end: Any
    """The op at which its own loop or branch ends."""
    exits: list[Any]
    """The ops whose results leave it."""
    ops: list[Any]
    inputs: list[Any]

    @property
    def name(self) -> str:
        return str(self.end.name.rpartition("/")[0] or self.end.name)


class ControlFlow:
    def __init__(self, region: Region, sides: Mapping[str, bool]) -> None:
        """`sides` are the values of the known predicates, by their names."""
        self._region = region
        self._sides = sides
        self._hidden: set[Any] = set()
        groups: dict[Hashable, list[Any]] = defaultdict(list)
        ends = {}
        for op in region.sequence():
            if self._is_hidden(op):
                self._hidden.add(op)
            elif any(it.op in self._hidden and self.is_live(it) for it in region.inputs(op)):
                ends[op] = self._end_before(op)
                groups[self._identity(ends[op]), bool(_BACKWARD.match(op.name))].append(op)
        blocks = (self._block(ends[exits[0]], in_order(exits)) for exits in groups.values())
        self._blocks = {op: block for block in blocks for op in block.exits}

    def steps(self) -> Iterator[Any]:
        """The live ops and the blocks, as they were created, but each after those that it needs."""

        def needs(step: Any) -> list[Any]:
            members = step.ops if isinstance(step, Block) else [step]
            needed = {it for op in members for it in self._region.needs(op)}
            return self._visible(needed.difference(members))

        return after_needs(self._visible(self._region.ops), needs)

    def is_live(self, tensor: Any) -> bool:
        gates = self._region.gates_of(tensor)
        return all(self._sides.get(name, side) == side for name, side in gates)

    def _predicate_of(self, merge: Any) -> Any:
        """That of the branches which an op joins."""
        region = self._region
        gates = {gate for it in merge.inputs for gate in region.gates_of(it)}
        names = {name for name, _ in gates - region.gates_at(merge) if name}
        found = map(merge.graph.get_tensor_by_name, names)
        return max(found, key=lambda tensor: tensor.op._id, default=None)

    def _visible(self, found: set[Any]) -> list[Any]:
        return [self._blocks.get(op, op) for op in in_order(found - self._hidden)]

    def _is_hidden(self, op: Any) -> bool:
        """Whether it is dead, or has results that mean nothing outside a session's call."""
        region, sides = self._region, self._sides
        if any(sides.get(name) != side for name, side in region.gates_at(op)):
            return True
        if op in region.flows or (op.type in ops.SWITCHES and op.inputs[1].name not in sides):
            return True
        if any(tensor.dtype.name in _HANDLES for tensor in op.outputs):
            live = filter(self.is_live, region.inputs(op))
            return bool(_CONTAINERS.fullmatch(op.type)) or any(t.op in self._hidden for t in live)
        return op.type == "Exit" and bool(_COUNT.fullmatch(op.name))

    def _end_before(self, last: Any) -> Any:
        """The latest end of a loop or a branch that an op takes something hidden from."""

        def is_end(op: Any) -> bool:
            return bool(op.type in ops.MERGES or op.type.endswith("Exit"))

        def beyond(op: Any) -> list[Any]:
            found = [] if is_end(op) else self._region.inputs(op)
            return [tensor.op for tensor in found if tensor.op in self._hidden]

        return in_order([*filter(is_end, reach([last], beyond))] or [last])[-1]

    def _identity(self, end: Any) -> Any:
        if end.type.endswith("Exit"):
            return end.inputs[0].op.inputs[1].name  # The condition of the loop's switches.
        predicate = self._predicate_of(end) if end.type in ops.MERGES else None
        return end if predicate is None else predicate.name

    def _block(self, end: Any, exits: list[Any]) -> Block:
        """It includes the ops between two exits, as from a TensorArray's size to its rows."""
        region, first, last = self._region, exits[0]._id, exits[-1]._id
        own = reach(exits, lambda op: [it for it in region.consumers(op) if first < it._id < last])

        def inner(op: Any) -> Iterator[Any]:
            for tensor in region.inputs(op):
                is_opaque = tensor.dtype.name == "variant" or not self.is_live(tensor)
                if is_opaque or tensor.op in self._hidden or tensor.op in own:
                    yield tensor.op
            yield from (it for it in op.control_inputs if it in self._hidden)

        members = reach(exits, inner)
        read = (tensor for op in in_order(members) for tensor in op.inputs)
        inputs = {it.name: it for it in read if it.op not in members or it.name in region.fed}
        return Block(end, exits, in_order(members), list(inputs.values()))
