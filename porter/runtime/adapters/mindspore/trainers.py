"""The optimizers and train cells whose steps are recorded, and which of them have trained.

They are held weakly, as a script may build one and drop it.
"""

from __future__ import annotations

import gc
import weakref
from functools import partial
from typing import Any, Iterable

from mindspore import Parameter

from ... import recording, targets
from ...arrays import Stored
from ...sources import source_of
from . import cells, optimizers, values
from .differentiated import Differentiated


class Trainers:
    def __init__(self) -> None:
        self.hooked: weakref.WeakSet[Any] = weakref.WeakSet()
        """Those that the script has named."""
        self._watched: weakref.WeakKeyDictionary[Any, None] = weakref.WeakKeyDictionary()
        self._record: recording.Recording | None = None
        self._trained: weakref.WeakSet[Any] = weakref.WeakSet()
        self._kept: dict[Any, None] = {}
        self._initial: dict[int, Stored] = {}

    def __contains__(self, cell: Any) -> bool:
        return cell in self._watched

    @property
    def optimizers(self) -> list[Any]:
        return list(filter(cells.is_optimizer, self._watched))

    def add(self, cell: Any) -> None:
        self._watched[cell] = None
        if cells.is_optimizer(cell):
            course, key = recording.current().course, cells.number(cell)
            course.expect_optimizer(key, source_of(cell))
            weakref.finalize(cell, course.forget_optimizer, key).atexit = False

    def remove(self, cell: Any) -> None:
        self._watched.pop(cell, None)
        recording.current().course.forget_optimizer(cells.number(cell))

    def leave_to_script(self, gradients: Differentiated) -> bool:
        """Whether no optimizer holds their weights, so that only the script can update those."""
        weights = gradients.parameters
        held = {id(weight) for optimizer in self.optimizers for weight in optimizer.parameters}
        is_free = targets.all_training() and held.isdisjoint(map(id, weights))
        return is_free and all(isinstance(it, Parameter) for it in weights)

    def follow_recording(self) -> None:
        """In a forked process or a pool's next task, everything is yet to train."""
        if self._record is not recording.current():
            self._record = recording.current()
            for held in (self._trained, self._kept, self._initial):
                held.clear()

    def keep_initial_weights(
        self, trainers: Iterable[Any] | None = None, again: bool = True
    ) -> None:
        """Copy the weights of these, or of all that are watched, unless they have trained."""
        chosen = self._watched if trainers is None else trainers
        untrained = [it for it in chosen if it not in self._trained]
        weights = {key: it for cell in untrained for key, it in cells.weights_of(cell).items()}
        for key in weights if again else weights.keys() - self._initial.keys():
            self._initial[key] = values.fetch(weights[key].variable)

    def has_trained(self, trainer: Any) -> bool:
        return trainer in self._trained

    def initial_weight(self, trainer: Any, key: int) -> Stored | None:
        return None if trainer in self._trained else self._initial.get(key)

    def keep_for_the_end(self, trainer: Any) -> None:
        if recording.current().settings.full and trainer not in self._kept:
            self._kept[trainer] = None
            recording.current().on_finish(self._last_weights)

    def mark_trained(self, trainer: Any) -> None:
        if trainer not in self._trained:
            holders = [it for it in self._watched if trainer in cells.optimizers_in(it)]
            self._trained.update((trainer, *holders))

    def release_initial_weights(self) -> None:
        if self._initial and all(it in self._trained for it in self._watched):
            self._initial.clear()

    def forget_unused(self, stepping: Any) -> None:
        """Wait no longer for an optimizer that was dropped, or that another has replaced."""
        if all(it in self._trained or it is stepping for it in self.optimizers):
            return
        cells.named_cells.cache_clear()
        gc.collect()
        train_cells = [it for it in self._watched if not cells.is_optimizer(it)]
        held = {it for cell in train_cells for it in cells.optimizers_in(cell)}
        active = [it for it in self.optimizers if it in self._trained or it is stepping]
        updated = {id(weight) for it in active for weight in it.parameters}
        for optimizer in set(self.optimizers).difference(active, held, self.hooked):
            if updated.issuperset(map(id, optimizer.parameters)):
                recording.current().course.forget_optimizer(cells.number(optimizer))

    def _last_weights(self) -> recording.LastWeights:
        weights = {key: it for cell in self._kept for key, it in cells.weights_of(cell).items()}
        updates = {
            key: op._replace(attributes=None)
            for trainer in self._kept
            for optimizer in cells.optimizers_in(trainer)
            for key, op in optimizers.updates(optimizer, optimizers.state_of(optimizer), 0)
        }
        for key, weight in weights.items():
            yield weight, partial(values.fetch, weight.variable), updates.get(key)


trainers = Trainers()
