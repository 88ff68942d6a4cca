"""Listens to one pass through `train_step`, traced or eager, and collects its tensors."""

from __future__ import annotations

import threading
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Dict, Iterator, Tuple

from ..labels import Label
from ..names import Names, leaves
from ..patching import replaced, wrap
from ..sources import source_of
from .naming import is_operator, join, layer_path, short_name
from .plan import Plan, Weight
from .versions import Keras, ops
from .weights import owned_weights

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
        self._producers: dict[int, str] = {}
        self._stack: list[Any] = []
        self._paths = {id(model): ""}
        self._called = {} if called is None else called
        self._called.setdefault(id(model), (0, model))
        self.notes: list[str] = []
        self._out_of_reach: dict[int, Any] = {}
        self._scaled: dict[int, tuple[Any, Any, Any]] = {}
        self._weights: dict[int, tuple[Weight, str, int]] = {}
        self._add_batch(batch)

    @contextmanager
    def listening(self) -> Iterator[None]:
        taps: list[tuple[type, str, Callable[..., Any]]] = [
            (self._keras.layer_class, "__call__", self.on_call),
            (self._tf.GradientTape, "gradient", self._on_gradient),
        ]
        taps += [(kind, name, self._on_scale) for kind, name in self._keras.loss_scalers()]
        with ExitStack() as stack:
            for kind, name, tap in taps:
                stack.enter_context(replaced(kind, name, wrap(getattr(kind, name), tap)))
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
        weights = [weight for weight, _, _ in self._weights.values()]
        return Plan(self._labels, weights, notes), self._tensors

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
        hidden = self._keras.is_building_block(enclosing) or is_operator(layer)
        if hidden or threading.get_ident() != self._thread:
            return call(layer, *args, **kwargs)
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
        passed_on = len(self._labels) > before and all(id(o) in self._producers for o in outputs)
        if outputs and not passed_on:
            name = self._names.claim(self._paths[id(layer)] or "model")
            has_children = len(self._labels) > before
            inputs = self._origins(outputs if has_children else [args, kwargs])
            source, op = source_of(layer), type(layer).__name__
            self._add(Label(name, "output", source=source, inputs=inputs, op=op), outputs)
        return result

    def _on_scale(self, scale: Callable[..., Any], optimizer: Any, loss: Any) -> Any:
        scaled = scale(optimizer, loss)
        if scaled is not loss and self._in_step() and self._tf.is_tensor(loss):
            factor = scale(optimizer, self._tf.ones((), loss.dtype))
            self._scaled[id(scaled)] = (scaled, loss, factor)
        return scaled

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
            _, loss, scale = self._scaled.get(id(target), (None, target, None))
            self.add_loss(loss)
            self.add_gradients(found, scale)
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
        self._add(Label(name, "loss", inputs=self._origins(loss)), self._flatten(loss))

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
            self._producers[id(tensor)] = label.name

    def _flatten(self, structure: Any) -> list[Any]:
        """The tensors that hold data. A sparse or ragged one gives its components."""
        tf = self._tf
        tensors = []
        for item in tf.nest.flatten(structure):
            if isinstance(item, (tf.SparseTensor, tf.RaggedTensor)):
                tensors += tf.nest.flatten(item, expand_composites=True)
            elif isinstance(item, tf.Tensor) and item.dtype.is_numpy_compatible:
                tensors.append(item)
        return tensors

    def _origins(self, structure: Any) -> tuple[str, ...]:
        """The nearest dumped tensors that these were computed from. Eager ones keep no history."""
        names, seen = [], set()
        pending = self._flatten(structure)[::-1]
        while pending:
            tensor = pending.pop()
            if id(tensor) in seen:
                continue
            seen.add(id(tensor))
            if id(tensor) in self._producers:
                names.append(self._producers[id(tensor)])
            elif not isinstance(tensor, ops().EagerTensor) and tensor.op.type != "Shape":
                pending += reversed(tensor.op.inputs)
        return tuple(dict.fromkeys(names))
