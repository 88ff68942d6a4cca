"""Has a train function that would run several steps in each call run them one at a time."""

from __future__ import annotations

import inspect
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Callable, ContextManager, Iterator

from ... import recording
from ...lazy_modules import tf
from ...patching import replaced
from ..tensorflow import internals
from .versions import is_keras_3


def run_singly(model: Any, step: Callable[[Any], Any], iterator: Any) -> Any:
    """Run the steps of one call. Gives the logs of the last."""
    count = _count(model, iterator)
    if count == 1:
        return step(iterator)
    recording.current().note("steps_per_execution was set: its steps ran one to a call.")
    with _single_steps(model):
        logs = step(iterator)
        with suppress(StopIteration) if is_keras_3(model) else nullcontext():
            for _ in range(count - 1):
                logs = step(iterator)
    return logs


def making_train_function(model: Any) -> ContextManager[None]:
    if is_keras_3(model):
        return _single_steps(model)
    # An older AutoGraph cannot bring a tensor of unknown batch size out of Keras 2's loop.
    placeholder = internals.module("autograph.operators.control_flow")._placeholder_value
    is_capable = "shape_invariant" in inspect.signature(placeholder).parameters
    return nullcontext() if is_capable or _count(model, None) == 1 else _single_steps(model)


def _count(model: Any, iterator: Any) -> int:
    if is_keras_3(model):
        iterators = tf.data.Iterator, tf.distribute.DistributedIterator
        return int(model.steps_per_execution) if isinstance(iterator, iterators) else 1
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
