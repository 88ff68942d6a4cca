"""Tells a gap between two loss curves that stays within chance from one that grows."""

import math
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from porter.compare.history.findings import Finding
from porter.compare.results import Curve
from porter.dumps.history import Part, Row

MIN_STEPS = 50
"""With fewer steps of an optimizer, its curve is not judged."""
WINDOWS, MIN_WINDOW, LASTING = 20, 10, 3
SHARE_OF_LOSS, SHARE_OF_FALL, SPREADS, WANDERS = 0.1, 0.01, 3, 3
RIVALS = 2
"""Optimizers that work against each other find balances that may differ by this factor."""
POINTS = 400
"""A curve is shown as at most this many means."""
RULE = (
    f"the loss is averaged over up to {WINDOWS} windows, and fails if the last {LASTING} all lie "
    "on one side of what chance allows. That is the reference's range from the window before to "
    f"the one after, widened by the largest of {SHARE_OF_LOSS:.0%} of the loss, "
    f"{SHARE_OF_FALL:.0%} of its whole fall, twice its noise, and {WANDERS} times the gap's "
    "largest move the other way"
)
RULE_WITH_RIVALS = f"{RULE}. With several optimizers, a factor of {RIVALS} is allowed too"
RULE_WITH_SPREAD = f"{RULE}, or by {SPREADS} standard deviations of the references"


class Series:
    """The steps of one optimizer in both runs, at 40 bytes a step."""

    def __init__(self) -> None:
        self._values = array("d")
        self.loss: Part | None = None

    def add(self, ours: Row, theirs: Row) -> None:
        norms = (None if it.skipped else it.gradient_norm for it in (ours, theirs))
        values = ours.step, ours.loss, theirs.loss, *norms
        self._values.extend(math.nan if it is None else it for it in values)
        self.loss = self.loss or theirs.layout.loss

    def columns(self) -> Any:
        """The steps, both losses and both gradient norms. What is not finite is NaN."""
        found = np.array(self._values).reshape(-1, 5).T
        return np.where(np.isfinite(found), found, np.nan)


class Judged(NamedTuple):
    curve: Curve
    finding: Finding | None


