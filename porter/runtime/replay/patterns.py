"""Name the shape of a fault: a factor, one channel, a tail of the tensor, an overflow.

Each pattern is a hypothesis. It holds if what it leaves unexplained is no more than rounding.
"""

import itertools
import math
from typing import Any, Iterator, NamedTuple, Optional, Sequence, Tuple

from ..lazy_modules import np

_FLOAT16_MAX = 65504.0
_SAMPLE_SIZE = 1 << 14  # A hypothesis about all elements is tested on this many.
_FEW = 8  # The most elements or channels that are called a few.


class Pattern(NamedTuple):
    """The shape of a fault. `text` completes the sentence "The recorded tensor is ..."."""

    kind: str
    text: str


_SPREAD = Pattern("spread", "wrong by an error that is spread over the whole tensor")


def describe(recorded: Any, computed: Any, tolerance: float, batched: bool = True) -> Pattern:
    """Say how `recorded` differs from `computed`, the right value.

    `tolerance` is the relative L2 error that rounding allows. Pass `batched=False` for a tensor
    whose first axis is not the batch, such as a weight.
    """
    recorded, computed = np.asarray(recorded), np.asarray(computed)
    if recorded.shape != computed.shape:
        return Pattern("shape", f"of shape {list(recorded.shape)}, not {list(computed.shape)}")
    if not recorded.size:
        return _SPREAD
    tolerance = tolerance if 0 < tolerance < math.inf else 0.0
    with np.errstate(all="ignore"):
        if any(_is_discrete(array) for array in (recorded, computed)):
            return _elements(recorded, computed, recorded != computed)
        pair = _as_floats(recorded), _as_floats(computed)
        return _overflow(*pair) or _Difference(*pair, tolerance).pattern(batched)


def _is_discrete(array: Any) -> bool:
    """Whether it makes no sense to scale the array. NumPy knows bfloat16 as an unnamed type."""
    return array.dtype.kind not in "fiu" and array.dtype.name != "bfloat16"


def _as_floats(array: Any) -> Any:
    wide = array.dtype.kind in "iu" or array.dtype.itemsize > 4
    return array.astype(np.float64 if wide else np.float32, order="C", copy=False)


def _overflow(recorded: Any, computed: Any) -> Optional[Pattern]:
    finite, right_is_finite = np.isfinite(recorded), np.isfinite(computed)
    if not (finite.all() and right_is_finite.all()):
        wrong = (recorded != computed) & ~(np.isnan(recorded) & np.isnan(computed))
        if (wrong & ~finite).any():
            values = recorded[wrong & ~finite]
            seen = (("infinite", np.isinf(values)), ("NaN", np.isnan(values)))
            what = " or ".join(word for word, where in seen if where.any())
            return Pattern("overflow", f"{what} {_where(recorded, computed, wrong & ~finite)}")
        if (wrong & ~right_is_finite).any():
            where = _where(recorded, computed, wrong & ~right_is_finite)
            return Pattern("overflow", f"finite, though the right value is not, {where}")
    stuck = np.abs(recorded) == _FLOAT16_MAX
    if stuck.any():
        stuck = stuck & (np.abs(computed) > _FLOAT16_MAX * (1 + 2**-10))
        if stuck.any():
            where = _where(recorded, computed, stuck)
            return Pattern("overflow", f"stuck at 65504, the largest float16, {where}")
    return None


def _elements(recorded: Any, computed: Any, wrong: Any) -> Pattern:
    if np.shape(wrong) != recorded.shape or not np.any(wrong):
        return _SPREAD
    return Pattern("elements", f"wrong {_where(recorded, computed, wrong)}")


def _where(recorded: Any, computed: Any, wrong: Any) -> str:
    """Count the wrong elements, and give the first with both of its values."""
    first, count = int(np.argmax(wrong)), int(np.count_nonzero(wrong))
    values = _instead(recorded.flat[first], computed.flat[first])
    if recorded.size == 1:
        return f"({values})"
    index = [int(i) for i in np.unravel_index(first, recorded.shape)]
    place = f"at {index}" if count == 1 else f"the first at {index}"
    return f"in {count:,} of {recorded.size:,} elements ({place}: {values})"


