"""Brings the rules to bear on a whole comparison, and settles which failure comes first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from porter.compare.criteria import MARGIN, PRESETS, Criteria, coarsest
from porter.compare.dataflow import GIVEN, Node, Step
from porter.compare.diagnosis import leaps, origins
from porter.compare.judge import Ruling, judge
from porter.compare.precision import Onset, shows_a_flip, spread, undeclared_onset
from porter.compare.results import Origin

Ranks = Sequence[Sequence[Step]]


class Verdict:
    """The rulings under one view of which tensors were computed in which type."""

    def __init__(
        self,
        nodes: Sequence[Node],
        ranks: Ranks,
        precisions: Mapping[Node, str],
        onset: Onset | None,
        criteria: Criteria,
    ) -> None:
        self.onset = onset
        self.precision = coarsest(*precisions.values())
        self.rulings: dict[Node, Ruling] = {}
        for steps in ranks:
            self.rulings |= judge(steps, precisions, criteria)
        self.leaps = [it for steps in ranks for step in steps for it in leaps(step, self.rulings)]
        self.first = next(
            (it for it in nodes if it in self.rulings and self.rulings[it].status == "fail"), None
        )
        self._fail_a_leap(nodes, None if criteria.tolerance else onset)
        self.origins: dict[Node, Origin] = {}
        for steps in ranks if self.first else ():
            self.origins.update(origins(steps, self.rulings))
        self.suggestion: str | None = None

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


def decide(nodes: Sequence[Node], ranks: Ranks, criteria: Criteria) -> Verdict:
    precisions, onset = spread(ranks)
    asked, by_types = criteria.tolerance, replace(criteria, tolerance=None)
    verdict = Verdict(nodes, ranks, precisions, onset, criteria)
    if verdict.first is None:
        return verdict
    natural = Verdict(nodes, ranks, precisions, onset, by_types) if asked else verdict
    if natural.first is None:
        verdict.suggestion = None if natural.leaps else natural.precision
        return verdict
    step = next(step for steps in ranks for step in steps if natural.first in step.nodes)
    if assumed := undeclared_onset(natural.first, step):
        for node in nodes[nodes.index(assumed.node) :]:
            if node.role not in GIVEN or node.name == assumed.node.name:
                precisions[node] = coarsest(precisions[node], assumed.precision)
        rounded = Verdict(nodes, ranks, precisions, assumed, by_types)
        if rounded.first is None:
            # Only float16 is used unasked, so no other type is guessed from a size alone.
            is_likely = assumed.is_visible or assumed.precision == "float16"
            plain = PRESETS[rounded.precision]
            is_blurred = any(
                (rounded.rulings[it].tolerance or 0) > plain
                for it in step.having("gradient")
                if it in rounded.rulings
            )
            if is_likely and (not is_blurred or shows_a_flip(step)):
                verdict.suggestion = rounded.precision
        elif not asked and rounded.origins.get(rounded.first) == "added":
            return rounded
    return verdict
