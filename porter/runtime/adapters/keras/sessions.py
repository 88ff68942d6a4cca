"""Dumps a Keras that trains in a session, as on TensorFlow 1.15.

A dumped step fetches more tensors in the same run of the same graph, and every step fetches the
reductions that its history needs.

Huawei's dumper counts the steps of each graph, and other fetches would make another graph. So with
the `ascend` back end, every step runs the script's own function, and only feeds are tapped.
"""

from __future__ import annotations

import copy
import functools
import sys
import weakref
from contextlib import nullcontext
from typing import Any, Callable, Dict, Iterable, Tuple

from ... import recording
from ...history.summary import Summary
from ...lazy_modules import np, tf
from ...patching import patch, patch_once, replaced
from ...step import Step
from ..tensorflow import ascend_options, claims, internals, kernels, tfdbg
from ..tensorflow.graph import ops
from ..tensorflow.graph.subgraph import Subgraph, ancestors
from ..tensorflow.graph.variables import Reader
from ..tensorflow.tracing.sessions import Ends, SessionTrace, SessionTraces
from . import layer_calls, models, optimizers, requirements, scaling, waiting
from .events import Parts
from .layer_calls import LayerCall
from .listener import update_event, variable_gradients
from .model_listener import ModelListener
from .session_history import FunctionProbes
from .weights import Weights, variable_of

#: A step's usual result, the values of the tensors of each event, and all values by name.
_Results = Tuple[Any, Any, Dict[str, Any]]

_gradients: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()
_rates: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()
_steps: weakref.WeakKeyDictionary[Any, TappedFunction] = weakref.WeakKeyDictionary()


def attach(model: Any) -> None:
    function = getattr(model, "train_function", None)
    if function is not None:
        # `fit` takes the function off the model before its callbacks begin, so hook the class.
        patch_once(type(function), "__call__", _run)


