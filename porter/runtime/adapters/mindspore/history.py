"""What the history keeps of a MindSpore step."""

from __future__ import annotations

from typing import Any

from ... import arrays
from ...history.summary import Reduced, Reducer, Scaled, Summary
from ...step import Step, Tap
from . import cells, kinds, optimizers, values
from .pending_step import PendingStep
from .reductions import REDUCED

_reducer = Reducer()


def summarize(pending: PendingStep, step: Step) -> list[Summary]:
    """`step` is as for a dump, but its outputs and gradients may be reduced already."""
    trainer = pending.trainer
    undone = optimizers.loss_scale(trainer) if cells.is_optimizer(trainer) else 1.0
    fetched = step.filled(lambda tap: arrays.storable(tap.value))

    def value_of(tap: Tap) -> Any:
        if tap.value.dtype != REDUCED:
            return Scaled(tap.value.array)
        scale = undone if tap.label.role == "gradient" else 1.0
        return Reduced((tap.value.array * scale).tolist(), scale)

    is_whole = all(tap.value.dtype != REDUCED for tap in fetched.taps)
    scale = _scale_of(pending) or (undone if undone != 1 else None)
    reduced = _reducer.reduce(fetched.filled(value_of))
    return [Summary(reduced, (lambda: fetched) if is_whole else None, scale)]


def _scale_of(pending: PendingStep) -> float | None:
    """That of `amp`'s scaler, or of a train cell. A dynamic one of a cell is the next step's."""
    given = pending.reports.copies(kinds.SCALE)
    if given:
        return float(given[-1].array.item())
    senders = (report.cell for report in pending.reports[kinds.RESULT])
    scales = (values.number(getattr(it, "scale_sense", None)) for it in senders)
    return next(filter(None, scales), None)
