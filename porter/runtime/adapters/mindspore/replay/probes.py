"""Has a graph report the calls of its trace. MindSpore compiles these functions with the script's.

The order in which the compiler adds up a tensor's gradients follows the edges of the graph. These
probes were chosen because they keep it. So a gradient cannot carry a number from the forward pass,
and comes with its tensor instead, by which the host tells the calls of a shared cell apart.
"""

from __future__ import annotations

import functools
import weakref
from typing import Any, Callable

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, nn, ops

from .. import cells, differentiated, values
from ..channel import PLAIN_TYPES, Detail, Graphs, Tickets, at_compile_time, host_op
from ..stream import stream
from . import draws, layers
from .recording_tracer import LateGradient
from .tracing import tracing

ENTER, LEAVE, GIVEN, WEIGHT_GRADIENTS = "enter", "leave", "given", "weight gradients"
_FLOATS = (ms.float16, ms.float32, ms.float64, ms.bfloat16)

_tickets = Tickets()
_plans: weakref.WeakKeyDictionary[Any, layers.Plan] = weakref.WeakKeyDictionary()
"""As they were when the graphs were compiled."""


class _Planned:
    """An attribute of every cell, through which the compiler finds the parameters of its plan."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, cell: Any, _kind: Any = None) -> Any:
        return () if cell is None else getattr(tracing.plan(cell), self._name)


def install() -> None:
    nn.Cell._porter_weights, nn.Cell._porter_written = _Planned("weights"), _Planned("written")


def _receive(ticket: Any, *arrays: Any) -> Any:
    event, sender, count, dtypes = _tickets.meaning(ticket)
    if not stream.is_open:
        return ticket
    subject, plan = _subject(*sender) if event in (ENTER, LEAVE) else (None, None)
    is_needed = tracing.current() or (plan and not plan.is_parent)
    copies = list(map(_copy, arrays, dtypes)) if is_needed else []
    first, second = copies[:count], copies[count:]
    if plan and event == ENTER:
        tracing.enter(subject, plan, first, second)
    elif event == LEAVE:
        tracing.leave(subject, first, second)
    elif copies and event == GIVEN:
        tracing.note_given(*draws.described(sender, first, second))
    elif copies:
        tracing.note_weight_gradients(cells.by_number[sender], first)
    return ticket


def _subject(is_cell: bool, number: int) -> tuple[Any, layers.Plan]:
    if is_cell:
        return cells.by_number[number], _plans[cells.by_number[number]]
    return differentiated.by_number[number], tracing.plan(differentiated.by_number[number])


def _receive_gradient(ticket: Any, tensor: Any, gradient: Any) -> Any:
    """It is in no order with the other reports."""
    cell, is_input, place, dtype = _tickets.meaning(ticket)
    if tracing.late_gradients is not None:
        copies = _copy(tensor, dtype), _copy(gradient, dtype)
        late = LateGradient(cells.by_number[cell], is_input, place, *copies, tracing.latest)
        tracing.late_gradients.append(late)
    return ticket


def _copy(array: Any, dtype: str) -> Any:
    """A scalar arrives as a Python number."""
    return values.stored(np.array(array, "float32" if dtype == "bfloat16" else dtype), dtype)


@at_compile_time
def graphs_trace() -> bool:
    return Graphs.detail is Detail.TRACE


@at_compile_time
def is_traced(number: int) -> bool:
    if Graphs.detail is not Detail.TRACE:
        return False
    cell = cells.by_number[number]
    _plans[cell] = tracing.plan(cell)
    return bool(_plans[cell].kind)


@at_compile_time
def _planned(number: int, name: str) -> bool:
    return bool(getattr(_plans[cells.by_number[number]], name))


@at_compile_time
def _is_sent(dtype: Any) -> bool:
    return dtype in PLAIN_TYPES


@at_compile_time
def _ticket(event: str, sender: Any, count: int, dtypes: tuple[Any, ...]) -> Any:
    Graphs.sent.append((event, 0))
    return _tickets.issue(event, sender, count, tuple(str(it).lower() for it in dtypes))


@at_compile_time
def _gradient_ticket(cell: int, is_input: bool, place: int, dtype: Any) -> Any:
    return _tickets.issue(cell, is_input, place, str(dtype).lower())


@at_compile_time
def _is_float(dtype: Any) -> bool:
    return dtype in _FLOATS


@at_compile_time
@functools.lru_cache(maxsize=None)
def _to_host(count: int) -> Any:
    """An op for a ticket and so many tensors. It takes its turn among the assignments too."""
    op = host_op(_receive).add_prim_attr("side_effect_mem", True)
    return op.add_prim_attr("inputs_num", 1 + count)


_gradient_to_host = host_op(_receive_gradient, is_ordered=False)


def _tensors(value: Any) -> Any:
    found: Any = ()
    if isinstance(value, Tensor):
        if _is_sent(value.dtype):
            found = (value,)
    elif isinstance(value, dict):
        for key in value.keys():  # noqa: SIM118
            found = found + _tensors(value[key])
    elif isinstance(value, (tuple, list)):
        for part in value:
            found = found + _tensors(part)
    return found


def _dtype(tensor: Any) -> Any:
    return tensor.dtype


def _sendable(tensor: Any) -> Any:
    tensor = ops.stop_gradient(tensor)
    return ops.cast(tensor, ms.float32) if tensor.dtype == ms.bfloat16 else tensor


def post(event: str, sender: Any, first: Any, second: Any) -> None:
    """Send two tuples of tensors. The compiler drops this unless its caller's result is read."""
    both = first + second
    if len(both) == 0:
        _to_host(0)(_ticket(event, sender, 0, ()))
    else:
        ticket = _ticket(event, sender, len(first), tuple(map(_dtype, both)))
        _to_host(len(both))(ticket, *map(_sendable, both))


