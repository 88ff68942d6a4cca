"""Infers the precision in which each op has run, and holds its error to that."""

from __future__ import annotations

import math
from collections import Counter
from typing import Iterable, Mapping, Sequence

from .checks import Check
from .deviation import errors_agree, looks_like_rounding
from .precision import ALL, FLOAT32, HALVES, NAMED, PRODUCTS, Precision, given_for, shown_by
from .trial import NOISE_SAMPLES, Reading, Trial, UnpinnedError


class Judge:
    """One serves all steps, so that what a step has shown holds for the next."""

    def __init__(self, given: Mapping[str, Precision]) -> None:
        self._given = given
        self._is_told = PRODUCTS in given or ALL in given
        self._products: dict[str, Precision] = {}
        self._others: dict[str, Precision] = {}

    @property
    def precisions(self) -> dict[str, str]:
        """The op types that are known to have run below float32."""
        found = {**self._products, **self._others}.items()
        return {op: precision.name for op, precision in found if precision > FLOAT32}

    def decide(self, trials: Sequence[Trial]) -> None:
        """Measure each trial until its readings pass, or no rounding is left to try."""
        undecided = [trial for trial in trials if not self._settles(trial)]
        self._count_votes(trials, undecided)
        for trial in undecided:
            if not self._holds(trial, NOISE_SAMPLES + 1):
                self._allow_half_operands(trial)
            trial.release()

    def _settles(self, trial: Trial) -> bool:
        try:
            trial.measure()
            if trial.passes(trial.readings, FLOAT32, samples=0):
                return True
            holds = self._holds(trial, 1) or (self._emulates(trial) and self._holds(trial, 1))
            if holds and _has_activation(trial.check) and trial.readings[0].held > FLOAT32:
                trial.look_under_rounding(trial.readings[0])
            return holds
        except UnpinnedError as error:
            trial.unpinned = str(error)
            return True
        finally:
            trial.release()

    def _holds(self, trial: Trial, samples: int) -> bool:
        for reading in trial.readings:
            if reading.score() > 1:
                reading.held = self._precision_of(trial, reading)
        held = {reading.held for reading in trial.readings}
        groups = [(it, [each for each in trial.readings if each.held is it]) for it in sorted(held)]
        verdicts = [trial.passes(readings, precision, samples) for precision, readings in groups]
        return all(verdicts)

    def _precision_of(self, trial: Trial, reading: Reading) -> Precision:
        products, calls = trial.check.products, reading.target.calls
        told = given_for(self._given, (*products, *(call.op for call in calls)))
        if told is None and products:
            told = self._given.get(PRODUCTS)
        if told:
            self._products.update(dict.fromkeys(products, told))
            return told
        known = max((self._products.get(op, FLOAT32) for op in products), default=FLOAT32)
        declared = [NAMED[call.half] for call in calls if call.half in NAMED]
        shown = max(declared) if declared else shown_by(trial.recorded(reading))
        if shown > FLOAT32 and trial.passes([reading], shown, samples=1):
            self._note_shown(trial, reading, shown)
        return max(known, shown)

    def _note_shown(self, trial: Trial, reading: Reading, shown: Precision) -> None:
        """A few numbers may fit a half type by chance, and a tiny error may have any cause."""
        if trial.recorded(reading).size >= 8 and reading.score(shown) > 1 / 64:
            calls = reading.target.calls
            if trial.check.products:
                self._establish(trial.check.products, shown)
            elif calls:
                first = next((call for call in reversed(calls) if call.half), calls[0])
                self._others.setdefault(first.op, shown)

    def _emulates(self, trial: Trial) -> bool:
        """Whether rounding the operands of its products gives the errors that were recorded."""
        if self._is_told or not trial.check.products:
            return False
        known = {self._products.get(op) for op in trial.check.products}
        for precision in (half for half in HALVES if half not in known):
            found = zip(trial.readings, trial.sample(precision) or (), trial.exact())
            if any(errors_agree(trial.recorded(it), *results) for it, *results in found):
                self._establish(trial.check.products, precision)
                return True
        return False

    def _allow_half_operands(self, trial: Trial) -> None:
        """The last explanation for noise, once the recording has shown a half type."""
        halves = sorted({*self._products.values(), *self._others.values()} & {*HALVES})
        for reading, exact in zip(trial.readings, trial.exact()):
            ops = [call.op for call in reading.target.calls]
            if not (ops and 1 < reading.score() < math.inf) or given_for(self._given, ops):
                continue
            before = trial.before(reading)
            if looks_like_rounding(trial.recorded(reading) - before, exact - before):
                half = next((it for it in halves if trial.allow_half_operands(reading, it)), None)
                if half:
                    self._others.setdefault(ops[0], half)

    def _count_votes(self, trials: Sequence[Trial], undecided: Sequence[Trial]) -> None:
        """A device that rounds in a way of its own shows in the size of most of its errors."""
        totals = Counter((op, it.check.group.phase) for it in trials for op in it.check.products)
        votes: Counter[tuple[str, str, Precision]] = Counter()
        for trial in undecided:
            unknown = trial.check.products - self._products.keys()
            needed = self._needed(trial) if unknown and not self._is_told else None
            votes.update((op, trial.check.group.phase, needed) for op in unknown if needed)
            trial.release()
        for op, phase, precision in sorted(votes):
            count = sum(votes[op, phase, finer] for finer in HALVES if finer <= precision)
            least = 1 if precision in self._products.values() else 2
            if count >= max(least, totals[op, phase] / 2):
                self._establish([op], precision)

    def _needed(self, trial: Trial) -> Precision | None:
        """The finest half type that explains errors which look like rounding."""
        failing = [
            (it, exact) for it, exact in zip(trial.readings, trial.exact()) if it.score() > 1
        ]
        if not all(looks_like_rounding(trial.recorded(it), exact) for it, exact in failing):
            return None
        return next((half for half in HALVES if trial.passes(trial.readings, half, 2)), None)

    def _establish(self, products: Iterable[str], precision: Precision) -> None:
        for op in products:
            self._products.setdefault(op, precision)


def _has_activation(check: Check) -> bool:
    """Whether a layer does more than one product and a bias, but has no second product."""
    inexact = [node for node in check.cone.nodes if not node.is_exact]
    is_fused = len(inexact) > 2 and sum(bool(node.products) for node in inexact) == 1
    return is_fused and check.group.phase == "forward"
