"""Tells an overflow from the infinities of a mask, and from what a loss scaler absorbs."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

from .statistics import LARGEST_FLOAT16

# A bias may be added to a product that has stopped at that value.
_NEAR = 16.0


class Extremes(NamedTuple):
    name: str
    role: str
    peak: float
    non_finite: int
    is_scaled: bool = False
    """Whether a loss scale is in it."""


class Overflow(NamedTuple):
    tensor: Extremes
    kind: str
    """One of "nan", "overflow" and "saturation"."""
    is_harmful: bool
    """Whether the loss or the weights are no longer finite."""


class OverflowFinder:
    """That of one rank."""

    def __init__(self) -> None:
        self._peaks: dict[str, float] = {}
        """The last of each tensor."""
        self._masks: set[str] = set()
        """The tensors that were out of range in their first step, and did no harm."""
        self._harmless: set[str] = set()

    def find(self, tensors: Sequence[Extremes], was_skipped: bool) -> Overflow | None:
        """The first of a step's tensors, in execution order, that has left its range."""
        found = [(it, kind) for it in tensors for kind in [self._kind_of(it)] if kind]
        is_harmful = any(it.role in ("loss", "weight") for it, _ in found)
        if not is_harmful:
            self._masks.update(it.name for it, _ in found if it.name not in self._peaks)
        self._peaks.update((it.name, it.peak) for it in tensors)

        def counts(tensor: Extremes, kind: str) -> bool:
            if tensor.role == "gradient":  # An infinite one that no weight has got was absorbed.
                return not was_skipped and (is_harmful or kind == "saturation")
            return tensor.name not in self._masks

        found = [it for it in found if counts(*it)]
        if is_harmful:
            found.sort(key=lambda it: it[0].name in self._harmless and it[1] == "overflow")
        else:
            self._harmless.update(it.name for it, _ in found)
        return Overflow(*found[0], is_harmful) if found else None

    def _kind_of(self, tensor: Extremes) -> str | None:
        if tensor.non_finite:
            return "overflow" if tensor.peak == math.inf else "nan"
        if not _is_near(tensor.peak) or tensor.role not in ("output", "gradient"):
            return None
        # A float32 tensor may pass this value as it grows. A loss scaler keeps gradients near it.
        last = self._peaks.get(tensor.name, 0.0)
        is_sudden = tensor.peak == LARGEST_FLOAT16 or last < tensor.peak / 2
        is_stuck = _is_near(last) or (is_sudden and not tensor.is_scaled)
        return "saturation" if is_stuck else None


def _is_near(peak: float) -> bool:
    return abs(peak - LARGEST_FLOAT16) <= _NEAR
