"""Makes dropout the identity, and notes the rates that were asked for.

Both modes must give the same list, and a graph knows only a part of the call stack. So a dropout is
located where its cell was made, or else by the one line that calls it.
"""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any, Callable

from mindspore import Tensor, float32, nn, ops
from mindspore.nn.layer import basic

from .... import recording, sources
from ....patching import patch
from ....sources import Source
from .. import cells, values
from ..channel import at_compile_time
from ..stream import stream
from .primitives import list_as_live

MARK = "porter_dropout"
"""The attribute of a cell or primitive that holds its place in `_switched_off`."""
_switched_off: list[tuple[float, Source | None, bool]] = []
"""The rate, the line that made the cell if there is one, and whether its calls have sure lines."""
_first_calls: dict[int, Source | None] = {}

# The classes are kept, because the compiler knows them, and built with this argument instead.
_NEUTRAL = {
    "Dropout": ("keep_prob", 1.0),
    "Dropout2D": ("keep_prob", 1.0),
    "Dropout3D": ("keep_prob", 1.0),
    "LSTM": ("dropout", 0.0),
}
# `mint` gives the rate to each call of a shared primitive, which modules hold under these names.
_SHARED = ("func_dropout_ext_op", "dropout2d_ext_op")
_ONE = Tensor([1.0], float32)
_MINT_SEED = 2**31 - 19  # Tells the primitive that `_identity` builds from any other.


def switch_off() -> None:
    for name, (argument, value) in _NEUTRAL.items():
        kind = getattr(ops.operations, name)
        patch(kind, "__init__", functools.partial(_build, argument, value))
        patch(kind, "__call__", _call)
    for name, kind in vars(basic).items():
        if name.startswith("Dropout") and kind.__module__ == basic.__name__:
            _note_calls(kind, _first_argument)
    ops.function.nn_func._inner_dropout = _unchanged  # All attention cells share its graph.
    _note_calls(nn.MultiheadAttention, nn.MultiheadAttention.construct)
    if hasattr(ops.operations.nn_ops, "FlashAttentionScore"):
        patch(ops.operations.nn_ops.FlashAttentionScore, "__init__", _build_attention)
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("mindspore."):
            for name in vars(module).keys() & _SHARED:
                setattr(module, name, _identity)


def note(mark: int, called_at: Source | None) -> None:
    if stream.callee is not None and cells.is_evaluation(stream.callee):
        return
    rate, made_at, has_lines = _switched_off[mark]
    if not has_lines:  # The compiler mixes them up for all functions but `ops.dropout`.
        called_at = _first_calls.setdefault(mark, called_at)
    recording.current().dropout(rate, made_at or (called_at and called_at._replace(callers=())))


def _mark(rate: float | None, made_at: Source | None, has_lines: bool = False) -> int:
    entry = rate or 0.0, made_at, has_lines
    if entry not in _switched_off:
        _switched_off.append(entry)
    return _switched_off.index(entry)


def _build(
    argument: str, value: float, initialize: Callable[..., None], *args: Any, **kwargs: Any
) -> None:
    signature = inspect.signature(initialize)
    call = signature.bind(*args, **kwargs)
    given = values.number(call.arguments.get(argument, signature.parameters[argument].default))
    call.arguments[argument] = value
    initialize(*call.args, **call.kwargs)
    if given is not None:
        has_lines = args[0].name == "Dropout" and call.arguments.get("Seed0") != _MINT_SEED
        args[0].add_prim_attr(MARK, _mark(abs(value - given), _line_in_constructor(), has_lines))


def _line_in_constructor() -> Source | None:
    """The running line, if it is building a cell."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_name != "construct":
        frame = frame.f_back
        if frame.f_code.co_name == "__init__" and isinstance(frame.f_locals.get("self"), nn.Cell):
            return sources.caller()
    return None


def _call(call: Callable[..., Any], primitive: Any, *args: Any, **kwargs: Any) -> Any:
    if MARK in primitive.attrs:
        note(primitive.attrs[MARK], sources.caller())
    return call(primitive, *args, **kwargs)


def _build_cell(initialize: Callable[..., None], cell: Any, *args: Any, **kwargs: Any) -> None:
    initialize(cell, *args, **kwargs)
    cell.porter_dropout = _mark(cells.dropout_rate(cell), sources.source_of(cell))


@at_compile_time
def _is_noted(mark: int) -> bool:
    note(mark, None)
    return True


def _note_calls(kind: Any, in_training: Callable[..., Any]) -> None:
    inner = kind.construct

    def construct(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self.training and hasattr(self, MARK) and _is_noted(self.porter_dropout):
            return in_training(self, *args, **kwargs)
        return inner(self, *args, **kwargs)

    patch(kind, "__init__", _build_cell)
    kind.construct = construct


def _first_argument(_cell: Any, *args: Any, **kwargs: Any) -> Any:
    return (args + tuple(kwargs.values()))[0]


def _unchanged(tensor: Any, *_: Any) -> Any:
    return tensor


def _build_attention(
    initialize: Callable[..., None], primitive: Any, *args: Any, **kwargs: Any
) -> None:
    """Its rate stays, as it has to agree with the mask that the script passes to each call."""
    initialize(primitive, *args, **kwargs)
    if primitive.keep_prob < 1:
        list_as_live(primitive.name)


def _identity(tensor: Any, rate: float, training: bool, *_: Any) -> Any:
    """Leaves a marked primitive in the graph, which shows the rate."""
    if training:
        return ops.depend(tensor, ops.Dropout(1.0 - rate, _MINT_SEED)(_ONE)[0])
    return tensor
