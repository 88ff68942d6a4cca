"""Wrappers that make a cell, an optimizer or a train cell report its tensors.

They keep to MindSpore's graph syntax. Its own forward hooks will not do: in a graph they miss the
members of a `SequentialCell`, and one on an optimizer makes a cycle.
"""

from __future__ import annotations

import types
import weakref
from typing import Any, Callable

from . import cells, kinds
from .channel import (
    NOTHING,
    compiling,
    graphs_report,
    graphs_send_outputs,
    hand_in,
    leaves,
    report,
    report_arguments,
)
from .replay import probes
from .replay.tracing import tracing
from .stream import stream

_wrapped: weakref.WeakSet[Any] = weakref.WeakSet()


def wrap_cell(inner: Callable[..., Any], cell: int, interpreted: bool) -> Callable[..., Any]:
    def construct(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not compiling() and interpreted and stream.is_open_here() and stream.current.is_heard:
            return _interpret(self, inner, cell, args, kwargs)
        if not (compiling() and graphs_send_outputs()):
            return inner(*args, **kwargs)
        output = _traced(self, inner, cell, interpreted, args, kwargs)
        report(kinds.OUTPUT, cell, output, False)
        return output

    return construct


def _interpret(owner: Any, inner: Callable[..., Any], cell: int, args: Any, kwargs: Any) -> Any:
    calls = stream.current.reports[kinds.OUTPUT]
    start = len(calls)
    output = tracing.call(owner, inner, args, kwargs)
    arguments = [tensor for _, tensor in leaves((args, kwargs))]
    hand_in(kinds.OUTPUT, cell, output, None if calls[start:] else arguments)
    return output


def wrap_sequence(inner: Callable[..., Any], cell: int, interpreted: bool) -> Callable[..., Any]:
    """Tells that it ran as a whole, since a script may also call its members one by one."""

    def construct(self: Any, *args: Any, **kwargs: Any) -> Any:
        report(kinds.SEQUENCE, cell, NOTHING, interpreted)
        return _traced(self, inner, cell, interpreted, args, kwargs)

    return construct


def wrap_reducer(inner: Callable[..., Any], cell: int, interpreted: bool) -> Callable[..., Any]:
    def construct(self: Any, *args: Any, **kwargs: Any) -> Any:
        return _traced(self, inner, cell, interpreted, args, kwargs)

    return construct


def _traced(
    owner: Any, inner: Callable[..., Any], cell: int, interpreted: bool, args: Any, kwargs: Any
) -> Any:
    if compiling():
        if probes.is_traced(cell):
            return probes.call(owner, inner, cell, args, kwargs)
    elif interpreted:
        return tracing.call(owner, inner, args, kwargs)
    return inner(*args, **kwargs)


def wrap_optimizer(inner: Callable[..., Any], cell: int, interpreted: bool) -> Callable[..., Any]:
    def update(*args: Any, **kwargs: Any) -> Any:
        report(kinds.UPDATE, cell, NOTHING, interpreted)
        return inner(*args, **kwargs)

    def construct(self: Any, *args: Any, **kwargs: Any) -> Any:
        gradients = (args + tuple(kwargs.values()))[:1]  # A script's own may take none.
        if gradients:  # From Python also before a `construct` under `jit`, as most optimizers have.
            report(kinds.GRADIENT, cell, gradients[0])
        return _traced(self, update, cell, interpreted, args, kwargs)

    return construct


def wrap_train_cell(inner: Callable[..., Any], cell: int, interpreted: bool) -> Callable[..., Any]:
    def construct(self: Any, *args: Any, **kwargs: Any) -> Any:
        if compiling() and not graphs_report():
            return inner(*args, **kwargs)
        report(kinds.BEGIN, cell, NOTHING, interpreted)
        report_arguments(kinds.BATCH, cell, args, kwargs)
        if not compiling() and interpreted:
            hand_in(kinds.BATCH, cell, (args, kwargs))
        result = _traced(self, inner, cell, interpreted, args, kwargs)
        report(kinds.RESULT, cell, result, interpreted)
        report(kinds.END, cell, NOTHING, interpreted)
        return result

    return construct


def attach(cell: Any, wrap: Callable[..., Any]) -> None:
    """Wrap this one cell's `construct`."""
    if cell not in _wrapped:
        _wrapped.add(cell)
        # A `construct` under `jit` has the wrapper compiled with it, which must not report twice.
        interpreted = not hasattr(cell.construct, "__wrapped_by_jit__") or tracing.is_replay
        construct = wrap(cell.construct, cells.number(cell), interpreted)
        vars(construct)["unwrapped"] = vars(cell).get("construct")
        vars(cell)["construct"] = types.MethodType(construct, cell)


def state_without_wrapper(get_state: Callable[[Any], Any], cell: Any) -> Any:
    """For `Cell.__getstate__`: a copy that kept it would run the original's `construct`."""
    base, attributes = get_state(cell)
    if hasattr(attributes.get("construct"), "unwrapped"):
        attributes = dict(attributes)
        unwrapped = attributes.pop("construct").unwrapped
        if unwrapped:
            attributes["construct"] = unwrapped
    return base, attributes
