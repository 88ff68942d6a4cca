"""The models that are being dumped: their optimizers, their epochs and their last weights."""

from __future__ import annotations

import math
import threading
import weakref
from typing import Any, Callable

from ... import recording, targets
from ...recording import LastWeights
from ...sources import Source, caller
from . import optimizers

watched: weakref.WeakSet[Any] = weakref.WeakSet()
#: Held through each step: threads that train side by side take turns.
stepping = threading.RLock()
_trained: weakref.WeakKeyDictionary[Any, list[FinalWeights]] = weakref.WeakKeyDictionary()
_compiled: weakref.WeakKeyDictionary[Any, Source | None] = weakref.WeakKeyDictionary()
_keys: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()


class FinalWeights:
    """Those of a model that has trained. A full run keeps them, even if the script drops it."""

    read: Callable[[], LastWeights] = list

    def __init__(self) -> None:
        self.recording = recording.current()

    def settle(self) -> LastWeights:
        """Read them now, and keep these values."""
        values = list(self.read())
        self.read = values.copy
        return values


def on_compile(original: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    _compiled[model] = caller()
    result = original(model, *args, **kwargs)
    if model in watched and not targets.all_training():
        announce(model)
    return result


def on_epoch_begin(
    begin: Callable[..., Any], callbacks: Any, epoch: int, *args: Any, **kwargs: Any
) -> Any:
    """Note an epoch of `fit`, and the number of steps that it plans."""
    if getattr(callbacks, "model", None) in watched:
        course, given = recording.current().course, getattr(callbacks, "params", None) or {}
        course.begin_epoch()
        steps = given.get("steps")
        if not steps and given.get("samples") and given.get("batch_size"):
            steps = math.ceil(given["samples"] / given["batch_size"])
        if steps and steps > 0 and given.get("epochs"):
            course.plan((given["epochs"] - epoch) * steps)
    return begin(callbacks, epoch, *args, **kwargs)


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


def has_ever_trained(model: Any) -> bool:
    return model in _trained


def has_trained(model: Any) -> bool:
    """In this recording. Each task of a process pool has its own."""
    return model in _trained and _trained[model][0].recording is recording.current()


def final_weights(model: Any, replicas: int = 1) -> list[FinalWeights]:
    """Count the model as trained. Gives those of each local replica."""
    if not has_trained(model):
        _trained[model] = [FinalWeights() for _ in range(replicas)]
        for replica, final in enumerate(_trained[model]):
            final.recording.on_finish(final.settle, replica=replica)
    return _trained[model]