def judge(
    series: Series, others: Sequence[Any], rank: int, optimizer: int, has_rival: bool
) -> Judged:
    """`others` are the losses of further references, by step. A rival is another optimizer."""
    columns = series.columns()
    steps, ours, theirs = columns[:3, ~np.isnan(columns[1] + columns[2])]
    is_judged, finding = len(steps) >= MIN_STEPS, None
    ends, low, high = steps[:0], steps[:0], steps[:0]
    if is_judged:
        count = min(WINDOWS, len(steps) // MIN_WINDOW)
        more = [it[steps.astype(int)] for it in others]
        references = np.array([_means(it, count) for it in (ours, *more)])
        low, high = _allowed(references, _means(theirs, count))
        if has_rival and not others:
            size = np.abs(references[0])
            low = np.minimum(low, references[0] - size * (1 - 1 / RIVALS))
            high = np.maximum(high, references[0] + size * (RIVALS - 1))
        ends = np.array([it[-1] for it in np.array_split(steps, count)])
        finding = _growing(steps, ours, theirs, low, high, series.loss)
    points = [tuple(_means(it, min(POINTS, len(it))).tolist()) for it in columns]
    size = np.abs(ours).sum()
    curve = Curve(
        rank=rank,
        optimizer=optimizer,
        judged=is_judged,
        mean_gap=float(np.abs(theirs - ours).sum() / size) if size else None,
        mean_signed_gap=float((theirs - ours).sum() / size) if size else None,
        steps=points[0],
        reference_loss=points[1],
        candidate_loss=points[2],
        reference_gradient_norm=points[3],
        candidate_gradient_norm=points[4],
        allowed=tuple(zip(map(int, ends), low.tolist(), high.tolist(), strict=True)),
    )
    return Judged(curve, finding)


def _means(values: Any, count: int) -> Any:
    """Those of so many windows. One that holds only NaNs gives NaN."""
    parts = (it[~np.isnan(it)] for it in np.array_split(values, count))
    return np.array([it.mean() if it.size else math.nan for it in parts])


def _allowed(references: Any, candidate: Any) -> tuple[Any, Any]:
    """The least and the most that each window of the candidate may have."""
    center = references.mean(0)
    padded = np.pad(center, 1, mode="edge")
    near = np.array([padded[:-2], center, padded[2:]])
    margin = np.maximum(SHARE_OF_LOSS * np.abs(center), SHARE_OF_FALL * np.ptp(center))
    margin = np.maximum(margin, 2 * _noise(center))
    if len(references) > 1:
        spread = np.sqrt(_smoothed(references.var(0, ddof=1)) * (1 + 1 / len(references)))
        margin = np.maximum(margin, SPREADS * spread)
    down, up = _wander(references[0], candidate)
    return near.min(0) - np.maximum(margin, down), near.max(0) + np.maximum(margin, up)


def _noise(means: Any) -> Any:
    """A standard deviation for each window. That of a positive loss is a share of it."""
    is_share = means.min() > 0
    # For independent noise, the median of these second differences is 1.65 standard deviations.
    noise = np.median(np.abs(np.diff(np.log(means) if is_share else means, 2))) / 1.65
    return means * -np.expm1(-noise) if is_share else noise


def _wander(ours: Any, theirs: Any) -> tuple[Any, Any]:
    """How far chance may have moved the gap down and up, by each window.

    Chance moves a gap both ways alike, and a fault moves it one way. So each way is measured by the
    largest move in the other. Where the losses are positive, the gap is their ratio.
    """
    is_ratio = min(ours.min(), theirs.min()) > 0
    gap = _smoothed(np.log(theirs / ours) if is_ratio else theirs - ours)
    rise, fall = gap - np.minimum.accumulate(gap), np.maximum.accumulate(gap) - gap
    down, up = (WANDERS * np.maximum.accumulate(it) for it in (rise, fall))
    return (ours * -np.expm1(-down), ours * np.expm1(up)) if is_ratio else (down, up)


def _smoothed(values: Any) -> Any:
    """Each window with the one before and the one after."""
    return np.convolve(np.pad(values, 1, mode="edge"), np.ones(3) / 3, "valid")


def _growing(
    steps: Any, ours: Any, theirs: Any, low: Any, high: Any, loss: Part | None
) -> Finding | None:
    count = len(low)
    old, new = _means(ours, count), _means(theirs, count)
    sides = (new > high).astype(int) - (new < low)
    first = count - next((n for n, it in enumerate(sides[::-1]) if it != sides[-1]), count)
    if not sides[-1] or count - first < LASTING:
        return None
    windows = np.array_split(np.arange(len(steps)), count)
    start = _change_point((theirs - ours)[: windows[first][-1] + 1] * sides[-1])
    gap = (
        f", {abs(new[-1] / old[-1] - 1):.1%} {'above' if sides[-1] > 0 else 'below'} it"
        if old[-1]
        else ""
    )
    reason = (
        f"the loss curves part from about here. In the last {len(windows[-1]):,} steps, the "
        f"reference averages {old[-1]:.4g} and the candidate {new[-1]:.4g}{gap}"
    )
    cause = (
        f"chance allows {low[-1]:.4g} to {high[-1]:.4g} there, and the gap has been beyond chance "
        f"since step {int(steps[windows[first][0]]):,}"
    )
    return Finding(int(steps[start]), "loss_gap", "loss curve", reason, loss, cause=cause)


def _change_point(gaps: Any) -> int:
    """Where the gap best splits into none before, and after it a jump or a steady rise."""
    lengths = np.arange(len(gaps), 0, -1.0)
    sums = np.cumsum(gaps[::-1])[::-1]
    weighted = np.cumsum(sums[::-1])[::-1]
    ramps = weighted / np.sqrt(lengths * (lengths + 1) * (2 * lengths + 1) / 6)
    return int(np.maximum(sums / np.sqrt(lengths), ramps).argmax())