class _GradientProbe(nn.Cell):  # type: ignore[misc]
    """Its report has no side effect, so it runs only where the gradient is needed anyway."""

    def construct(self, tensor: Any, _ticket: Any) -> Any:
        # A cell that returns its argument counts as changing it in place, for all later readers.
        return _identity(tensor)

    def bprop(self, tensor: Any, ticket: Any, _output: Any, gradient: Any) -> Any:
        sent = _gradient_to_host(ops.stop_gradient(ticket), _sendable(tensor), _sendable(gradient))
        return ops.depend(gradient, ops.stop_gradient(sent)), ticket


_identity, _probe = ops.Identity(), _GradientProbe()


def _probed(value: Any, cell: int, is_input: bool, place: int, is_nested: bool) -> Any:
    """A parameter is left alone, as a cell may assign to it."""
    if isinstance(value, Tensor):
        if _is_float(value.dtype) and not isinstance(value, Parameter):
            return _probe(value, _gradient_ticket(cell, is_input, place, value.dtype))
    elif is_nested and isinstance(value, tuple):
        return _each_probed(value, cell, is_input, place, True)
    return value


def _each_probed(parts: Any, cell: int, is_input: bool, place: int, is_nested: bool) -> Any:
    found: Any = ()
    for part in parts:
        found = found + (_probed(part, cell, is_input, place, is_nested),)  # noqa: RUF005
        place = place + len(_tensors(part))
    return found


def _entered(cell: int, args: Any, tensors: Any, weights: Any) -> Any:
    """The arguments pass through here, which keeps the order of the sums."""
    post(ENTER, (True, cell), tensors, weights)
    if _planned(cell, "input_gradients"):
        return _each_probed(args, cell, True, 0, _planned(cell, "output_gradients"))
    return args


def call(owner: Any, inner: Callable[..., Any], cell: int, args: Any, kwargs: Any) -> Any:
    positional = _tensors(args)
    tensors = positional + _tensors(kwargs) if kwargs else positional
    if _planned(cell, "is_layer") and len(positional) > 0:
        args = _entered(cell, args, tensors, owner._porter_weights)
    else:
        post(ENTER, (True, cell), tensors, owner._porter_weights)
    return _left(cell, inner(*args, **kwargs), owner._porter_written)


def _left(cell: int, output: Any, written: Any) -> Any:
    post(LEAVE, (True, cell), _tensors(output) if _planned(cell, "has_outputs") else (), written)
    if _planned(cell, "output_gradient"):
        return _probed(output, cell, False, 0, _planned(cell, "output_gradients"))
    return output


@at_compile_time
def _gives_auxiliary(number: int) -> bool:
    return differentiated.by_number[number].gives_auxiliary


def differentiate(
    inner: Callable[..., Any], number: int, weights: Any, batch: Any, args: Any, kwargs: Any
) -> Any:
    """Call a gradient function."""
    post(ENTER, (False, number), _tensors((batch, kwargs)), weights)
    result = inner(*args, **kwargs)
    post(LEAVE, (False, number), _tensors(result[0] if _gives_auxiliary(number) else result), ())
    return result


def given(op: str, is_collective: bool, args: Any, result: Any) -> Any:
    post(GIVEN, op, _tensors(args) if is_collective else (), _tensors(result))
    return result


def weight_gradients(train_cell: int, gradients: Any) -> Any:
    post(WEIGHT_GRADIENTS, train_cell, _tensors(gradients), ())
    return gradients
