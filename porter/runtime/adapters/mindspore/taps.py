"""Code that reports a step's tensors from where they are computed, compiled or not.

MindSpore compiles these functions along with the script's, so they keep to its graph syntax. Its
own forward hooks will not do: in a graph they miss the members of a `SequentialCell`, and one on
an optimizer makes a cycle.
"""

from __future__ import annotations

import functools
import types
import weakref
from typing import Any, Callable

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from ...arrays import Stored
from . import values
from .device import synchronize
from .steps import (
    AUXILIARY,
    BATCH,
    BEGIN,
    END,
    FINITE,
    GRAD,
    GRAD_BATCH,
    GRADIENT,
    LOSS,
    OUTPUT,
    PROBE,
    RAW_GRADIENT,
    RESULT,
    SCALE,
    SEQUENCE,
    UNSCALED,
    UPDATE,
    Event,
    stream,
)

_tickets: dict[tuple[Event, str], int] = {}
_events: list[tuple[Event, str]] = []
_tapped: weakref.WeakSet[Any] = weakref.WeakSet()
_PLAIN_TYPES = (ms.bool_, ms.float16, ms.float32, ms.float64, ms.bfloat16, ms.uint8)
_PLAIN_TYPES += (ms.int8, ms.int16, ms.int32, ms.int64)  # type: ignore[assignment]


class Graphs:
    tapped = False
    """Whether the graphs that are compiled from now on get taps."""


def at_compile_time(function: Callable[..., Any]) -> Callable[..., Any]:
    made: Callable[..., Any] = ops.constexpr(function, reuse_result=False, check=False)
    return made


@at_compile_time
def _is_unknown(function: object) -> bool:
    return function is None


def _compiling() -> bool:
    return bool(_is_unknown(_report))  # the compiler has no value for a function


@at_compile_time
def _graphs_are_tapped() -> bool:
    return Graphs.tapped


@at_compile_time
def _travels(dtype: Any) -> bool:
    return dtype in _PLAIN_TYPES


@at_compile_time
def _ticket(kind: str, cell: int, path: tuple[Any, ...], dtype: Any) -> Any:
    """A number that stands for an event, since an op takes nothing but tensors."""
    key = Event(kind, cell, path), str(dtype).lower()
    if key not in _tickets:
        _tickets[key] = len(_events)
        _events.append(key)
    return Tensor([_tickets[key]], ms.int32)


def _receive(ticket: Any, array: Any) -> Any:
    event, dtype = _events[int(ticket[0])]
    held_as = "float32" if dtype == "bfloat16" else dtype  # A scalar arrives as a Python number.
    stream.put(event, lambda: values.stored(np.array(array, held_as), dtype))
    return ticket


_to_host = ops.Custom(_receive, lambda *_: (1,), lambda *_: ms.int32, "pyfunc")
_to_host.add_prim_attr("side_effect_io", True)
_to_host.add_prim_attr("primitive_target", "CPU")


def _send(kind: str, cell: int, value: Any, path: tuple[Any, ...]) -> None:
    if isinstance(value, Tensor):
        if _travels(value.dtype):
            ticket = _ticket(kind, cell, path, value.dtype)
            value = ops.stop_gradient(value)
            if value.dtype == ms.bfloat16:
                value = ops.cast(value, ms.float32)
            _to_host(ticket, value)
    elif isinstance(value, dict):
        for key in value.keys():  # noqa: SIM118
            _send(kind, cell, value[key], path + (key,))  # noqa: RUF005
    elif isinstance(value, (tuple, list)):
        for index in range(len(value)):
            _send(kind, cell, value[index], path + (index,))  # noqa: RUF005


def hand_in(kind: str, cell: int, value: Any, path: tuple[Any, ...] = ()) -> None:
    """Report from Python what `_send` reports from a graph."""
    if isinstance(value, Tensor):
        if value.dtype in _PLAIN_TYPES:
            stream.put(Event(kind, cell, path), lambda: _followed(kind, value))
    elif isinstance(value, (dict, tuple, list)):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            hand_in(kind, cell, part, (*path, key))


def _followed(kind: str, tensor: Any) -> Stored:
    copy = values.fetch(tensor)
    if kind in (BATCH, GRAD_BATCH, OUTPUT):
        stream.current.links.note(tensor, copy)
    return copy


def _report(kind: str, cell: int, value: Any, interpreted: bool) -> None:
    if _compiling():
        if _graphs_are_tapped():
            _send(kind, cell, value, ())
    elif interpreted and stream.is_open_here():
        hand_in(kind, cell, value)


_NOTHING = Tensor([0], ms.int32)


