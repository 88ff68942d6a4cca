"""Records what random primitives and collectives give, in Python and in graphs."""

from __future__ import annotations

import sys
from typing import Any, Callable, Hashable, Iterator

import mindspore as ms
from mindspore import nn, ops

from ....patching import wrap
from .. import cells
from ..channel import Detail, Graphs
from ..device import parser
from ..stream import stream
from ..trainers import trainers
from . import draws, probes
from .tracing import tensors_in, tracing


@ms.jit_class
class _Reporting:
    """The compiler is given this in the place of a primitive."""

    def __init__(self, primitive: Any) -> None:
        self.held = (primitive,)  # It looks into a tuple without asking `resolve_symbol`.
        self.name = primitive.name
        self.is_collective = draws.is_collective(primitive.name)

    def __call__(self, *args: Any) -> Any:
        return probes.given(self.name, self.is_collective, args, self.held[0](*args))

    def add_prim_attr(self, name: str, value: Any) -> _Reporting:
        self.held[0].add_prim_attr(name, value)
        return self


_stand_ins: dict[Hashable, Any] = {}
"""They are kept alive, as the compiler knows an object by its address."""


def intercept() -> None:
    calls = {it: it.__call__ for it in kinds_of(ops.Primitive) if draws.is_given(it.__name__)}
    for kind, call in calls.items():
        kind.__call__ = wrap(call, _call)
    module = sys.modules[parser().__module__]
    for name in ("resolve_symbol", "create_instance"):
        replacement = wrap(getattr(module, name), _resolve)
        for holder in (module, sys.modules[module.__name__.rpartition(".")[0]]):
            setattr(holder, name, replacement)


def kinds_of(base: Any) -> Iterator[Any]:
    for kind in base.__subclasses__():
        yield kind
        yield from kinds_of(kind)


def _call(call: Callable[..., Any], primitive: Any, *args: Any, **kwargs: Any) -> Any:
    result = call(primitive, *args, **kwargs)
    if stream.is_open_here() and tracing.current():
        tracing.note_given(*draws.described(primitive.name, tensors_in(args), tensors_in(result)))
    return result


def _resolve(find: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    found = find(*args, **kwargs)
    if Graphs.detail is not Detail.TRACE:
        return found
    [holder, *_] = getattr(args[0], "dicts", None) or [None]  # of the namespace
    if _gives_weight_gradients(found) and isinstance(holder, nn.Cell) and holder in trainers:
        return _kept(
            (id(found), id(holder)), lambda: _reporting_gradients(found, cells.number(holder))
        )
    if not (isinstance(found, ops.Primitive) and draws.is_given(found.name)):
        return found
    if isinstance(holder, nn.DistributedGradReducer):
        return found  # That cell is one collective.
    return _kept(id(found), lambda: _Reporting(found))


def _kept(key: Hashable, make: Callable[[], Any]) -> Any:
    if key not in _stand_ins:
        _stand_ins[key] = make()
    return _stand_ins[key]


def _gives_weight_gradients(found: Any) -> bool:
    return isinstance(found, ops.GradOperation) and found.get_by_list and not found.get_all


def _reporting_gradients(op: Any, train_cell: int) -> Callable[..., Any]:
    def reporting(function: Any, weights: Any, *args: Any, **kwargs: Any) -> Any:
        gradients = op(function, weights)(*args, **kwargs)  # The compiler needs both calls here.
        return probes.weight_gradients(train_cell, gradients)

    def make(function: Any, weights: Any) -> Any:
        return ops.partial(reporting, function, weights)

    return make
