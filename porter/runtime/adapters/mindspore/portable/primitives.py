"""Random primitives that Python calls: the common ones are drawn on the host outside a step.

That covers `Parameter(ops.randn(...))` and noise that a loop feeds in. Within a step they stay
live, as they do in a graph, where no Python runs.
"""

from __future__ import annotations

import inspect
from typing import Any, Callable, Iterator

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from .... import recording, sources
from ....patching import patch, wrap
from ....portable.host_random import KeyedRng, fresh
from ..random_ops import is_random
from ..stream import stream


def intercept() -> None:
    calls = {kind: kind.__call__ for kind in _kinds(ops.Primitive) if is_random(kind.__name__)}
    for kind, call in calls.items():
        kind.__call__ = wrap(call, _call)
    if hasattr(Tensor, "bernoulli_"):  # it reaches its primitive in C++
        patch(Tensor, "bernoulli_", _bernoulli)


def list_as_live(op: str) -> None:
    recording.current().live_random_op(op, op, sources.caller())


def _bernoulli(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    list_as_live("InplaceBernoulli")
    return method(*args, **kwargs)


def _kinds(base: Any) -> Iterator[Any]:
    for kind in base.__subclasses__():
        if kind.__module__.startswith("mindspore."):
            yield kind
            yield from _kinds(kind)


def _call(call: Callable[..., Any], primitive: Any, *args: Any, **kwargs: Any) -> Any:
    op = type(primitive).__name__
    if op in _ON_HOST and not stream.is_open_here():
        arguments = inspect.signature(call).bind(primitive, *args, **kwargs)
        arguments.apply_defaults()
        return _ON_HOST[op](*arguments.args)
    list_as_live(op)
    return call(primitive, *args, **kwargs)


def _plain(value: Any) -> Any:
    return value.asnumpy() if isinstance(value, Tensor) else value


def _draws(kind: str, shape: Any) -> tuple[KeyedRng, list[int]]:
    shape = _plain(shape)
    sizes = [int(_plain(size)) for size in ([shape] if isinstance(shape, int) else shape)]
    return fresh("mindspore op", kind, sizes), sizes


def _draw(kind: str, shape: Any, dtype: Any, *parameters: Any) -> Any:
    draws, sizes = _draws(kind, shape)
    values = getattr(draws, kind)(sizes, *map(_plain, parameters))
    return Tensor(values, dtype or ms.float32)


def _integers(shape: Any, dtype: Any, low: Any, high: Any) -> Any:
    draws, sizes = _draws("integers", shape)
    values = draws.state.randint(_plain(low), _plain(high), sizes, np.int64)
    return Tensor(values, dtype or ms.int64)


def _permutation(length: Any, dtype: Any = None) -> Any:
    draws, (size,) = _draws("permutation", np.reshape(_plain(length), 1))
    return Tensor(draws.permutation(size), dtype or ms.int64)


def _of_shape(kind: str) -> Callable[..., Any]:
    return lambda _, shape, _seed, _offset, dtype, *__: _draw(kind, shape, dtype)


def _like(kind: str) -> Callable[..., Any]:
    return lambda _, x, _seed, _offset, dtype, *__: _draw(kind, x.shape, dtype or x.dtype)


def _in_place(kind: str) -> Callable[..., Any]:
    return lambda _, x, first, second, *__: x.copy_(_draw(kind, x.shape, x.dtype, first, second))


# Each takes the primitive and the arguments of its call.
_ON_HOST: dict[str, Callable[..., Any]] = {
    "StandardNormal": lambda _, shape: _draw("normal", shape, None),
    "UniformReal": lambda _, shape: _draw("uniform", shape, None),
    "TruncatedNormal": lambda op, shape: _draw("truncated_normal", shape, op.dtype),
    "UniformInt": lambda _, shape, low, high: _integers(shape, ms.int32, low, high),
    "RandpermV2": lambda op, length: _permutation(length, op.init_attrs["dtype"]),
    "RandomShuffle": lambda _, x: x[_permutation(len(x))],
    "Randn": _of_shape("normal"),
    "RandExt": _of_shape("uniform"),
    "RandnLike": _like("normal"),
    "RandLikeExt": _like("uniform"),
    "InplaceNormal": _in_place("normal"),
    "InplaceUniform": _in_place("uniform"),
    "NormalFloatFloat": lambda _, mean, std, shape, *__: _draw("normal", shape, None, mean, std),
    "RandInt": lambda _, low, high, shape, _seed, _offset, dtype, *__: _integers(
        shape, dtype, low, high
    ),
    "RandpermExt": lambda _, length, _seed, _offset, dtype: _permutation(length, dtype),
}
