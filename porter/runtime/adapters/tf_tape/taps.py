"""Listens to tapes, layers and optimizers, and sends what they do as events."""

from __future__ import annotations

import functools
import weakref
from contextlib import nullcontext
from typing import Any, Callable

from ... import recording
from ...labels import Label
from ...names import leaves
from ...patching import patch, when_imported
from ...sources import Source, caller, is_library
from ..keras import models, optimizers, scaling
from ..keras.layers import data_given
from ..keras.lineage import tensors_in
from ..keras.versions import Keras, Keras2, Keras3, SessionKeras
from ..tensorflow import tfdbg
from . import callers
from .channel import Channel
from .events import Event, Parts, plain
from .functions import Functions, Place
from .steps import MAX_REPEATS, Steps
from .weights import Weights, path_of


class Taps:
    def __init__(self, tf: Any) -> None:
        self.tf = tf
        self._place = Place()
        self._weights = Weights(tf)
        self._channel = Channel(tf, Steps(self._weights))
        self._kerases: list[Keras] = []
        self._optimizers: weakref.WeakKeyDictionary[Any, Source | None]
        self._optimizers = weakref.WeakKeyDictionary()
        """Each with the line that hooked it."""
        self._first_updaters: dict[int, object] = {}
        self._optimizer_classes: weakref.WeakSet[type] = weakref.WeakSet()
        self._tapes: weakref.WeakSet[Any] = weakref.WeakSet()
        self._scaler = scaling.Scaler(tf)
        self._functions = Functions(tf, self._channel, self._place)
        _tap(tf.GradientTape, "_push_tape", self._on_tape_start)
        _tap(tf.GradientTape, "_pop_tape", self._on_tape_stop)
        _tap(tf.GradientTape, "gradient", self._on_gradient)
        for package in ("tf_keras", "keras"):
            when_imported(package, self._tap_keras)
        if tuple(map(int, tf.__version__.split(".")[:2])) < (2, 6):  # it has its Keras within
            self._tap_keras(tf.keras)

    def graph(self) -> Any:
        return self.tf.compat.v1.get_default_graph()

    def watch(self, optimizer: Any) -> None:
        kind = type(optimizer)
        if kind not in self._optimizer_classes:
            # Hooking the class leaves nothing on the optimizer for a checkpoint to carry.
            self._optimizer_classes.add(kind)
            for name, tap in optimizers.update_taps(self._update).items():
                _tap(kind, name, tap)
            for name in ("get_scaled_loss", "scale_loss"):
                _tap(kind, name, self._scaler.on_scale)
        if optimizer not in self._optimizers:
            hook = self._optimizers[optimizer] = caller()
            source = optimizers.line_of(optimizer) or hook
            recording.current().course.expect_optimizer(models.key_of(optimizer), source)
            self._weights.idle.add(optimizer)
            self._functions.retrace_incomplete()
        recording.current().on_finish(self._weights.last)

    def _tap_keras(self, api: Any) -> None:
        if any(issubclass(api.layers.Layer, keras.layer_class) for keras in self._kerases):
            return
        older = Keras2 if hasattr(api.layers.Layer, "_flatten_layers") else SessionKeras
        keras = (Keras3 if hasattr(api, "ops") else older)(object.__new__(api.Model))
        self._kerases.append(keras)
        _tap(api.layers.Layer, "__call__", functools.partial(self._on_layer, keras))
        _tap(api.losses.Loss, "__call__", self._on_loss)

    def _is_listening(self) -> bool:
        """Whether the forward pass matters here. A traced one may be run under a tape later."""
        if self.tf.executing_eagerly():
            return self._place.is_taped and recording.current().wants_step()
        return self._place.is_taped or self._channel.scope().is_function

    def _on_tape_start(self, start: Callable[..., None], tape: Any) -> None:
        start(tape)
        if callers.is_in_tape_loop():
            self._tapes.add(tape)
            self._place.tapes += 1
            if self.tf.executing_eagerly():
                tfdbg.switch_on()
                if self._place.tapes == 1:
                    self._begin_eager_pass()
            if self._place.tapes == 1 and self._is_listening():
                self._send_batch(callers.step_data())

    def _on_tape_stop(self, stop: Callable[..., None], tape: Any) -> None:
        stop(tape)
        if tape in self._tapes:
            self._tapes.remove(tape)
            self._place.tapes -= 1
            if not self._place.tapes and self.tf.executing_eagerly():
                self._place.eager_ops.close()

    def _begin_eager_pass(self) -> None:
        self._channel.begin_eager_pass()
        self._follow_eager_ops()

    def _follow_eager_ops(self) -> None:
        """Each optimizer may take a step from this pass, and a later one may be dumped."""
        self._place.eager_ops.close()
        if any(map(recording.current().wants_step, range(len(self._optimizers)))):
            history = self._channel.scope().lineage.history
            self._place.eager_ops.enter_context(history.listening(self._is_hidden))

    def _is_hidden(self) -> bool:
        layers = self._place.layers[-1:]
        return any(keras.is_building_block(layer) for keras in self._kerases for layer in layers)

    def _send_batch(self, data: dict[str, Any]) -> None:
        found = [(name, value) for name, value in data.items() if self._data_in("", value)]
        if len(found) == 1 and isinstance(found[0][1], (tuple, list)):
            found = [(str(index), item) for index, item in enumerate(found[0][1])]
            found = [(name, value) for name, value in found if self._data_in("", value)]
        for index, (name, value) in enumerate(found):
            self._send_data("batch", "xy"[index : index + 1] or name, value)

    def _send_data(self, role: str, part: str, structure: Any) -> None:
        lineage = self._channel.scope().lineage
        for name, tensors in self._data_in(f"batch_{part}", structure):
            if not all(tensor in lineage for tensor in tensors):
                event = Event(role, object(), name, taped=role == "batch" or self._place.is_taped)
                self._send(event, tensors)

    def _data_in(self, path: str, structure: Any) -> list[tuple[str, list[Any]]]:
        """The arrays and tensors in a structure, but for scalars, such as a step's number."""
        import numpy as np

        found = []
        for name, value in leaves(path, structure):
            if isinstance(value, np.ndarray):
                tensors = [value] if value.ndim and self.tf.executing_eagerly() else []
            else:
                tensors = [item for item in tensors_in(self.tf, value) if item.shape.ndims != 0]
            if tensors:
                found.append((name, tensors))
        return found

    def _on_loss(self, call: Callable[..., Any], loss: Any, *args: Any, **kwargs: Any) -> Any:
        if self._is_listening():
            self._send_data("stand_in", "y", args[0] if args else kwargs.get("y_true"))
        return call(loss, *args, **kwargs)

    def _on_layer(self, keras: Keras, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        layer, layers = args[0], self._place.layers
        if not (self._place.is_taped or self._is_listening()) or any(
            map(keras.is_building_block, layers[-1:])
        ):
            return call(*args, **kwargs)
        is_listening, is_outermost = self._is_listening(), not layers
        self._weights.meet(keras, layer, is_outermost)
        starts = is_listening and is_outermost and self._place.tapes
        if is_listening and is_outermost:
            self._send_data("stand_in", "x", args[1] if args[1:] else kwargs.get("inputs"))
        lineage = self._channel.scope().lineage
        before = len(lineage)
        layers.append(layer)
        try:
            with self._weights.starting(keras, layer) if starts else nullcontext():
                result = call(*args, **kwargs)
        finally:
            layers.pop()
        outputs = tensors_in(self.tf, result) if is_listening else []
        has_children = len(lineage) > before
        if outputs and not (has_children and all(output in lineage for output in outputs)):
            label = lineage.of_layer(layer, data_given(args[1:], kwargs), outputs, has_children)
            name = path_of([*layers, layer]) or "model"
            event = Event("output", object(), name, layer, (), label, self._place.is_taped)
            self._send(event, outputs)
        return result

    def _on_gradient(
        self,
        gradient: Callable[..., Any],
        tape: Any,
        target: Any,
        sources: Any,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        result = gradient(tape, target, sources, *args, **kwargs)
        if callers.is_in_tape_loop():
            loss, scale = self._scaler.split(target)
            flatten = self.tf.nest.flatten
            variables, tensors = self._gradients(zip(flatten(result), flatten(sources)), scale)
            if variables:
                label = self._channel.scope().lineage.of_loss(loss)
                event = Event("loss", object(), "loss", None, variables, label)
                self._channel.send(event, plain(tensors_in(self.tf, loss)))
                self._channel.send(Event("gradient", event.key, variables=variables), tensors)
                if scale is None:
                    seed = args[0] if args else kwargs.get("output_gradients")
                    self._look_for_factor(event, loss, [item["values"] for item in tensors], seed)
                else:
                    self._scaler.note_scaled(tensors[-1]["values"], scale)
        return result

    def _look_for_factor(self, event: Event, target: Any, gradients: list[Any], seed: Any) -> None:
        scope = self._channel.scope()
        factor = scaling.factor_of(self.tf, scope.lineage.history, target, gradients, seed)
        if factor:
            undoing = event._replace(role="undoing", label=scope.lineage.of_loss(factor.loss))
            scope.factors = [*scope.factors[1 - MAX_REPEATS :], (factor, undoing)]
            if self.tf.executing_eagerly():
                self._follow_eager_ops()

    def _gradients(self, pairs: Any, scale: Any = None) -> tuple[tuple[Any, ...], list[Parts]]:
        variables, tensors = [], []
        for value, weight in pairs:
            variable = weight
            for keras in self._kerases:
                variable = keras.storage(variable)
            if value is None or not isinstance(variable, self.tf.Variable):
                continue
            if isinstance(value, self.tf.IndexedSlices):
                parts = {"values": value.values, "indices": value.indices}
            else:
                parts = {"values": self.tf.convert_to_tensor(value)}
            variables.append(variable)
            tensors.append(parts if scale is None else {**parts, "scale": scale})
        self._weights.around(variables)
        return tuple(variables), tensors

    def _update(
        self, optimizer: Any, pairs: list[Any], apply: Callable[..., Any], *args: Any, **kwargs: Any
    ) -> Any:
        tf, place, record = self.tf, self._place, recording.current()
        is_eager = tf.executing_eagerly()
        if not is_eager and self._kerases and not is_library(apply.__module__):
            apply = self._kerases[0].autograph(apply)  # as it would be without the tap
        if place.is_updating or optimizer not in self._optimizers or not callers.is_in_tape_loop():
            return apply(optimizer, *args, **kwargs)
        strategy = tf.distribute.get_strategy()
        if strategy.num_replicas_in_sync > 1:
            record.fail(
                f"cannot dump a step that {type(strategy).__name__} spreads over several devices: "
                "record on one device, or with one process for each"
            )
        variables, gradients = self._gradients(pairs)
        self._channel.send_undoings(variables)
        if is_eager and not place.tapes and not self._channel.scope().factors:
            place.eager_ops.close()
        weights = self._weights.around(variables)
        self._keep_initial(optimizer, variables, weights)
        if variables:
            self._channel.send(Event("applied", object(), variables=variables), gradients)
        left = self._scaler.left_in(optimizer, [item["values"] for item in gradients])
        result = self._apply(optimizer, variables, lambda: apply(optimizer, *args, **kwargs), left)
        values = [weight if is_eager else weight.read_value() for weight in weights]
        self._channel.send(Event("update", object(), "", optimizer, weights), plain(values))
        return result

    def _keep_initial(self, optimizer: Any, variables: Any, weights: Any) -> None:
        key = models.key_of(optimizer)
        shared = [v for v in variables if self._first_updaters.setdefault(id(v), key) is not key]
        if self._is_wanted(optimizer):
            self._weights.keep_initial(weights, optimizer in self._weights.idle)
        if not self.tf.executing_eagerly() and optimizer in self._weights.idle:
            # Only the step itself can read what another optimizer may have moved just before, and
            # what has an initializer that depends on the batch.
            unknown = (*shared, *self._weights.without_initial(variables))
            if unknown:
                values = plain([variable.read_value() for variable in unknown])
                self._channel.send(Event("initial", object(), "", optimizer, unknown), values)

    def _is_wanted(self, optimizer: Any) -> bool:
        keys = [models.key_of(optimizer)]
        return not self.tf.executing_eagerly() or recording.current().wants_step(optimizers=keys)

    def _apply(
        self, optimizer: Any, variables: tuple[Any, ...], update: Callable[[], Any], left: Parts
    ) -> Any:
        def loss_scale() -> Parts:
            state = scaling.state_of(optimizer)
            return {key: optimizers.read(self.tf, part) for key, part in state.items()}

        before = loss_scale()
        self._place.is_updating = True
        try:
            if self._is_wanted(optimizer):
                result, values = optimizers.run_update(self.tf, optimizer, update)
            else:
                result, values = update(), {}
        finally:
            self._place.is_updating = False
        hook = Label("", "", source=self._optimizers[optimizer])
        event = Event("settings", object(), "", optimizer, variables, hook)
        self._channel.send(event, [{**values, **left}, before, loss_scale()])
        return result

    def _send(self, event: Event, tensors: list[Any]) -> None:
        lineage = self._channel.scope().lineage
        if event.role != "stand_in" or not lineage:
            lineage.add(event.key, tensors)
        self._channel.send(event, plain(tensors))


def _tap(kind: type, name: str, around: Callable[..., Any]) -> None:
    if hasattr(kind, name):
        patch(kind, name, around)
