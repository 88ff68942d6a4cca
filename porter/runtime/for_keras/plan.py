"""What the extra results of a tapped step mean, and how they become arrays."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Iterator, NamedTuple

from ..arrays import dense_gradient
from ..labels import Label
from .naming import is_filler

#: Gives the value of a variable.
Reader = Callable[[Any], Any]


class Weight(NamedTuple):
    variable: Any
    initial: Label
    updated: Label


class Plan(NamedTuple):
    labels: list[Label]
    weights: list[Weight]
    notes: list[str]

    def tensors(
        self, tapped: Iterable[dict[str, Any]], initial: Reader | None, read: Reader
    ) -> Iterator[tuple[Label, Any]]:
        """The tensors of a step that has just run, fetched one at a time in execution order."""
        for weight in self.weights:
            value = initial(weight.variable) if initial else None
            if value is not None:
                yield weight.initial, value
        shapes = {weight.updated.name: weight.variable.shape for weight in self.weights}
        for label, parts in zip(self.labels, tapped):
            value = dense_gradient(shapes.get(label.weight or ""), **parts)
            if not is_filler(label, value):
                yield label, value
        yield from self.updated_weights(read)

    def updated_weights(self, read: Reader) -> Iterator[tuple[Label, Any]]:
        for weight in self.weights:
            yield weight.updated, read(weight.variable)
