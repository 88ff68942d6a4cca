"""Checks recorded random numbers against their distribution, since a replay takes them as given."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..lazy_modules import np

#: How many standard errors a mean may be off. Chance does that once in 500 million draws.
_LIMIT = 6.0
#: The mean, the variance and the kurtosis.
_MOMENTS = {"uniform": (0.5, 1 / 12, 1.8), "normal": (0.0, 1.0, 3.0)}
_MIN_SIZE = 64
_RESOLUTION = 2.0**-7  # That of bfloat16, in which the numbers may have been drawn.


class Sampling(NamedTuple):
    error: float
    allowance: float
    reason: str


def of_mask(recorded: Any, expected: Any) -> Sampling:
    seen, share = float(np.mean(recorded != 0)), float(np.mean(expected != 0))
    size = recorded.size
    allowance = _LIMIT * (math.sqrt(share * (1 - share) / size) + 1 / size) + _RESOLUTION
    reason = f"{seen:.1%} of the random mask is set, where the script asks for {share:.1%}"
    return Sampling(abs(seen - share), allowance, reason)


def of_numbers(recorded: Any, distribution: str) -> Sampling | None:
    if distribution not in _MOMENTS or recorded.size < _MIN_SIZE:
        return None
    mean, variance, kurtosis = _MOMENTS[distribution]
    scores = (recorded.astype(np.float64) - mean) / math.sqrt(variance)
    spread = abs(np.mean(scores**2) - 1) / math.sqrt(kurtosis - 1) / 1.5  # It has a long tail.
    reason = (
        f"the {distribution} random numbers have mean {recorded.mean():.3g} and standard deviation "
        f"{recorded.std():.3g}, in the place of {mean:.3g} and {math.sqrt(variance):.3g}"
    )
    allowance = _LIMIT / math.sqrt(recorded.size) + _RESOLUTION
    return Sampling(
        float(np.nan_to_num(max(abs(scores.mean()), spread), nan=1.0)), allowance, reason
    )
