"""Dumps a Keras that has a `train_step`, by putting a tapped train function in place of its own.

Every step runs the one tapped graph, dumped or not. A second graph for the dumped steps would
restart the stateful random ops, and so change the training that it is meant to observe.
"""

from __future__ import annotations

import functools
import inspect
import threading
import types
from contextlib import nullcontext
from typing import Any, Callable

from ... import recording, targets
from ...lazy_modules import tf
from ...patching import replaced
from ...sources import caller
from ..tensorflow import autograph, tfdbg
from . import models, requirements, scaling, steps_per_execution, waiting
from .events import on_host, value_of
from .model_listener import ModelListener, TracedStep
from .versions import is_keras, is_keras_3
from .weights import InitialValues, Weights

#: The key of the tapped tensors among the logs of a step. It is sorted after any metric's name.
TAPPED = "~tapped"
# The key of a step's result that is not a dict.
_WHOLE = "~result"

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
    with replaced(_making, "model", model):
        function.remake(functools.partial(make, model, *args, **kwargs))
    return model.train_function


class TrainFunction:
    """Runs Keras's train function a step at a time, and takes the tapped tensors off its logs."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._traces: list[TracedStep] = []
        # A layer's own tf.function shows its calls to one trace only.
        self._calls: dict[int, tuple[int, Any]] = {}
        self._dumping = False
        self._initial: InitialValues | None = None
        self._compiled: Any = None
        self._train_step: Any = None

    def remake(self, make: Callable[[], Any]) -> None:
        """Have the model make its train function of the tapped step, unless it keeps the last."""
        model, step = self._model, self._tap_train_step()
        previous = self._compiled if model.train_function is self else model.train_function
        object.__setattr__(model, "train_function", previous)
        with replaced(model, "train_step", step), steps_per_execution.making_train_function(model):
            compiled = make() or model.train_function
        if compiled is not previous:
            self._compiled, self._train_step = compiled, step
        if compiled is self._compiled:
            object.__setattr__(model, "train_function", self)

    def __call__(self, iterator: Any) -> Any:
        return steps_per_execution.run_singly(self._model, self._step, iterator)

    def _step(self, iterator: Any) -> Any:
        model, record = self._model, recording.current()
        waiting.before_step(model)
        watched, keys = model in models.watched, models.keys_of(model)
        self._dumping = watched and record.wants_step(optimizers=keys)
        initial = InitialValues() if self._dumping and not models.has_trained(model) else None
        if initial:
            initial.read_model(model)
        scales = self._loss_scales()
        with replaced(model, "train_step", self._train_step), replaced(self, "_initial", initial):
            logs = (tfdbg.dumping()(self._compiled) if self._dumping else self._compiled)(iterator)
        logs, tapped = _split(logs)
        if self._dumping and tapped is None:
            record.fail(f"{type(model).__name__}'s train function does not return train_step's")
        if not watched:
            return logs
        final = models.final_weights(model)
        if record.settings.full and self._traces:
            final.read = functools.partial(self._traces[-1].last_weights, value_of)
        if any(map(scaling.was_skipped, scales, self._loss_scales())):
            record.course.skip_update()
        step = None
        if self._dumping:
            traced = self._traces[int(tapped["trace"])]
            before = initial.of(traced.weights) if initial else []
            step = traced.filled(tapped["tensors"], before, value_of)
        record.end_step(step, keys)
        return logs

    def _loss_scales(self) -> list[dict[str, Any]]:
        return [on_host(scaling.state_of(item)) for item in models.optimizers_of(self._model)]

    def _tap_train_step(self) -> Any:
        model = self._model
        declared = inspect.getattr_static(model, "train_step")
        if not hasattr(declared, "python_function"):
            # Under XLA, Keras 2 has AutoGraph convert it.
            convert = not is_keras_3(model) and bool(getattr(model, "_jit_compile", False))
            return self._tap(model.train_step, convert)
        # Tensors cannot leave a tf.function except as its results, so tap it from the inside.
        step = declared.python_function
        if "train_step" not in vars(model):
            step = types.MethodType(step, model)
        xla = "jit_compile" if hasattr(declared, "_jit_compile") else "experimental_compile"
        return tf.function(
            self._tap(step, convert=declared._autograph),
            input_signature=model.train_step.input_signature,
            **{xla: getattr(declared, f"_{xla}")},
        )

    def _tap(self, step: Callable[[Any], Any], convert: bool) -> Callable[[Any], Any]:
        def tapped(data: Any) -> Any:
            if tf.executing_eagerly() and not self._dumping and self._traces:
                return step(data)
            listener = ModelListener(self._model, Weights(self._calls), caller())
            data = listener.tap_batch(data)
            catching = self._initial.catching(self._model) if self._initial else nullcontext()
            with catching, listener.listening():
                logs = (autograph.converted(step) if convert else step)(data)
            traced, tensors = listener.finish()
            self._traces.append(traced)
            # A step is traced anew for new shapes, so each graph says which trace describes it.
            number = tf.constant(len(self._traces) - 1)
            logs = logs if isinstance(logs, dict) else {_WHOLE: logs}
            return {**logs, TAPPED: {"tensors": tensors, "trace": number}}

        vars(tapped)["autograph_info__"] = None  # AutoGraph is for the user's code, not for this
        return tapped


def _split(result: Any) -> tuple[Any, Any]:
    """What the script's step has returned, and what was added to that."""
    if not (isinstance(result, dict) and TAPPED in result):
        return result, None
    logs = {key: value for key, value in result.items() if key != TAPPED}
    return logs.get(_WHOLE, logs), result[TAPPED]