def on_make_train_function(make: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    """Note the gradients of every train function: `load_model` makes one before any hook."""
    found = []

    def note(derive: Callable[..., Any], target: Any, sources: Any, *rest: Any, **more: Any) -> Any:
        gradients = derive(target, sources, *rest, **more)
        found.append((target, sources, gradients))
        return gradients

    module = internals.module("ops.gradients_util")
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
    owners = [it for it in list(models.watched) if getattr(it, "train_function", None) is function]
    # A subclass that compiles in a way of its own is a plain graph, for the adapter of sessions.
    if not owners or getattr(owners[0], "total_loss", None) is None:
        return run(function, inputs)
    with models.stepping, claims.claimed():
        if function not in _steps:
            requirements.check_model(owners[0])
            _steps[function] = TappedFunction(owners[0], function)
        return _steps[function].run(run, owners[0], function, inputs)


class TappedFunction:
    """Runs a train function, and fetches the tapped tensors with it in the dumped steps."""

    def __init__(self, model: Any, function: Any) -> None:
        self._get_session = sys.modules[type(function).__module__].get_session
        self._session: Any = None
        self._twins: dict[tuple[str, ...], Any] = {}
        self._rates = _rates.get(function, [])
        listener = GraphListener(model)
        listener.replay(_gradients.get(function, []))
        self._traced, self._tensors = listener.finish()
        self._takes_fetches = recording.current().settings.backend != "ascend"
        self._probes: FunctionProbes | None = None
        if recording.current().settings.history:
            with recording.current().summarizing():
                self._probes = FunctionProbes(model.total_loss.graph, self._traced, self._tensors)
        self._traces: SessionTraces | None = None
        if recording.current().settings.traces:
            fed = frozenset(tensor.name for tensor in function.inputs)
            run = Subgraph([*function.outputs, function.updates_op], fed)
            self._traces = SessionTraces(model.total_loss.graph, run, Ends(), by_op=False)

    def run(self, run: Callable[[Any, Any], Any], model: Any, function: Any, inputs: Any) -> Any:
        waiting.before_step(model)
        record, keys = recording.current(), models.keys_of(model)
        dumping, first = record.wants_step(optimizers=keys), not models.has_trained(model)
        [final], scale = models.final_weights(model), scaling.state_of(model.optimizer)
        if dumping or scale or record.settings.full or self._probes:
            self._join_session(final)
        before = scale and self._session.run(scale)
        settings = self._settings_of(model.optimizer) if dumping or self._probes else {}
        probes, step = self._probes.fetches if self._probes and self._takes_fetches else [], None
        if self._probes:
            with record.summarizing():
                self._probes.before_step(self._session)
        if dumping:
            dump = functools.partial(self._dump, tfdbg.dumping()(run), function, inputs)
            result, step, values = dump(settings, probes, first)
        elif probes:
            result, values = self._run_with(probes, run, function, inputs)
        else:
            result = run(function, inputs)
        if scale and scaling.was_skipped(before, self._session.run(scale)):
            record.course.skip_update()

        def summarize() -> list[Summary]:
            fetched = values if probes else {}
            return self._probes.summarize(self._session, fetched, settings) if self._probes else []

        record.end_step(step, keys, summarize)
        return result

    def _dump(
        self,
        run: Callable[..., Any],
        function: Any,
        inputs: Any,
        settings: Parts,
        probes: list[Any],
        is_first: bool,
    ) -> tuple[Any, Step, dict[str, Any]]:
        before, after = Reader(self._session.run), Reader(self._session.run)
        weights, traces = self._traced.weights, self._traces
        initial = before.read(weight.variable for weight in weights) if is_first else []
        found = traces.for_call(_fed(function, inputs), before.read) if traces else None
        trace, reason = (found, None) if isinstance(found, SessionTrace) else (None, found)
        state, traced = (trace.read_state(before.read), trace.tensors) if trace else ({}, [])
        if self._takes_fetches:
            wanted = [*tf.nest.flatten(self._tensors), *traced, *probes]
            result, values = self._run_with(wanted, run, function, inputs)
            tensors = tf.nest.map_structure(lambda tensor: values[tensor.name], self._tensors)
        else:
            result, tensors, values = self._run_untapped(run, function, inputs)
        tensors[-1] = [settings]  # The update is the last event.
        step = self._traced.filled(tensors, zip(weights, initial), lambda it: after.read([it])[0])
        step.trace = trace.capture(state, values, after.read) if trace else reason
        return result, step, values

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

    def _join_session(self, final: models.FinalWeights) -> None:
        session = self._get_session()
        final.read = functools.partial(self._traced.last_weights, session.run)
        if session is self._session:
            return
        self._session = session
        ascend_options.check_session(session)
        kernels.note_threads(session)
        if recording.current().settings.full:

            def close(original: Callable[[], None]) -> None:
                final.settle()
                original()

            patch(session, "close", close)

    def _run_with(
        self, wanted: list[Any], run: Callable[..., Any], function: Any, inputs: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Gives the step's usual result, and the values of some more tensors by their names."""
        fetches = {tensor.name: tensor for tensor in wanted}
        given = zip(function.inputs, tf.nest.flatten(inputs, expand_composites=True))
        feeds = {tensor.name: (tensor, value) for tensor, value in given}
        values = _arrays_among(feed for name, feed in feeds.items() if name in fetches)
        fetches = {name: tensor for name, tensor in fetches.items() if name not in values}
        for name, (_, value) in feeds.items():
            if name in fetches and tf.is_tensor(value):
                fetches[name] = value  # What is fed cannot be fetched, but its source can.
        outputs = {tensor.name: tensor for tensor in (*function.outputs, *fetches.values())}
        twin = self._twin_of(function, list(outputs.values()))
        fetched = dict(zip(outputs, run(twin, inputs)))
        values.update((name, fetched[tensor.name]) for name, tensor in fetches.items())
        return [fetched[tensor.name] for tensor in function.outputs], values

    def _run_untapped(self, run: Callable[..., Any], function: Any, inputs: Any) -> _Results:
        """A dumped step with no more fetches. An event whose tensors are not fed gets none."""
        fed = _fed(function, inputs)

        def values_of(tensors: list[Parts]) -> Any:
            is_fed = all(tensor.name in fed for tensor in tf.nest.flatten(tensors))
            return tf.nest.map_structure(lambda tensor: fed[tensor.name], tensors) if is_fed else []

        return run(function, inputs), list(map(values_of, self._tensors)), fed

    def _twin_of(self, function: Any, outputs: list[Any]) -> Any:
        """A copy with more outputs, so that each is compiled only once."""
        key = tuple(tensor.name for tensor in outputs)
        if key not in self._twins:
            twin = self._twins[key] = copy.copy(function)
            twin._callable_fn = None
            twin.outputs = twin._outputs_structure = outputs
        self._twins[key].fetches = function.fetches
        return self._twins[key]


class GraphListener(ModelListener):
    """Goes over a step that is already in a graph, as if it were being traced now."""

    def __init__(self, model: Any) -> None:
        super().__init__(model, Weights(), ops.source_of(model.total_loss.op))
        ends = [model.total_loss, *tf.nest.flatten(model.outputs)]
        self._used = ancestors(tensor.op for tensor in ends if hasattr(tensor, "op"))
        self._reachable = True

    def replay(self, gradients: Iterable[Any]) -> None:
        model, loss, flatten = self._model, self._model.total_loss, tf.nest.flatten
        inputs = getattr(model, "_nested_inputs", None)  # Only a graph of layers has them.
        targets = model._targets if hasattr(model, "_targets") else model.targets
        self.tap_batch(
            (model.inputs if inputs is None else inputs, targets, model._feed_sample_weights)
        )
        self._replay_calls(layer_calls.made_for(model, loss.graph, self._used))
        self._tap("loss", self._loss_label(loss), loss)
        trained = []
        for target, sources, result in gradients:
            found = variable_gradients(zip(flatten(result), flatten(sources)))
            trained += [variable for variable, _ in found]
            self._tap_gradients("gradient", Step(), found, _scale(flatten(target)[0], loss))
        if not trained and model.trainable_weights:
            trained = list(map(variable_of, model.trainable_weights))
            self._notes.append(
                f"The gradients of {model.name} were made before porter_runtime.start(), "
                "so they were not dumped."
            )
        self._send(update_event(model.optimizer, trained, models.compile_source(model)), [])

    def _replay_calls(self, made: list[LayerCall]) -> None:
        for call in made:
            self._reachable = all(map(self._fetchable, super()._tensors_in(call.result)))
            self.on_layer(functools.partial(self._replay_inside, call), call.layer, call.arguments)

    def _replay_inside(self, call: LayerCall, *_: Any) -> Any:
        self._replay_calls(call.inner)
        return call.result

    def _is_in_step(self) -> bool:
        return self._reachable

    def _fetchable(self, tensor: Any) -> bool:
        """A tensor in a loop or a branch has many values in a step, or none."""
        return tensor.graph is self._model.total_loss.graph and not tensor.op._control_flow_context

    def _tensors_in(self, structure: Any) -> list[Any]:
        """Leaves out what the step does not compute, such as a target that no loss reads."""
        return [tensor for tensor in super()._tensors_in(structure) if tensor.op in self._used]


def _fed(function: Any, inputs: Any) -> dict[str, Any]:
    return _arrays_among(zip(function.inputs, tf.nest.flatten(inputs, expand_composites=True)))


def _arrays_among(feeds: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """The values that come from the host, by the names of the tensors that they are fed for."""
    arrays = {}
    for tensor, value in feeds:
        if value is not None and not tf.is_tensor(value):
            dense = value.toarray() if hasattr(value, "toarray") else value
            arrays[tensor.name] = np.asarray(dense, tensor.dtype.as_numpy_dtype)
    return arrays


def _is_readable(setting: Any) -> bool:
    """Whether a run of its own gives a variable's or a tensor's value, and leaves no trace."""
    if not hasattr(setting, "value_index"):
        return True
    is_fetchable = setting.graph.is_fetchable(setting.op) and not setting.graph.building_function
    return is_fetchable and all(map(ops.is_pure, ancestors([setting.op])))


def _scale(target: Any, loss: Any) -> Any:
    """The loss scale, if the optimizer differentiated a multiple of the loss."""
    if target is not loss and target.op.type == "Mul":
        left, right = target.op.inputs
        return right if left is loss else left if right is loss else None
    return None
