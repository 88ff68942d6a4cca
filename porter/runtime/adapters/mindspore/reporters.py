"""Wrappers that report a step's tensors from where they are computed, compiled or not.

MindSpore compiles these functions along with the script's, so they keep to its graph syntax. Its
own forward hooks will not do: in a graph they miss the members of a `SequentialCell`, and one on
an optimizer makes a cycle.
"""

from __future__ import annotations

import copy
import enum
import functools
import types
import weakref
from typing import Any, Callable, ClassVar, Iterator, Sequence

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from . import cells, differentiated, kinds, values
from .device import synchronize
from .reports import KeyPath, tells_of_overflow
from .stream import stream

_tickets: dict[tuple[Any, ...], int] = {}
_meanings: list[tuple[Any, ...]] = []
_wrapped: weakref.WeakSet[Any] = weakref.WeakSet()
_NOTHING = Tensor([0], ms.int32)
_PLAIN_TYPES = (ms.bool_, ms.float16, ms.float32, ms.float64, ms.bfloat16, ms.uint8)
_PLAIN_TYPES += (ms.int8, ms.int16, ms.int32, ms.int64)  # type: ignore[assignment]


class Detail(enum.Enum):
    NOTHING = enum.auto()
    SIGNALS = enum.auto()
    """Only what it takes to count the steps."""
    EVERYTHING = enum.auto()
    INTERPRETED = enum.auto()
    """Everything, through the interpreter, for a graph that has Python run parts of its code."""


class Graphs:
    detail = Detail.NOTHING
    """What the graphs that are compiled from now on report."""
    sent: ClassVar[list[tuple[str, int]]] = []
    """The kind and the sender of each report in the graph that is being compiled."""


def at_compile_time(function: Callable[..., Any]) -> Callable[..., Any]:
    made: Callable[..., Any] = ops.constexpr(function, reuse_result=False, check=False)
    return made


@at_compile_time
def _is_unknown(function: object) -> bool:
    return function is None


def _compiling() -> bool:
    return bool(_is_unknown(_report))  # the compiler has no value for a function


@at_compile_time
def _graphs_report() -> bool:
    return Graphs.detail is not Detail.NOTHING


@at_compile_time
def _graphs_send_outputs() -> bool:
    return Graphs.detail in (Detail.EVERYTHING, Detail.INTERPRETED)


@at_compile_time
def _is_interpreted() -> bool:
    return Graphs.detail is Detail.INTERPRETED


@at_compile_time
def _travels(kind: str, path: KeyPath, dtype: Any) -> bool:
    is_signal = kind in kinds.SIGNALS or tells_of_overflow(kind, path)
    return dtype in _PLAIN_TYPES and (is_signal or Graphs.detail is not Detail.SIGNALS)


@at_compile_time
def _is_manual(number: int) -> bool:
    return stream.is_manual(differentiated.by_number[number])


@at_compile_time
def _ticket(kind: str, cell: int, path: KeyPath, dtype: Any) -> Any:
    """A number that stands for the arguments, since an op takes nothing but tensors."""
    meaning = kind, cell, path, str(dtype).lower()
    Graphs.sent.append((kind, cell))
    if meaning not in _tickets:
        _tickets[meaning] = len(_meanings)
        _meanings.append(meaning)
    return Tensor([_tickets[meaning]], ms.int32)


def _receive(ticket: Any, array: Any) -> Any:
    kind, cell, path, dtype = _meanings[int(ticket[0])]
    held_as = "float32" if dtype == "bfloat16" else dtype  # A scalar arrives as a Python number.
    is_needed = stream.needs(kind, path)
    tensors = {path: values.stored(np.array(array, held_as), dtype)} if is_needed else {}
    stream.put(kind, cell, tensors)
    return ticket


class _Mailbox:
    """The compiler leaves the setting of an attribute to Python, and never drops it."""

    def __setattr__(self, _name: str, tensors: tuple[Any, Any]) -> None:
        _receive(*(tensor.asnumpy() for tensor in tensors))


_mailbox = _Mailbox()
_to_host = ops.Custom(_receive, lambda *_: (1,), lambda *_: ms.int32, "pyfunc")
_to_host.add_prim_attr("side_effect_io", True)
_to_host.add_prim_attr("primitive_target", "CPU")


