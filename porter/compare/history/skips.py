"""The updates that only one run's loss scaler skips, as it feels for the largest scale."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from porter.compare.history.curves import MIN_STEPS
from porter.compare.history.findings import Finding
from porter.dumps.history import Row
from porter.dumps.model import Course, Dump, Tensor

#: A scaler that has found its scale recovers from an overflow in fewer steps.
MAX_STREAK = 20


class FirstSkips:
    """From its first such step on, a long run is an update behind, and only its curves can tell."""

    def __init__(self, courses: Sequence[tuple[Course, Course]]) -> None:
        self._steps: dict[int, int] = {}
        for ours, theirs in courses:
            is_long = all(it.history and it.steps_run >= MIN_STEPS for it in (ours, theirs))
            if is_long and ours.skipped_steps is not None and theirs.skipped_steps is not None:
                lone = ours.skipped_steps ^ theirs.skipped_steps
                self._steps |= dict.fromkeys((ours.rank, theirs.rank), min(lone)) if lone else {}

    def comparable(self, dump: Dump) -> Dump:
        return replace(dump, tensors=tuple(filter(self._is_comparable, dump.tensors)))

    def warnings(self, dumps: Sequence[Dump]) -> Iterator[str]:
        if not all(self._is_comparable(it) for dump in dumps for it in dump.tensors):
            yield (
                f"only one run's loss scaler skipped step {min(self._steps.values())}, so from its "
                "gradients on, the history judges the runs and their tensors do not. To have "
                "those compared too, start from a lower loss scale"
            )

    def _is_comparable(self, tensor: Tensor) -> bool:
        rank, step = tensor.key.place
        skip = self._steps.get(rank)
        if skip is None or tensor.role in ("batch", "final_weight"):
            return True
        return (step or 0) < skip + (tensor.role not in ("gradient", "weight"))


class Stalls:
    """Finds a scaler that skips on and on, which hides a gradient that no scale makes finite."""

    def __init__(self, steps: int) -> None:
        self._limit = max(MAX_STREAK, steps // 2)
        """At first, a scaler may have a long way to come down."""
        self._streak: list[Row] = []
        self.finding: Finding | None = None

    def see(self, ours: Row, theirs: Row) -> None:
        if ours.skipped == theirs.skipped:
            self._limit, self._streak = self._limit if ours.skipped else MAX_STREAK, []
            return
        self._streak.append(theirs)
        if len(self._streak) == self._limit and not self.finding:
            first, side = self._streak[0], "candidate" if theirs.skipped else "reference"
            reason = f"the {side}'s loss scaler skips {self._limit} updates in a row from here"
            cause = "a gradient seems to be infinite or NaN at every scale"
            part = first.layout.loss
            self.finding = Finding(first.step, "gradient", "gradients", reason, part, cause=cause)
