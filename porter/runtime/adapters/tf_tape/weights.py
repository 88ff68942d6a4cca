"""The variables of a tape loop, which may belong to no model, and to several optimizers."""

from __future__ import annotations

import weakref
from collections import Counter
from typing import Any, Callable, Hashable, Sequence

from ... import sources
from ...labels import Weight
from ...patching import patch
from ..keras.weights import InitialValues, Weights
from ..tensorflow import internals

# By id, since a variable cannot be a key.
_sources: dict[int, sources.Source | None] = {}


def trace_variable_creation() -> None:
    """From now on, note the line that creates each variable."""

    def create(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        variable = call(*args, **kwargs)
        if id(variable) not in _sources:
            _sources[id(variable)] = sources.caller()
            weakref.finalize(variable, _sources.pop, id(variable)).atexit = False
        return variable

    patch(internals.module("ops.variables").VariableMetaclass, "__call__", create)


class LoopWeights(Weights):
    """Numbers equal paths across the whole run, since each optimizer's step holds only some."""

    def __init__(self) -> None:
        super().__init__()
        self._counts: Counter[str] = Counter()

    def _describe(self, variable: Any, holders: tuple[Any, ...]) -> Weight:
        weight = super()._describe(variable, holders)
        self._counts[weight.path] += 1
        count = self._counts[weight.path]
        path = weight.path if count == 1 else f"{weight.path}-{count}"
        return weight._replace(path=path, source=weight.source or _sources.get(id(variable)))


class LoopInitialValues(InitialValues):
    """A weight is initial in the step that meets it first, and in its optimizer's first step."""

    def __init__(self) -> None:
        super().__init__()
        self.idle: weakref.WeakSet[Any] = weakref.WeakSet()
        """The hooked optimizers that have yet to step."""
        self._shown: set[Hashable] = set()
        self._trained: set[Hashable] = set()

    def read(self, variables: Sequence[Any], is_first_step: bool = False) -> None:
        super().read([item for item in variables if is_first_step or self._is_awaited(id(item))])

    def has(self, variable: Any) -> bool:
        return id(variable) in self._values

    def end_step(
        self, optimizer: Any, updated: Sequence[Weight], known: Sequence[Weight]
    ) -> list[tuple[Weight, Any]]:
        """Gives the initial values that belong in this step."""
        self.idle.discard(optimizer)
        self._trained.update(weight.key for weight in updated)
        keys = (self._fresh - self._shown) | {weight.key for weight in updated}
        found = self.of(weight for weight in known if weight.key in keys)
        self._shown.update(keys)
        self._fresh.clear()
        # A traced step does not read them again, so they wait for their own optimizer.
        waiting = (key for key in self._values if self.idle and key not in self._trained)
        self._values = {key: self._values[key] for key in waiting}
        return found

    def _is_awaited(self, key: int) -> bool:
        return key not in self._trained and (key not in self._shown or bool(self.idle))
