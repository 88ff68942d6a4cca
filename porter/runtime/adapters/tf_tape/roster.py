"""The optimizers of tape loops: those whose steps are dumped, and those that are waited for."""

from __future__ import annotations

import gc
import weakref
from typing import Any, Hashable, Iterable, Iterator

from ... import journal, recording, targets
from ...sources import Source, caller
from ..keras import models, optimizers
from ..keras.weights import variable_of
from ..tensorflow import internals
from ..tensorflow.frames import since_the_script

# These give a model an optimizer, whether or not it is going to train.
_BY_KERAS = {"compile", "compile_from_config", "load_model"}

#: The optimizers that the script has made itself, and that may step in their own right.
made: weakref.WeakKeyDictionary[Any, Source | None] = weakref.WeakKeyDictionary()
#: The base classes of optimizers that have been imported.
bases: set[type] = set()


def note_made(optimizer: Any) -> None:
    kinds = type(optimizer).__mro__
    running = (frame.f_code.co_name for frame in since_the_script())
    if internals.is_eager_mode() and _BY_KERAS.isdisjoint(running):
        # Horovod replaces an optimizer with one of a new subclass, which has the same name.
        replaced = [kind for kind in kinds[1:] if kind.__name__ == kinds[0].__name__]
        for other in [item for item in made if type(item) in replaced][-1:]:
            del made[other]
        made[optimizer] = caller(optimizer)
        journal.saw("an optimizer", optimizer)


def classes() -> Iterator[type]:
    """All classes of optimizers, and their mixins."""
    pending = list(bases)
    while pending:
        kind = pending.pop()
        pending += kind.__subclasses__()
        yield from kind.__mro__


class Roster:
    """The optimizers of one recording."""

    def __init__(self) -> None:
        self.lines: weakref.WeakKeyDictionary[Any, Source | None] = weakref.WeakKeyDictionary()
        """Each that is dumped, with a line for it in case its own is not known."""
        self.idle: weakref.WeakSet[Any] = weakref.WeakSet()
        """Those among them that have yet to step."""
        self._course = recording.current().course
        self._is_waiting = False

    @property
    def count(self) -> int:
        """How many may take a step from one forward pass."""
        return len({*self.lines, *made})

    def add(self, optimizer: Any, line: Source | None) -> None:
        if optimizer not in self.lines:
            self.lines[optimizer] = line
            self.idle.add(optimizer)
            key = models.key_of(optimizer)
            self._course.expect_optimizer(key, optimizers.line_of(optimizer) or line)
            weakref.finalize(optimizer, self._course.forget_optimizer, key).atexit = False

    def begin_waiting(self) -> None:
        """A loop trains, so the optimizers that the script has made may be going to step."""
        self._is_waiting = targets.all_training()
        self.add_made()

    def add_made(self) -> None:
        for optimizer, line in list(made.items()) if self._is_waiting else ():
            self.add(optimizer, line)

    def dismiss(self, optimizer: Any) -> None:
        """Wait no longer for one that is not going to step, or only as a part of another."""
        made.pop(optimizer, None)
        if optimizer in self.idle:
            self.idle.remove(optimizer)
            self._course.forget_optimizer(models.key_of(optimizer))

    def dismiss_unused(self, known: Iterable[Any], trained: set[Hashable]) -> None:
        """A model that is compiled to be evaluated or saved does not use its optimizer."""
        for model in known:
            optimizer = vars(model).get("optimizer")
            if optimizers.is_optimizer(optimizer) and optimizer in made:
                own = {id(variable_of(weight)) for weight in model.trainable_weights}
                if optimizer in self.idle and own and own <= trained:
                    self.dismiss(optimizer)
        record = recording.current()
        if self.idle and record.next_step == max(record.settings.steps):
            gc.collect()  # An optimizer that the script has dropped may be in a cycle.
