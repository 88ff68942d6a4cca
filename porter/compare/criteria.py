"""How close two dumps must be."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from porter.compare.renames import NameMap, read_renames
from porter.dumps.names import clean
from porter.errors import PorterError

PRESETS = {"exact": 0.0, "float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2, "vendor": 1e-2}
ROUNDING = {"float64": 2.0**-48, "float32": 2.0**-19, "float16": 2.0**-11, "bfloat16": 2.0**-8}
"""The relative error that one op leaves. Half types sum in float32; the others lose bits there."""
HALF_PRECISIONS = ("float16", "bfloat16")
PRECISIONS = ("float32", *HALF_PRECISIONS)
"""The presets that are named after a type, finest first."""

# All the numbers that the judge adds to the presets. docs/verdicts.md explains each.
GROWTH = 4
"""The factor by which a healthy op may raise the error that it is given. More is a leap."""
MARGIN = 10
"""An order of magnitude: how far one element, or a sum that cancels, may exceed a tolerance."""
CEILING = 0.5
"""No gradient or update passes with a greater error, and no output with more than half of it."""
CHANCE = 0.01
"""A flipped gate that is less likely than this is not allowed for."""
FEW = 8
"""With fewer elements, rounding cannot be told from a factor."""
MASK = 1000
"""Values this large are a mask, if all the others are two orders of magnitude smaller."""


class Tolerance(NamedTuple):
    value: float
    """A relative L2 error, but under "vendor" how far the cosine may fall from 1."""
    preset: str | None = None

    @classmethod
    def parse(cls, given: float | str, subject: str = "the tolerance") -> Tolerance:
        if isinstance(given, str) and given in PRESETS:
            return cls(PRESETS[given], given)
        try:
            number = math.nan if isinstance(given, bool) else float(given)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not 0 <= number < math.inf:
            raise PorterError(
                f"{subject} is a number from 0 up or one of {', '.join(PRESETS)}, not {given!r}"
            )
        return cls(number)


def coarsest(*dtypes: str | None) -> str:
    """The one of `PRECISIONS` that rounds the most among these types."""
    return "bfloat16" if "bfloat16" in dtypes else "float16" if "float16" in dtypes else "float32"


class Criteria:
    """The arguments of `porter.compare`, checked before any time is spent on them."""

    def __init__(
        self,
        tolerance: float | str | None,
        min_coverage: float,
        *,
        symmetric: bool = False,
        tolerances: Mapping[str, float | str] | None = None,
        name_map: NameMap | None = None,
        kl: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        if not 0 <= min_coverage <= 1:
            raise PorterError(f"the minimum coverage is a share from 0 to 1, not {min_coverage}")
        if jobs is not None and jobs < 1:
            raise PorterError(f"'jobs' must be at least 1, not {jobs}")
        if scheduler is not None and not scheduler.strip():
            raise PorterError("the address of the scheduler is empty")
        self.tolerance = None if tolerance is None else Tolerance.parse(tolerance)
        """None leaves it to the dtypes."""
        self.min_coverage = min_coverage
        self.symmetric = symmetric
        """Whether the candidate's tensors are expected in the reference too."""
        self._overrides = [
            (clean(pattern), Tolerance.parse(given, f"the tolerance for {pattern!r}"))
            for pattern, given in (tolerances or {}).items()
        ]
        self.renames = () if name_map is None else read_renames(name_map)
        self.kl, self.jobs, self.scheduler = kl, jobs, scheduler

    @property
    def is_exact(self) -> bool:
        """Whether every tensor must match to its last bit."""
        tolerances = self.tolerance, *(own for _, own in self._overrides)
        return all(it is not None and not it.value for it in tolerances)

    def override_for(self, name: str) -> Tolerance | None:
        """That of the pattern that spells the name out, or else of the first that fits."""
        name = clean(name)
        fitting = [own for pattern, own in self._overrides if pattern == name]
        fitting += [own for pattern, own in self._overrides if fnmatchcase(name, pattern)]
        return fitting[0] if fitting else None
