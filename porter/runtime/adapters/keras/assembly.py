"""Makes a `Step` of the events that have reached the host."""

from __future__ import annotations

import functools
from collections import defaultdict
from typing import Any, Callable, Iterable, Iterator, Sequence

from ... import arrays
from ...labels import Label, Weight
from ...step import Step, Tap
from . import optimizers, scaling
from .events import Parts, Received, on_host


def assemble(
    events: Sequence[Received],
    initial: Iterable[tuple[Weight, Any]],
    updated: Iterable[tuple[Weight, Any]],
    value_of: Callable[[Label, Parts], Any] | None = None,
) -> Step:
    """The events, between the values that the weights had before them and after them.

    `value_of` makes a tap's value. By default it is a function that fetches the array.
    """
    value_of = value_of or (lambda *args: functools.partial(_array, *args))
    step, updates = Step(), {}
    for weight, value in initial:
        step.tap_weight("initial_weight", weight, value)
    for event, tensors in _without_factors(events):
        if event.update:
            attributes = event.update.attributes
            if event.owner is not None:  # or the update is by hand
                attributes = optimizers.attributes_of(event.owner, on_host(tensors[0]))
            update = event.update._replace(attributes=attributes)
            updates.update(dict.fromkeys(map(id, event.variables), update))
        for tap, parts in zip(event.taps, tensors):
            step.taps.append(Tap(tap.label, value_of(tap.label, parts), tap.key))
    for weight, value in updated:
        step.tap_weight("weight", weight, value, updates.get(id(weight.variable)))
    return step


def _without_factors(events: Sequence[Received]) -> Iterator[Received]:
    """Take the factors that the script has undone out of their losses and gradients."""
    # A traced step that runs twice before an update has the same keys twice.
    undoings = defaultdict(list)
    for event, tensors in events:
        if event.kind == "undoing":
            undoings[event.taps[0].key].append((event, tensors))
    for event, tensors in events:
        if event.kind == "backward" and undoings[event.taps[0].key]:
            undoing, (numbers, loss) = undoings[event.taps[0].key].pop(0)
            if scaling.is_undone(on_host(numbers)):
                event = event._replace(taps=[*undoing.taps, *event.taps[1:]])
                tensors = [loss, *({**parts, "scale": numbers["factor"]} for parts in tensors[1:])]
        if event.kind != "undoing":
            yield event, tensors


def _array(label: Label, tensors: Parts) -> arrays.Stored:
    parts = on_host(tensors)
    values = parts["values"]
    if label.weight:
        values = arrays.dense(values, parts.get("indices"), label.weight.variable.shape)
    return arrays.unscaled(values, parts.get("scale"))
