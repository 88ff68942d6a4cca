"""Decides what the histories add to the verdict on the dumped tensors."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from porter.compare.criteria import Criteria
from porter.compare.dataflow import Node
from porter.compare.history import curves
from porter.compare.history.findings import Finding
from porter.compare.history.ranks import RankEvidence
from porter.compare.reports.wording import overflow_reason
from porter.compare.results import HistoryVerdict, Kind, TensorResult
from porter.compare.verdict import Drift
from porter.dumps.history import Overflow, Part, onset_of
from porter.dumps.model import Course, Dump
from porter.errors import PorterError

#: After so many steps, even two runs in float32 may have drifted apart.
LATE_STEP = 100


class Histories:
    """Those of all the ranks that have one on both sides."""

    def __init__(
        self,
        courses: Sequence[tuple[Course, Course]],
        others: Sequence[Dump],
        nodes: Sequence[Node],
        criteria: Criteria,
        is_filtered: bool,
    ) -> None:
        """`others` are further references. `is_filtered` if the user chose some tensors only."""
        self._is_exact = criteria.is_exact and not is_filtered
        self._nodes = nodes
        self._named: list[TensorResult] = []
        by_rank: dict[int, list[Node]] = defaultdict(list)
        for node in (it for it in nodes if it.pair.complete and it.role != "final_weight"):
            by_rank[node.pair.key.place.rank].append(node)
        self._ranks = []
        self._courses: list[Course] = []
        for pair in (it for it in courses if it[0].history and it[1].history):
            self._courses += pair
            own = by_rank[pair[0].rank] if len(courses) > 1 else [*chain(*by_rank.values())]
            dumped = {it.step for it in own}
            identical = dumped - {it.step for it in own if not it.is_identical}
            more = [_same_rank(it, pair[0].rank) for it in others]
            self._ranks.append(RankEvidence(pair, more, dumped, () if is_filtered else identical))
        if others and not self._ranks:
            raise PorterError("several references need histories, and these recordings lack them")
        self._has_spread = bool(others)
        found = filter(None, (it.overflow for it in self._ranks))
        self.overflow = min(found, key=onset_of, default=None)

    @property
    def judges_curves(self) -> bool:
        """Whether the runs are those of two devices, and long enough for their curves to tell."""
        is_free = not (self._is_exact or all(it.is_one_machine for it in self._ranks))
        return is_free and all(any(curve.judged for curve in it.curves) for it in self._ranks)

    def drift(self) -> Drift:
        """The tensors that come after steps which were not compared. The curves judge those."""
        if not self.judges_curves:
            return Drift()
        dumped = {it.step for it in self._nodes if it.role != "final_weight"}
        starts = {0, *(it.step for it in self._nodes if it.role == "initial_weight")}
        for step in sorted(dumped):
            starts |= {step} if step - 1 in starts and step - 1 in dumped else set()
        late = [it for it in self._nodes if it.step not in starts and it.role != "batch"]
        always = {it for it in late if it.step >= LATE_STEP}
        always |= {it for it in self._nodes if it.role == "final_weight"}
        return Drift(always, set(late))

    def merged(self, tensors: list[TensorResult], is_in_doubt: bool) -> list[TensorResult]:
        """`is_in_doubt` if the first failure among the tensors may be only rounding."""
        first = next((it for it in tensors if it.status == "fail"), None)
        found = self._failures(first)
        self._named = [failure for failure, _ in found]
        for failure, is_sure in reversed(found):
            if first and is_in_doubt and is_sure:
                tensors.insert(tensors.index(first), failure)
                first = failure
            elif not first or _position(failure) < _position(first):
                later = (at for at, it in enumerate(tensors) if _position(it) > _position(failure))
                tensors.insert(next(later, len(tensors)), failure)
        return tensors

    def has_named(self, failure: TensorResult) -> bool:
        return any(failure is it for it in self._named)

    def result(self) -> HistoryVerdict | None:
        if not self._ranks:
            return None
        parted = [it.checksums.finding.step for it in self._ranks if it.checksums.finding]
        failing = [it for it in self._ranks if it.inputs or it.drift or it.overflow]
        rule = curves.RULE_WITH_RIVALS if len(self._ranks[0].curves) > 1 else curves.RULE
        rule = curves.RULE_WITH_SPREAD if self._has_spread else rule
        is_judged = any(curve.judged for it in self._ranks for curve in it.curves)
        return HistoryVerdict(
            steps=min(it.steps for it in self._ranks),
            unseen_steps=max(it.unseen for it in self._ranks),
            equal_steps=min(it.checksums.equal_steps for it in self._ranks),
            first_difference=min(parted, default=None),
            rule=rule if is_judged and (parted or not self._has_equal_weights) else None,
            curves=tuple((failing or self._ranks)[0].curves),
        )

    def check_complete(self) -> None:
        """A pass must not rest on rows that lack what porter failed to compute."""
        for course in self._courses:
            if course.history and course.history_error:
                raise PorterError(
                    f"the dumped steps match, but {course.history.path} lacks values, since porter "
                    f"failed to compute them: {course.history_error}\n"
                    "To judge the dumped steps alone, remove that file or record with --no-history."
                )

    @property
    def _has_equal_weights(self) -> bool:
        return all(it.checksums.equal_updates for it in self._ranks)

    def _failures(self, first: TensorResult | None) -> list[tuple[TensorResult, bool]]:
        """In the order of their steps, each with whether rounding cannot be its cause."""
        found = filter(None, (self._of_rank(it, first) for it in self._ranks))
        earliest = min(found, key=lambda it: it[0].step or 0, default=None)
        overflow = self.overflow
        if overflow is None:
            return [earliest] if earliest else []
        failure = _of_overflow(overflow).failure(overflow.rank), True
        is_earlier = earliest and earliest[1] and (earliest[0].step or 0) < overflow.step
        return [earliest, failure] if earliest and is_earlier else [failure]

    def _of_rank(
        self, rank: RankEvidence, first: TensorResult | None
    ) -> tuple[TensorResult, bool] | None:
        parting, inputs = rank.checksums.finding, rank.inputs
        is_origin = rank.is_one_machine and (first or rank.drift) and not inputs
        if parting and (self._is_exact or rank.checksums.is_fault or is_origin):
            is_explained = inputs and inputs.step == parting.step and parting.kind != "data_order"
            return (inputs if inputs and is_explained else parting).failure(rank.rank), True
        finding = inputs or rank.drift
        if inputs and rank.drift and rank.drift.kind != "loss_gap":
            finding = min(inputs, rank.drift, key=lambda it: it.step)
        return (finding.failure(rank.rank), finding.kind != "loss_gap") if finding else None


def _of_overflow(overflow: Overflow) -> Finding:
    kind: Kind = "nan" if len(overflow.runs) > 1 else "overflow"
    part = Part(overflow.name, overflow.role, None, overflow.source, overflow.stack)
    return Finding(
        overflow.step, kind, overflow.name, overflow_reason(overflow), part, overflow.role
    )


def _position(it: TensorResult) -> tuple[bool, int, bool]:
    """A step's own tensors say more than its row of the history."""
    return it.role == "final_weight", it.step or 0, not (it.reference or it.candidate)


def _same_rank(dump: Dump, rank: int) -> Course:
    found = [
        it for it in dump.courses if it.history and (it.rank == rank or len(dump.courses) == 1)
    ]
    if not found:
        raise PorterError(
            f"{dump.path} has no history of rank {rank}, so it cannot be a further reference"
        )
    return found[0]
