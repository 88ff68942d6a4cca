"""What two devices must agree on in every step: the batch and the learning rate."""

import math
from collections import defaultdict, deque
from collections.abc import Container
from itertools import pairwise

from porter.compare.history.findings import Finding, contrast
from porter.dumps.history import Row

#: How far a batch's sketch may move, as a share of its size. Rounding to bfloat16 stays below it.
BATCH_TOLERANCE = 0.01
#: A batch that the model makes drifts with it. A fault is this many times as far as before.
BATCH_LEAP = 10
#: Devices differ in the last bits of `pow` and `cos`.
RATE_TOLERANCE = 1e-3
_MAX_SHIFT = 1000


class Batches:
    def __init__(self, dumped: Container[int]) -> None:
        self._dumped = dumped
        self._furthest: dict[int | None, float] = defaultdict(float)
        """For each optimizer's steps."""
        self._count = 0
        self.finding: Finding | None = None

    def see(self, ours: Row, theirs: Row) -> None:
        if self.finding or not (ours.batch_sketch and theirs.batch_sketch):
            return
        distance = 0.0 if ours.batch_checksum == theirs.batch_checksum else _distance(ours, theirs)
        furthest = self._furthest[ours.optimizer]
        # The tensors of a dumped step say more.
        if ours.step not in self._dumped and distance > max(BATCH_TOLERANCE, BATCH_LEAP * furthest):
            reason = "the runs train on other data in this step"
            cause = f"their {self._count:,} earlier batches agree" if self._count > 1 else None
            self.finding = Finding(ours.step, "data_order", "batch", reason, cause=cause)
        self._furthest[ours.optimizer] = max(furthest, distance)
        self._count += 1


def _distance(ours: Row, theirs: Row) -> float:
    """One program may feed more tensors than the other, or feed them in another order."""
    fewer, more = sorted((ours.batch_sketch, theirs.batch_sketch), key=len)
    found = (
        min(max(abs(a - b), abs(size - other)) / (max(size, other) or 1) for b, other in more)
        for a, size in fewer
    )
    return max((it for it in found if math.isfinite(it)), default=0.0)


class LearningRates:
    def __init__(self, dumped: Container[int]) -> None:
        self._dumped = dumped
        self._shift = 0
        """A schedule that counts updates falls behind with each that only its run skips."""
        self._recent: deque[tuple[Row, Row]] = deque(maxlen=_MAX_SHIFT)
        self._largest = 0.0
        self._unlike: set[int | None] = set()
        self.finding: Finding | None = None

    def see(self, ours: Row, theirs: Row) -> None:
        self._shift += ours.skipped != theirs.skipped
        if self.finding or not (ours.learning_rates and theirs.learning_rates):
            return
        self._largest = max(self._largest, *ours.learning_rates)
        self._recent.append((ours, theirs))
        if ours.optimizer in self._unlike or self._agree(ours, theirs) or self._is_shifted():
            return
        if ours.step in self._dumped and len(self._recent) == 1:
            # A port may fold a loss scale into its rate. The dumped updates tell.
            self._unlike.add(ours.optimizer)
            return
        ours, theirs = self._onset()
        rates = [", ".join(f"{it:g}" for it in row.learning_rates) for row in (ours, theirs)]
        reason = f"the learning rate is {contrast(*rates)}"
        part, cause = theirs.layout.optimizer, self._change(ours, theirs)
        self.finding = Finding(
            ours.step, "learning_rate", "learning rate", reason, part, cause=cause
        )

    def _agree(self, ours: Row, theirs: Row) -> bool:
        def has(row: Row, rate: float) -> bool:
            floor = self._largest * RATE_TOLERANCE**2
            return any(
                math.isclose(rate, it, rel_tol=RATE_TOLERANCE, abs_tol=floor)
                for it in row.learning_rates
            )

        pairs = (ours, theirs), (theirs, ours)
        return all(has(other, rate) for row, other in pairs for rate in row.learning_rates)

    def _is_shifted(self) -> bool:
        ours, theirs = self._recent[-1]
        earlier = (
            self._recent[-1 - back] for back in range(1, min(self._shift + 1, len(self._recent)))
        )
        return any(self._agree(old, theirs) or self._agree(ours, new) for old, new in earlier)

    def _onset(self) -> tuple[Row, Row]:
        """A lag excuses a difference only for a while. It began where the rates last agreed."""
        recent = list(self._recent)[-self._shift - 2 :]
        own = [it for it in recent if it[0].optimizer == recent[-1][0].optimizer]
        pairs = reversed(list(pairwise(own)))
        return next((after for before, after in pairs if self._agree(*before)), own[-1])

    def _change(self, ours: Row, theirs: Row) -> str | None:
        earlier = (it for it in reversed(self._recent) if it[0].optimizer == ours.optimizer)
        last = next((it for it in earlier if it[0].step < ours.step), None)
        if last is None:
            return None
        changed = [not self._agree(old, new) for old, new in zip(last, (ours, theirs), strict=True)]
        who = (
            "both runs change it"
            if all(changed)
            else f"only the {'reference' if changed[0] else 'candidate'} changes it"
        )
        return (
            f"it was {last[0].learning_rates[0]:g} until now, and {who}" if any(changed) else None
        )
