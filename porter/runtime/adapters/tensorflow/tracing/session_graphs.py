"""Puts a session's graph into a log. It may have switches, reference variables and races."""

from __future__ import annotations

import functools
from collections import defaultdict
from contextlib import contextmanager
from typing import Any, Iterator, Mapping, Sequence

from ....replay.trace import Value
from ..graph import ops
from ..graph.control_flow import Block, ControlFlow
from ..graph.races import WriteOrder
from ..graph.region import Region
from ..graph.subgraph import reach
from . import ascend_dropout, blocks, kinds, scopes, variables
from .ascend_dropout import Masked, UnpackedMask
from .blocks import BlockNode
from .graphs import GraphReader, attributes_of
from .log import Log, Operand, Site
from .nodes import LoggedNode
from .variables import Variable


class SessionReader(GraphReader):
    def __init__(self, log: Log, graph: Any, region: Region, sides: Mapping[str, bool]) -> None:
        """`sides` are the values of the predicates that are known."""
        super().__init__(log, graph)
        self._region = region
        self._sides = sides
        self._flow = ControlFlow(region, sides)
        self._order = WriteOrder(region)
        self.ops = {variables.of_op(op): op for op in region.ops if op.type in ops.VARIABLES}
        self._versions: dict[Variable, list[tuple[Any, Value]]] = defaultdict(list)
        """The value that each writer has left."""
        self._racing: dict[str, Variable] = {}
        """The reads of resource variables that race with a write, by their tensors' names."""
        self._masks: dict[Value, Value] = {}
        """For each packed one."""
        self.fed_variables: dict[Variable, str] = {}
        """Those that the script feeds, with the names of the tensors."""
        self._races: list[tuple[LoggedNode, Value, Variable]] = []

    def read_all(self) -> None:
        for tensor in map(self._graph.get_tensor_by_name, sorted(self._region.fed)):
            self._feed(tensor)
        self.read(self._flow.steps())
        for node, seen, variable in self._races:
            first, last = self._log.before[variable], self._log.latest[variable]
            node.racing = {**node.racing, seen: first if seen is last else last}

    def is_fetchable(self, tensor: Any) -> bool:
        """For one of its `tensors`, which are all live."""
        return tensor.name in self._region.fed or not self._region.is_blocked(tensor.op)

    def _feed(self, tensor: Any) -> None:
        op = ops.variable_behind(tensor.op)
        if op is None or self._region.consumers(op):  # Some ops read its own value.
            self.feed(tensor)
            return
        variable = variables.of_op(op)
        self.ops[variable], self.fed_variables[variable] = op, tensor.name
        self.bind(op.outputs[0], variable)
        self.bind(tensor, variable)

    def _add(self, step: Any) -> None:
        """Add an op or a block, which sees the writes that it waits for."""
        is_block = isinstance(step, Block)
        members, inputs = step.ops if is_block else [step], step.inputs
        found = (self._operands.get(tensor.name) for tensor in inputs)
        used = [it for it in dict.fromkeys(found) if isinstance(it, Variable)]
        size = self._log.size
        with self._ordered(members, used) as seen:
            (self._add_block if is_block else super()._add)(step)
        racing = [it for it in used if self._order.races(members, self.ops[it])]
        if not is_block and step.type == "ReadVariableOp" and racing:
            self._racing[step.outputs[0].name] = racing[0]
        elif self._log.last and self._log.size > size:
            reads = [(it, seen[it]) for it in racing]
            for tensor in (it for it in inputs if it.name in self._racing):
                value = self._log.read(self._operands[tensor.name])
                reads.append((self._racing[tensor.name], value))
            for variable, value in reads:
                self._note_race(self._log.last, variable, value)

    def _note_race(self, node: LoggedNode, variable: Variable, seen: Value) -> None:
        if node not in self._log.writers.get(variable, ()):
            self._races.append((node, seen, variable))
        elif seen in node.inputs:
            node.racing = {seen: self._log.before[variable]}
        else:  # An assignment, which another write may undo.
            node.racing = {node.inputs[0]: seen}

    @contextmanager
    def _ordered(self, members: list[Any], used: list[Variable]) -> Iterator[dict[Variable, Value]]:
        log, latest = self._log, {it: self._log.read(it) for it in used}
        writers = {variable: op for op in members for variable in ops.written(op)} if used else {}
        for variable in (it for it in used if self.ops[it] not in writers):
            seen = [it for op, it in self._versions[variable] if self._order.follows(members, op)]
            log.latest[variable] = seen[-1] if seen else log.before[variable]
        given = {variable: log.latest[variable] for variable in used}
        yield given
        for variable in used:
            if log.latest[variable] is given[variable]:
                log.latest[variable] = latest[variable]
            elif self.ops[variable] in writers:
                self._versions[variable].append((writers[self.ops[variable]], log.latest[variable]))

    def _read(self, op: Any) -> Sequence[Operand | None]:
        if op.type in ops.SWITCHES:
            taken = self._sides[op.inputs[1].name]
            operand = self._operands[op.inputs[0].name]
            return [operand if side == taken else None for side in (False, True)]
        if op.type in ops.MERGES:
            return [self._operands[next(filter(self._flow.is_live, op.inputs)).name]]
        # Text never reaches a device, so what is made of it is data.
        is_text = any(tensor.dtype.name == "string" for tensor in op.inputs)
        if op.type == ascend_dropout.DRAW or (is_text and op.type not in kinds.HOST):
            return [self._value("input", tensor) for tensor in op.outputs]
        return super()._read(op)

    def _logged(self, op: Any, operands: list[Operand], site: Site) -> Sequence[Operand]:
        """The read of a reference variable shares its buffer, so it stands for the variable."""
        is_handle = [tensor.dtype.name == "resource" for tensor in op.inputs]
        if op.type in ("Identity", "RefIdentity") and op.inputs[0].dtype._is_ref_dtype:
            return operands
        kept = {n for n, it in enumerate(op.op_def.input_arg) if it.is_ref}
        given = [
            it if n in kept or is_handle[n] else self._log.read(it) for n, it in enumerate(operands)
        ]
        if op.type == ascend_dropout.APPLY:
            return [self._add_dropout(op, list(map(self._log.read, given)), site)]
        if not kept or op.type == "IsVariableInitialized":
            return super()._logged(op, given, site)
        # An op that changes a reference variable has a twin for a resource variable.
        attrs = {key: it for key, it in attributes_of(op).items() if key != "validate_shape"}
        kind = f"{op.type}VariableOp" if op.type.startswith("Assign") else f"Resource{op.type}"
        if "Apply" not in kind and "ScatterNd" not in kind and "Slice" not in kind and "T" in attrs:
            attrs = {"dtype": attrs["T"], **{it: attrs[it] for it in attrs.keys() & {"Tindices"}}}
        self._log.add(kind, given, [], attrs.copy, site)
        return [given[0]] * len(op.outputs)

    def _add_dropout(self, op: Any, inputs: list[Value], site: Site) -> Value:
        x, bits, keep_prob = inputs
        if bits not in self._masks:
            node = UnpackedMask(bits, x, keep_prob)
            self._log.place(node, site)
            self._masks[bits], bits.role = node.outputs[0], "result"
        result = self._value("result", op.outputs[0])
        self._log.place(Masked(op.type, [x, self._masks[bits], keep_prob], [result]), site)
        return result

    def _add_block(self, block: Block) -> None:
        log = self._log
        operands = [self._operands[tensor.name] for tensor in block.inputs]
        inputs = list(map(log.read, operands))
        tensors = [it for op in block.exits for it in op.outputs]
        is_data = blocks.obstacle(block) and not _depends_on_weights(inputs)
        results = [self._value("input" if is_data else "result", tensor) for tensor in tensors]
        for tensor, result in zip(tensors, results):
            self._operands.setdefault(tensor.name, result)
        if is_data:
            return
        is_handle = [it.dtype.name == "resource" or it.dtype._is_ref_dtype for it in block.inputs]
        held = {n: it for n, it in enumerate(operands) if isinstance(it, Variable) and is_handle[n]}
        done = {op for found in self._versions.values() for op, _ in found}
        changed = {it for op in block.ops if op not in done for it in ops.written(op)}
        written = {it: n for n, it in reversed(list(held.items())) if self.ops[it] in changed}
        new = [Value("result", it.dtype, it.shape, it.name) for it in written]
        node = BlockNode(block, inputs, [*results, *new], tensors, held, list(written.values()))
        marked, replica, _ = scopes.of_op(block.end)
        source = functools.partial(ops.source_of, block.end)
        log.place(node, Site(self._scope(marked), replica, source, block.name))
        log.write(node, dict(zip(written, new)))


def _depends_on_weights(values: Sequence[Value]) -> bool:
    behind = reach(values, lambda value: value.node.inputs if value.node else ())
    return any(value.role == "state" and value.is_float for value in behind)
