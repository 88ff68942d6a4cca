"""Brings the rules to bear on a whole comparison, and settles which failure comes first."""

from collections.abc import Container, Mapping, Sequence
from copy import copy
from typing import NamedTuple

from porter.compare.attributes import changes
from porter.compare.criteria import MARGIN, PRESETS, Criteria, coarsest
from porter.compare.dataflow import GIVEN, Node, StepGraph
from porter.compare.diagnosis import leaps, origins
from porter.compare.judge import Ruling, judge
from porter.compare.precision import Onset, shows_a_flip, spread, undeclared_onset
from porter.compare.results import DRIFTED, Origin

Ranks = Sequence[Sequence[StepGraph]]


class Drift(NamedTuple):
    """The tensors that may differ by any amount, since the loss curves judge their steps."""

    always: Container[Node] = ()
    in_half: Container[Node] = ()
    """These only if the runs round to a half type."""


class Verdict:
    """The rulings under one view of which tensors were computed in which type."""

    def __init__(
        self,
        nodes: Sequence[Node],
        ranks: Ranks,
        precisions: Mapping[Node, str],
        onset: Onset | None,
        criteria: Criteria,
        drift: Drift,
    ) -> None:
        self.onset = onset
        self.precision = coarsest(*precisions.values())
        self.rulings: dict[Node, Ruling] = {}
        for steps in ranks:
            self.rulings |= judge(steps, precisions, criteria)
        asked = criteria.tolerance.preset if criteria.tolerance else None
        self._excuse(drift, is_half=coarsest(self.precision, asked) != "float32")
        self.leaps = [it for steps in ranks for step in steps for it in leaps(step, self.rulings)]
        self.first = next(
            (it for it in nodes if it in self.rulings and self.rulings[it].status == "fail"), None
        )
        self._fail_a_leap(nodes, None if criteria.tolerance else onset)
        self.origins: dict[Node, Origin] = {}
        for steps in ranks if self.first else ():
            self.origins.update(origins(steps, self.rulings))
        if self.first and self.origins.get(self.first) == "inherited":
            # A setting that differs in the same step has differed before, and explains the drift.
            settings = (it for it in self.origins if self.rulings[it].by_attribute)
            self.first = next((it for it in settings if it.step == self.first.step), self.first)
        self.suggestion: str | None = None
        self.resembles: Onset | None = None
        """The rounding that a failure has the size and the place of."""

    def _excuse(self, drift: Drift, is_half: bool) -> None:
        for node, ruling in self.rulings.items():
            may_drift = node in drift.always or (is_half and node in drift.in_half)
            is_plain = node.is_measured and not (ruling.by_attribute or ruling.kind)
            if may_drift and is_plain and ruling.status == "fail":
                self.rulings[node] = Ruling("negligible", DRIFTED)

    def _fail_a_leap(self, nodes: Sequence[Node], onset: Onset | None) -> None:
        """An error that leaps under the tolerance fails, where it is likely to be a fault."""
        first = self.first
        earlier = set(nodes[: nodes.index(first)] if first else nodes)
        for leap in (it for it in self.leaps if it in earlier):
            reason = f"relative L2 error leaps to {leap.error:.3g} here"
            if first and first.step == leap.step and first.error < MARGIN * leap.error:
                reason += f", and passes the tolerance at {first.name}"
            elif onset and onset.is_strict_about(leap):
                reason += f", more than rounding to {onset.precision} gives"
            else:
                continue
            self.rulings[leap] = self.rulings[leap]._replace(status="fail", reason=reason)
            self.first = leap
            return


def decide(nodes: Sequence[Node], ranks: Ranks, criteria: Criteria, drift: Drift) -> Verdict:
    precisions, onset = spread(ranks)
    asked, by_types = criteria.tolerance, copy(criteria)
    by_types.tolerance = None
    verdict = Verdict(nodes, ranks, precisions, onset, criteria, drift)
    if verdict.first is None:
        return verdict
    is_same_program = not any(any(changes(it.pair)) for it in nodes)
    natural = Verdict(nodes, ranks, precisions, onset, by_types, drift) if asked else verdict
    if natural.first is None:
        verdict.suggestion = natural.precision if is_same_program and not natural.leaps else None
        return verdict
    step = next(step for steps in ranks for step in steps if natural.first in step.nodes)
    assumed = undeclared_onset(natural.first, step)
    if assumed is None:
        return verdict
    for node in nodes[nodes.index(assumed.node) :]:
        if node.role not in GIVEN or node.name == assumed.node.name:
            precisions[node] = coarsest(precisions[node], assumed.precision)
    rounded = Verdict(nodes, ranks, precisions, assumed, by_types, drift)
    if rounded.first and not asked and rounded.origins.get(rounded.first) == "added":
        return rounded
    # Only float16 is used unasked, so no other type is guessed from a size alone.
    if assumed.is_visible or assumed.precision == "float16":
        verdict.resembles = assumed
        if not rounded.first and is_same_program and _flips_are_shown(step, rounded):
            if drift.always and not asked:  # The loss curves show whether that rounding does harm.
                return rounded
            verdict.suggestion = rounded.precision
    return verdict


def _flips_are_shown(step: StepGraph, verdict: Verdict) -> bool:
    """Whether the step's gradients needed no more than the tolerance, or show why they did."""
    rulings = (verdict.rulings[it] for it in step.having("gradient") if it in verdict.rulings)
    is_widened = any((it.tolerance or 0) > PRESETS[verdict.precision] for it in rulings)
    return not is_widened or shows_a_flip(step)
