"""The loss curves and gradient norms of a comparison, as the shapes of small charts."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from porter.compare.results import Comparison, Curve

WIDTH, HEIGHT = 620, 230
LEFT, RIGHT, TOP, BOTTOM = 54, 606, 20, 206
_MAX_CURVES = 4
# Values that span more than this factor get a logarithmic axis.
_LOGARITHMIC = 30


class Chart(NamedTuple):
    title: str
    reference: str
    """A path, as SVG takes it. So are the next two."""
    candidate: str
    allowed: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    parting: tuple[float, str] | None


class _Axis:
    def __init__(self, values: Sequence[float], start: int, end: int, may_be_log: bool) -> None:
        self._low, self._high = min(values), max(values)
        self._is_log = may_be_log and self._low > 0 and self._high > _LOGARITHMIC * self._low
        if self._low == self._high:
            self._low, self._high = self._low - 1, self._high + 1
        self._start, self._end = start, end

    def __call__(self, value: float) -> float:
        ends = self._low, self._high, min(max(value, self._low), self._high)
        low, high, at = map(math.log, ends) if self._is_log else ends
        return round(self._start + (self._end - self._start) * (at - low) / (high - low), 1)

    def ticks(self) -> list[float]:
        if self._is_log:
            first, last = math.ceil(math.log10(self._low)), math.floor(math.log10(self._high))
            return [10.0**it for it in range(first, last + 1, (last - first) // 5 + 1)]
        rough = (self._high - self._low) / 6
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(it * power for it in (1, 2, 5, 10) if it * power >= rough)
        return [
            it * step
            for it in range(math.ceil(self._low / step), math.floor(self._high / step) + 1)
        ]


def charts(comparison: Comparison) -> Iterator[Chart]:
    """None for runs of a step or two."""
    first = comparison.first_divergence
    curves = comparison.history.curves if comparison.history else ()
    parting = first.step if first and first.role != "final_weight" else None
    for curve in (it for it in curves[:_MAX_CURVES] if len(it.steps) > 2):
        which = f" of optimizer {curve.optimizer}" if len(curves) > 1 else ""
        which += f" on rank {curve.rank}" if curve.rank else ""
        losses = curve.reference_loss, curve.candidate_loss
        norms = curve.reference_gradient_norm, curve.candidate_gradient_norm
        yield from _chart(f"Loss{which}", curve, losses, curve.allowed, parting)
        yield from _chart(f"Gradient norm{which}", curve, norms, (), parting)


def _chart(
    title: str,
    curve: Curve,
    lines: tuple[Sequence[float], Sequence[float]],
    allowed: Sequence[tuple[int, float, float]],
    parting: int | None,
) -> Iterator[Chart]:
    values = [it for line in lines for it in line if math.isfinite(it)]
    if not values:
        return
    x = _Axis([0, curve.steps[-1], parting or 0], LEFT, RIGHT, may_be_log=False)
    y = _Axis(values, BOTTOM, TOP, may_be_log=True)

    def path(line: Sequence[float]) -> str:
        """It has a gap where a value is not finite."""
        points = zip(curve.steps, line, (math.nan, *line), strict=False)
        return "".join(
            f"{'L' if math.isfinite(last) else 'M'}{x(step)} {y(value)}"
            for step, value, last in points
            if math.isfinite(value)
        )

    starts = [0, *(end for end, _, _ in allowed)]
    band = "".join(
        f"M{x(start)} {y(low)}H{x(end)}V{y(high)}H{x(start)}Z"
        for start, (end, low, high) in zip(starts, allowed, strict=False)
    )
    yield Chart(
        title,
        *(path(lines[0]), path(lines[1]), band),
        [(x(it), f"{it:,.0f}") for it in x.ticks() if it == int(it)],
        [(y(it), f"{it:.4g}") for it in y.ticks()],
        None if parting is None else (x(parting), f"step {parting:,}"),
    )
