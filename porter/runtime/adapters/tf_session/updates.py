"""What the optimizers of a step do to each weight, and whether a loss scaler stops them."""

from __future__ import annotations

import re
from typing import Any, Hashable, Iterable, Mapping

from ..tensorflow.graph import ops
from ..tensorflow.graph.branches import is_ruled_out
from ..tensorflow.graph.fetchability import Condition, Fetchability
from ..tensorflow.graph.scalars import Scalars, value_of
from ..tensorflow.graph.subgraph import in_order
from . import optimizers
from .optimizers import Optimizer
from .run import Run

_OVERFLOW_CHECK = re.compile(r"Is(Finite|Inf|Nan)|N[Pp][Uu]GetFloatStatus.*")


class Updates:
    def __init__(
        self, run: Run, known: Iterable[tuple[Hashable, Optimizer]], scalars: Scalars
    ) -> None:
        self._run = run
        self._scalars = scalars
        writers = in_order({*run.updates, *run.writers})
        self._fetchability = Fetchability(run, run)
        self._by_variable: dict[str, Optimizer] = {}
        self.keys: list[Hashable] = []
        self.optimizers: list[Optimizer] = []
        self._guards: list[Condition] = []
        for key, optimizer in known:
            own = next((op for op in writers if op._id in optimizer.op_ids), None)
            if own is not None:
                self.keys.append(key)
                self.optimizers.append(optimizer)
                self._add(optimizer)
                conditions = [*optimizer.conditions, *self._fetchability.conditions(own)]
                self._guards += filter(self._checks_for_overflow, conditions)
        for op in in_order(run.updates & run.writers.keys()):
            if run.writers[op][0] in run.trainable or ops.applies(op):
                self._add(optimizers.behind(op))
        checks = Scalars(run.graph, run)
        for guard in self._guards:
            checks.want(guard.predicate)
        self.checks = list(checks.during.values())
        """The tensors that tell whether the update was skipped."""

    def optimizer_of(self, variable: str) -> Optimizer | None:
        return self._by_variable.get(variable)

    def settings(self, variable: str, values: Mapping[str, Any]) -> dict[str, Any] | None:
        """Of those that may change between steps, only the learning rate is given."""
        optimizer = self.optimizer_of(variable)
        if optimizer is None:
            return None
        known = {"learning_rate": values}
        return {
            key: given if isinstance(given, bool) else value_of(given, known.get(key, {}))
            for key, given in optimizer.settings.items()
        }

    def were_skipped(self, values: Mapping[str, Any]) -> bool:
        return is_ruled_out(self._guards, values)

    def _add(self, optimizer: Optimizer) -> None:
        new = [name for name in optimizer.variables if name not in self._by_variable]
        if not new:
            return
        settings = dict(optimizer.settings)
        if self._is_assigned(settings.get("learning_rate")):
            del settings["learning_rate"]
        self._scalars.want(settings.get("learning_rate"))
        self._by_variable.update(dict.fromkeys(new, optimizer._replace(settings=settings)))

    def _is_assigned(self, rate: Any) -> bool:
        """Whether this is a variable that the step sets, maybe before it is used."""
        variable = ops.variable_behind(rate.op) if hasattr(rate, "graph") else None
        changed = (each.name for found in self._run.writers.values() for each in found)
        return variable is not None and variable.name in changed

    def _checks_for_overflow(self, condition: Condition) -> bool:
        found = self._run.upstream([condition.predicate.op])
        return any(_OVERFLOW_CHECK.fullmatch(op.type) for op in found)
