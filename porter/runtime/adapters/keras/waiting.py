"""The models that a run with no hook waits for, such as the generator of a GAN.

Scripts also compile models that never train. A run waits for one only while the script holds it,
and only if it would train a weight that no other model has trained.
"""

from __future__ import annotations

import gc
import weakref
from typing import Any

from ... import recording, targets
from ...settings import OPTIMIZER_WAIT
from . import models

# Garbage is collected at fixed steps, so that two runs stop waiting at the same one.
REVIEW_INTERVAL = 100

#: The ids of the weights that each model was compiled to train. None for one that was not built.
_trainable: weakref.WeakKeyDictionary[Any, set[int] | None] = weakref.WeakKeyDictionary()
_awaited: set[object] = set()


def note_compiled(model: Any) -> None:
    _trainable[model] = _trainable_now(model) if model.built else None


def before_step(model: Any) -> None:
    record, is_first = recording.current(), not models.has_trained(model)
    if not targets.all_training():
        return
    overtime = record.next_step - max(record.settings.steps)
    may_wait = record.settings.every_optimizer and record.next_step < OPTIMIZER_WAIT
    if may_wait and overtime >= 0 and (is_first or overtime % REVIEW_INTERVAL == 0):
        _review(model)
    if is_first:
        models.announce(model)


def _review(stepping: Any) -> None:
    if _yet_to_train(stepping):
        gc.collect()  # A model is part of reference cycles.
    due = {models.key_of(model): model for model in _yet_to_train(stepping)}
    for key in _awaited - due.keys():
        recording.current().course.forget_optimizer(key)
    _awaited.clear()
    _awaited.update(due)
    for model in due.values():
        models.announce(model)


def _yet_to_train(stepping: Any) -> list[Any]:
    trained: set[int] = set()
    others = []
    for model, weights in list(_trainable.items()):
        if model is not stepping and not models.has_ever_trained(model):
            others.append((model, weights))
        elif model.built:
            trained |= _trainable_now(model) if weights is None else weights
    return [model for model, weights in others if weights is None or weights - trained]


def _trainable_now(model: Any) -> set[int]:
    return set(map(id, model.trainable_weights))
