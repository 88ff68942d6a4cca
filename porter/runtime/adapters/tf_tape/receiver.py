"""Gathers events on the host, and makes a step of them at each update.

Tape loops have four more kinds of event. A `stand_in` for the batch, the `applied` gradients and
the `initial` weights serve in case no better are found. A `loop` reports to the host by itself.
"""

from __future__ import annotations

import copy
import functools
from collections import Counter
from typing import Any, Hashable, Iterator

from ... import recording
from ...labels import Op, Weight
from ..keras import assembly, models, scaling
from ..keras.events import MAX_REPEATS, Event, Parts, Received, on_host, value_of
from ..tensorflow import tfdbg
from .weights import LoopInitialValues, LoopWeights

MAX_WAITING = 16


class Receiver:
    def __init__(self) -> None:
        self.weights = LoopWeights()
        self.initial = LoopInitialValues()
        self._events: list[Received] = []
        self._repeats: Counter[tuple[str, str]] = Counter()
        self._has_dumped_batch = False
        self._trained: dict[Hashable, Weight] = {}
        self._updates: dict[Hashable, Op | None] = {}

    def receive(self, event: Event, tensors: list[Parts]) -> None:
        record = recording.current()
        if event.kind == "update":
            self._end_step(event, tensors)
        elif event.kind == "initial":
            for variable, parts in zip(event.variables, tensors):
                if event.owner in self.initial.idle:
                    self.initial.keep(variable, _copied(parts)["values"])
        elif not event.taped or event.kind == "loop":
            return
        elif record.wants_step():
            self._repeats[event.kind, event.name] += 1
            if self._repeats[event.kind, event.name] <= MAX_REPEATS:
                self._events.append((event, list(map(_copied, tensors))))
            else:
                record.note(f"What a step repeats was dumped only the first {MAX_REPEATS} times.")
        elif event.variables:  # They may be for the optimizer after the next.
            self._events = [*self._events[1 - MAX_WAITING :], (event, tensors)]

    def last_weights(self) -> Iterator[tuple[Weight, Any, Op | None]]:
        for key, weight in self._trained.items():
            yield weight, weight.variable.numpy, self._updates.get(key)

    def _end_step(self, update: Event, tensors: list[Parts]) -> None:
        """The tensors are the settings, the loss scale before and after, and then the weights."""
        tfdbg.switch_off()
        record, keys = recording.current(), [models.key_of(update.owner)]
        _, before, after, *values = tensors
        if scaling.was_skipped(on_host(before), on_host(after)):
            record.course.skip_update()
        weights = self.weights.around(update.variables)
        self._trained.update((weight.key, weight) for weight in weights)
        self._updates.update(dict.fromkeys(map(id, update.variables), update.update))
        initial = self.initial.end_step(update.owner, weights, list(self.weights.known.values()))
        events, step = self._take_events({weight.key for weight in weights}), None
        if record.wants_step(optimizers=keys):
            self._note_gaps({event.kind for event, _ in events})
            kept = [*self.weights.listed_in(list(_without_doubles(events))), (update, tensors)]
            updated = (functools.partial(value_of, parts["values"]) for parts in values)
            step = assembly.assemble(kept, initial, zip(weights, updated))
        record.end_step(step, keys)

    def _take_events(self, updated: set[Hashable]) -> list[Received]:
        """Those that are about other variables wait for another optimizer."""
        taken: list[Received] = []
        waiting: list[Received] = []
        for event, tensors in self._events:
            is_for_another = event.variables and updated.isdisjoint(map(id, event.variables))
            (waiting if is_for_another else taken).append((event, tensors))
        self._events = waiting[-MAX_WAITING:]
        self._repeats.clear()
        return taken

    def _note_gaps(self, kinds: set[str]) -> None:
        # Of the optimizers that share a forward pass, only the first has its batch.
        self._has_dumped_batch |= bool(kinds & {"batch", "stand_in"})
        if not self._has_dumped_batch:
            recording.current().note(
                "No batch was dumped: it is sought in the arguments or loop variables of the code "
                "that opens the tape, and in the inputs of Keras layers. If optimizers share a "
                "forward pass, it goes with the step of the first."
            )
        if "backward" not in kinds:
            recording.current().note(
                "No GradientTape was in reach, so no loss was dumped, and the gradients are those "
                "that the optimizer was given."
            )


def _without_doubles(events: list[Received]) -> Iterator[Received]:
    """Leave out the substitutes for what was found, and all but a pass's first stand-ins."""
    kinds = {event.kind for event, _ in events}
    stood_in: set[str] = set()
    for event, tensors in events:
        if event.kind == "backward":
            stood_in.clear()
        elif event.kind == "applied" and "backward" in kinds:
            continue
        elif event.kind == "stand_in":
            if "batch" in kinds or event.name in stood_in:
                continue
            stood_in.add(event.name)
        yield event, tensors


def _copied(parts: Parts) -> Parts:
    """The owner of an array may fill it anew before the step is written."""
    return {
        key: part.numpy() if hasattr(part, "numpy") else copy.copy(part)
        for key, part in parts.items()
    }
