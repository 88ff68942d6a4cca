"""Dumps a Keras that has a `train_step`, by putting a tapped train function in place of its own.

A step that is not dumped runs with fewer tapped results, unless its graph has a stateful random
op. A second graph would restart that op, and so change the training that it is meant to observe.
"""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable

from ... import recording, targets
from ...history.summary import Summary
from ...lazy_modules import tf
from ...patching import replaced
from ...step import Step
from ..tensorflow import strategies, tfdbg
from ..tensorflow.history import eager
from ..tensorflow.tracing import hooks
from . import compiled_step, models, pruning, requirements, scaling, steps_per_execution, waiting
from .events import on_host, value_of
from .history import EventHistory
from .tapped_step import StepTapper, split
from .versions import is_keras
from .weights import InitialValues

_making = threading.local()


def attach(model: Any) -> None:
    """Drop a train function that was made before. With no hook, one of the script's own stays."""
    function = getattr(model, "train_function", None)
    if is_keras(function) or not (isinstance(function, TrainFunction) or targets.all_training()):
        model.train_function = None


def on_make(make: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    """Goes around `make_train_function`. Where a subclass has one too, the outermost counts."""
    if model not in models.watched or getattr(_making, "model", None) is model:
        return make(model, *args, **kwargs)
    function = model.train_function
    if not isinstance(function, TrainFunction):
        requirements.check_model(model)
        function = TrainFunction(model)
    with models.stepping, replaced(_making, "model", model):
        function.remake(functools.partial(make, model, *args, **kwargs))
    return model.train_function


class TrainFunction:
    """Runs Keras's train function, counts its steps, and takes the tapped tensors off its logs."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._tapper = StepTapper(model)
        self._train_step: Any = None
        self._made: Any = None
        """What the model's own `make_train_function` gave."""
        self._compiled = compiled_step.of(model, None)
        self._has_random_state = False
        self._history = EventHistory()

    def remake(self, make: Callable[[], Any]) -> None:
        """Have the model make its train function of the tapped step, unless it keeps the last."""
        model, step = self._model, self._tapper.train_step()
        previous = self._made if model.train_function is self else model.train_function
        object.__setattr__(model, "train_function", previous)
        with replaced(model, "train_step", step), steps_per_execution.making_train_function(model):
            made = make() or model.train_function
        if made is not previous:
            function = made if is_keras(made) else self._tapper.train_function(made)
            self._compiled = compiled_step.of(model, function)
            self._made, self._train_step = made, step
        if made is self._made:
            object.__setattr__(model, "train_function", self)

    def __call__(self, iterator: Any) -> Any:
        with models.stepping, replaced(self._model, "train_step", self._train_step):
            count = steps_per_execution.count_of(self._model, iterator)
            if count == 1:
                return self._step(iterator)
            if self._may_loop(count):
                return self._loop(iterator)
            return steps_per_execution.run_singly(self._model, self._step, iterator, count)

    def _step(self, iterator: Any) -> Any:
        model, record = self._model, recording.current()
        if model not in models.watched:
            return split(self._compiled.run(iterator, self._may_prune()))[0]
        waiting.before_step(model)
        is_first, keys = not models.has_trained(model), models.keys_of(model)
        if is_first:
            strategies.announce(model.distribute_strategy)
        scales, steps, initial = self._loss_scales(), None, []
        if record.wants_step(optimizers=keys):
            initial = list(map(InitialValues, self._replicas())) if is_first else []
            logs, tapped, steps = self._dump(iterator, initial)
        else:
            logs, tapped = split(self._compiled.run(iterator, self._may_prune()))
        if is_first or record.settings.full:
            self._note_weights()
        if any(scales) and any(map(scaling.was_skipped, scales, self._loss_scales())):
            record.course.skip_update()
        record.end_step(steps, keys, functools.partial(self._summarize, tapped, initial))
        return logs

    def _summarize(self, tapped: Any, initial: list[InitialValues]) -> list[Summary]:
        summaries = []
        for replica, (traced, tensors) in enumerate(self._tapper.runs_in(tapped)):
            before = initial[replica].of(traced.weights) if initial else []
            after = [(it, eager.read(it.variable, replica)) for it in traced.weights]
            events = list(zip(traced.events, tensors))
            summaries.append(self._history.summarize(replica, events, before, after))
        return summaries

    def _dump(self, iterator: Any, initial: list[InitialValues]) -> tuple[Any, Any, list[Step]]:
        """Gives the logs, what was tapped, and the step of each replica."""
        model, tapper = self._model, self._tapper
        for values in initial:
            values.read_model(model)
        run = tfdbg.dumping()(self._compiled.run)
        dumping = replaced(tapper, "is_dumping", True)
        with dumping, replaced(tapper, "initial", initial), hooks.reading_state() as state:
            logs, tapped = split(run(iterator, prune=False))
        if tapped is None:
            name = type(model).__name__
            recording.current().fail(f"{name}'s train function does not return train_step's")
        steps = []
        for replica, (traced, tensors) in enumerate(tapper.runs_in(tapped)):
            before = initial[replica].of(traced.weights) if initial else []
            steps.append(traced.filled(tensors, before, functools.partial(_read, replica)))
        steps[0].trace = tapper.capture(tapped, state)
        return logs, tapped, steps

    def _may_prune(self) -> bool:
        graphs = self._tapper.new_graphs
        while graphs:
            graph = graphs.pop()
            self._has_random_state = self._has_random_state or pruning.has_random_state(graph)
        # Huawei's dumper counts the steps of each graph.
        is_one_graph = self._has_random_state or recording.current().settings.backend == "ascend"
        return bool(self._tapper.traces) and not (is_one_graph or tf.config.functions_run_eagerly())

    def _may_loop(self, count: int) -> bool:
        model, record = self._model, recording.current()
        keys = models.keys_of(model)
        is_wanted = any(record.wants_step(ahead, keys) for ahead in range(count))
        # A loss scaler's skipped updates show only between steps, and so does a history's row.
        if (
            is_wanted
            or record.settings.history
            or not models.has_trained(model)
            or any(self._loss_scales())
        ):
            return False
        return record.settings.backend != "ascend" and self._compiled.can_loop(self._may_prune())

    def _loop(self, iterator: Any) -> Any:
        model, before = self._model, self._compiled.counter()
        try:
            return split(self._compiled.run_loop(iterator, self._may_prune()))[0]
        finally:
            keys = models.keys_of(model)
            for _ in range(self._compiled.counter() - before if model in models.watched else 0):
                waiting.before_step(model)
                recording.current().end_step(None, keys)

    def _note_weights(self) -> None:
        finals = models.final_weights(self._model, len(self._replicas()))
        if self._tapper.traces and recording.current().settings.full:
            for replica, final in enumerate(finals):
                read = functools.partial(_read, replica)
                final.read = functools.partial(self._tapper.traces[-1].last_weights, read)

    def _replicas(self) -> range:
        return range(strategies.local_count(self._model.distribute_strategy))

    def _loss_scales(self) -> list[dict[str, Any]]:
        return [on_host(scaling.state_of(item)) for item in models.optimizers_of(self._model)]


def _read(replica: int, variable: Any) -> Any:
    return value_of(strategies.copy_of(variable, replica).read_value())
