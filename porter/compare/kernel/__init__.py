"""Measures how two arrays differ, a block at a time. It passes no judgement."""

from porter.compare.kernel.arrays import measure, measure_small
from porter.compare.kernel.derived import Update, measure_unmasked, measure_update
from porter.compare.kernel.divergence import kl_divergence
from porter.compare.kernel.walking import Part, split

__all__ = [
    "Part",
    "Update",
    "kl_divergence",
    "measure",
    "measure_small",
    "measure_unmasked",
    "measure_update",
    "split",
]
