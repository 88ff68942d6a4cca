"""How far one array is from another."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..lazy_modules import np

_SAMPLE = 1 << 13
_BINS = 16


class Size(NamedTuple):
    l2: float = 0.0
    peak: float = 0.0

    def widest(self, other: Size) -> Size:
        return Size(max(self.l2, other.l2), max(self.peak, other.peak))

    def plus(self, other: Size, factor: float = 1.0) -> Size:
        return Size(self.l2 + factor * other.l2, self.peak + factor * other.peak)

    def against(self, allowed: Size) -> float:
        """The larger of the two ratios."""
        return max(a / b if b else math.inf if a else 0.0 for a, b in zip(self, allowed))


UNBOUNDED = Size(math.inf, math.inf)


def size_of(array: Any) -> Size:
    """That of its finite elements."""
    flat = _numbers(array)
    peak = _peak(flat)
    if not math.isfinite(peak):
        flat = flat[np.isfinite(flat)]
        peak = _peak(flat)
    if peak and not 1e-12 < peak < 1e12:  # The squares must fit float32.
        flat = flat.astype(np.float64)
    return Size(math.sqrt(abs(np.vdot(flat, flat))), peak)


def distance(one: Any, other: Any) -> Size:
    """Infinities of one sign count as equal, and so do NaNs."""
    if one.shape != other.shape:
        return UNBOUNDED
    if one.dtype.kind not in "biufc" or other.dtype.kind not in "biufc":
        return Size() if np.array_equal(one, other) else UNBOUNDED
    one, other = _numbers(one), _numbers(other)
    same = one == other
    if same.all():
        return Size()
    errors = one - other
    if not is_finite(errors):
        same |= np.isnan(one) & np.isnan(other)
        if not (np.isfinite(errors) | same).all():
            return UNBOUNDED
    return size_of(errors)


def has_only_nans(array: Any) -> bool:
    return array.dtype.kind in "fc" and array.size > 0 and bool(np.isnan(array).all())


def is_finite(array: Any) -> bool:
    return array.dtype.kind not in "fc" or bool(np.isfinite(array).all())


def errors_agree(recorded: Any, emulated: Any, exact: Any) -> bool:
    """Whether the recorded errors are those of an emulated rounding, beyond any chance."""
    if not recorded.shape == emulated.shape == exact.shape or exact.size < 8:
        return False
    seen, made = (np.nan_to_num(_sample(it) - _sample(exact)) for it in (recorded, emulated))
    lengths = np.linalg.norm(seen), np.linalg.norm(made)
    if not (0 < lengths[1] < math.inf and 1 / 4 < lengths[0] / lengths[1] < 8):
        return False
    cosine = abs(np.vdot(seen / lengths[0], made / lengths[1]))
    return bool(cosine > min(0.9, max(0.3, 6 / math.sqrt(np.count_nonzero(made)))))


def have_same_form(one: Any, other: Any, exact: Any) -> bool:
    """Whether the errors of two arrays are multiples of each other, beyond any chance."""
    first, second = (np.nan_to_num(_sample(it) - _sample(exact)) for it in (one, other))
    length = np.linalg.norm(first) * np.linalg.norm(second)
    return bool(exact.size >= 32 and abs(np.vdot(first, second)) > 0.99 * length)


def split_by_value(recorded: Any, right: Any) -> tuple[float, float]:
    """How much of the error is a smooth function of the right value, and how much is not.

    Both are shares of its length. A small tensor cannot tell, and counts as all noise.
    """
    values, places = np.unique(_sample(right), return_index=True)
    if recorded.shape != right.shape or values.size < 8 * _BINS:
        return 0.0, 1.0
    errors = _sample(recorded)[places] - values
    smooth = sum(part.size * part.mean() ** 2 for part in np.array_split(errors, _BINS))
    share = float(np.nan_to_num(smooth / np.vdot(errors, errors)))
    return math.sqrt(share), math.sqrt(max(0.0, 1 - share))


def looks_like_rounding(recorded: Any, right: Any) -> bool:
    """Its error is noise, where that of a wrong formula is a function of the right value.

    A device that truncates adds a factor, which is of about the size of its noise.
    """
    if recorded.shape != right.shape:
        return False
    recorded, right = _sample(recorded), _sample(right)
    scaled = right * np.nan_to_num(np.vdot(recorded, right) / np.vdot(right, right))
    is_factor = right.size >= 8 and distance(recorded, scaled).l2 < distance(recorded, right).l2 / 4
    return not is_factor and split_by_value(recorded, scaled)[0] < 0.6


def _sample(array: Any) -> Any:
    return _numbers(array)[:: array.size // _SAMPLE | 1].real.astype(np.float64)


def _numbers(array: Any) -> Any:
    if array.dtype.kind not in "biufc":
        return np.zeros(0)
    return array.astype(np.promote_types(array.dtype, np.float32), copy=False).reshape(-1)


def _peak(flat: Any) -> float:
    if not flat.size:
        return 0.0
    flat = np.abs(flat) if flat.dtype.kind == "c" else flat
    return float(np.maximum(flat.max(), -flat.min()))
