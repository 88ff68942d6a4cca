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
        self.outlets: list[Any] = []
        """The tensors that the script fetches and that are made of gradients."""
        self.loaded: dict[str, Any] = {}
        """For each variable that gets a value from the host, by name, the op that writes it."""
        if targets.all_training():
            if not self.updates:
                self.outlets = [
                    it for it in wanted if hasattr(it, "dtype") and it.op in self._derived
                ]
                self.handed_out = self._handed_out()
            self.loaded = self._loaded()

    def trainable(self) -> set[Any]:
        return set(map(variables.op_of, variables.collected(self.graph, "trainable_variables")))

    def ends(self) -> set[Any]:
        """The ops that its part of the training leads up to."""
        return self.updates or {item.values.op for item in self._gradients}

    def training(self, weights: Iterable[Any]) -> Subgraph:
        """Without the summaries and metrics, which only some steps compute."""
        # An update in a branch, as under a loss scaler, ends where that branch does.
        merges = [op for op in self.after(self.updates) if op.type in ops.MERGES]
        part = Subgraph([*self.ends(), *merges, *self.outlets, *weights], self.fed)
        while True:
            more = [op for op in self.writers.keys() - part.ops if self.writers[op][0] in part.ops]
            if not more:
                return part
            part = Subgraph([*part.ops, *more], self.fed)

    def accumulators(self) -> list[Any]:
        """The variables that keep its gradients for a later call."""
        return [self.writers[op][0] for op in in_order(self._derived & self.writers.keys())]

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
        if not self.writers:
            return named
        is_named = not targets.all_training()  # Otherwise the run has to show that it trains.
        trainable, derived = self.trainable(), self.writers.keys() & self._derived
        found = set(filter(ops.applies, self.writers))
        if found or is_named or self._reach_a_weight(derived, trainable):
            found |= derived
        batched = self.from_batch()
        changes = {op for op in self.writers.keys() & batched if self.writers[op][0] in trainable}
        if found or is_named:
            return found | {op for op in changes if _RELATIVE.fullmatch(op.type)} or named
        return {op for op in changes if self._learns(op, batched)} or named

    def _learns(self, writer: Any, batched: set[Any]) -> bool:
        """Whether a write is a learning rule, unlike a metric, a moving average or a state."""
        variable = self.writers[writer][0]
        if not _is_relative(writer, variable):
            return False
        behind = self.upstream([writer]) - {writer}
        mixed = behind & self.downstream([variable]) & batched
        if mixed:
            return not all(_BLENDS.fullmatch(op.type) for op in mixed)
        arrays = {op for op in behind if op.type in ops.VARIABLES and _is_array(op)}
        return arrays == {variable}  # The change itself is fed.

    def _reach_a_weight(self, writers: set[Any], trainable: set[Any]) -> bool:
        """Whether what is written is a weight, or is kept for a later call to apply to one."""
        weights = trainable | {item.variable for item in self._gradients}
        written = {variable for op in writers for variable in self.writers[op]}
        if written & weights:
            return True
        return any(weights.intersection(ops.written(op)) for op in descendants(written))

    def _handed_out(self) -> set[Any]:
        """By a fetch, or a sum in a variable. A summary or a norm is of no use for an update."""
        outlets = [(it.op, it.shape.ndims != 0) for it in self.outlets if it.dtype.is_floating]
        outlets += [(op, _is_array(self.writers[op][0])) for op in self._derived & {*self.writers}]
        by_array = self.upstream(op for op, is_array in outlets if is_array)
        by_any = self.upstream(op for op, _ in outlets)
        return {
            variable
            for variable, values, _ in self._gradients
            if values.op in (by_array if _is_array(variable) else by_any)
        }

    def _loaded(self) -> dict[str, Any]:
        writers = [op for op in self.writers.keys() - self._derived if not ops.applies(op)]
        fed = map(self.graph.get_tensor_by_name, self.fed if writers else ())
        # Portable mode feeds the random ops of initializers.
        data = (it for it in fed if it.dtype.is_floating and not ops.is_random(it.op))
        given = self.downstream(op for it in data for op in it.consumers() if op in self.ops)
        found = ((self.writers[op][0].name, op) for op in writers)
        return {name: op for name, op in found if op in given or _is_literal(op, name)}


def _is_literal(writer: Any, variable: str) -> bool:
    """Whether an op is made to write one array. An initializer is in the scope of its variable."""
    return writer.inputs[-1].op.type == "Const" and not writer.name.startswith(f"{variable}/")


def _is_relative(writer: Any, variable: Any) -> bool:
    """Whether an op adds to a variable or subtracts from it."""
    if _RELATIVE.fullmatch(writer.type):
        return True
    value = writer.inputs[-1].op
    return value.type in _SUMS and any(ops.variable_behind(t.op) is variable for t in value.inputs)


def _is_array(variable: Any) -> bool:
    return bool(variable.get_attr("shape").dim)
