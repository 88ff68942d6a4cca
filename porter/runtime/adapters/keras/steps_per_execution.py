"""Has a train function that would run several steps in each call run them one at a time."""

from __future__ import annotations

import functools
import inspect
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Callable, ContextManager, Iterator

from ... import recording
from ...lazy_modules import tf
from ...patching import replaced
from ..tensorflow import internals
from .versions import is_keras_3


def run_singly(model: Any, step: Callable[[Any], Any], iterator: Any, count: int) -> Any:
    """Run the steps of one call. Gives the logs of the last."""
    record = recording.current()
    steps = "steps" if record.settings.history else "dumped steps"
    record.note(f"steps_per_execution was set: the {steps} ran one to a call.")
    with _single_steps(model):
        logs = step(iterator)
        with suppress(StopIteration) if is_keras_3(model) else nullcontext():
            for _ in range(count - 1):
                logs = step(iterator)
    return logs


def making_train_function(model: Any) -> ContextManager[None]:
    is_kept = not is_keras_3(model) and (keeps_loop() or count_of(model, None) == 1)
    return nullcontext() if is_kept else _single_steps(model)


@functools.lru_cache(maxsize=None)
def keeps_loop() -> bool:
    """An older AutoGraph cannot bring a tensor of unknown batch size out of Keras 2's loop."""
    placeholder = internals.module("autograph.operators.control_flow")._placeholder_value
    return "shape_invariant" in inspect.signature(placeholder).parameters


def is_iterator(data: Any) -> bool:
    """Keras 3's `train_on_batch` gives a generator instead."""
    return isinstance(data, (tf.data.Iterator, tf.distribute.DistributedIterator))


def count_of(model: Any, iterator: Any) -> int:
    """The number of steps that the next call is to run."""
    if is_keras_3(model):
        count = int(model.steps_per_execution)
        return count if count == 1 or is_iterator(iterator) else 1
    return 1 if model._steps_per_execution is None else int(model._steps_per_execution.numpy())


@contextmanager
def _single_steps(model: Any) -> Iterator[None]:
    if is_keras_3(model):
        with replaced(model, "steps_per_execution", 1):
            yield
        return
    # The compiled loop is kept, and with it the state of its random ops.
    steps = model._steps_per_execution.numpy()
    model._steps_per_execution.assign(1)
    try:
        yield
    finally:
        model._steps_per_execution.assign(steps)
