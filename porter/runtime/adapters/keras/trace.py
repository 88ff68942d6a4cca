"""Listens to one pass through `train_step`, traced or eager, and collects its tensors."""

from __future__ import annotations

import functools
import threading
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Dict, Iterator, Tuple

from ...labels import Label
from ...names import Names, leaves
from ...patching import replaced, wrap
from ...sources import Source, caller, source_of
from . import layers, losses, models, optimizers, scaling
from .lineage import Lineage, tensors_in
from .naming import is_operator, join, layer_path, short_name
from .plan import Plan, Update, Weight
from .versions import Keras, is_keras, model_base
from .weights import owned_weights, read_by

BATCH_PARTS = ("x", "y", "sample_weight")
#: Each layer by its id, with its place in the forward pass. Those out of reach are included.
Called = Dict[int, Tuple[int, Any]]


class Trace:
    def __init__(self, keras: Keras, model: Any, batch: Any, called: Called | None = None) -> None:
        self._keras = keras
        self._tf = keras.tf
        self._model = model
        self._context = self._current_context()
        self._thread = threading.get_ident()
        self._names = Names()
        self._loss_names = [self._names.claim("loss")]
        self._labels: list[Label] = []
        self._tensors: list[dict[str, Any]] = []
        self._lineage = Lineage(self._tf, is_whole=True, entry=self._entry())
        self._layers: dict[int, Any] = {}
        """By the place of each output."""
        self._stack: list[Any] = []
        self._paths = {id(model): ""}
        self._called = {} if called is None else called
        self._called.setdefault(id(model), (0, model))
        self.notes: list[str] = []
        self._out_of_reach: dict[int, Any] = {}
        self._scaler = scaling.Scaler(self._tf)
        self._factors: list[tuple[scaling.Factor, Label, range]] = []
        """Each with the label of its loss, and the places of that loss and its gradients."""
        self._updates: list[tuple[Update, dict[str, Any]]] = []
        self._is_updating = False
        self._weights: dict[int, tuple[Weight, str, int]] = {}
        self._add_batch(batch)

    @contextmanager
    def listening(self) -> Iterator[None]:
        taps: list[tuple[type, str, Callable[..., Any]]] = [
            (self._keras.layer_class, "__call__", self.on_call),
            (self._tf.GradientTape, "gradient", self._on_gradient),
        ]
        taps += [(kind, name, self._scaler.on_scale) for kind, name in self._keras.loss_scalers()]
        kinds = {*optimizers.kinds, *map(type, models.optimizers_of(self._model))}
        bases = {base for kind in kinds for base in kind.__mro__ if _is_library(base)}
        for name, tap in optimizers.update_taps(self._on_update).items():
            taps += [(base, name, tap) for base in bases if name in vars(base)]
        operation = model_base(self._model, "Operation")
        taps += [(operation, "__call__", self._on_operation)] if operation else []
        with ExitStack() as stack:
            for kind, name, tap in taps:
                stack.enter_context(replaced(kind, name, wrap(getattr(kind, name), tap)))
            if self._context is None:
                stack.enter_context(self._lineage.history.listening(self._is_hidden))
            yield

    def finish(self) -> tuple[Plan, list[dict[str, Any]]]:
        self._name_weights()
        notes = self.notes
        missed = [layer.name for key, layer in self._out_of_reach.items() if key not in self._paths]
        if missed:
            notes.append(
                "These layers run inside a tf.function, loop or branch of their own, so their "
                f"outputs were not dumped: {', '.join(missed)}."
            )
        if self._loss_names:
            notes.append(
                f"The train_step of {self._model.name} showed no GradientTape over weights, so "
                "its loss and gradients were not dumped."
            )
        self._list_weights_read()
        weights = [self._located(weight) for weight, _, _ in self._weights.values()]
        updates = [update for update, _ in self._updates]
        plan = Plan(self._labels, weights, notes, updates, self._undo_factors())
        return plan, [*self._tensors, *(values for _, values in self._updates)]

    def _list_weights_read(self) -> None:
        dumped = set(map(id, self._layers.values()))
        for place, layer in self._layers.items():
            keys = map(id, read_by(self._keras, layer, lambda inner: id(inner) in dumped))
            names = (self._weights[key][0].updated.name for key in keys if key in self._weights)
            self._labels[place] = self._labels[place]._replace(weights=tuple(names))

    def _located(self, weight: Weight) -> Weight:
        for update, _ in reversed(self._updates):
            if id(weight.variable) in update.variable_ids:
                fallback = models.compile_source(self._model)
                label = optimizers.located(weight.updated, update.optimizer, fallback)
                return weight._replace(updated=label)
        return weight

    def _undo_factors(self) -> dict[int, Label]:
        labels = {}
        for factor, label, places in self._factors:
            parts = factor.undoing()
            if parts:
                labels[places[0]] = label._replace(name=self._labels[places[0]].name)
                self._tensors[places[0]]["loss"] = factor.loss
                for place in places:
                    self._tensors[place].update(parts)
        return labels

    def _entry(self) -> Source | None:
        return caller()

    def _is_hidden(self) -> bool:
        return self._is_updating or any(map(self._keras.is_building_block, self._stack[-1:]))

    def _current_context(self) -> Any:
        return None if self._tf.executing_eagerly() else self._tf.compat.v1.get_default_graph()

    def _in_step(self) -> bool:
        """Tensors of any other graph, such as a lazy build's or a loop's, cannot be returned."""
        return threading.get_ident() == self._thread and self._current_context() is self._context

    def _add_batch(self, batch: Any) -> None:
        if isinstance(batch, (tuple, list)) and len(batch) <= len(BATCH_PARTS):
            parts = list(zip(BATCH_PARTS, batch))
        else:
            parts = [("x", batch)]
        for part, structure in parts:
            for path, value in leaves(f"batch_{part}", structure):
                self._add(Label(self._names.claim(path), "batch"), self._flatten(value))

    def on_call(self, call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
        enclosing = self._stack[-1] if self._stack else self._model
        if self._keras.is_building_block(enclosing) or threading.get_ident() != self._thread:
            return call(layer, *args, **kwargs)
        if is_operator(layer):
            return self._on_operator(call, layer, *args, **kwargs)
        reachable = self._in_step()
        self._called.setdefault(id(layer), (len(self._called), layer))
        if reachable:
            self._paths.setdefault(id(layer), layer_path(self._paths.get(id(enclosing), ""), layer))
        elif not isinstance(layer, self._keras.model_class):
            self._out_of_reach[id(layer)] = layer
        if hasattr(type(layer).call, "python_function"):  # perhaps traced already, and so silent
            self._out_of_reach.update((id(inner), inner) for inner in self._keras.sublayers(layer))
        before = len(self._labels)
        self._stack.append(layer)
        try:
            result = call(layer, *args, **kwargs)
        finally:
            self._stack.pop()
        if not reachable:
            return result
        outputs = self._flatten(result)
        has_children = len(self._labels) > before
        if outputs and not (has_children and all(o in self._lineage for o in outputs)):
            name = self._names.claim(self._paths[id(layer)] or "model")
            arguments = self._flatten(layers.data_given(args, kwargs))
            label = self._lineage.of_layer(layer, arguments, outputs, has_children)
            self._layers.update((len(self._labels) + index, layer) for index in range(len(outputs)))
            self._add(label._replace(name=name), outputs)
        return result

    def _on_operation(self, call: Callable[..., Any], owner: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(owner, self._keras.layer_class) or self._is_hidden():
            return call(owner, *args, **kwargs)
        return self._on_operator(call, owner, *args, **kwargs)

    def _on_operator(self, call: Callable[..., Any], owner: Any, *args: Any, **kwargs: Any) -> Any:
        result = call(owner, *args, **kwargs)
        if self._in_step():
            self._lineage.locate(result, source_of(owner))
        return result

    def _on_update(
        self, optimizer: Any, pairs: list[Any], apply: Callable[..., Any], *args: Any, **kwargs: Any
    ) -> Any:
        update = functools.partial(apply, optimizer, *args, **kwargs)
        if self._is_updating or threading.get_ident() != self._thread:
            return update()
        with replaced(self, "_is_updating", True):
            if self._in_step():
                result, values = optimizers.run_update(self._tf, optimizer, update)
            else:
                result, values = update(), {}
        self.add_update(optimizer, [item for value, item in pairs if value is not None], values)
        return result

    def add_update(self, optimizer: Any, weights: list[Any], values: dict[str, Any]) -> None:
        ids = frozenset(id(self._keras.storage(weight)) for weight in weights)
        self._updates.append((Update(optimizer, ids), values))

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
        found = self.weight_gradients(sources, result)
        if found and self._in_step():
            loss, scale = self._scaler.split(target)
            first = len(self._labels)
            self.add_loss(loss)
            self.add_gradients(found, scale)
            seed = args[0] if args else kwargs.get("output_gradients")
            gradients, history = [value for _, value in found], self._lineage.history
            factor = scaling.factor_of(self._tf, history, target, gradients, seed)
            if factor and scale is None:
                label = self._labels[first] if seed is not None else self._loss(factor.loss)
                self._factors.append((factor, label, range(first, len(self._labels))))
        return result

    def weight_gradients(self, sources: Any, gradients: Any) -> list[tuple[Any, Any]]:
        flatten = self._tf.nest.flatten
        return [
            (source, value)
            for source, value in zip(flatten(sources), flatten(gradients))
            if value is not None and isinstance(self._keras.storage(source), self._tf.Variable)
        ]

    def add_loss(self, loss: Any) -> None:
        name = self._loss_names.pop() if self._loss_names else self._names.claim("loss")
        self._add(self._loss(loss)._replace(name=name), self._flatten(loss))

    def _loss(self, loss: Any) -> Label:
        return losses.label_of(self._tf, self._model, self._lineage, loss)

    def add_gradients(self, found: list[tuple[Any, Any]], scale: Any) -> None:
        self._name_weights()
        named = [(self._name_weight((), source), value) for source, value in found]
        forward = sorted(named, key=lambda pair: pair[0][2])
        for (weight, path, _), value in reversed(forward):
            parts = {"values": value}
            if isinstance(value, self._tf.IndexedSlices):
                parts = {"values": value.values, "indices": value.indices}
            if scale is not None:
                parts["scale"] = scale
            name, updated = self._names.claim(f"grad_{path}"), weight.updated
            self._labels.append(Label(name, "gradient", source=updated.source, weight=updated.name))
            self._tensors.append(parts)

    def _name_weights(self) -> None:
        for chain, weight in owned_weights(self._keras, self._model):
            self._name_weight(chain, weight)

    def _name_weight(self, chain: tuple[Any, ...], weight: Any) -> tuple[Weight, str, int]:
        """A weight, its path, and its layer's place in the forward pass."""
        variable = self._keras.storage(weight)
        if id(variable) not in self._weights:
            path, position, source = "", 0, None
            for layer in chain:
                path = self._paths.get(id(layer), layer_path(path, layer))
                position, _ = self._called.get(id(layer), (position, layer))
                source = source_of(layer) or source
            path = join(path, short_name(weight, chain))
            initial = Label(self._names.claim(f"initial_{path}"), "initial_weight", source=source)
            updated = Label(self._names.claim(f"weight_{path}"), "weight", source=source)
            self._weights[id(variable)] = (Weight(variable, initial, updated), path, position)
        return self._weights[id(variable)]

    def _add(self, label: Label, tensors: list[Any]) -> None:
        for index, tensor in enumerate(tensors):
            self._labels.append(label._replace(output=index))
            self._tensors.append({"values": tensor})
        self._lineage.add(label.name, tensors)

    def _flatten(self, structure: Any) -> list[Any]:
        return tensors_in(self._tf, structure)


def _is_library(kind: type) -> bool:
    """A method of the script's own is left to AutoGraph."""
    return is_keras(kind) or kind.__module__.startswith("tensorflow.")
