"""The models that are being dumped, and what outlasts their train functions."""

from __future__ import annotations

import weakref
from typing import Any, Callable, Iterator

from ... import recording
from ...labels import Label
from ...sources import Source, caller
from . import optimizers
from .plan import Plan, Reader

watched: weakref.WeakSet[Any] = weakref.WeakSet()
_progress: weakref.WeakKeyDictionary[Any, Progress] = weakref.WeakKeyDictionary()
_compiled: weakref.WeakKeyDictionary[Any, Source | None] = weakref.WeakKeyDictionary()
_keys: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()


class Progress:
    """A model that has trained. It is kept for a full run, even if the script drops the model."""

    def __init__(self) -> None:
        self._source: tuple[Plan, Reader] | None = None
        self._kept: list[tuple[Label, Any]] = []

    def follow(self, plan: Plan, read: Reader) -> None:
        self._source = plan, read

    def settle(self) -> None:
        """Read the weights now, as they will be out of reach at exit."""
        if self._source:
            plan, read = self._source
            self._kept, self._source = list(plan.updated_weights(read)), None

    def last_weights(self) -> Iterator[tuple[Label, Any]]:
        self.settle()
        return iter(self._kept)


def on_compile(original: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    _compiled[model] = caller()
    result = original(model, *args, **kwargs)
    if model in watched:
        announce(model)
    return result


def compile_source(model: Any) -> Source | None:
    return _compiled.get(model)


def announce(model: Any) -> None:
    """A compiled model counts as one optimizer, however often it is compiled."""
    optimizer = getattr(model, "optimizer", None)
    if optimizers.is_optimizer(optimizer):
        source = optimizers.line_of(optimizer) or compile_source(model) or caller()
        recording.current().course.expect_optimizer(key_of(model), source)


def key_of(hooked: Any) -> object:
    """What a model's or an optimizer's steps are counted under, without keeping it alive."""
    return _keys.setdefault(hooked, object())


def optimizers_of(model: Any) -> list[Any]:
    return list(filter(optimizers.is_optimizer, vars(model).values()))


def keys_of(model: Any) -> list[object]:
    """The script may have hooked the model's optimizers as well."""
    held = (item for each in optimizers_of(model) for item in optimizers.chain(each))
    return [key_of(model), *map(key_of, held)]


def has_trained(model: Any) -> bool:
    return model in _progress


def progress_of(model: Any) -> Progress:
    """Count the model as trained."""
    if model not in _progress:
        _progress[model] = Progress()
        recording.current().on_finish(_progress[model].last_weights)
    return _progress[model]
