"""The dropouts that portable mode has switched off in a graph, and which of them a step runs.

A rate may be fed, and a graph may hold a copy of the model for evaluation. So only a step tells.
"""

from __future__ import annotations

from typing import Any, Iterator, Mapping, NamedTuple

from .... import recording
from ....sources import Source
from . import ops
from .branches import current_nesting, is_ruled_out
from .region import Condition, Region
from .scalars import Scalars, value_of

_ATTRIBUTE = "_porter_dropouts"


class SkippedDropout(NamedTuple):
    share: Any
    """A number or a tensor."""
    source: Source | None
    keeps: bool = False
    """Whether that is the share which is kept, and not the rate."""
    conditions: tuple[Condition, ...] = ()

    def want(self, scalars: Scalars) -> None:
        for scalar in (self.share, *(condition.predicate for condition in self.conditions)):
            scalars.want(scalar)

    def record(self, values: Mapping[str, Any]) -> None:
        share = value_of(self.share, values)
        if share is not None and not is_ruled_out(self.conditions, values):
            recording.current().dropout(1 - share if self.keeps else share, self.source)


def note(result: Any, dropout: SkippedDropout) -> bool:
    """Keep a dropout for the steps that compute `result`. False if no session will run it."""
    nesting = current_nesting()
    if nesting is not None:
        ops.kept_on(nesting.graph, _ATTRIBUTE).append((result.op, nesting, dropout))
    return nesting is not None


def within(graph: Any, region: Region) -> Iterator[SkippedDropout]:
    for op, nesting, dropout in ops.kept_on(graph, _ATTRIBUTE):
        caller, conditions = nesting.caller() if nesting.functions else (op, [])
        if caller is None:  # in a function that something else calls, such as a dataset
            yield dropout
        elif caller in region.ops:
            conditions += region.conditions(caller)
            yield dropout._replace(conditions=(*dropout.conditions, *conditions))