def _send(kind: str, cell: int, value: Any, path: KeyPath) -> None:
    if isinstance(value, Tensor):
        if _travels(kind, path, value.dtype):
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


def _leaves(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(value, Tensor):
        yield path, value
    elif isinstance(value, (dict, tuple, list)):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(part, (*path, key))


def _with_leaf(value: Any, path: KeyPath, leaf: Any) -> Any:
    if not path:
        return leaf
    parts = list(value) if isinstance(value, tuple) else copy.copy(value)
    parts[path[0]] = _with_leaf(value[path[0]], path[1:], leaf)
    return tuple.__new__(type(value), parts) if isinstance(value, tuple) else parts


def hand_in(kind: str, cell: int, value: Any, arguments: Sequence[Any] | None = None) -> Any:
    """Report from Python what `_send` reports from a graph, and give the value to go on with."""
    if not stream.is_open_here():
        return value
    needed = (leaf for leaf in _leaves(value) if stream.needs(kind, leaf[0]))
    tensors = {path: tensor for path, tensor in needed if tensor.dtype in _PLAIN_TYPES}
    for path, result in stream.put(kind, cell, tensors, arguments).items():
        if result is not tensors[path]:
            value = _with_leaf(value, path, result)
    return value


def _report(kind: str, cell: int, value: Any, interpreted: bool = True) -> None:
    """It has no result, as the compiler drops a call whose result is assigned and never read."""
    if _compiling():
        if _graphs_report():
            _send(kind, cell, value, ())
    elif interpreted:
        hand_in(kind, cell, value)


def wrap_cell(inner: Callable[..., Any], cell: int, interpreted: bool) -> Callable[..., Any]:
    def construct(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not _compiling() and interpreted and stream.is_open_here() and stream.current.wanted:
            return _interpret(inner, cell, args, kwargs)
        if not (_compiling() and _graphs_send_outputs()):
            return inner(*args, **kwargs)
        output = inner(*args, **kwargs)
        _report(kinds.OUTPUT, cell, output, False)
        return output

    return construct


def _interpret(inner: Callable[..., Any], cell: int, args: Any, kwargs: Any) -> Any:
    calls = stream.current.reports[kinds.OUTPUT]
    start = len(calls)
    output = inner(*args, **kwargs)
    arguments = [tensor for _, tensor in _leaves((args, kwargs))]
    return hand_in(kinds.OUTPUT, cell, output, None if calls[start:] else arguments)


def wrap_sequence(inner: Callable[..., Any], cell: int, interpreted: bool) -> Callable[..., Any]:
    """Tells that it ran as a whole, since a script may also call its members one by one."""

    def construct(self: Any, *args: Any, **kwargs: Any) -> Any:
        _report(kinds.SEQUENCE, cell, _NOTHING, interpreted)
        return inner(*args, **kwargs)

    return construct


def wrap_optimizer(inner: Callable[..., Any], cell: int, interpreted: bool) -> Callable[..., Any]:
    def construct(self: Any, *args: Any, **kwargs: Any) -> Any:
        gradients = (args + tuple(kwargs.values()))[:1]  # A script's own may take none.
        if gradients:
            _report(kinds.GRADIENT, cell, gradients[0], False)
        if not _compiling():  # Also before a `construct` under `jit`, which most optimizers have.
            args, kwargs = _hand_in_first(kinds.GRADIENT, cell, args, kwargs)
        _report(kinds.UPDATE, cell, _NOTHING, interpreted)
        return inner(*args, **kwargs)

    return construct


def _hand_in_first(kind: str, cell: int, args: Any, kwargs: Any) -> Any:
    if args:
        return (hand_in(kind, cell, args[0]), *args[1:]), kwargs
    first = {name: hand_in(kind, cell, kwargs[name]) for name in list(kwargs)[:1]}
    return args, {**kwargs, **first}


def _report_arguments(kind: str, cell: int, args: Any, kwargs: Any) -> None:
    """From a graph. The compiler warns of a call that it finds nothing to do in."""
    _report(kind, cell, (args, kwargs) if kwargs else (args,), False)


def wrap_train_cell(inner: Callable[..., Any], cell: int, interpreted: bool) -> Callable[..., Any]:
    def construct(self: Any, *args: Any, **kwargs: Any) -> Any:
        if _compiling() and not _graphs_report():
            return inner(*args, **kwargs)
        _report(kinds.BEGIN, cell, _NOTHING, interpreted)
        _report_arguments(kinds.BATCH, cell, args, kwargs)
        if not _compiling() and interpreted:
            args, kwargs = hand_in(kinds.BATCH, cell, (args, kwargs))
        result = inner(*args, **kwargs)
        _report(kinds.RESULT, cell, result, interpreted)
        _report(kinds.END, cell, _NOTHING, interpreted)
        return result

    return construct


def attach(cell: Any, wrap: Callable[..., Any]) -> None:
    """Wrap this one cell's `construct`."""
    if cell not in _wrapped:
        _wrapped.add(cell)
        # A `construct` under `jit` has the wrapper compiled with it, which must not report twice.
        interpreted = not hasattr(cell.construct, "__wrapped_by_jit__")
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


def wrap_gradient_function(inner: Callable[..., Any], number: int, maker: Any) -> Any:
    """Report the batch and the loss of a function that `value_and_grad` or the like has made."""
    has_value, has_sens = getattr(maker, "get_value", False), maker.sens_param
    has_aux = getattr(maker, "has_aux", False)
    has_inputs = maker.get_all or getattr(maker, "get_by_position", False)

    def reporting(*args: Any, **kwargs: Any) -> Any:
        _report(kinds.GRAD, number, _NOTHING)
        batch = args[:-1] if has_sens else args
        _report_arguments(kinds.GRAD_BATCH, 0, batch, kwargs)
        if not _compiling():
            batch, kwargs = hand_in(kinds.GRAD_BATCH, 0, (batch, kwargs))
            args = batch + args[len(batch) :]
        result = inner(*args, **kwargs)
        if has_value:
            has_more = isinstance(result[0], (tuple, list))
            loss = result[0][0] if has_more else result[0]
            _report(kinds.LOSS, 0, loss, False)
            _report_signs_of_scale(result[0], result[1])
            if not _compiling():
                loss = hand_in(kinds.LOSS, 0, loss)
                result = _with_leaf(result, (0, 0) if has_more else (0,), loss)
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
    _report(kinds.MANUAL_GRADIENT, number, listed)


def _report_signs_of_scale(value: Any, gradients: Any) -> None:
    """A little that can show a loss scale: the numbers beside the loss, and two gradients."""
    if isinstance(value, (tuple, list)):
        for part in value[1:]:
            if isinstance(part, Tensor) and part.ndim == 0:
                _report(kinds.AUXILIARY, 0, part)
    if isinstance(gradients, tuple):
        _report(kinds.RAW_GRADIENT, 0, gradients[-2:])


def wrap_scale(inner: Callable[..., Any]) -> Callable[..., Any]:
    def scale(self: Any, inputs: Any) -> Any:
        _report(kinds.UNSCALED, 0, inputs)
        _report(kinds.SCALE, 0, self.scale_value)
        return inner(self, inputs)

    return scale


def wrap_adjust(inner: Callable[..., Any], run: Callable[..., Any]) -> Callable[..., Any]:
    report = as_call(_report_finite, run)

    def adjust(self: Any, grads_finite: Any) -> Any:
        report(grads_finite)
        return inner(self, grads_finite)

    return adjust


def _report_finite(finite: Any) -> None:
    _report(kinds.FINITE, 0, finite)


def as_call(function: Callable[..., Any], run: Callable[..., Any]) -> Callable[..., Any]:
    """Have Python call a function through `run`, which a graph cannot."""

    def after_grad(*args: Any, **kwargs: Any) -> Any:
        if _compiling():
            return function(*args, **kwargs)
        return run(function, *args, **kwargs)

    return after_grad


def switch_on_in_graphs() -> None:
    Graphs.detail = Detail.EVERYTHING if graphs_can_report() else Detail.NOTHING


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
