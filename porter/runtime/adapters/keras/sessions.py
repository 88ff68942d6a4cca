"""Dumps a Keras that trains in a session, as on TensorFlow 1.15.

A dumped step fetches more tensors in the same run of the same graph. No op is added, which would
shift the seeds of the random ops made after it, and the other steps run as they always did.
"""

from __future__ import annotations

import copy
import functools
import importlib
import sys
import weakref
from contextlib import nullcontext
from typing import Any, Callable, Iterable

from ... import recording
from ...patching import replaced, wrap
from ...sources import Source
from ..tensorflow import tfdbg
from ..tensorflow.graph import ops as graph_ops
from . import calls, history, models, optimizers, scaling
from .trace import Trace
from .versions import Keras, keras_of

_gradients: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()
_rates: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()
_steps: weakref.WeakKeyDictionary[Any, TappedStep] = weakref.WeakKeyDictionary()
_hooked_classes: weakref.WeakSet[type] = weakref.WeakSet()


def follow_models(base: Any) -> None:
    """Note the gradients of every train function: `load_model` makes one before any hook."""
    if "_make_train_function" in vars(base):
        base._make_train_function = wrap(base._make_train_function, _make_train_function)


def attach(model: Any) -> None:
    function = getattr(model, "train_function", None)
    if function is not None and type(function) not in _hooked_classes:
        # `fit` takes the function off the model before its callbacks begin, so hook the class.
        kind = type(function)
        _hooked_classes.add(kind)
        kind.__call__ = wrap(kind.__call__, _run)


