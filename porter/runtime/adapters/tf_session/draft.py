"""A step that is under way. It is one call of a session, or several if the host has a part in it.

The script may fetch gradients, any number of times, and then feed them or the new weights back.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Hashable, Iterable, Mapping, Tuple

from ...labels import Op, Weight
from ...replay.joining import joined
from ...replay.trace import Capture
from ...step import Step, Tap
from .tapped_run import TappedRun

#: A replica's number and a weight's key.
Copy = Tuple[int, Hashable]

MAX_CALLS = 8
TOO_MANY = f"A step fetched gradients more than {MAX_CALLS} times. The later calls were not dumped."


class Draft:
    def __init__(self) -> None:
        self.runs: list[TappedRun] = []
        """Those of its calls, each once."""
        self.weights: dict[Copy, Weight] = {}
        self.keys: set[Hashable] = set()
        self.initial: dict[Copy, Any] = {}
        self.awaited: set[Hashable] = set()
        """The weights whose gradients the host has."""
        self.updates: dict[Hashable, Op | None] = {}
        """What has written each weight so far."""
        self.begins_epoch = False
        self.notes: dict[str, None] = {}
        self.dumped_calls = 0
        self.traces: dict[TappedRun, Capture | str | None] = {}
        """That of the first call of each run."""
        self._taps: dict[int, list[Tap]] = defaultdict(list)

    def add(self, tapped: TappedRun) -> None:
        if tapped not in self.runs:
            self.runs.append(tapped)
            self.awaited.update(variable.name for variable in tapped.run.handed_out)
            for number, taps in enumerate(tapped.replicas):
                self.weights.update(((number, each.key), each) for each in taps.weights.values())
            self.keys.update(key for _, key in self.weights)

    def apply(self, tapped: TappedRun, values: Mapping[str, Any] | None = None) -> None:
        """Take the updates of the call that ends the step."""
        for weight in self.weights.values():
            self.updates[weight.key] = tapped.updates.of(weight, values)

    def has_room(self) -> bool:
        """Gradients that are only looked at would pile up without end."""
        if self.dumped_calls == MAX_CALLS:
            self.notes[TOO_MANY] = None
        return self.dumped_calls < MAX_CALLS

    def fill(self, tapped: TappedRun, values: Mapping[str, Any]) -> None:
        """Take the tensors of a call."""
        self.dumped_calls += 1
        self.notes.update(dict.fromkeys(tapped.notes))
        for number, taps in enumerate(tapped.replicas):
            filled = taps.filled(values)
            self._taps[number] += filled if self.dumped_calls == 1 else self._apart(filled)

    def steps(self, updated: Mapping[Copy, Any]) -> list[Step]:
        """One for each replica, given the weights after the update."""
        steps = []
        for number in range(max(len(tapped.replicas) for tapped in self.runs)):
            own = {copy: weight for copy, weight in self.weights.items() if copy[0] == number}
            step = Step(own.values())
            step.taps += self._taps[number]
            for copy in filter(self.initial.__contains__, own):
                step.tap_weight("initial_weight", own[copy], self.initial[copy])
            for copy, weight in own.items():
                step.tap_weight("weight", weight, updated[copy], self.updates.get(weight.key))
            steps.append(step)
        steps[0].trace = joined(list(self.traces.values()))
        return steps

    def _apart(self, taps: Iterable[Tap]) -> Iterable[Tap]:
        """With keys of their own, since an earlier call may have run the same ops."""
        call = self.dumped_calls
        for tap in taps:
            inputs = tuple((call, key) for key in tap.label.inputs)
            yield Tap(tap.label._replace(inputs=inputs), tap.value, (call, tap.key))
