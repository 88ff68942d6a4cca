"""The settings under which MindSpore casts an op's inputs by itself: `to_float`, and `amp`."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Callable, Iterator, NamedTuple

from mindspore.train import amp

from ....patching import patch
from ....replay.trace import Value
from .. import device

_TYPES = {"FP16": "float16", "FP32": "float32", "BF16": "bfloat16"}


class Casting(NamedTuple):
    enter: Callable[[], Any]
    leave: Callable[[], Any]
    dtype: str | None
    """That of all float inputs, if they get the same."""

    @contextmanager
    def entered(self) -> Iterator[None]:
        self.enter()
        try:
            yield
        finally:
            self.leave()

    def spelled(self, name: str, value: Value) -> str:
        is_cast = self.dtype and value.is_float and value.dtype != self.dtype
        return f"{name}.astype(ms.{self.dtype})" if is_cast else name


_of_cells: list[Casting] = []
_of_amp: list[Casting] = []


def contexts() -> list[Casting]:
    return [*_of_amp[-1:], *_of_cells[-1:]]


def follow() -> None:
    patch(type(device.compiler_api._pynative_executor), "set_mixed_precision_type", _set_type)
    if hasattr(amp, "push_amp_strategy"):
        patch(amp, "push_amp_strategy", _push)
        patch(amp, "pop_amp_strategy", _pop)


def _set_type(set_type: Callable[..., Any], executor: Any, kind: Any, is_push: bool = True) -> Any:
    if is_push:
        enter, leave = (lambda: set_type(executor, kind)), (lambda: set_type(executor, kind, False))
        _of_cells.append(Casting(enter, leave, _TYPES.get(kind.name)))
    else:
        del _of_cells[-1:]
    return set_type(executor, kind, is_push)


def _push(push: Callable[..., Any], *args: Any) -> Any:
    _of_amp.append(Casting(lambda: push(*args), amp.pop_amp_strategy.__wrapped__, None))
    return push(*args)


def _pop(pop: Callable[..., Any]) -> Any:
    del _of_amp[-1:]
    return pop()
