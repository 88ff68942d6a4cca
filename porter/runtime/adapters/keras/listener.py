"""Taps layer calls, gradients and updates, for a `train_step` and for a tape loop alike."""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable, Iterable, Sequence

from ...labels import Label, Op
from ...lazy_modules import tf
from ...patching import replaced
from ...sources import Source, is_library
from ...step import Step, Tap
from ..tensorflow import autograph
from . import layers, optimizers, scaling
from .events import Event, Parts, Scope
from .lineage import tensors_in
from .weights import Weights, variable_of


class ThreadState(threading.local):
    """Where in a step this thread is."""

    def __init__(self) -> None:
        self.layers: list[Any] = []
        """Those whose calls have yet to return."""
        self.is_updating = False


class Listener:
    """Its `on_` methods go around those of the framework. A subclass says where a step is."""

    def __init__(self, weights: Weights, thread: ThreadState) -> None:
        self._given_weights = weights
        self._thread = thread
        self._scaler = scaling.ScaleListener()

    @property
    def _weights(self) -> Weights:
        return self._given_weights

    def _scope(self) -> Scope:
        raise NotImplementedError

    def _send(self, event: Event, tensors: list[Parts]) -> None:
        self._scope().events.append((event, tensors))

    def _is_in_step(self) -> bool:
        raise NotImplementedError

    def on_update(self, optimizer: Any, pairs: list[Any], update: Callable[[], Any]) -> Any:
        raise NotImplementedError

    def optimizer_hooks(self) -> dict[str, Callable[..., Any]]:
        """What goes around the methods of optimizers, by their names."""
        scalers = dict.fromkeys(("get_scaled_loss", "scale_loss"), self._scaler.on_scale)
        return {"apply_gradients": self.on_apply_gradients, "apply": self.on_apply, **scalers}

    def on_apply_gradients(
        self, apply: Any, optimizer: Any, grads_and_vars: Any, *args: Any, **kwargs: Any
    ) -> Any:
        pairs = list(grads_and_vars)
        update = functools.partial(_unwrapped(apply), optimizer, pairs, *args, **kwargs)
        return self.on_update(optimizer, pairs, update)

    def on_apply(
        self,
        apply: Any,
        optimizer: Any,
        grads: Any,
        trainable_variables: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        given = None if trainable_variables is None else list(trainable_variables)
        pairs = list(zip(grads, given or optimizer._trainable_variables))
        update = functools.partial(_unwrapped(apply), optimizer, grads, given, *args, **kwargs)
        return self.on_update(optimizer, pairs, update)

    def on_gradient(
        self,
        gradient: Callable[..., Any],
        tape: Any,
        target: Any,
        sources: Any,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        result = gradient(tape, target, sources, *args, **kwargs)
        flatten = tf.nest.flatten
        found = variable_gradients(zip(flatten(result), flatten(sources)))
        if not (found and self._is_in_step()):
            return result
        loss, scale = self._scaler.split(target)
        scope, step, key = self._scope(), Step(), object()
        label, losses = self._loss_label(loss), self._tensors_in(loss)
        step.tap_results(label, losses, key)
        scope.lineage.add(key, losses)
        self._tap_gradients("backward", step, found, scale)
        gradients = [value for _, value in found]
        seed = args[0] if args else kwargs.get("output_gradients")
        if scale is None:
            factor = scaling.factor_of(scope.lineage.history, target, gradients, seed)
            if factor:
                plain = Tap(label if seed is not None else self._loss_label(factor.loss), None, key)
                variables = tuple(variable for variable, _ in found)
                self._keep_factor(factor, Event("undoing", [plain], variables=variables))
        else:
            self._scaler.note_scaled(gradients[-1], scale)
        return result

    def _keep_factor(self, factor: scaling.LossFactor, undoing: Event) -> None:
        self._scope().factors.append((factor, undoing))

    def _loss_label(self, loss: Any) -> Label:
        return self._scope().lineage.of_loss(loss)

    def _is_in_building_block(self) -> bool:
        return any(map(layers.is_building_block, self._thread.layers[-1:]))

    def _call_layer(self, layer: Any, call: Callable[[], Any], data: Any, path: str | None) -> Any:
        """Run a layer and, if it has a path, tap what it does not just pass on from its parts."""
        scope = self._scope()
        before = scope.output_count
        self._thread.layers.append(layer)
        try:
            result = call()
        finally:
            self._thread.layers.pop()
        outputs = [] if path is None else self._tensors_in(result)
        has_children = scope.output_count > before
        if not outputs or (has_children and all(output in scope.lineage for output in outputs)):
            return result
        scope.output_count += 1
        label = scope.lineage.of_layer(layer, data, outputs, has_children)
        self._tap("output", label._replace(name=path or "model"), result, layer)
        return result

    def _tap(self, kind: str, label: Label, structure: Any, owner: Any = None) -> None:
        step, key = Step(), object()
        tensors = self._tensors_in(structure)
        step.tap_results(label, tensors, key)
        self._scope().lineage.add(key, tensors)
        self._send_taps(kind, step, owner=owner)

    def _tap_gradients(
        self, kind: str, step: Step, found: Sequence[tuple[Any, Any]], scale: Any = None
    ) -> None:
        variables = tuple(variable for variable, _ in found)
        self._weights.around(variables)
        step.tap_gradients((self._weights.of(item), value) for item, value in found)
        self._send_taps(kind, step, scale, variables=variables)

    def _send_taps(self, kind: str, step: Step, scale: Any = None, **fields: Any) -> None:
        tensors = []
        for tap in step.taps:
            parts = {"values": tap.value}
            if isinstance(tap.value, tf.IndexedSlices):
                parts = {"values": tap.value.values, "indices": tap.value.indices}
            is_scaled = tap.label.weight and scale is not None
            tensors.append({**parts, "scale": scale} if is_scaled else parts)
        self._send(Event(kind, step.filled(lambda _: None).taps, **fields), tensors)

    def _run_update(
        self, optimizer: Any, update: Callable[[], Any], is_wanted: bool
    ) -> tuple[Any, Parts]:
        """Gives the result of an update and, if they are wanted, its settings."""
        with replaced(self._thread, "is_updating", True):
            return optimizers.run_update(optimizer, update) if is_wanted else (update(), {})

    def _tensors_in(self, structure: Any) -> list[Any]:
        return tensors_in(structure)


def variable_gradients(pairs: Iterable[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """Each variable that has a gradient, with it. `pairs` are as optimizers take them."""
    found = ((variable_of(weight), gradient) for gradient, weight in pairs if gradient is not None)
    return [(variable, gradient) for variable, gradient in found if variable is not None]


def update_event(optimizer: Any, variables: Iterable[Any], fallback: Source | None) -> Event:
    """`fallback` locates an optimizer whose own line is not known."""
    kind, source = type(optimizers.chain(optimizer)[-1]), optimizers.line_of(optimizer) or fallback
    return Event("update", (), optimizer, tuple(variables), Op(kind.__name__, source))


def _unwrapped(method: Callable[..., Any]) -> Any:
    """Without the hook around it, AutoGraph would convert a method of the script's own."""
    is_traced = not tf.executing_eagerly() and tf.compat.v1.get_default_graph().building_function
    return (
        autograph.converted(method) if is_traced and not is_library(method.__module__) else method
    )