def _instead(value: Any, right: Any) -> str:
    """Write two values with as many digits as it takes to tell them apart."""
    if not isinstance(value, np.floating) or not isinstance(right, np.floating):
        return f"{value} instead of {right}"
    digits = next((n for n in range(6, 17) if f"{value:.{n}g}" != f"{right:.{n}g}"), 17)
    return f"{value:.{digits}g} instead of {right:.{digits}g}"


def _times(factor: float) -> str:
    """Write a factor with two digits of its distance from 1."""
    distance = abs(factor - 1)
    digits = 2 - math.floor(math.log10(distance)) if 0 < distance < 0.04 else 3
    return f"{factor:,.0f}" if 1e3 <= abs(factor) < 1e9 else f"{factor:.{digits}g}"


def _rms(array: Any) -> float:
    flat = array.reshape(-1)
    return math.sqrt(float(np.dot(flat, flat)) / max(flat.size, 1))


def _sample_indices(size: int) -> Any:
    if size <= _SAMPLE_SIZE:
        return np.arange(size)
    return np.random.RandomState(0).randint(0, size, _SAMPLE_SIZE)


class _Difference:
    """Two float tensors that differ. Both are kept in units of `unit`, so that squares fit."""

    def __init__(self, recorded: Any, computed: Any, tolerance: float) -> None:
        self._originals = recorded, computed
        finite = np.isfinite(recorded) & np.isfinite(computed)
        if not finite.all():
            recorded, computed = np.where(finite, recorded, 0), np.where(finite, computed, 0)
        peak = max(max(float(array.max()), -float(array.min())) for array in (recorded, computed))
        self._unit = 1.0 if 1e-6 < peak < 1e6 or not peak else 2.0 ** (math.frexp(peak)[1] - 1)
        if self._unit != 1:
            recorded, computed = recorded / self._unit, computed / self._unit
        self._recorded, self._computed = np.atleast_1d(recorded, computed)
        self._tolerance = tolerance
        self._errors = np.abs(self._recorded - self._computed)
        self._error, self._size = _rms(self._errors), _rms(self._computed)

    def pattern(self, batched: bool) -> Pattern:
        """Try the hypotheses, from the simplest on."""
        if not self._error:
            return _SPREAD
        if self._recorded.size == 1:
            return self._scalar()
        return self._function_of_value() or self._local(batched) or self._moved() or _SPREAD

    def _explains(self, residual: float, error: float) -> bool:
        """Whether a hypothesis holds that brings the root mean square `error` to `residual`."""
        noise = max(1.5 * self._tolerance * self._size, 0.05 * error)
        return residual <= noise and residual < 0.7 * error

    def _scalar(self) -> Pattern:
        value, right = (array.flat[0] for array in self._originals)
        if value and right:
            factor = _times(float(value) / float(right))
            return Pattern("factor", f"{factor} times the right value ({_instead(value, right)})")
        return Pattern("elements", f"wrong ({_instead(value, right)})")

    def _function_of_value(self) -> Optional[Pattern]:
        """Find one function that takes each right value to the recorded one."""
        if not self._recorded.any():
            return Pattern("zeros", "all zeros")
        indices = _sample_indices(self._recorded.size)
        recorded = self._recorded.flat[indices].astype(np.float64)
        computed = self._computed.flat[indices].astype(np.float64)
        error = _rms(recorded - computed)
        # A sample that misses the fault, or one changed element, would fit any function.
        if error < 0.5 * self._error or np.count_nonzero(self._errors > 0.01 * self._error) < 2:
            return None
        for pattern, predicted in _functions(recorded, computed, self._unit):
            changed = np.abs(predicted - computed) > 0.1 * error
            if np.count_nonzero(changed) > 1 and self._explains(_rms(recorded - predicted), error):
                return pattern
        return None

    def _local(self, batched: bool) -> Optional[Pattern]:
        """Find the part of the tensor that the error is confined to."""
        noise = 3 * self._tolerance * (np.abs(self._computed) + 2 * self._size)
        wrong = self._errors > np.maximum(noise, 1e-3 * self._error)
        count = int(np.count_nonzero(wrong))
        found = None
        if count != 1:
            found = self._tail(wrong, count) or self._slices(batched)
        if found or not 0 < count <= max(1, wrong.size // _FEW):
            return found
        rest = _rms(np.where(wrong, 0, self._errors))
        if rest > 1.5 * self._tolerance * self._size + 1e-3 * self._error:
            return None
        recorded, computed = self._originals
        return _elements(recorded, computed, wrong)

    def _tail(self, wrong: Any, count: int) -> Optional[Pattern]:
        start = int(np.argmax(wrong))
        length, sample = wrong.size - start, wrong[0].size
        is_last_sample = sample > 1 and 0.9 * sample <= length <= sample
        if not count or start < length or count < 0.3 * length or is_last_sample:
            return None
        recorded, computed = self._recorded.reshape(-1), self._computed.reshape(-1)
        if _rms(self._errors.reshape(-1)[:start]) > 0.3 * _rms(self._errors.reshape(-1)[start:]):
            return None
        there = self._there(recorded[start:], computed[start:])
        return Pattern("tail", f"wrong in the last {length:,} of {wrong.size:,} elements{there}")

    def _slices(self, batched: bool) -> Optional[Pattern]:
        """Find the few indices on one axis that hold the error, and are wrong throughout."""
        shape, squares = self._errors.shape, np.square(self._errors)
        found = []
        for axis, length in enumerate(shape):
            if length in (1, squares.size):
                continue
            rows = squares.reshape(int(np.prod(shape[:axis])), length, -1)
            errors = np.sqrt(np.einsum("ijk->j", rows) * (length / squares.size))
            quiet = max(float(np.quantile(errors, 0.4)), 0.01 * float(errors.max()))
            wrong = errors > max(min(2.5 * quiet, 0.9 * float(errors.max())), 1.6 * quiet)
            indices = np.flatnonzero(wrong)
            if not 0 < len(indices) <= max(1, length // 2):
                continue
            inside, outside = _rms(errors[wrong]), _rms(errors[~wrong])
            part = self._errors.take(indices, axis)
            throughout = np.count_nonzero(part > 0.2 * inside) > max(1, 0.2 * part.size)
            if throughout and self._explains(outside, inside):
                found.append((len(indices) / length, axis, indices))
        if not found:
            return None
        _, axis, indices = min(found, key=lambda entry: entry[0])
        there = self._there(self._recorded.take(indices, axis), self._computed.take(indices, axis))
        where = f"{_listed(indices)} on axis {axis}"
        if axis == 0 and batched:
            count = f"{len(indices):,} of the {shape[0]:,} samples of the batch"
            return Pattern("sample", f"wrong in {count} ({where}){there}")
        count = f"{len(indices):,} of {shape[axis]:,} channels"
        return Pattern("channel", f"wrong in {count} ({where}){there}")

    def _there(self, recorded: Any, computed: Any) -> str:
        """Say what is in the wrong part of the tensor, if that is simple."""
        part = _Difference(recorded * self._unit, computed * self._unit, self._tolerance)
        pattern = part._function_of_value()
        return f", where it is {pattern.text}" if pattern else ""

    def _moved(self) -> Optional[Pattern]:
        """Find the right values in other places."""
        for pattern, recorded, computed in _moves(self._recorded, self._computed):
            # Every 16th element of the usual sample is enough to tell a match from chance.
            indices = _sample_indices(recorded.size)
            indices = indices[::16] if recorded.size > _SAMPLE_SIZE else indices
            residual = _rms(recorded.flat[indices] - computed.flat[indices])
            if self._explains(residual, self._error) and _rms(recorded.flat[indices]) > residual:
                return pattern
        return None


def _functions(recorded: Any, computed: Any, unit: float) -> Iterator[Tuple[Pattern, Any]]:
    """Yield each function of the value as it fits best, with the values that it predicts."""
    yield Pattern("sign", "of the opposite sign"), -computed
    if (recorded == 0).any():
        limit = float(np.abs(computed[recorded == 0]).max())
        if not recorded[np.abs(computed) < 0.9 * limit].any():
            text = f"flushed to zero where the right value is below {limit * unit:.2g} in size"
            yield Pattern("underflow", text), np.where(recorded == 0, 0, computed)
    factor = _slope(recorded, computed)
    yield Pattern("factor", f"{_times(factor)} times the right value"), factor * computed
    offset = float(np.mean(recorded - computed))
    text = f"{abs(offset) * unit:.3g} {'above' if offset > 0 else 'below'} the right value"
    yield Pattern("offset", text), computed + offset
    for side, part in (("negative", computed < 0), ("positive", computed > 0)):
        factor = _slope(recorded[part], computed[part])
        size = f"{_times(factor)} times the right value" if factor else "zero"
        pattern = Pattern("factor", f"{size} where the right value is {side}")
        yield pattern, np.where(part, factor * computed, computed)
    low, high = float(recorded.min()), float(recorded.max())
    text = f"clipped to the range from {low * unit:.4g} to {high * unit:.4g}"
    yield Pattern("clipped", text), np.clip(computed, low, high)
    if computed.size > _FEW:
        factor = _slope(recorded - recorded.mean(), computed - computed.mean())
        offset = float(recorded.mean() - factor * computed.mean())
        added = f"{'plus' if offset > 0 else 'minus'} {abs(offset) * unit:.3g}"
        text = f"{_times(factor)} times the right value, {added}"
        yield Pattern("factor", text), factor * computed + offset
    if np.mean(recorded * computed < 0) > 0.25:
        pattern = Pattern("sign", "of the right size, but partly of the wrong sign")
        yield pattern, np.copysign(computed, recorded)


def _slope(recorded: Any, computed: Any) -> float:
    """Fit `recorded = slope * computed` by least squares."""
    energy = float(np.dot(computed, computed))
    slope = float(np.dot(recorded, computed)) / energy if energy else 1.0
    return slope if math.isfinite(slope) else 1.0


def _moves(recorded: Any, computed: Any) -> Iterator[Tuple[Pattern, Any, Any]]:
    """Yield each way of moving data, with two views that are equal in flat order if it happened."""
    for axis, length in enumerate(recorded.shape):
        left, right = np.moveaxis(recorded, axis, 0), np.moveaxis(computed, axis, 0)
        for by in range(1, min(4, length // 2) + 1):
            text = f"shifted by {{}} along axis {axis}"
            yield Pattern("shift", text.format(by)), left[by:], right[:-by]
            yield Pattern("shift", text.format(-by)), left[:-by], right[by:]
        if length > 1:
            yield Pattern("reversed", f"reversed along axis {axis}"), left, right[::-1]
    if recorded.ndim <= 4:
        for axes in itertools.islice(itertools.permutations(range(recorded.ndim)), 1, None):
            text = f"transposed: it holds the right values with the axes in the order {list(axes)}"
            yield Pattern("transposed", text), recorded, computed.transpose(axes)
            text = f"transposed: its axes in the order {list(axes)} hold the right values"
            yield Pattern("transposed", text), recorded.transpose(axes), computed


def _listed(indices: Sequence[int]) -> str:
    if len(indices) == 1:
        return f"index {indices[0]}"
    if indices[-1] - indices[0] == len(indices) - 1 > 1:
        return f"indices {indices[0]} to {indices[-1]}"
    more = ", ..." if len(indices) > _FEW else ""
    return f"indices {', '.join(str(index) for index in indices[:_FEW])}{more}"