def _make_train_function(make: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    found = []

    def note(derive: Callable[..., Any], target: Any, sources: Any, *rest: Any, **more: Any) -> Any:
        gradients = derive(target, sources, *rest, **more)
        found.append((target, sources, gradients))
        return gradients

    module: Any = importlib.import_module("tensorflow.python.ops.gradients_util")
    helper = functools.partial(note, module._GradientsHelper)
    optimizer = getattr(model, "optimizer", None)
    scheduling: Any = optimizers.scheduled_rates(optimizer) if optimizer else nullcontext()
    with replaced(module, "_GradientsHelper", helper), scheduling as rates:
        result = make(model, *args, **kwargs)
    if found:
        _gradients[model.train_function], _rates[model.train_function] = found, rates
    if model in models.watched:
        attach(model)
    return result


def _run(run: Callable[[Any, Any], Any], function: Any, inputs: Any) -> Any:
    for model in models.watched:
        if getattr(model, "train_function", None) is function:
            if function not in _steps:
                _steps[function] = TappedStep(keras_of(model), model, function)
            return _steps[function].run(run, model, function, inputs)
    return run(function, inputs)


class TappedStep:
    def __init__(self, keras: Keras, model: Any, function: Any) -> None:
        self._tf = keras.tf
        self._get_session = sys.modules[type(function).__module__].get_session
        self._session: Any = None
        self._twin: Any = None
        trace = GraphTrace(keras, model)
        trace.replay(_gradients.get(function, []))
        self._plan, tapped = trace.finish()
        self._tapped = tapped[: len(self._plan.labels)]
        self._rates = _rates.get(function, [])

    def run(self, run: Callable[[Any, Any], Any], model: Any, function: Any, inputs: Any) -> Any:
        record, keys = recording.current(), models.keys_of(model)
        dumping, first = record.wants_step(optimizers=keys), not models.has_trained(model)
        progress, scale = models.progress_of(model), scaling.state_of(model.optimizer)
        if dumping or scale or record.settings.full:
            self._join_session(progress)
        before = scale and self._session.run(scale)
        if dumping:
            result, tensors = self._dump(run, model, function, inputs, first)
        else:
            result, tensors = run(function, inputs), ()
        if scale and scaling.was_skipped(before, self._session.run(scale)):
            record.course.skip_update()
        record.end_step(tensors, keys)
        return result

    def _dump(
        self, run: Callable[[Any, Any], Any], model: Any, function: Any, inputs: Any, first: bool
    ) -> tuple[Any, recording.Tensors]:
        variables = [weight.variable for weight in self._plan.weights]
        initial = dict(zip(map(id, variables), self._session.run(variables))) if first else {}
        settings = self._settings_of(model.optimizer)
        result, values = self._run_tapped(tfdbg.dumping()(run), function, inputs)
        for note in self._plan.notes:
            recording.current().note(note)
        tapped = [{key: values[part.name] for key, part in parts.items()} for parts in self._tapped]
        parts = iter([*tapped, settings])
        return result, self._plan.tensors(parts, lambda v: initial.get(id(v)), self._session.run)

    def _settings_of(self, optimizer: Any) -> dict[str, Any]:
        """The values that the next step will use, as far as they can be read without it."""
        given = optimizers.settings_of(optimizer)
        given.update(("learning_rate", rate) for rate in self._rates)
        given["iterations"] = optimizers.iterations_of(optimizer)
        known = {key: item for key, item in given.items() if optimizers.is_number(item)}
        numbers = {key: item for key, item in known.items() if not hasattr(item, "graph")}
        tensors = {key: item for key, item in known.items() if key not in numbers}
        readable = {key: item for key, item in tensors.items() if _is_readable(item)}
        return {**numbers, **self._session.run(readable)}

    def _join_session(self, progress: models.Progress) -> None:
        session = self._get_session()
        progress.follow(self._plan, session.run)
        if session is self._session:
            return
        self._session = session
        record = recording.current()
        for kind in ("intra_op", "inter_op"):
            count = getattr(session._config, f"{kind}_parallelism_threads", 0)
            if count:
                record.threads[kind] = count
        if record.settings.full:

            def close(original: Callable[[], None]) -> None:
                progress.settle()
                original()

            session.close = wrap(session.close, close)

    def _run_tapped(
        self, run: Callable[[Any, Any], Any], function: Any, inputs: Any
    ) -> tuple[Any, dict[str, Any]]:
        """The step's usual result, and the values of the tapped tensors by their names."""
        import numpy as np

        fetches = {part.name: part for parts in self._tapped for part in parts.values()}
        values = {}
        given = self._tf.nest.flatten(inputs, expand_composites=True)
        for tensor, value in zip(function.inputs, given):
            if value is None or tensor.name not in fetches:
                continue
            if self._tf.is_tensor(value):  # what is fed cannot be fetched, but its source can
                fetches[tensor.name] = value
            else:
                dense = value.toarray() if hasattr(value, "toarray") else value
                values[tensor.name] = np.asarray(dense, tensor.dtype.as_numpy_dtype)
                del fetches[tensor.name]
        outputs = {tensor.name: tensor for tensor in (*function.outputs, *fetches.values())}
        fetched = dict(zip(outputs, run(self._twin_of(function, list(outputs.values())), inputs)))
        values.update((name, fetched[tensor.name]) for name, tensor in fetches.items())
        return [fetched[tensor.name] for tensor in function.outputs], values

    def _twin_of(self, function: Any, outputs: list[Any]) -> Any:
        """A copy with more outputs, so that each of the two is compiled only once."""
        if self._twin is None or list(map(id, self._twin.outputs)) != list(map(id, outputs)):
            self._twin = copy.copy(function)
            self._twin._callable_fn = None
            self._twin.outputs = self._twin._outputs_structure = outputs
        self._twin.fetches = function.fetches
        return self._twin


class GraphTrace(Trace):
    """Goes over a step that is already in a graph, as if it were being traced now."""

    def __init__(self, keras: Keras, model: Any) -> None:
        inputs = getattr(model, "_nested_inputs", None)
        targets = model._targets if hasattr(model, "_targets") else model.targets
        batch = (model.inputs if inputs is None else inputs, targets, model._feed_sample_weights)
        self._used = _ancestors([model.total_loss, *keras.tf.nest.flatten(model.outputs)])
        self._reachable = True
        super().__init__(keras, model, batch)

    def replay(self, gradients: Iterable[Any]) -> None:
        loss = self._model.total_loss
        self._replay_calls(calls.made_for(self._model, loss.graph, self._used))
        self._reachable = True
        self.add_loss(loss)
        trained = []
        for target, sources, result in gradients:
            pairs = self.weight_gradients(sources, result)
            trained += [weight for weight, _ in pairs]
            self.add_gradients(pairs, _scale(self._tf.nest.flatten(target)[0], loss))
        self.add_update(self._model.optimizer, trained or self._model.trainable_weights, {})
        if not trained and self._model.trainable_weights:
            self.notes.append(
                f"The gradients of {self._model.name} were made before porter_runtime.start(), "
                "so they were not dumped."
            )

    def _replay_calls(self, made: list[calls.LayerCall]) -> None:
        for call in made:
            outputs = super()._flatten(call.result)
            self._reachable = all(map(self._fetchable, outputs))
            self.on_call(functools.partial(self._replay_inside, call), call.layer, call.arguments)

    def _replay_inside(self, call: calls.LayerCall, *_: Any) -> Any:
        self._replay_calls(call.inner)
        return call.result

    def _entry(self) -> Source | None:
        return history.source_of(self._model.total_loss.op)

    def _in_step(self) -> bool:
        return self._reachable

    def _fetchable(self, tensor: Any) -> bool:
        """A tensor in a loop or a branch has many values in a step, or none."""
        return tensor.graph is self._model.total_loss.graph and not tensor.op._control_flow_context

    def _flatten(self, structure: Any) -> list[Any]:
        """Leaves out what the step does not compute, such as a target that no loss reads."""
        return [tensor for tensor in super()._flatten(structure) if tensor.op in self._used]


def _ancestors(tensors: Iterable[Any]) -> set[Any]:
    found = set()
    pending = [tensor.op for tensor in tensors if hasattr(tensor, "op")]
    while pending:
        op = pending.pop()
        if op not in found:
            found.add(op)
            pending += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
    return found


def _is_readable(setting: Any) -> bool:
    """Whether a run of its own gives a variable's or a tensor's value, and leaves no trace."""
    if not hasattr(setting, "value_index"):
        return True
    is_fetchable = setting.graph.is_fetchable(setting.op) and not setting.graph.building_function
    return is_fetchable and all(map(graph_ops.is_pure, _ancestors([setting])))


def _scale(target: Any, loss: Any) -> Any:
    """The loss scale, if the optimizer differentiated a multiple of the loss."""
    if target is not loss and target.op.type == "Mul":
        left, right = target.op.inputs
        return right if left is loss else left if right is loss else None
    return None
