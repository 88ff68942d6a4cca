"""Rounding makes two runs drift apart. A fault that begins late makes them leap."""

import math
from collections import defaultdict
from typing import NamedTuple

from porter.compare.history.findings import Finding, contrast
from porter.compare.results import Kind
from porter.dumps.history import Row


class Leap(NamedTuple):
    factor: float
    """The least by which the runs differ."""
    growth: float
    """The least multiple of the largest difference before it."""
    steps: int
    """How long it lasts."""


SUDDEN = Leap(1.25, 10, 3), Leap(1.02, 100, 3)
#: Where the learning rate is out of reach, this shows a change in it that momentum smooths.
LASTING = Leap(3, 0, 30)
#: So many steps come first, to show the usual difference.
EARLIER_STEPS = 10
#: Below this share of its first value, a loss may have reached the floor that rounding sets.
FLOOR = 0.01
_COLUMNS: dict[str, tuple[Kind, tuple[Leap, ...]]] = {
    "loss": ("forward", SUDDEN),
    "gradient norm": ("gradient", SUDDEN),
    "update norm": ("update", SUDDEN),
    "update's ratio to the gradient": ("update", SUDDEN),
    "step size": ("update", (LASTING,)),
}


class _Series:
    def __init__(self, column: str, leap: Leap) -> None:
        self._column, self._leap = column, leap
        self._count = 0
        self._widest = 0.0
        """The largest logarithm of a ratio so far."""
        self._streak: list[float] = []
        self._first: tuple[Row, float, float]

    def restart(self) -> None:
        self._count, self._streak = 0, []

    def see(self, row: Row, old: float, new: float, lag: int, is_usual: bool) -> Finding | None:
        """One run may be `lag` updates behind. A difference that `is_usual` is never a leap."""
        # A ratio says nothing about a loss that may cross zero.
        is_ratio = min(old, new) >= 0
        difference = math.log((new or old / 1e9) / (old or new / 1e9)) if is_ratio else math.inf
        if self._streak and difference * self._streak[0] < 0:
            self._end_streak()
        if not self._streak:
            self._first = row, old, new
        self._streak.append(difference)
        limit = max(math.log(self._leap.factor), self._leap.growth * self._widest)
        if self._count < EARLIER_STEPS or abs(difference) <= limit or is_usual or not is_ratio:
            self._end_streak()
        return self._finding() if len(self._streak) >= self._leap.steps + lag else None

    def _end_streak(self) -> None:
        self._widest = max(self._widest, *map(abs, self._streak))
        self._count += len(self._streak)
        self._streak = []

    def _finding(self) -> Finding:
        (row, old, new), name, (kind, _) = self._first, self._column, _COLUMNS[self._column]
        values = contrast(f"{old:.4g}", f"{new:.4g}")
        earlier = f"by at most {math.expm1(self._widest):.2%}" if self._widest else "not at all"
        reason = f"the {name} leaps: it is {values}"
        cause = f"it stays apart in the next steps. In the steps before, it differed {earlier}"
        if self._leap is LASTING:
            reason = (
                f"the candidate's updates are {new / old:.2g} times as large as the reference's"
            )
            cause = f"they stay apart for {LASTING.steps} steps, as with another learning rate"
        if kind == "update":
            return Finding(row.step, kind, "update", reason, row.layout.optimizer, cause=cause)
        return Finding(row.step, kind, name, reason, row.layout.loss, cause=cause)


class Leaps:
    def __init__(self) -> None:
        self._series: dict[int | None, list[list[_Series]]] = defaultdict(
            lambda: [[_Series(name, it) for it in leaps] for name, (_, leaps) in _COLUMNS.items()]
        )
        """For each optimizer and column."""
        self._first_losses: dict[int | None, float] = {}
        self._lag = 0
        self.finding: Finding | None = None

    def see(self, ours: Row, theirs: Row) -> None:
        self._lag += theirs.skipped - ours.skipped
        rates = zip(ours.learning_rates, theirs.learning_rates, strict=False)
        is_lagging = self._lag and not all(math.isclose(*it, rel_tol=0.1) for it in rates)
        if ours.skipped != theirs.skipped or is_lagging:  # The usual difference is another now.
            for series in (it for own in self._series.values() for each in own for it in each):
                series.restart()
        if self.finding or ours.skipped or theirs.skipped:
            return
        # Where the rates are out of reach, a schedule that lags looks like a leap for so long.
        lag = 0 if ours.learning_rates else abs(self._lag)
        losses = [abs(it.loss or 0) for it in (ours, theirs)]
        is_at_floor = max(losses) < FLOOR * self._first_losses.setdefault(ours.optimizer, losses[0])
        columns = zip(self._series[ours.optimizer], _values(ours), _values(theirs), strict=True)
        for own, old, new in columns:
            if old is not None and new is not None and (old or new) and math.isfinite(old + new):
                for series in own:
                    self.finding = self.finding or series.see(theirs, old, new, lag, is_at_floor)


def _values(row: Row) -> tuple[float | None, ...]:
    """Those of the columns.

    Plain gradient descent moves as far as its gradient says, and Adam as far whatever it says. The
    last column lies between the two, so that chance moves it little for either.
    """
    update, gradient = row.update_norm, row.gradient_norm
    ratios = (update / gradient, update / gradient**0.5) if update and gradient else (None, None)
    return row.loss, gradient, update, *ratios