def _output_tap(inner: Callable[..., Any], cell: int, interpreted: bool) -> Callable[..., Any]:
    def construct(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not _compiling() and interpreted and stream.is_open_here():
            return _interpret(inner, cell, args, kwargs)
        output = inner(*args, **kwargs)
        _report(OUTPUT, cell, output, False)
        return output

    return construct


def _interpret(inner: Callable[..., Any], cell: int, args: Any, kwargs: Any) -> Any:
    step = stream.current
    outputs = step.reports[OUTPUT]
    start = len(outputs)
    output = inner(*args, **kwargs)
    is_leaf = len(outputs) == start
    hand_in(OUTPUT, cell, output)
    if is_leaf and outputs[start:]:
        step.links.note_call((args, kwargs), [value for _, value in outputs[start:]])
    return output


def _sequence_tap(inner: Callable[..., Any], cell: int, interpreted: bool) -> Callable[..., Any]:
    """Tells that it ran as a whole, since a script may also call its members one by one."""

    def construct(self: Any, *args: Any, **kwargs: Any) -> Any:
        _report(SEQUENCE, cell, _NOTHING, interpreted)
        return inner(*args, **kwargs)

    return construct


def _optimizer_tap(inner: Callable[..., Any], cell: int, interpreted: bool) -> Callable[..., Any]:
    def construct(self: Any, gradients: Any, *args: Any, **kwargs: Any) -> Any:
        _report(GRADIENT, cell, gradients, interpreted)
        _report(UPDATE, cell, _NOTHING, interpreted)
        return inner(gradients, *args, **kwargs)

    return construct


def _train_tap(inner: Callable[..., Any], cell: int, interpreted: bool) -> Callable[..., Any]:
    def construct(self: Any, *args: Any, **kwargs: Any) -> Any:
        _report(BEGIN, cell, _NOTHING, interpreted)
        _report(BATCH, cell, (args, kwargs), interpreted)
        result = inner(*args, **kwargs)
        _report(RESULT, cell, result, interpreted)
        _report(END, cell, _NOTHING, interpreted)
        return result

    return construct


TAPS = {OUTPUT: _output_tap, SEQUENCE: _sequence_tap, UPDATE: _optimizer_tap, BEGIN: _train_tap}


def tap(cell: Any, number: int, kind: str) -> None:
    """Put a tap around this one cell's `construct`."""
    if cell not in _tapped:
        _tapped.add(cell)
        # A `construct` under `jit` has the tap compiled with it, which must not report twice.
        interpreted = not hasattr(cell.construct, "__wrapped_by_jit__")
        construct = TAPS[kind](cell.construct, number, interpreted)
        vars(construct)["untapped"] = vars(cell).get("construct")
        vars(cell)["construct"] = types.MethodType(construct, cell)


def state_without_tap(get_state: Callable[[Any], Any], cell: Any) -> Any:
    """For `Cell.__getstate__`: a copy that kept the tap would run the original's `construct`."""
    base, attributes = get_state(cell)
    if hasattr(attributes.get("construct"), "untapped"):
        attributes = dict(attributes)
        untapped = attributes.pop("construct").untapped
        if untapped:
            attributes["construct"] = untapped
    return base, attributes


def tap_gradient_function(
    inner: Callable[..., Any], number: int, has_value: bool, has_sens: bool
) -> Callable[..., Any]:
    """Report the batch and the loss of a function that `value_and_grad` or its kin has made."""

    def tapped(*args: Any, **kwargs: Any) -> Any:
        _report(GRAD, number, _NOTHING, True)
        _report(GRAD_BATCH, 0, (args[:-1] if has_sens else args, kwargs), True)
        result = inner(*args, **kwargs)
        if has_value:
            _report_value_and_gradients(result[0], result[1])
        return result

    return tapped


def _report_value_and_gradients(value: Any, gradients: Any) -> None:
    """Beside the loss, a little that can show a loss scale: other numbers, and two gradients."""
    if isinstance(value, (tuple, list)):
        _report(LOSS, 0, value[0], True)
        for part in value[1:]:
            if isinstance(part, Tensor) and part.ndim == 0:
                _report(AUXILIARY, 0, part, True)
    else:
        _report(LOSS, 0, value, True)
    if isinstance(gradients, tuple):
        _report(RAW_GRADIENT, 0, gradients[-2:], True)


def tap_scale(inner: Callable[..., Any]) -> Callable[..., Any]:
    def scale(self: Any, inputs: Any) -> Any:
        _report(UNSCALED, 0, inputs, True)
        _report(SCALE, 0, self.scale_value, True)
        return inner(self, inputs)

    return scale


def tap_adjust(inner: Callable[..., Any], run: Callable[..., Any]) -> Callable[..., Any]:
    report = as_call(_report_finite, run)

    def adjust(self: Any, grads_finite: Any) -> Any:
        report(grads_finite)
        return inner(self, grads_finite)

    return adjust


def _report_finite(finite: Any) -> None:
    _report(FINITE, 0, finite, True)


def as_call(tapped: Callable[..., Any], run: Callable[..., Any]) -> Callable[..., Any]:
    """Have Python call a function through `run`, which a graph cannot."""

    def after_grad(*args: Any, **kwargs: Any) -> Any:
        if _compiling():
            return tapped(*args, **kwargs)
        return run(tapped, *args, **kwargs)

    return after_grad


@functools.lru_cache(maxsize=None)
def graphs_can_report() -> bool:
    """Try a tap in a graph of its own, as a back end may have no way to call the host."""

    @ms.jit  # type: ignore[untyped-decorator]
    def probe(value: Any) -> Any:
        _send(PROBE, 0, value, ())
        return value + 1

    try:
        probe(Tensor([0], ms.int32)).asnumpy()
        synchronize()
    except (RuntimeError, TypeError, ValueError):
        return False
    return stream.probed
