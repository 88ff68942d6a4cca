"""Dumps a Keras that has a `train_step`, by putting a tapped train function in place of its own.

Every step runs the one tapped graph, dumped or not. A second graph for the dumped steps would
restart the stateful random ops, and so change the training that it is meant to observe.
"""

from __future__ import annotations

import inspect
import types
import weakref
from contextlib import nullcontext
from typing import Any, Callable

from ... import recording
from ...patching import replaced, wrap
from ..tensorflow import tfdbg
from . import models, scaling
from .plan import Plan
from .trace import Called, Trace
from .versions import Keras, keras_of
from .weights import InitialValues

_hooked_classes: weakref.WeakSet[type] = weakref.WeakSet()


def attach(model: Any) -> None:
    kind = type(model)
    if kind not in _hooked_classes:
        # Hooking the class leaves nothing on the model for a save, a clone or a pickle to carry.
        _hooked_classes.add(kind)
        kind.make_train_function = wrap(kind.make_train_function, _make_train_function)
    if not isinstance(getattr(model, "train_function", None), TrainFunction):
        model.train_function = None


def _make_train_function(make: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    if model not in models.watched:
        return make(model, *args, **kwargs)
    keras = keras_of(model)
    previous = model.train_function
    tapped = TrainFunction(keras, model)
    models.watched.remove(model)  # its base classes may be hooked too
    try:
        with replaced(model, "train_step", tapped.train_step), keras.making_train_function(model):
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

    def __init__(self, keras: Keras, model: Any) -> None:
        self._keras = keras
        self._model = model
        self._plans: list[Plan] = []
        self._called: Called = {}  # a layer's own tf.function shows its calls to one trace only
        self._dumping = False
        self._initial: InitialValues | None = None
        self.train_step = self._tap_train_step()

    def __call__(self, iterator: Any) -> Any:
        count = self._keras.steps_per_call(self._model, iterator)
        if count == 1:
            return self._step(iterator)
        recording.current().note("steps_per_execution was set: its steps ran one to a call.")
        with self._keras.single_steps(self._model):
            logs = self._step(iterator)
            for _ in range(count - 1):
                try:
                    logs = self._step(iterator)
                except self._keras.end_of_data:
                    break
        return logs

    def _step(self, iterator: Any) -> Any:
        model, record = self._model, recording.current()
        watched = model in models.watched
        keys = models.keys_of(model)
        self._dumping = watched and record.wants_step(optimizers=keys)
        initial = None
        if self._dumping and not models.has_trained(model):
            initial = InitialValues(self._keras, model)
        scales = self._loss_scales()
        with replaced(model, "train_step", self.train_step), replaced(self, "_initial", initial):
            result = (tfdbg.dumping()(self.compiled) if self._dumping else self.compiled)(iterator)
        if not (isinstance(result, dict) and "tapped" in result):
            record.fail(f"{type(model).__name__}'s train function does not return train_step's")
        if not watched:
            return result["logs"]
        progress = models.progress_of(model)
        if record.settings.full and self._plans:
            progress.follow(self._plans[-1], _value_of)
        if any(map(scaling.was_skipped, scales, self._loss_scales())):
            record.course.skip_update()
        if self._dumping:
            plan = self._plans[int(result["plan"])]
            for note in plan.notes:
                record.note(note)
            tapped = (
                {key: _value_of(part) for key, part in parts.items()} for parts in result["tapped"]
            )
            record.end_step(plan.tensors(tapped, initial.of if initial else None, _value_of), keys)
        else:
            record.end_step(optimizers=keys)
        return result["logs"]

    def _loss_scales(self) -> list[dict[str, Any]]:
        states = map(scaling.state_of, models.optimizers_of(self._model))
        return [{key: _value_of(part) for key, part in state.items()} for state in states]

    def _tap_train_step(self) -> Any:
        keras, model = self._keras, self._model
        step = model.train_step
        declared = inspect.getattr_static(model, "train_step")
        if not hasattr(declared, "python_function"):
            return self._tap(step, convert=keras.converts_train_step(model))
        # Tensors cannot leave a tf.function except as its results, so tap it from the inside.
        step = declared.python_function
        if "train_step" not in vars(model):
            step = types.MethodType(step, model)
        xla = "jit_compile" if hasattr(declared, "_jit_compile") else "experimental_compile"
        return keras.tf.function(
            self._tap(step, convert=declared._autograph),
            input_signature=model.train_step.input_signature,
            **{xla: getattr(declared, f"_{xla}")},
        )

    def _tap(self, step: Callable[[Any], Any], convert: bool) -> Callable[[Any], Any]:
        def tapped(data: Any) -> dict[str, Any]:
            eager = self._keras.tf.executing_eagerly()
            if eager and not self._dumping and self._plans:
                return {"logs": step(data), "tapped": []}
            trace = Trace(self._keras, self._model, data, self._called)
            with trace.listening(), self._initial.catching() if self._initial else nullcontext():
                logs = (self._keras.autograph(step) if convert else step)(data)
            plan, tensors = trace.finish()
            self._plans.append(plan)
            # A step is traced anew for new shapes, so each graph says which plan describes it.
            number = self._keras.tf.constant(len(self._plans) - 1)
            return {"logs": logs, "tapped": tensors, "plan": number}

        vars(tapped)["autograph_info__"] = None  # AutoGraph is for the user's code, not for this
        return tapped


def _value_of(tensor: Any) -> Any:
    return tensor.numpy() if hasattr(tensor, "numpy") else tensor
