"""The models that are being dumped, and what outlasts their train functions."""

from __future__ import annotations

import weakref
from typing import Any, Iterator

from .. import recording
from ..labels import Label
from .plan import Plan, Reader

watched: weakref.WeakSet[Any] = weakref.WeakSet()
_progress: weakref.WeakKeyDictionary[Any, Progress] = weakref.WeakKeyDictionary()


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


def has_trained(model: Any) -> bool:
    return model in _progress


def progress_of(model: Any) -> Progress:
    """Count the model as trained."""
    if model not in _progress:
        _progress[model] = Progress()
        recording.on_finish(_progress[model].last_weights)
    return _progress[model]
