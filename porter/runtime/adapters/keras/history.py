"""What the history keeps of a step's events, for a `train_step` and for a tape loop alike."""

from __future__ import annotations

import functools
from collections import defaultdict
from typing import Any, Sequence

from ...history.summary import Scaled, Summary
from ...labels import Label, Weight
from ...step import Step
from ..tensorflow.history.eager import EagerReducer
from . import assembly
from .events import Parts, Received, value_of


class EventHistory:
    def __init__(self) -> None:
        self._reducers: dict[int, EagerReducer] = defaultdict(EagerReducer)

    def summarize(
        self,
        replica: int,
        events: Sequence[Received],
        initial: Sequence[tuple[Weight, Any]],
        updated: Sequence[tuple[Weight, Any]],
    ) -> Summary:
        """The values of the weights must be tensors, or arrays that nothing changes."""
        before, after = ([(it, Scaled(value)) for it, value in each] for each in (initial, updated))
        step = assembly.assemble(events, before, after, _scaled)
        whole = functools.partial(_whole, events, updated)
        return Summary(self._reducers[replica].reduce(step), whole)


def _scaled(_: Label, parts: Parts) -> Scaled:
    return Scaled(parts["values"], float(value_of(parts.get("scale", 1.0))) or 1.0)


def _whole(events: Sequence[Received], updated: Sequence[tuple[Weight, Any]]) -> Step:
    return assembly.assemble(events, [], [(weight, value_of(it)) for weight, it in updated])
