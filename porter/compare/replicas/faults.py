"""Tells a fault from ranks that start unequal and then get the weights of one of them.

Horovod broadcasts after the first batch, so that the optimizer's own variables exist by then.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from porter.compare.replicas.differences import Differences
from porter.compare.replicas.weights import History, Snapshot


class Fault(NamedTuple):
    history: History
    snapshot: Snapshot
    """The first value that should be equal on all ranks, and is not."""
    confirmed_by: Snapshot | None
    """A value that still differs when a broadcast is due. None if no such value was dumped."""


class Faults:
    def __init__(self, histories: Sequence[History], differences: Differences) -> None:
        self._histories, self._differences = histories, differences

    def __iter__(self) -> Iterator[Fault]:
        differ = self._differences.differ
        for history in self._histories:
            if not any(differ(it) for it in history if not it.is_initial):
                continue
            for is_unequal, snapshots in groupby(history, differ):
                if is_unequal and (fault := self._fault(history, list(snapshots))):
                    yield fault

    def _fault(self, history: History, unequal: list[Snapshot]) -> Fault | None:
        """`unequal` are values in a row that differ."""
        first, is_mended = unequal[0], unequal[-1] is not history[-1]
        if not (first.is_initial or first is history[0]):  # It was equal before.
            follows_start = history[history.index(first) - 1].is_initial
            is_excused = is_mended and follows_start and self._start_unequal
            return None if is_excused else Fault(history, first, first)
        if is_mended:
            return None
        updates = [it for it in unequal if it.is_update or it.role == "final_weight"]
        if first.is_initial:
            later = updates[1] if len(updates) > 1 else None
        else:
            later = next((it for it in updates if it.step or not it.is_update), None)
        spread = self._differences.spread
        if later and first.is_initial and spread(later) < spread(first) / 2:
            return Fault(history, later, later)  # It was broadcast, and has parted again.
        return Fault(history, first, later)

    @cached_property
    def _start_unequal(self) -> bool:
        initial = (it for history in self._histories for it in history if it.is_initial)
        return any(map(self._differences.differ, initial))
