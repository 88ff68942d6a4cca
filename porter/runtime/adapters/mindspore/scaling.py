"""Finds the loss scale that a script multiplied into its loss."""

from __future__ import annotations

import inspect
import math
from typing import Any, Iterator

import numpy as np
from mindspore import nn

from ...arrays import Stored
from . import steps, values
from .steps import Step


def scale_in(loss: Stored, step: Step, function: Any, optimizers_scale: float) -> float:
    """The factor in a step's loss that was taken out of the gradients again, or else 1.

    `function` is what was differentiated. A division alone does not show a loss scale, as clipping
    divides too, so the same factor must be seen on the side of the loss.
    """
    is_differentiated = bool(step.reports[steps.LOSS])
    if step.reports[steps.SCALE] and is_differentiated:
        return float(step.reports[steps.SCALE][-1][1].array.item())
    undone = _divisor(step) * optimizers_scale
    if not undone > 1:
        return 1.0
    kinds = (steps.OUTPUT, steps.AUXILIARY, steps.RESULT, steps.CALL_RESULT)
    factors = [loss.array.item() / number for number in _numbers(step, *kinds) if number]
    if is_differentiated:
        factors = [*_numbers(step, steps.GRAD_BATCH), *_constants(function), *factors]
    tolerance = 1e-5 if loss.dtype == "float32" else 1e-2
    return undone if any(math.isclose(it, undone, rel_tol=tolerance) for it in factors) else 1.0


def _divisor(step: Step) -> float:
    """What the script divided the gradients by before it gave them to the optimizer."""
    given = [value.array for _, value in step.reports[steps.GRADIENT]]
    raw = [value.array for _, value in step.reports[steps.RAW_GRADIENT]]
    for before, after in zip(reversed(raw), reversed(given)):
        if before.shape == after.shape and after.any() and np.isfinite(before).all():
            peak = np.abs(after).argmax()
            ratio = float(before.flat[peak]) / float(after.flat[peak])
            if ratio > 0 and np.allclose(before / ratio, after, rtol=1e-3, atol=1e-30):
                return ratio
    return 1.0


def _numbers(step: Step, *kinds: str) -> Iterator[float]:
    for kind in kinds:
        yield from (value.array.item() for _, value in step.reports[kind] if values.is_loss(value))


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
