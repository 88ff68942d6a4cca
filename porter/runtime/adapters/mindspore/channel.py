"""Hands a step's tensors to the host from where they are computed, compiled or not.

MindSpore compiles these functions along with the script's, so they keep to its graph syntax.
"""

from __future__ import annotations

import enum
import functools
from typing import Any, Callable, ClassVar, Iterator, Sequence

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from ... import recording
from . import kinds, reductions, values
from .device import synchronize
from .reductions import REDUCED, reduced
from .reports import KeyPath, tells_of_overflow
from .stream import stream

NOTHING = Tensor([0], ms.int32)
PLAIN_TYPES = (ms.bool_, ms.float16, ms.float32, ms.float64, ms.bfloat16, ms.uint8)
PLAIN_TYPES += (ms.int8, ms.int16, ms.int32, ms.int64)  # type: ignore[assignment]


class Detail(enum.Enum):
    NOTHING = enum.auto()
    SIGNALS = enum.auto()
    """Only what it takes to count the steps."""
    HISTORY = enum.auto()
    """Everything, but reduced where it lies on an accelerator."""
    EVERYTHING = enum.auto()
    TRACE = enum.auto()
    """Everything, and what a replay needs."""
    INTERPRETED = enum.auto()
    """Everything, through the interpreter, for a graph that has Python run parts of its code."""


class Graphs:
    detail = Detail.NOTHING
    """What the graphs that are compiled from now on report."""
    sent: ClassVar[list[tuple[str, int]]] = []
    """The kind and the sender of each report in the graph that is being compiled."""


