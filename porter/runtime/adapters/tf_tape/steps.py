"""Gathers events on the host, and makes a step of them at each update."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterator

from ... import recording
from ...arrays import dense_gradient
from ...labels import Label
from ...names import Names
from ..keras import models, optimizers, scaling
from ..tensorflow import tfdbg
from .events import Event, Parts, Received
from .weights import Weight, Weights

# Tapes that no hooked optimizer follows must not fill the memory.
MAX_REPEATS = 256
MAX_WAITING = 16


class Steps:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._events: list[Received] = []
        self._repeats: Counter[tuple[str, str]] = Counter()
        self._has_dumped_batch = False
        self._settings: Received = (Event("settings", None), [])

    def receive(self, event: Event, tensors: list[Parts]) -> None:
        record = recording.current()
        if event.role == "update":
            self._end_step(event, tensors)
        elif event.role == "settings":
            self._settings = event, tensors
        elif event.role == "initial":
            for variable, parts in zip(event.variables, tensors):
                if event.owner in self._weights.idle:
                    self._weights.set_initial(variable, _on_host(parts)["values"])
        elif not event.taped or event.role == "loop":
            return
        elif record.wants_step():
            self._repeats[event.role, event.name] += 1
            if self._repeats[event.role, event.name] <= MAX_REPEATS:
                self._events.append((event, [_on_host(parts) for parts in tensors]))
            else:
                record.note(f"What a step repeats was dumped only the first {MAX_REPEATS} times.")
        elif event.variables:  # they may be for the optimizer after the next
            self._events = [*self._events[1 - MAX_WAITING :], (event, tensors)]

    def _end_step(self, update: Event, tensors: list[Parts]) -> None:
        tfdbg.switch_off()
        updated = set(map(id, update.variables))
        events: list[Received] = []
        waiting: list[Received] = []
        for item in self._events:
            variables = item[0].variables
            is_for_another = variables and updated.isdisjoint(map(id, variables))
            (waiting if is_for_another else events).append(item)
        self._events = waiting[-MAX_WAITING:]
        self._repeats.clear()
        record, keys = recording.current(), [models.key_of(update.owner)]
        settings, (_, before, after) = self._settings
        if scaling.was_skipped(_on_host(before), _on_host(after)):
            record.course.skip_update()
        self._weights.note_update(update.owner, settings.label.source, settings.variables)
        initial = self._weights.end_step(update.owner, update.variables)
        if record.wants_step(optimizers=keys):
            self._check_batch(events)
        events.append((update, tensors))
        record.end_step(self._tensors(initial, events), keys)

    def _check_batch(self, events: list[Received]) -> None:
        """Of the optimizers that share a forward pass, only the first has its batch."""
        self._has_dumped_batch |= any(event.role in ("batch", "stand_in") for event, _ in events)
        if not self._has_dumped_batch:
            recording.current().note(
                "No batch was dumped: it is sought in the arguments or loop variables of the code "
                "that opens the tape, and in the inputs of Keras layers. If optimizers share a "
                "forward pass, it goes with the step of the first."
            )

    def _tensors(
        self, initial: list[tuple[Weight, Any]], events: list[Received]
    ) -> Iterator[tuple[Label, Any]]:
        names = Names()
        given: dict[object, str] = {}
        dumped = {id(event.owner) for event, _ in events if event.role == "output"}
        loss_names = [names.claim("loss")]
        for weight, value in initial:
            yield weight.label("initial", "initial_weight", names), value
        # The labels that stand in for a batch's are seen only at the loss.
        kept = _without_doubles(list(_unscaled(events)))
        for event, tensors in sorted(kept, key=lambda item: item[0].role != "stand_in"):
            if event.role == "update":
                yield from self._updated(event, tensors, names)
            elif event.role in ("gradient", "applied"):
                yield from self._gradients(event, tensors, names)
            else:
                is_first_loss = event.role == "loss" and loss_names
                name = given[event.key] = (
                    loss_names.pop() if is_first_loss else names.claim(event.name)
                )
                role = "batch" if event.role == "stand_in" else event.role
                label = _linked(event.label, given)._replace(name=name, role=role)
                if role == "output":
                    label = label._replace(weights=self._weights.names_read_by(event.owner, dumped))
                for index, parts in enumerate(tensors):
                    yield label._replace(output=index), _on_host(parts)["values"]

    def _updated(
        self, event: Event, tensors: list[Parts], names: Names
    ) -> Iterator[tuple[Label, Any]]:
        settings, (values, _, _) = self._settings
        attributes = optimizers.attributes_of(event.owner, _on_host(values))
        trained = set(map(id, settings.variables))
        for variable, parts in zip(event.variables, tensors):
            label = self._weights.of(variable).label("weight", "weight", names)
            if id(variable) in trained:
                label = optimizers.located(label, event.owner, settings.label.source)
                label = label._replace(attributes=attributes)
            yield label, _on_host(parts)["values"]

    def _gradients(
        self, event: Event, tensors: list[Parts], names: Names
    ) -> Iterator[tuple[Label, Any]]:
        pairs = zip(event.variables, tensors)
        forward = sorted(pairs, key=lambda pair: self._weights.position(pair[0]))
        for variable, parts in reversed(forward):
            weight = self._weights.of(variable)
            label = weight.label("grad", "gradient", names)
            label = label._replace(weight=weight.name())
            yield label, dense_gradient(variable.shape, **_on_host(parts))


def _linked(label: Label, given: dict[object, str]) -> Label:
    """The label with names for its inputs, unless one of them is not in this step."""
    if all(key in given for key in label.inputs):
        return label._replace(inputs=tuple(given[key] for key in label.inputs))
    return label._replace(inputs=(), between=None)


def _unscaled(events: list[Received]) -> Iterator[Received]:
    """Take the factors that the script has undone out of their losses and gradients."""
    undoings: dict[object, list[Received]] = {}
    for item in events:
        if item[0].role == "undoing":
            undoings.setdefault(item[0].key, []).append(item)
    for event, tensors in events:
        # A traced step that runs twice before an update has the same keys twice.
        pending = undoings.get(event.key) if event.role in ("loss", "gradient") else None
        if pending:
            undoing, parts = pending.pop(0) if event.role == "gradient" else pending[0]
            factor, loss = map(_on_host, parts)
            if scaling.is_undone(factor) and event.role == "loss":
                yield event._replace(label=undoing.label), [{"values": loss["loss"]}]
            else:
                yield event, [scaling.unscaled({**_on_host(each), **factor}) for each in tensors]
        elif event.role != "undoing":
            yield event, tensors


def _without_doubles(
    events: list[Received],
) -> Iterator[Received]:
    """Leave out the substitutes for what was found, and all but a pass's first stand-ins."""
    roles = {event.role for event, _ in events}
    if "gradient" not in roles:
        recording.current().note(
            "No GradientTape was in reach, so no loss was dumped, and the gradients are those that "
            "the optimizer was given."
        )
    stood_in: set[str] = set()
    for event, tensors in events:
        if event.role == "gradient":
            stood_in.clear()
        elif event.role == "applied" and "gradient" in roles:
            continue
        elif event.role == "stand_in":
            if "batch" in roles or event.name in stood_in:
                continue
            stood_in.add(event.name)
        yield event, tensors


def _on_host(parts: Parts) -> Parts:
    """An array is copied: its owner may fill it anew before the step is written."""
    return {
        key: part.numpy() if hasattr(part, "numpy") else _copy(part) for key, part in parts.items()
    }


def _copy(value: Any) -> Any:
    return value.copy() if hasattr(value, "copy") else value
