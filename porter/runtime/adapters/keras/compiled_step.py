"""The train function that a model has made of a tapped step, and the ways to call it."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, Callable, ContextManager

from ... import recording
from ...lazy_modules import tf
from ...patching import replaced
from ..tensorflow import strategies
from . import steps_per_execution
from .pruning import Prunable
from .versions import is_keras, is_keras_3


class CompiledStep:
    """This class serves a function that is eager, or whose insides are not known."""

    def __init__(self, model: Any, function: Callable[[Any], Any]) -> None:
        self._model = model
        self._call = function
        self._graph: Prunable | None = None

    def run(self, iterator: Any, prune: bool) -> Any:
        """Run one step."""
        with self._pruning(prune):
            return self._call(iterator)

    def can_loop(self, prune: bool) -> bool:
        """Whether `run_loop` gives the same results as the steps do one at a time."""
        return False

    def run_loop(self, iterator: Any, prune: bool) -> Any:
        """Run the steps of `steps_per_execution` in one graph."""
        return self.run(iterator, prune)

    def counter(self) -> int:
        """It grows with each step of `run_loop`, which stops early when the data ends."""
        raise NotImplementedError

    def _pruning(self, prune: bool) -> ContextManager[None]:
        return replaced(self._graph, "is_pruned", prune) if self._graph else nullcontext()


class _Function(CompiledStep):
    """A `tf.function` of the iterator, as in Keras 2."""

    def __init__(self, model: Any, function: Any) -> None:
        super().__init__(model, function)
        self._is_known = is_keras(function) and not is_keras_3(model)
        self._call = self._graph = graph = Prunable(function, function)

        def train_function(iterator: Any) -> Any:
            for _ in tf.range(model._steps_per_execution):
                logs = graph.pruned(iterator)
            return logs

        self._loop = None if steps_per_execution.keeps_loop() else function._clone(train_function)

    def can_loop(self, prune: bool) -> bool:
        return self._is_known and (prune or self._loop is None)

    def run_loop(self, iterator: Any, prune: bool) -> Any:
        return self.run(iterator, prune) if self._loop is None else self._loop(iterator)

    def counter(self) -> int:
        return int(strategies.copy_of(self._model._train_counter, 0).numpy())


class _Closure(CompiledStep):
    """Keras 3 chooses in Python between a `tf.function` of one batch and a loop around that."""

    def __init__(self, model: Any, function: Any, step: Any, loop: Any) -> None:
        """`step` and `loop` are the cells of the closure that hold those two."""
        super().__init__(model, function)
        call = step.cell_contents
        self._graph = Prunable(call, call if _is_function(call) else call.__wrapped__)
        step.cell_contents = self._step
        self._loop = loop.cell_contents
        self._count = int(model.steps_per_execution)
        self._counter: Any = None

    def run(self, iterator: Any, prune: bool) -> Any:
        may_loop = self._count > 1 and not recording.current().settings.history
        if may_loop and self._counter is None and steps_per_execution.is_iterator(iterator):
            # The loop traces the step for any batch size, and single steps then share that trace.
            self._counter = tf.Variable(0, trainable=False, dtype=tf.int64)
            with replaced(self._model, "steps_per_execution", self._count), self._pruning(True):
                self._loop.get_concrete_function(iterator)
        return super().run(iterator, prune)

    def can_loop(self, prune: bool) -> bool:
        return prune and self._counter is not None

    def counter(self) -> int:
        return int(strategies.copy_of(self._counter, 0).numpy())

    def _step(self, data: Any) -> Any:
        assert self._graph
        if self._counter is not None and not tf.executing_eagerly():
            self._counter.assign_add(1)
        return self._graph(data)


def of(model: Any, function: Any) -> CompiledStep:
    if _is_function(function):
        return _Function(model, function)
    if is_keras(function) and getattr(function, "__closure__", None):
        cells = dict(zip(function.__code__.co_freevars, function.__closure__))
        step, loop = cells.get("one_step_on_data"), cells.get("multi_step_on_iterator")
        if step and loop and _is_function(loop.cell_contents):
            return _Closure(model, function, step, loop)
    return CompiledStep(model, function)


def _is_function(item: Any) -> bool:
    return hasattr(type(item), "get_concrete_function")
