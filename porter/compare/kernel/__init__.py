"""Measures how two arrays differ, a block at a time. It passes no judgement."""

from porter.compare.kernel.arrays import measure, measure_small
from porter.compare.kernel.derived import UpdateDifference, measure_unmasked, measure_update
from porter.compare.kernel.divergence import kl_divergence
from porter.compare.kernel.parts import Part, split

__all__ = [
    "Part",
    "UpdateDifference",
    "kl_divergence",
    "measure",
    "measure_small",
    "measure_unmasked",
    "measure_update",
    "split",
]
