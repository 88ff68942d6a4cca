"""A step's loss, the line that computed it, and the loss scale that was multiplied into it."""

from __future__ import annotations

import inspect
import math
from typing import Any, Iterator, Sequence

import numpy as np
from mindspore import nn

from ... import recording
from ...arrays import Stored, unscaled
from ...labels import Label
from ...sources import Source, choose, source_of
from ...step import Tap
from . import kinds, values
from .reports import Reports

LABEL = Label("loss", "loss")


def not_differentiated(reports: Reports) -> list[Stored]:
    """What a scaler was given, or else the first number that the step returned or a cell's last."""
    returned = reports.copies(kinds.RESULT) or reports.copies(kinds.CALL_RESULT)
    candidates = (*returned, *reversed(reports.copies(kinds.OUTPUT)))
    return _given_to_scaler(reports) or list(filter(_is_number, candidates))[:1]


def amend(losses: Sequence[Tap], reports: Reports, function: Any, optimizers_scale: float) -> None:
    """Locate the losses, and take the loss scale out of them and of the outputs that are one."""
    if not losses:
        note = "A step's loss could not be found: return it from the step's function."
        recording.current().note(note)
        return
    scale = _scale_in(losses[-1].value, reports, function, optimizers_scale)
    for tap in reports.taps(kinds.OUTPUT):
        if any(_is_same_number(tap.value, loss.value) for loss in losses):
            tap.value = unscaled(tap.value, scale)
    for tap in losses:
        scaled, tap.value = tap.value, unscaled(tap.value, scale)
        if not np.isfinite(scaled.array).all():  # The scale may be what made it overflow.
            tap.value = next(iter(_given_to_scaler(reports)), tap.value)
        tap.label = tap.label._replace(source=_source((scaled, tap.value), reports, function))


def _given_to_scaler(reports: Reports) -> list[Stored]:
    given = [item for value in reports[kinds.UNSCALED] for item in value.copies.items()]
    return [copy for path, copy in given if not any(path)][-1:]


def _source(loss: Sequence[Stored], reports: Reports, function: Any) -> Source | None:
    """The innermost cell that gave the loss, else the function, else the last loss cell."""
    for call in reports[kinds.OUTPUT]:
        if any(_is_same_number(copy, value) for copy in call.copies.values() for value in loss):
            return source_of(call.cell)
    last = [call.cell for call in reports[kinds.OUTPUT] if isinstance(call.cell, nn.LossBase)][-1:]
    return next(filter(None, map(_line_of, (function, *last))), None)


def _line_of(function: Any) -> Source | None:
    if isinstance(function, nn.Cell):
        return source_of(function)
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code and choose([Source(code.co_filename, code.co_firstlineno)])


def _is_number(value: Stored) -> bool:
    return bool(value.array.size == 1 and value.array.dtype.kind == "f")


def _is_same_number(first: Stored, second: Stored) -> bool:
    both = _is_number(first) and _is_number(second)
    return both and str(first.array.item()) == str(second.array.item())  # NaN too


def _scale_in(loss: Stored, reports: Reports, function: Any, optimizers_scale: float) -> float:
    """The factor in a step's loss that was taken out of the gradients again, or else 1.

    `function` is what was differentiated. A division alone does not show a loss scale, as clipping
    divides too, so the same factor must be seen on the side of the loss.
    """
    if reports[kinds.SCALE] and reports[kinds.LOSS]:
        return float(reports.copies(kinds.SCALE)[-1].array.item())
    undone = _divisor(reports) * optimizers_scale
    if not undone > 1:
        return 1.0
    numbers = _numbers(reports, kinds.OUTPUT, kinds.AUXILIARY, kinds.RESULT, kinds.CALL_RESULT)
    factors = [loss.array.item() / number for number in numbers if number]
    if reports[kinds.LOSS]:
        factors += [*_numbers(reports, kinds.GRAD_BATCH), *_constants(function)]
    tolerance = 1e-5 if loss.dtype == "float32" else 1e-2
    return undone if any(math.isclose(it, undone, rel_tol=tolerance) for it in factors) else 1.0


def _divisor(reports: Reports) -> float:
    """What the script divided the gradients by before it gave them to the optimizer."""
    given = [copy.array for copy in reports.copies(kinds.GRADIENT)]
    raw = [copy.array for copy in reports.copies(kinds.RAW_GRADIENT)]
    for before, after in zip(reversed(raw), reversed(given)):
        if before.shape == after.shape and after.any() and np.isfinite(before).all():
            peak = np.abs(after).argmax()
            ratio = float(before.flat[peak]) / float(after.flat[peak])
            if ratio > 0 and np.allclose(before / ratio, after, rtol=1e-3, atol=1e-30):
                return ratio
    return 1.0


def _numbers(reports: Reports, *chosen: str) -> list[float]:
    return [copy.array.item() for copy in reports.copies(*chosen) if _is_number(copy)]


def _constants(function: Any) -> Iterator[float]:
    """The numbers that a function or cell names, directly or as in `config.loss_scale`."""
    is_cell = isinstance(function, nn.Cell)
    owner = function if is_cell else getattr(function, "__self__", None)
    try:
        body = inspect.unwrap(type(function).construct if is_cell else function)
        code, scope = body.__code__, inspect.getclosurevars(body)
    except (AttributeError, TypeError, ValueError):
        return
    named = [*scope.nonlocals.values(), *scope.globals.values()]
    keys = [key for key in (*code.co_names, *code.co_consts) if isinstance(key, str)]
    parts = [_part(holder, key) for holder in (owner, *named) for key in keys]
    yield from filter(None, map(values.number, (*code.co_consts, *named, *parts)))


def _part(holder: Any, key: str) -> Any:
    """An item or an attribute, found without running the script's code."""
    if isinstance(holder, dict):
        return dict.get(holder, key)
    own = inspect.getattr_static(holder, key, None)
    return holder._params.get(key, own) if isinstance(holder, nn.Cell) else own
