"""What the extra results of a tapped step mean, and how they become arrays."""

from __future__ import annotations

from typing import Any, Callable, Iterator, NamedTuple

from ...arrays import dense_gradient
from ...labels import Label
from . import optimizers, scaling
from .naming import is_filler

#: Gives the value of a variable.
Reader = Callable[[Any], Any]


class Weight(NamedTuple):
    variable: Any
    initial: Label
    updated: Label


class Update(NamedTuple):
    optimizer: Any
    variable_ids: frozenset[int]


class Plan(NamedTuple):
    """The results are the parts of each label, and then the settings of each update."""

    labels: list[Label]
    weights: list[Weight]
    notes: list[str]
    updates: list[Update]
    unscaled: dict[int, Label]
    """By its place, a loss's label if the script turns out to have scaled it by hand."""

    def tensors(
        self, tapped: Iterator[dict[str, Any]], initial: Reader | None, read: Reader
    ) -> Iterator[tuple[Label, Any]]:
        """The tensors of a step that has just run, fetched one at a time in execution order."""
        for weight in self.weights:
            value = initial(weight.variable) if initial else None
            if value is not None:
                yield weight.initial, value
        shapes = {weight.updated.name: weight.variable.shape for weight in self.weights}
        for (place, label), parts in zip(enumerate(self.labels), tapped):
            value = dense_gradient(shapes.get(label.weight or ""), **scaling.unscaled(parts))
            if not is_filler(label, value):
                yield self.unscaled.get(place, label) if scaling.is_undone(parts) else label, value
        used: dict[int, Any] = {}
        for update, values in zip(self.updates, tapped):
            attributes = optimizers.attributes_of(update.optimizer, values)
            used.update(dict.fromkeys(update.variable_ids, attributes))
        for variable, _, label in self.weights:
            yield label._replace(attributes=used.get(id(variable))), read(variable)

    def updated_weights(self, read: Reader) -> Iterator[tuple[Label, Any]]:
        for weight in self.weights:
            yield weight.updated, read(weight.variable)
