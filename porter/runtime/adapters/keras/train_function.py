"""Dumps a Keras that has a `train_step`, by putting a tapped train function in place of its own.

Every step runs the one tapped graph, dumped or not. A second graph for the dumped steps would
restart the stateful random ops, and so change the training that it is meant to observe.
"""

from __future__ import annotations

import functools
import inspect
import types
from contextlib import nullcontext
from typing import Any, Callable

from ... import recording
from ...lazy_modules import tf
from ...patching import patch_once, replaced
from ...sources import caller
from ..tensorflow import autograph, tfdbg
from . import models, requirements, scaling, steps_per_execution
from .events import on_host, value_of
from .model_listener import ModelListener, TracedStep
from .versions import is_keras_3
from .weights import InitialValues, Weights


def attach(model: Any) -> None:
    # Hooking the class leaves nothing on the model for a save, a clone or a pickle to carry.
    patch_once(type(model), "make_train_function", _make_train_function)
    if not isinstance(getattr(model, "train_function", None), TrainFunction):
        model.train_function = None


def _make_train_function(make: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    if model not in models.watched:
        return make(model, *args, **kwargs)
    requirements.check_model(model)
    previous = model.train_function
    tapped = TrainFunction(model)
    making = steps_per_execution.making_train_function(model)
    models.watched.remove(model)  # its base classes may be hooked too
    try:
        with replaced(model, "train_step", tapped.train_step), making:
            made = make(model, *args, **kwargs)
    finally:
        models.watched.add(model)
    tapped.compiled = made or model.train_function
    if tapped.compiled is not previous:
        model.train_function = tapped
    return model.train_function


class TrainFunction:
    """Runs Keras's train function a step at a time, and takes the tapped tensors off its logs."""

    compiled: Callable[[Any], Any]

    def __init__(self, model: Any) -> None:
        self._model = model
        self._traces: list[TracedStep] = []
        # A layer's own tf.function shows its calls to one trace only.
        self._calls: dict[int, tuple[int, Any]] = {}
        self._dumping = False
        self._initial: InitialValues | None = None
        self.train_step = self._tap_train_step()

    def __call__(self, iterator: Any) -> Any:
        return steps_per_execution.run_singly(self._model, self._step, iterator)

    def _step(self, iterator: Any) -> Any:
        model, record = self._model, recording.current()
        watched, keys = model in models.watched, models.keys_of(model)
        self._dumping = watched and record.wants_step(optimizers=keys)
        initial = InitialValues() if self._dumping and not models.has_trained(model) else None
        if initial:
            initial.read_model(model)
        scales = self._loss_scales()
        with replaced(model, "train_step", self.train_step), replaced(self, "_initial", initial):
            result = (tfdbg.dumping()(self.compiled) if self._dumping else self.compiled)(iterator)
        if not (isinstance(result, dict) and "tapped" in result):
            record.fail(f"{type(model).__name__}'s train function does not return train_step's")
        if not watched:
            return result["logs"]
        final = models.final_weights(model)
        if record.settings.full and self._traces:
            final.read = functools.partial(self._traces[-1].last_weights, value_of)
        if any(map(scaling.was_skipped, scales, self._loss_scales())):
            record.course.skip_update()
        step = None
        if self._dumping:
            traced = self._traces[int(result["trace"])]
            before = initial.of(traced.weights) if initial else []
            step = traced.filled(result["tapped"], before, value_of)
        record.end_step(step, keys)
        return result["logs"]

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
        def tapped(data: Any) -> dict[str, Any]:
            if tf.executing_eagerly() and not self._dumping and self._traces:
                return {"logs": step(data), "tapped": []}
            listener = ModelListener(self._model, Weights(self._calls), caller())
            data = listener.tap_batch(data)
            catching = self._initial.catching(self._model) if self._initial else nullcontext()
            with catching, listener.listening():
                logs = (autograph.converted(step) if convert else step)(data)
            traced, tensors = listener.finish()
            self._traces.append(traced)
            # A step is traced anew for new shapes, so each graph says which trace describes it.
            number = tf.constant(len(self._traces) - 1)
            return {"logs": logs, "tapped": tensors, "trace": number}

        vars(tapped)["autograph_info__"] = None  # AutoGraph is for the user's code, not for this
        return tapped
