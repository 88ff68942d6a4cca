"""Gathers events on the host, and makes a step of them at each update."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterator

from .. import recording, tfdbg
from ..arrays import dense_gradient
from ..labels import Label
from ..names import Names
from ..sources import source_of
from .events import Event, Parts, Received
from .weights import Weight, Weights

# Tapes that no hooked optimizer follows must not fill the memory.
MAX_REPEATS = 256
MAX_WAITING = 8


class Steps:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._events: list[Received] = []
        self._repeats: Counter[tuple[str, str]] = Counter()
        self._has_dumped_batch = False

    def receive(self, event: Event, tensors: list[Parts]) -> None:
        record = recording.current()
        if event.role == "update":
            self._end_step(event, tensors)
        elif event.role == "initial":
            for variable, parts in zip(event.variables, tensors):
                if self._weights.without_initial([variable]):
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
            self._events = [*self._events[1 - 2 * MAX_WAITING :], (event, tensors)]

    def _end_step(self, update: Event, tensors: list[Parts]) -> None:
        tfdbg.switch_off()
        updated = set(map(id, update.variables))
        events: list[Received] = []
        waiting: list[Received] = []
        for item in self._events:
            variables = item[0].variables
            is_for_another = variables and updated.isdisjoint(map(id, variables))
            (waiting if is_for_another else events).append(item)
        self._events = waiting[-2 * MAX_WAITING :]
        self._repeats.clear()
        initial = self._weights.end_step(update.variables)
        if recording.current().wants_step():
            self._check_batch(events)
        events.append((update, tensors))
        recording.current().end_step(self._tensors(initial, events))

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
        loss_names = [names.claim("loss")]
        for weight, value in initial:
            yield weight.label("initial", "initial_weight", names), value
        # The labels that stand in for a batch's are seen only at the loss.
        ordered = sorted(_without_doubles(events), key=lambda item: item[0].role != "stand_in")
        for event, tensors in ordered:
            if event.role == "update":
                for variable, parts in zip(event.variables, tensors):
                    label = self._weights.of(variable).label("weight", "weight", names)
                    yield label, _on_host(parts)["values"]
            elif event.role in ("gradient", "applied"):
                yield from self._gradients(event, tensors, names)
            else:
                is_first_loss = event.role == "loss" and loss_names
                name = given[event.key] = (
                    loss_names.pop() if is_first_loss else names.claim(event.name)
                )
                label = Label(name, "batch" if event.role == "stand_in" else event.role)
                label = label._replace(
                    inputs=tuple(given[key] for key in event.inputs if key in given)
                )
                if event.layer is not None:
                    label = label._replace(
                        source=source_of(event.layer), op=type(event.layer).__name__
                    )
                for index, parts in enumerate(tensors):
                    yield label._replace(output=index), _on_host(parts)["values"]

    def _gradients(
        self, event: Event, tensors: list[Parts], names: Names
    ) -> Iterator[tuple[Label, Any]]:
        pairs = zip(event.variables, tensors)
        forward = sorted(pairs, key=lambda pair: self._weights.position(pair[0]))
        for variable, parts in reversed(forward):
            weight = self._weights.of(variable)
            label = weight.label("grad", "gradient", names)
            label = label._replace(weight=weight.label("weight", "weight", Names()).name)
            yield label, dense_gradient(variable.shape, **_on_host(parts))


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
