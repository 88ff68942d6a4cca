"""What is known of how two arrays differ, in a form that adds up block by block."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from porter.compare.results import Metrics

THRESHOLDS = (0.001, 0.005)


class Magnitude(NamedTuple):
    """The largest absolute value and the root mean square of an array."""

    peak: float = 0.0
    rms: float = 0.0

    def joined(self, other: Magnitude) -> Magnitude:
        return Magnitude(max(self.peak, other.peak), math.hypot(self.rms, other.rms))


@dataclass(slots=True)
class Difference:
    """All that a verdict needs to know about the values of a pair, or of a part of it.

    Means and roots stand in for sums, which would overflow. Even in a part, each is taken over
    the `size` of the whole, with the elements that are not finite on both sides left out.
    """

    size: int
    discrete: bool = False
    """Whether a side holds integers, booleans or text, where no difference is rounding."""
    finite: int = 0
    """How many elements are finite numbers on both sides."""
    differing: int = 0
    reference: Magnitude = Magnitude()  # noqa: RUF009
    candidate: Magnitude = Magnitude()  # noqa: RUF009
    error: Magnitude = Magnitude()  # noqa: RUF009
    cosine: float = 0.0
    mean_error: float = 0.0
    max_relative: float = 0.0
    mean_relative: float = 0.0
    beyond: tuple[int, int] = (0, 0)
    """How many elements have a relative error of at least each of the `THRESHOLDS`."""
    worst: int = 0
    """The row-major position of the largest error."""
    reference_nans: int = 0
    candidate_nans: int = 0
    reference_infs: int = 0
    candidate_infs: int = 0
    differing_infinities: int = 0
    shared_nans: int = 0
    kl: float | None = None

    @property
    def relative_l2(self) -> float:
        return ratio(self.error.rms, self.reference.rms)

    @property
    def has_nans(self) -> bool:
        return bool(self.reference_nans or self.candidate_nans)

    @property
    def is_unbounded(self) -> bool:
        """Whether there is a NaN, or an infinity that the other side lacks."""
        return self.has_nans or bool(self.differing_infinities)

    @property
    def holds_equal_nans(self) -> bool:
        return 0 < self.shared_nans == self.reference_nans == self.candidate_nans

    @property
    def factor(self) -> float:
        """The multiple of the reference that is nearest to the candidate."""
        if not (self.reference.rms and self.candidate.rms):
            return 0.0
        return self._refined_cosine() * self.candidate.rms / self.reference.rms

    def add(self, part: Difference) -> None:
        """Take in another part of the same pair."""
        reference = self.reference.joined(part.reference)
        candidate = self.candidate.joined(part.candidate)
        if reference.rms and candidate.rms:
            self.cosine = sum(
                it.cosine * (it.reference.rms / reference.rms) * (it.candidate.rms / candidate.rms)
                for it in (self, part)
            )
        self.reference, self.candidate = reference, candidate
        if part.error.peak > self.error.peak:
            self.worst = part.worst
        self.error = self.error.joined(part.error)
        self.finite += part.finite
        self.differing += part.differing
        self.mean_error += part.mean_error
        self.max_relative = max(self.max_relative, part.max_relative)
        self.mean_relative += part.mean_relative
        self.beyond = (self.beyond[0] + part.beyond[0], self.beyond[1] + part.beyond[1])
        self.reference_nans += part.reference_nans
        self.candidate_nans += part.candidate_nans
        self.reference_infs += part.reference_infs
        self.candidate_infs += part.candidate_infs
        self.differing_infinities += part.differing_infinities
        self.shared_nans += part.shared_nans

    def metrics(self, shape: tuple[int, ...]) -> Metrics | None:
        """None if no element is a finite number on both sides."""
        if not self.finite:
            return None
        dilution = self.size / self.finite
        return Metrics(
            cosine=self._refined_cosine(),
            relative_l2=self.relative_l2,
            rmse=self.error.rms * math.sqrt(dilution),
            max_abs_error=self.error.peak,
            mean_abs_error=self.mean_error * dilution,
            max_relative_error=self.max_relative,
            mean_relative_error=self.mean_relative * dilution,
            within_0_001=(self.finite - self.beyond[0]) / self.finite,
            within_0_005=(self.finite - self.beyond[1]) / self.finite,
            differing=self.differing,
            worst_index=unravel(self.worst, shape) if self.differing else None,
            reference_nans=self.reference_nans,
            candidate_nans=self.candidate_nans,
            reference_infs=self.reference_infs,
            candidate_infs=self.candidate_infs,
            kl=self.kl,
        )

    def _refined_cosine(self) -> float:
        if not self.differing:
            return 1.0
        error = self.relative_l2
        if error < 0.1:  # Near 1, the law of cosines keeps digits that the dot product loses.
            length = self.candidate.rms / self.reference.rms
            return min(1.0, 1 - (error**2 - (length - 1) ** 2) / (2 * length))
        return max(-1.0, min(1.0, self.cosine))


def ratio(error: float, scale: float) -> float:
    if not error:
        return 0.0
    return error / scale if scale and error < math.inf else math.inf


def unravel(position: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    index = []
    for length in reversed(shape):
        position, rest = divmod(position, length)
        index.append(rest)
    return tuple(reversed(index))
