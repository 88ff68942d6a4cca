"""What the optimizers of a step do to each weight, and whether a loss scaler stops them."""

from __future__ import annotations

import re
from typing import Any, Hashable, Iterable, Mapping

from ...labels import Op, Weight
from ..tensorflow.graph import ops
from ..tensorflow.graph.branches import is_ruled_out
from ..tensorflow.graph.region import Condition, Region
from ..tensorflow.graph.scalars import Scalars, value_of
from ..tensorflow.graph.subgraph import in_order
from . import optimizers
from .optimizers import OptimizerCall
from .run import Run

_OVERFLOW_CHECK = re.compile(r"Is(Finite|Inf|Nan)|N[Pp][Uu]GetFloatStatus.*")


class Updates:
    def __init__(self, run: Run, known: Iterable[OptimizerCall], scalars: Scalars) -> None:
        self._run = run
        self._scalars = scalars
        writers = in_order({*run.updates, *run.writers})
        region = Region(writers, run)
        self._by_variable: dict[Hashable, OptimizerCall] = {}
        self.optimizers: list[OptimizerCall] = []
        self._guards: list[Condition] = []
        for optimizer in known:
            own = next((op for op in writers if op._id in optimizer.op_ids), None)
            if own is not None:
                self.optimizers.append(optimizer)
                self._add(optimizer)
                conditions = [*optimizer.conditions, *region.conditions(own)]
                self._guards += filter(self._checks_for_overflow, conditions)
        self.are_applied = bool(self.optimizers) or any(map(ops.applies, run.updates))
        """Whether an optimizer makes them, and not plain assignments."""
        trainable = run.trainable()
        for op in in_order(run.updates & run.writers.keys()):
            if run.writers[op][0] in trainable or ops.applies(op):
                self._add(optimizers.behind(op))
        checks = Scalars(run.graph, run)
        for guard in self._guards:
            checks.want(guard.predicate)
        self.checks = list(checks.during.values())
        """The tensors that tell whether the update was skipped."""

    def of(self, weight: Weight, values: Mapping[str, Any] | None = None) -> Op | None:
        """The optimizer that updates a weight, with its settings if the step's values are given.

        Of the settings that may change between steps, only the learning rate is given.
        """
        optimizer = self._by_variable.get(weight.key)
        if optimizer is None or values is None:
            return optimizer and Op(optimizer.kind, optimizer.source)
        known = {"learning_rate": values}
        settings = {
            key: given if isinstance(given, bool) else value_of(given, known.get(key, {}))
            for key, given in optimizer.settings.items()
        }
        return Op(optimizer.kind, optimizer.source, settings)

    def with_rates(self, values: Mapping[str, Any]) -> dict[Hashable, Op]:
        """For each weight's key, its optimizer with no setting but the learning rate."""
        ops_of: dict[int, Op] = {}
        for optimizer in {id(it): it for it in self._by_variable.values()}.values():
            rate = value_of(optimizer.settings.get("learning_rate"), values)
            ops_of[id(optimizer)] = Op(optimizer.kind, optimizer.source, {"learning_rate": rate})
        return {key: ops_of[id(optimizer)] for key, optimizer in self._by_variable.items()}

    def were_skipped(self, values: Mapping[str, Any]) -> bool:
        return bool(self._guards) and is_ruled_out(self._guards, values)

    def _add(self, optimizer: OptimizerCall) -> None:
        new = [name for name in optimizer.variables if name not in self._by_variable]
        if not new:
            return
        settings = dict(optimizer.settings)
        rate: Any = settings.get("learning_rate")
        if hasattr(rate, "graph") and ops.variable_behind(rate.op) in self._run.changed:
            del settings["learning_rate"]  # The step sets it, maybe before it is used.
        self._scalars.want(settings.get("learning_rate"))
        self._by_variable.update(dict.fromkeys(new, optimizer._replace(settings=settings)))

    def _checks_for_overflow(self, condition: Condition) -> bool:
        found = self._run.upstream([condition.predicate.op])
        return any(_OVERFLOW_CHECK.fullmatch(op.type) for op in found)