class Tickets:
    """Numbers that stand for what a report is about, since an op takes nothing but tensors."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._meanings: list[tuple[Any, ...]] = []

    def issue(self, *meaning: Any) -> Any:
        if meaning not in self._numbers:
            self._numbers[meaning] = len(self._meanings)
            self._meanings.append(meaning)
        return Tensor([self._numbers[meaning]], ms.int32)

    def meaning(self, ticket: Any) -> tuple[Any, ...]:
        return self._meanings[int(ticket[0])]


_tickets = Tickets()


def at_compile_time(function: Callable[..., Any]) -> Callable[..., Any]:
    made: Callable[..., Any] = ops.constexpr(function, reuse_result=False, check=False)
    return made


@at_compile_time
def _is_unknown(function: object) -> bool:
    return function is None


def compiling() -> bool:
    return bool(_is_unknown(report))  # the compiler has no value for a function


@at_compile_time
def graphs_report() -> bool:
    return Graphs.detail is not Detail.NOTHING


@at_compile_time
def graphs_send_outputs() -> bool:
    return Graphs.detail not in (Detail.NOTHING, Detail.SIGNALS)


@at_compile_time
def _is_interpreted() -> bool:
    return Graphs.detail is Detail.INTERPRETED


@at_compile_time
def _travels(kind: str, path: KeyPath, dtype: Any) -> bool:
    is_signal = kind in kinds.SIGNALS or tells_of_overflow(kind, path)
    return dtype in PLAIN_TYPES and (is_signal or Graphs.detail is not Detail.SIGNALS)


@at_compile_time
def _is_reduced(kind: str, dtype: Any, shape: Any) -> bool:
    return Graphs.detail is Detail.HISTORY and reductions.applies(kind, dtype, shape)


@at_compile_time
def _ticket(kind: str, cell: int, path: KeyPath, dtype: Any) -> Any:
    Graphs.sent.append((kind, cell))
    return _tickets.issue(kind, cell, path, str(dtype).lower())


def _receive(ticket: Any, array: Any) -> Any:
    kind, cell, path, dtype = _tickets.meaning(ticket)
    held_as = "float32" if dtype in ("bfloat16", REDUCED) else dtype  # A scalar is a Python number.
    is_needed = stream.needs(kind, path)
    tensors = {path: values.stored(np.array(array, held_as), dtype)} if is_needed else {}
    stream.put(kind, cell, tensors)
    return ticket


def host_op(function: Callable[..., Any], is_ordered: bool = True) -> Any:
    """An op that calls a function with a ticket and some arrays. That returns the ticket."""
    op = ops.Custom(function, lambda *_: (1,), lambda *_: ms.int32, "pyfunc")
    if is_ordered:
        op.add_prim_attr("side_effect_io", True)
    op.add_prim_attr("primitive_target", "CPU")
    return op


class _Mailbox:
    """The compiler leaves the setting of an attribute to Python, and never drops it."""

    def __setattr__(self, _name: str, tensors: tuple[Any, Any]) -> None:
        _receive(*(tensor.asnumpy() for tensor in tensors))


_mailbox = _Mailbox()
_to_host = host_op(_receive)


def _send(kind: str, cell: int, value: Any, path: KeyPath) -> None:
    if isinstance(value, Tensor):
        if _is_reduced(kind, value.dtype, value.shape):
            _to_host(_ticket(kind, cell, path, REDUCED), reduced(value))
        elif _travels(kind, path, value.dtype):
            ticket = _ticket(kind, cell, path, value.dtype)
            value = ops.stop_gradient(value)
            if value.dtype == ms.bfloat16:
                value = ops.cast(value, ms.float32)
            if _is_interpreted():
                _mailbox.report = ticket, value
            else:
                _to_host(ticket, value)
    elif isinstance(value, dict):
        for key in value.keys():  # noqa: SIM118
            _send(kind, cell, value[key], path + (key,))  # noqa: RUF005
    elif isinstance(value, (tuple, list)):
        for index in range(len(value)):
            _send(kind, cell, value[index], path + (index,))  # noqa: RUF005


def leaves(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(value, Tensor):
        yield path, value
    elif isinstance(value, (dict, tuple, list)):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(part, (*path, key))


def hand_in(kind: str, cell: int, value: Any, arguments: Sequence[Any] | None = None) -> None:
    """Report from Python what `_send` reports from a graph."""
    if stream.is_open_here():
        needed = (leaf for leaf in leaves(value) if stream.needs(kind, leaf[0]))
        tensors = {path: tensor for path, tensor in needed if tensor.dtype in PLAIN_TYPES}
        if not stream.is_dumped(kind):
            tensors = {path: _for_history(kind, tensor) for path, tensor in tensors.items()}
        stream.put(kind, cell, tensors, arguments)


def _for_history(kind: str, tensor: Any) -> Any:
    if not reductions.applies(kind, tensor.dtype, tensor.shape):
        return tensor
    return values.Reduction(reduced(tensor))


def report(kind: str, cell: int, value: Any, interpreted: bool = True) -> None:
    """It has no result, as the compiler drops a call whose result is assigned and never read."""
    if compiling():
        if graphs_report():
            _send(kind, cell, value, ())
    elif interpreted:
        hand_in(kind, cell, value)


def report_arguments(kind: str, cell: int, args: Any, kwargs: Any) -> None:
    """From a graph. The compiler warns of a call that it finds nothing to do in."""
    report(kind, cell, (args, kwargs) if kwargs else (args,), False)


def switch_on_in_graphs() -> None:
    settings = recording.current().settings
    if settings.replay or not graphs_can_report():  # A replay compiles nothing.
        Graphs.detail = Detail.NOTHING
    else:
        Graphs.detail = Detail.TRACE if settings.traces else Detail.EVERYTHING


@functools.lru_cache(maxsize=None)
def graphs_can_report() -> bool:
    """Try a report in a graph of its own, as a back end may have no way to call the host."""

    @ms.jit  # type: ignore[untyped-decorator]
    def probe(value: Any) -> Any:
        _send(kinds.PROBE, 0, value, ())
        return value + 1

    try:
        probe(Tensor([0], ms.int32)).asnumpy()
        synchronize()
    except (RuntimeError, TypeError, ValueError):
        return False
    return stream.probed
