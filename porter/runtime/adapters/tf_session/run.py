"""The part of a graph that one call of a session executes, and what that call does to a model."""

from __future__ import annotations

import re
from typing import Any, Iterable

from ... import targets
from ..tensorflow.graph import ops, variables
from ..tensorflow.graph.subgraph import Subgraph, descendants, in_order
from . import graph_state
from .graph_state import Derivation, Gradient

_RELATIVE = re.compile(r".*(Add|Sub)(VariableOp)?")
_SUMS = ("Add", "AddV2", "Sub")
# All that a moving average does with its old value.
_BLENDS = re.compile(r"Add(V2)?|Sub|Mul|RealDiv|Cast|(Ref)?(Identity|Switch|Merge)|Assign.*")


class Run(Subgraph):
    def __init__(self, graph: Any, wanted: Iterable[Any], fed: frozenset[str]) -> None:
        wanted = list(wanted)
        super().__init__(wanted, fed)
        self.graph = graph
        self.state = graph_state.of(graph)
        self.writers = {op: found for op in self.ops for found in [ops.written(op)] if found}
        self.changed = {variable for found in self.writers.values() for variable in found}
        self.derivations = [found for found in map(self._executed, self.state.derivations) if found]
        self._gradients = [item for found in self.derivations for item in found.gradients]
        self._derived = self.downstream(item.values.op for item in self._gradients)
        self.updates = self._updates()
        """The ops that make this run a training step. Without any, it is none."""
        self.handed_out: set[Any] = set()
        """The variables whose gradients the script fetches, maybe to apply them itself."""
        self.loaded: dict[str, Any] = {}
        """For each variable that gets a value from the host, by name, the op that writes it."""
        if targets.all_training():
            self.handed_out = set() if self.updates else self._handed_out(wanted)
            self.loaded = self._loaded()

    def trainable(self) -> set[Any]:
        return set(map(variables.op_of, variables.collected(self.graph, "trainable_variables")))

    def ends(self) -> set[Any]:
        """The ops that its part of the training leads up to."""
        return self.updates or {item.values.op for item in self._gradients}

    def applied(self) -> Derivation:
        """What optimizer kernels are given, for a graph that was imported or built too early."""
        gradients = []
        for op in in_order(self.updates):
            values, indices = ops.argument(op, "grad", "delta"), ops.argument(op, "indices")
            if op in self.writers and values is not None:
                gradients.append(Gradient(self.writers[op][0], values, indices))
        return Derivation(self.state.losses, gradients)

    def _executed(self, derivation: Derivation) -> Derivation | None:
        found = [item for item in derivation.gradients if item.values.op in self.ops]
        return derivation._replace(gradients=found) if found else None

    def _updates(self) -> set[Any]:
        # A hook may have been given a loss along with its train op.
        given = self.ops & self.state.train_ops
        named = {op for op in given if not op.outputs or op in self.writers}
        derived = self.writers.keys() & self._derived
        batched = (self.writers.keys() & self.from_batch() if self.writers else set()) - derived
        trainable = self.trainable() if derived or batched else set()
        learned = {op for op in batched if self.writers[op][0] in trainable}
        if targets.all_training():  # Nobody has said that this graph trains, so it has to show.
            learned = set(filter(self._learns, learned))
            derived = derived if self._reach_a_weight(derived, trainable) else set()
        else:
            learned = {op for op in learned if _RELATIVE.fullmatch(op.type)}
        return {*filter(ops.applies, self.writers), *derived, *learned} or named

    def _learns(self, writer: Any) -> bool:
        """Whether a write is a learning rule, unlike a metric, a moving average or a state."""
        variable = self.writers[writer][0]
        if not _is_relative(writer, variable):
            return False
        behind = self.upstream([writer])
        arrays = {op for op in behind if op.type in ops.VARIABLES and _is_array(op)}
        mixed = behind & self.downstream([variable]) & self.from_batch()
        if any(not _BLENDS.fullmatch(op.type) for op in mixed - {writer}):
            return True
        return arrays == {variable} and mixed <= {writer}  # The change itself is fed.

    def _reach_a_weight(self, writers: set[Any], trainable: set[Any]) -> bool:
        """Whether what is written is a weight, or is kept for a later call to apply to one."""
        weights = trainable | {item.variable for item in self._gradients}
        written = {variable for op in writers for variable in self.writers[op]}
        if written & weights or any(map(ops.applies, writers)):
            return True
        return any(weights.intersection(ops.written(op)) for op in descendants(written))

    def _handed_out(self, wanted: list[Any]) -> set[Any]:
        """By a fetch, or a sum in a variable. A summary or a norm is of no use for an update."""
        fetched = (item for item in wanted if hasattr(item, "dtype") and item.op in self._derived)
        outlets = [(it.op, it.shape.ndims != 0) for it in fetched if it.dtype.is_floating]
        outlets += [(op, _is_array(self.writers[op][0])) for op in self._derived & {*self.writers}]
        found = set()
        for op, is_array in outlets:
            behind = self.upstream([op])
            items = (item for item in self._gradients if item.values.op in behind)
            found |= {item.variable for item in items if is_array or not _is_array(item.variable)}
        return found

    def _loaded(self) -> dict[str, Any]:
        found = {}
        for op in self.writers.keys() - self._derived:
            variable, value = self.writers[op][0], op.inputs[-1]
            is_literal = value.op.type == "Const" and not op.name.startswith(f"{variable.name}/")
            given = (t for each in self.upstream([op]) for t in each.inputs if t.name in self.fed)
            if not ops.applies(op) and (is_literal or any(t.dtype.is_floating for t in given)):
                found[variable.name] = op
        return found


def _is_relative(writer: Any, variable: Any) -> bool:
    """Whether an op adds to a variable or subtracts from it."""
    if _RELATIVE.fullmatch(writer.type):
        return True
    value = writer.inputs[-1].op
    return value.type in _SUMS and any(ops.variable_behind(t.op) is variable for t in value.inputs)


def _is_array(variable: Any) -> bool:
    return bool(variable.get_attr("shape").dim)
