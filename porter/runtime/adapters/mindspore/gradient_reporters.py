"""Wrappers that make gradient functions and loss scalers report. They keep to graph syntax."""

from __future__ import annotations

from typing import Any, Callable

from mindspore import Tensor, ops

from . import differentiated, kinds
from .channel import (
    NOTHING,
    at_compile_time,
    compiling,
    hand_in,
    report,
    report_arguments,
)
from .replay import probes
from .replay.tracing import tracing
from .stream import stream


@at_compile_time
def _is_manual(number: int) -> bool:
    return stream.is_manual(differentiated.by_number[number])


def wrap_gradient_function(inner: Callable[..., Any], number: int, maker: Any) -> Any:
    """Report the batch and the loss of a function that `value_and_grad` or the like has made."""
    has_value, has_sens = getattr(maker, "get_value", False), maker.sens_param
    has_aux = getattr(maker, "has_aux", False)
    has_inputs = maker.get_all or getattr(maker, "get_by_position", False)

    weights = differentiated.by_number[number].trained

    def reporting(*args: Any, **kwargs: Any) -> Any:
        report(kinds.GRAD, number, NOTHING)
        batch = args[:-1] if has_sens else args
        report_arguments(kinds.GRAD_BATCH, 0, batch, kwargs)
        if not compiling():
            hand_in(kinds.GRAD_BATCH, 0, (batch, kwargs))
            result = tracing.call(differentiated.by_number[number], inner, args, kwargs, batch)
        elif probes.graphs_trace():
            result = probes.differentiate(inner, number, weights, batch, args, kwargs)
        else:
            result = inner(*args, **kwargs)
        if has_value:
            loss = result[0][0] if isinstance(result[0], (tuple, list)) else result[0]
            report(kinds.LOSS, 0, loss, False)
            _report_signs_of_scale(result[0], result[1])
            if not compiling():
                hand_in(kinds.LOSS, 0, loss)
        if _is_manual(number):
            gradients = result[1] if has_value else result[0] if has_aux else result
            _report_manual(number, gradients[1] if has_inputs else gradients)
        return result

    return reporting


def wrap_gradient_op(op: Any, number: int, count: int) -> Callable[..., Any]:
    """For a graph alone: a `GradOperation` that may be given these `count` weights."""

    def reporting(function: Any, weights: Any, *args: Any) -> Any:
        gradients = op(function, weights)(*args)  # The compiler needs both calls in one place.
        if len(weights) == count:
            _report_manual(number, gradients)
        return gradients

    def make(function: Any, weights: Any) -> Any:
        return ops.partial(reporting, function, weights)

    return make


def _report_manual(number: int, gradients: Any) -> None:
    listed = (gradients,) if isinstance(gradients, Tensor) else gradients
    report(kinds.MANUAL_GRADIENT, number, listed)


def _report_signs_of_scale(value: Any, gradients: Any) -> None:
    """A little that can show a loss scale: the numbers beside the loss, and two gradients."""
    if isinstance(value, (tuple, list)):
        for part in value[1:]:
            if isinstance(part, Tensor) and part.ndim == 0:
                report(kinds.AUXILIARY, 0, part)
    if isinstance(gradients, tuple):
        report(kinds.RAW_GRADIENT, 0, gradients[-2:])


def wrap_scale(inner: Callable[..., Any]) -> Callable[..., Any]:
    def scale(self: Any, inputs: Any) -> Any:
        report(kinds.UNSCALED, 0, inputs)
        report(kinds.SCALE, 0, self.scale_value)
        return inner(self, inputs)

    return scale


def wrap_adjust(inner: Callable[..., Any], run: Callable[..., Any]) -> Callable[..., Any]:
    report = as_call(_report_finite, run)

    def adjust(self: Any, grads_finite: Any) -> Any:
        report(grads_finite)
        return inner(self, grads_finite)

    return adjust


def _report_finite(finite: Any) -> None:
    report(kinds.FINITE, 0, finite)


def as_call(function: Callable[..., Any], run: Callable[..., Any]) -> Callable[..., Any]:
    """Have Python call a function through `run`, which a graph cannot."""

    def after_grad(*args: Any, **kwargs: Any) -> Any:
        if compiling():
            return function(*args, **kwargs)
        return run(function, *args, **kwargs)

    return after_grad
