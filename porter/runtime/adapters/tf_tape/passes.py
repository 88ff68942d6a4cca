"""The events that one replica has sent for its next steps."""

from __future__ import annotations

import copy
from collections import Counter
from typing import Hashable, Iterator

from ... import recording
from ..keras.events import MAX_REPEATS, Event, Parts, Received

MAX_WAITING = 16


class Passes:
    def __init__(self) -> None:
        self._events: list[Received] = []
        self._repeats: Counter[tuple[str, str]] = Counter()

    def add(self, event: Event, tensors: list[Parts], is_wanted: bool, is_heard: bool) -> None:
        """An event that is heard but not wanted serves the history, and stays on its device."""
        if is_heard:
            self._repeats[event.kind, event.name] += 1
            if self._repeats[event.kind, event.name] <= MAX_REPEATS:
                self._events.append((event, list(map(copied if is_wanted else held, tensors))))
            elif is_wanted:
                recording.current().note(
                    f"What a step repeats was dumped only the first {MAX_REPEATS} times."
                )
        elif event.variables:  # They may be for the optimizer after the next.
            self._events = [*self._events[1 - MAX_WAITING :], (event, tensors)]

    def take(self, updated: set[Hashable]) -> list[Received]:
        """Those that are about other variables wait for another update."""
        taken: list[Received] = []
        waiting: list[Received] = []
        for event, tensors in self._events:
            is_for_another = event.variables and updated.isdisjoint(map(id, event.variables))
            (waiting if is_for_another else taken).append((event, tensors))
        self._events = waiting[-MAX_WAITING:]
        self._repeats.clear()
        return taken


def without_doubles(events: list[Received]) -> Iterator[Received]:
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


def held(parts: Parts) -> Parts:
    """The same as `copied`, but a tensor is kept, since it never changes."""
    return {key: part if hasattr(part, "numpy") else copy.copy(part) for key, part in parts.items()}


def copied(parts: Parts) -> Parts:
    """The owner of an array may fill it anew before the step is written."""
    return {
        key: part.numpy() if hasattr(part, "numpy") else copy.copy(part)
        for key, part in parts.items()
    }
