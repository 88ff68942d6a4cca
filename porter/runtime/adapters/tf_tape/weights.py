"""The variables of a tape loop, which may belong to no model, and to several optimizers."""

from __future__ import annotations

import weakref
from collections import Counter
from typing import Any, Hashable, Iterable, Sequence

from ...labels import Weight
from ...lazy_modules import tf
from ..keras.weights import InitialValues, Weights, owned_variables
from .variables import copies_of, source_of


class LoopWeights(Weights):
    """Numbers equal paths across the whole run, since each optimizer's step holds only some."""

    def __init__(self) -> None:
        super().__init__()
        self._counts: Counter[str] = Counter()

    def add_model(self, model: Any) -> None:
        self.models = {**self.models, id(model): model}  # Another thread may be reading the old.

    def with_siblings(self, variables: Sequence[Any]) -> list[Any]:
        """These variables and the others of their models. Unlike `around`, it names none."""
        found = {id(variable): variable for variable in variables}
        for model in self.models.values():
            owned = {id(variable): variable for _, variable in owned_variables(model)}
            if not owned.keys().isdisjoint(map(id, variables)):
                found.update(owned)
        return list(found.values())

    def _describe(self, variable: Any, holders: tuple[Any, ...]) -> Weight:
        weight = super()._describe(variable, holders)
        self._counts[weight.path] += 1
        count = self._counts[weight.path]
        path = weight.path if count == 1 else f"{weight.path}-{count}"
        return weight._replace(path=path, source=weight.source or source_of(variable))


class LoopInitialValues(InitialValues):
    """A weight is initial in the step that meets it first, and in its optimizer's first step.

    A value is a list, with the copy of each replica.
    """

    def __init__(self, idle: weakref.WeakSet[Any]) -> None:
        """`idle` holds the optimizers that have yet to step."""
        super().__init__()
        self._idle = idle
        self._shown: set[Hashable] = set()
        self._trained: set[Hashable] = set()

    def read(self, variables: Sequence[Any], is_first_step: bool = False) -> None:
        for variable in variables:
            if id(variable) not in self._fresh and (is_first_step or self._is_awaited(variable)):
                self._read(variable)

    def read_untrained(self, variables: Sequence[Any]) -> None:
        """Read these again, since they are about to get their first update."""
        for variable in variables:
            if id(variable) not in self._trained:
                self._read(variable)

    def keep_copy(self, variable: Any, replica: int, value: Any) -> None:
        earlier = self._values[id(variable)][1][:replica] if self.has(variable) else []
        self.keep(variable, [*earlier, value])

    def has(self, variable: Any) -> bool:
        return id(variable) in self._values

    def end_step(
        self, updated: Sequence[Weight], known: Iterable[Weight]
    ) -> list[tuple[Weight, list[Any]]]:
        """Gives the initial values that belong in this step."""
        own = {weight.key for weight in updated}
        keys = (self._fresh - self._shown) | own
        held = keys & self._values.keys()
        found = [(item, self._values[item.key][1]) for item in known if held and item.key in held]
        self._trained.update(own)
        self._shown.update(keys)
        self._fresh.clear()
        # A traced step does not read them again, so they wait for their own optimizer.
        waiting = (key for key in self._values if self._idle and key not in self._trained)
        self._values = {key: self._values[key] for key in waiting}
        return found

    def _read(self, variable: Any) -> None:
        # tf.function initializes the variables of its first trace only before its second.
        with tf.init_scope():
            copies = copies_of(variable)
            if all(copy.is_initialized() for copy in copies):
                self.keep(variable, [copy.numpy() for copy in copies])

    def _is_awaited(self, variable: Any) -> bool:
        key = id(variable)
        return key not in self._trained and (key not in self._shown or bool(self._idle))
