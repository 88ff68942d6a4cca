"""Where a pass over the data begins, and how many steps the script has asked for."""

from __future__ import annotations

import threading
import weakref
from typing import Any, Callable

from mindspore.dataset.engine.iterators import Iterator
from mindspore.train.callback._callback import CallbackManager

from ... import recording
from ...patching import patch
from . import threads


class EpochCounter(threading.local):
    """A pass counts only if a step follows its first batch, which leaves out evaluation.

    Each thread has its own count, as one that reads ahead does not show where the training is.
    """

    def __init__(self) -> None:
        self._under_way: weakref.WeakSet[Any] = weakref.WeakSet()
        self._beginning: int | None = None
        """The `id` of the iterator or `Model` run that has begun a pass since the last step."""
        self._planned: int | None = None

    def follow(self) -> None:
        patch(Iterator, "__next__", self._next)
        patch(CallbackManager, "on_train_begin", self._begin_training)
        patch(CallbackManager, "on_train_epoch_begin", self._begin_epoch)
        patch(CallbackManager, "on_train_end", self._end_training)

    def before_step(self) -> None:
        course = recording.current().course
        if self._beginning is not None:
            course.begin_epoch()
        if self._planned is not None:
            course.plan(self._planned)
        self._beginning = self._planned = None

    def _next(self, advance: Callable[..., Any], iterator: Any) -> Any:
        if threads.feeds_pipeline():
            return advance(iterator)
        try:
            batch = advance(iterator)
        except StopIteration:
            self._under_way.discard(iterator)
            self._beginning = None
            raise
        if iterator not in self._under_way:
            self._under_way.add(iterator)
            self._beginning = id(iterator)
        elif self._beginning != id(iterator):
            self._beginning = None
        return batch

    def _begin_training(self, tell: Callable[..., Any], callbacks: Any, context: Any) -> Any:
        run = context.original_args()
        if run.get("train_dataset") is not None and run.get("epoch_num"):
            size = _sink_size(run) or run.train_dataset.get_dataset_size()
            self._planned = run.epoch_num * size if size > 0 else None
        return tell(callbacks, context)

    def _begin_epoch(self, tell: Callable[..., Any], callbacks: Any, context: Any) -> Any:
        """In sink mode no iterator runs in Python."""
        run = context.original_args()
        is_whole = run.get("train_dataset") is not None and (
            _sink_size(run) in (None, run.train_dataset.get_dataset_size())
        )
        if run.get("dataset_sink_mode") and is_whole:
            self._beginning = id(run)
        return tell(callbacks, context)

    def _end_training(self, tell: Callable[..., Any], callbacks: Any, context: Any) -> Any:
        self._beginning = self._planned = None  # in case that model was not hooked
        return tell(callbacks, context)


def _sink_size(run: Any) -> int | None:
    """The steps in one of `Model`'s epochs, where the script has made that differ from a pass."""
    size: int = run.get("sink_size", -1)
    return size if run.get("dataset_sink_mode") and size > 0 else None


epochs = EpochCounter()
