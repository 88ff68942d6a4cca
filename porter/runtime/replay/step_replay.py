"""Replays one recorded step of one rank, with the ops of one of the script's own steps."""

from __future__ import annotations

import math
from typing import Any, Hashable, Iterator, Sequence

from ..project import checksum
from . import checks, draws
from .collectives import Exchanges
from .dataflow import cone
from .judge import Judge
from .links import Links, flattened
from .origins import Origins
from .pairing import Pair, Pairing
from .reproducer import Computation
from .scalars import Scalars
from .storage import Recorded
from .trace import Call, Capture, Value
from .trial import Sides, Trial, UnpinnedError

MAX_ROUNDS = 8
_MIN_LOSS_SCALE = 1.9


def pairing_of(own: Capture, recorded: Recorded) -> Pairing:
    checksums = (lambda it: checksum(*it[:2]), lambda it: recorded.checksums[it[:2]])
    return Pairing(own.trace, recorded.trace, checksums)


class StepReplay:
    def __init__(self, own: Capture, recorded: Recorded, scalars: Scalars) -> None:
        self.own = own
        self.recorded = recorded
        self.scalars = scalars
        self.origins = Origins(own.trace), Origins(recorded.trace)
        self.pairs: list[Pair] = []
        """At every depth."""
        self.trials: list[Trial] = []
        self.excused: list[checks.Check] = []
        """Those that differ by a loss scale which only one side has."""
        self.unmatched: set[Call] = set()
        """The recorded calls that depend on other ranks in a way that the script's own do not."""
        self.sides = Sides(own, recorded, self.origins[1].gradients)
        self._pairing = pairing_of(own, recorded)
        self._given: list[tuple[Call, Call]] = []

    def run(self, judge: Judge) -> None:
        """Ops that were paired in doubt and then differ are checked again, as one statement."""
        released: set[Hashable] = set()
        known: dict[Hashable, Trial] = {}
        for _ in range(MAX_ROUNDS):
            planned = self._without_loss_scale(self._plan(released))
            new = {it.key: Trial(it, self.sides) for it in planned if it.key not in known}
            judge.decide(list(new.values()))
            known.update(new)
            self.trials = [known[check.key] for check in planned]
            for trial, check in zip(self.trials, planned):
                trial.check = check
                for reading, target in zip(trial.readings, check.targets):
                    reading.target = target
            doubts = set(_mispaired(self.trials))
            if not doubts:
                break
            released |= doubts

    def samplings(self) -> Iterator[tuple[Call, draws.Sampling]]:
        """For each recorded draw whose distribution is known."""
        if not self.trials:
            return
        for own, recorded in self._given:
            if recorded.kind == "draw" and recorded.outputs[0] in self.recorded.places:
                drawn = self.recorded.array(recorded.outputs[0])
                if recorded.op == "mask" and drawn.size:
                    drawing = self.drawing(recorded)
                    if drawing:
                        yield recorded, draws.of_mask(drawn, drawing.expected)
                else:
                    yield from ((recorded, it) for it in [draws.of_numbers(drawn, own.op)] if it)

    def drawing(self, recorded: Call) -> Computation | None:
        """How the script's own step makes a recorded draw. None if an input of that is unknown."""
        pins, tensors = self.trials[0].check.pins, self.own.tensors

        def stored(value: Value) -> Any:
            pinned = pins.get(value)
            return self.recorded.array(pinned) if pinned else self.own.array(value)

        def array(value: Value) -> Any:
            return tensors.array(stored(value))

        own = cone(next(it.outputs[:1] for it, other in self._given if other is recorded), pins)
        if any(stored(value) is None for value in own.given):
            return None
        [expected] = own.run(lambda it: tensors.tensor(array(it), it.dtype), None)
        drawn = self.recorded.array(recorded.outputs[0])
        return Computation(own, array, pins, tensors, drawn, tensors.array(expected))

    def _plan(self, released: set[Hashable]) -> list[checks.Check]:
        pairs = self._pairing.pairs(released)
        self._given = self._pairing.given(pairs)
        self.pairs = [*flattened(pairs), *(Pair(*it, []) for it in self._given)]
        links = Links((self.own.trace, self.recorded.trace), self.origins, pairs)
        given = dict(links.roots)
        self.scalars.amend(given, flattened(pairs))
        given.update(it for own, other in self._given for it in zip(own.outputs, other.outputs))
        exchanges = Exchanges(self.own.trace, self.recorded, self.origins[1], self._given)
        groups = exchanges.added_to(links.groups())
        given.update(exchanges.pins)
        self.unmatched = exchanges.unmatched
        return list(checks.plan(groups, given, self.recorded, self.origins[1], exchanges.aliases))

    def _without_loss_scale(self, planned: list[checks.Check]) -> list[checks.Check]:
        """A large factor in the first gradient is a loss scale if the update takes it out again."""
        self.sides.scale, self.excused = 1.0, []
        gradients = [it for it in planned if it.group.phase == "gradient"]
        seeds = [it for it in gradients if it.group.entry is None and self._is_scalar(it)]
        factors = {check: self._factor(check) for check in seeds}
        scale = next(
            (it for it in factors.values() if abs(math.log(it)) > math.log(_MIN_LOSS_SCALE)), None
        )
        update = next(filter(self._reads_gradients, planned), None)
        if (
            scale is None
            or update is None
            or self._error(update, 1.0) < self._error(update, scale) / 2
        ):
            self.sides.scale = 1.0
            return planned
        losses = [it for it in planned if it.group.phase == "forward" and self._is_scalar(it)]
        factors.update((check, self._factor(check)) for check in losses)
        self.excused = [
            it for it, found in factors.items() if math.isclose(found, scale, rel_tol=2**-7)
        ]
        return [check for check in planned if check not in self.excused]

    def _is_scalar(self, check: checks.Check) -> bool:
        return all(self.recorded.shape(target.link.recorded) == () for target in check.targets)

    def _reads_gradients(self, check: checks.Check) -> bool:
        pinned = (*map(check.pins.get, check.cone.given), *(it.copy_of for it in check.targets))
        return check.group.phase == "update" and not self.sides.gradients.isdisjoint(pinned)

    def _factor(self, check: checks.Check) -> float:
        trial = Trial(check, self.sides)
        try:
            factor = float(trial.recorded(trial.readings[0]) / trial.exact()[0].reshape(()))
        except (UnpinnedError, ValueError):
            return 1.0
        return factor if 0 < factor < math.inf else 1.0

    def _error(self, check: checks.Check, scale: float) -> float:
        self.sides.scale = scale
        trial = Trial(check, self.sides)
        try:
            trial.measure()
        except UnpinnedError:
            return math.inf
        return sum(reading.error.l2 for reading in trial.readings)


def _mispaired(trials: Sequence[Trial]) -> Iterator[Hashable]:
    """The doubtful statements in which two checks fail, or one and the first check after them.

    A value that means something else on each side differs twice: where it is made, and where the
    two ways meet again. A fault differs once.
    """
    suspect = None
    for trial in trials:
        doubt = trial.check.group.pair.doubt if trial.check.group.pair else None
        has_failed = trial.unpinned or any(reading.score() > 1 for reading in trial.readings)
        if has_failed and suspect is not None:
            yield suspect
        if has_failed or doubt is not suspect:
            suspect = doubt if has_failed else None
