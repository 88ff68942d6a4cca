"""Reads the histories of one rank side by side, once, and gathers all the evidence."""

import math
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from porter.compare.history import curves
from porter.compare.history.checksums import Checksums
from porter.compare.history.findings import Finding
from porter.compare.history.inputs import Batches, LearningRates
from porter.compare.history.leaps import Leaps
from porter.compare.history.skips import Stalls
from porter.dumps.history import Overflow, Row, onset_of, rows
from porter.dumps.model import Course
from porter.errors import PorterError
from porter.runtime.history.statistics import LARGEST_FLOAT16

#: After so many steps with equal weights, two runs count as those of one machine.
ONE_MACHINE_STEPS = 10


class RankEvidence:
    def __init__(
        self,
        courses: tuple[Course, Course],
        others: Sequence[Course],
        dumped: Container[int],
        identical: Container[int],
    ) -> None:
        """`others` are further references. The `dumped` steps were compared tensor by tensor."""
        self.rank = courses[0].rank
        self.steps = 0
        self.unseen = 0
        """The steps of both runs whose row is empty in one of them."""
        self.checksums = Checksums(identical)
        self.overflow: Overflow | None = None
        batches, rates, leaps = Batches(dumped), LearningRates(dumped), Leaps()
        stalls = Stalls(min(it.steps_run for it in courses))
        checks = self.checksums, batches, rates, leaps, stalls
        series: dict[int, curves.Series] = defaultdict(curves.Series)
        for ours, theirs in zip_longest(*(_rows(it) for it in courses)):
            if ours and theirs:
                self.steps += 1
                self.unseen += None in (ours.optimizer, theirs.optimizer)
                self.overflow = self.overflow or _overflow_in(ours, theirs, self.rank)
                for check in () if self.overflow and self.overflow.harmful else checks:
                    check.see(ours, theirs)
                if ours.optimizer is not None:
                    series[ours.optimizer].add(ours, theirs)
        losses = [_losses(it, self.steps) for it in others]
        with np.errstate(all="ignore"):
            judge = partial(curves.judge, others=losses, rank=self.rank, has_rival=len(series) > 1)
            judged = [judge(it, optimizer=key) for key, it in series.items()]
        self.curves = [it.curve for it in judged]
        self.inputs = _earliest(batches.finding, rates.finding)
        """A batch or a learning rate that differs."""
        sudden = _earliest(leaps.finding, stalls.finding)
        self.drift = sudden or _earliest(*(it.finding for it in judged))
        """A leap or a stall, or else a gap that grows."""

    @property
    def is_one_machine(self) -> bool:
        return self.checksums.equal_updates >= ONE_MACHINE_STEPS


def _earliest(*findings: Finding | None) -> Finding | None:
    return min(filter(None, findings), key=lambda it: it.step, default=None)


def _overflow_in(ours: Row, theirs: Row, rank: int) -> Overflow | None:
    """One that both runs have, and that does no harm, is the script's own, as in a mask."""
    old, new = (
        it.overflow or _of_batch(it, other, rank) for it, other in ((ours, theirs), (theirs, ours))
    )
    if old and new and old.harmful == new.harmful and old.name == new.name:
        return replace(new, runs=("reference", "candidate")) if new.harmful else None
    found = [
        *([replace(new, runs=("candidate",))] if new else []),
        *([replace(old, runs=("reference",))] if old else []),
    ]
    return min(found, key=lambda it: (not it.harmful, onset_of(it)), default=None)


def _of_batch(row: Row, other: Row, rank: int) -> Overflow | None:
    """A layer may hide that its cast has overflowed. A loss scaler skips such a step in vain."""
    if not (row.skipped and not other.skipped and (row.batch_peak or 0) > LARGEST_FLOAT16):
        return None
    source = row.layout.layers[0].source if row.layout.layers else None
    return Overflow(
        step=row.step,
        rank=rank,
        name="batch",
        role="batch",
        kind="overflow",
        count=None,
        harmful=False,
        source=source,
    )


def _rows(course: Course) -> Any:
    """A history that was cut short must not pass for a short run."""
    assert course.history
    count = 0
    for row in islice(rows(course.history), course.steps_run):
        count += 1
        yield row
    if count < course.steps_run:
        raise PorterError(
            f"the recording is incomplete: {course.history.path} has {count:,} of its "
            f"{course.steps_run:,} steps"
        )


def _losses(course: Course, steps: int) -> Any:
    assert course.history
    found = [math.nan if it.loss is None else it.loss for it in islice(_rows(course), steps)]
    if len(found) < steps:
        raise PorterError(
            f"{course.history.path} has only {len(found):,} of the {steps:,} steps that are "
            "compared: record each reference with --full"
        )
    if not all(math.isfinite(it) for it in found) and any(
        it.overflow for it in rows(course.history)
    ):
        raise PorterError(f"{course.history.path} has an overflow, so it cannot be a reference")
    return np.array(found)
