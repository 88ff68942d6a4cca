"""Listens to one pass through a model's `train_step`, traced or eager."""

from __future__ import annotations

import functools
import threading
from contextlib import contextmanager, nullcontext
from typing import Any, Callable, Iterable, Iterator, NamedTuple

from ... import recording
from ...labels import Label, Op, Weight
from ...lazy_modules import tf
from ...names import leaves
from ...patching import patch_once, replaced
from ...sources import Source, source_of
from ...step import Step
from . import assembly, layers, losses, models, optimizers
from .events import Event, Parts, Scope
from .lineage import LayerLineage
from .listener import Listener, ThreadState, update_event, variable_gradients
from .naming import drop_fillers, is_operator, layer_path
from .versions import is_keras_3, keras_base
from .weights import Weights

BATCH_PARTS = ("x", "y", "sample_weight")
#: Gives the value of a variable.
Reader = Callable[[Any], Any]

_this_thread = threading.local()


class TracedStep(NamedTuple):
    """What the extra results of a tapped step mean."""

    events: list[Event]
    weights: list[Weight]
    notes: list[str]

    def filled(
        self, tensors: list[list[Parts]], initial: Iterable[tuple[Weight, Any]], read: Reader
    ) -> Step:
        """One run of it, given the tensors of each event."""
        for note in self.notes:
            recording.current().note(note)
        updated = [(weight, functools.partial(read, weight.variable)) for weight in self.weights]
        step = assembly.assemble(list(zip(self.events, tensors)), initial, updated)
        drop_fillers(step)
        return step

    def last_weights(self, read: Reader) -> list[tuple[Weight, Any, Op | None]]:
        updates = {id(v): e.update for e in self.events if e.update for v in e.variables}
        return [(w, read(w.variable), updates.get(id(w.variable))) for w in self.weights]


class ModelListener(Listener):
    def __init__(self, model: Any, weights: Weights, entry: Source | None) -> None:
        """`entry` is the line that had Keras build the step."""
        super().__init__(weights, ThreadState())
        self._model = model
        self._context = self._current_context()
        self._heard = Scope(LayerLineage(is_whole=True, entry=entry))
        self._notes: list[str] = []
        self._out_of_reach: dict[int, Any] = {}
        weights.models[id(model)], weights.paths[id(model)] = model, ""
        weights.note_call(model)

    @contextmanager
    def listening(self, to_ops: bool = True) -> Iterator[None]:
        """Hear what this thread runs. The replicas of a strategy each have a thread.

        To hear eager ops is slow. They show how tensors are linked, and a loss scale by hand.
        """
        hooks = {
            "layer": self.on_layer,
            "operation": self.on_operation,
            "gradient": self.on_gradient,
            **self.optimizer_hooks(),
        }
        self._patch_classes()
        history = self._heard.lineage.history
        is_eager = to_ops and self._context is None
        eager_ops = history.listening(self._is_hidden) if is_eager else nullcontext()
        with replaced(_this_thread, "hooks", hooks), eager_ops:
            yield

    def tap_batch(self, batch: Any) -> None:
        is_split = isinstance(batch, (tuple, list)) and len(batch) <= len(BATCH_PARTS)
        parts = zip(BATCH_PARTS, batch) if is_split else [("x", batch)]
        for part, structure in parts:
            for path, value in leaves(part, structure):
                self._tap("batch", Label(path, "batch"), value)

    def finish(self) -> tuple[TracedStep, list[list[Parts]]]:
        weights, notes = self._weights, self._notes
        weights.owned_by(self._model)
        heard = list(weights.listed_in([*self._heard.events, *self._heard.undoings()]))
        events = [event for event, _ in heard]
        missed = [
            layer.name for key, layer in self._out_of_reach.items() if key not in weights.paths
        ]
        if missed:
            notes.append(
                "These layers run inside a tf.function, loop or branch of their own, so their "
                f"outputs were not dumped: {', '.join(missed)}."
            )
        if not any(event.kind in ("backward", "loss") for event in events):
            notes.append(
                f"The train_step of {self._model.name} showed no GradientTape over weights, so "
                "its loss and gradients were not dumped."
            )
        traced = TracedStep(events, list(weights.known.values()), notes)
        return traced, [tensors for _, tensors in heard]

    def on_layer(self, call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
        run = functools.partial(call, layer, *args, **kwargs)
        if self._is_in_building_block():
            return run()
        if is_operator(layer):
            return self._located(run(), layer)
        self._weights.note_call(layer)
        path, paths = None, self._weights.paths
        if self._is_in_step():
            enclosing = [self._model, *self._thread.layers][-1]
            path = paths.setdefault(id(layer), layer_path(paths.get(id(enclosing), ""), layer))
        elif not keras_base(layer, "Model"):
            self._out_of_reach[id(layer)] = layer
        if hasattr(type(layer).call, "python_function"):  # perhaps traced already, and so silent
            self._out_of_reach.update((id(inner), inner) for inner in layers.sublayers(layer))
        return self._call_layer(layer, run, self._tensors_in(layers.data_given(args, kwargs)), path)

    def on_operation(self, call: Callable[..., Any], owner: Any, *args: Any, **kwargs: Any) -> Any:
        result = call(owner, *args, **kwargs)
        is_function = not (keras_base(owner, "Layer") or self._is_hidden())
        return self._located(result, owner) if is_function else result

    def on_update(self, optimizer: Any, pairs: list[Any], update: Callable[[], Any]) -> Any:
        if self._thread.is_updating:
            return update()
        result, settings = self._run_update(optimizer, update, self._is_in_step())
        variables = (variable for variable, _ in variable_gradients(pairs))
        event = update_event(optimizer, variables, models.compile_source(self._model))
        self._send(event, [settings])
        return result

    def _patch_classes(self) -> None:
        patch_once(keras_base(self._model, "Layer"), "__call__", _relay("layer"))
        patch_once(tf.GradientTape, "gradient", _relay("gradient"))
        if is_keras_3(self._model):
            patch_once(keras_base(self._model, "Operation"), "__call__", _relay("operation"))
        kinds = {*optimizers.kinds, *map(type, models.optimizers_of(self._model))}
        for base in {
            base for kind in kinds for base in kind.__mro__ if optimizers.is_library(base)
        }:
            for name in self.optimizer_hooks().keys() & vars(base).keys():
                patch_once(base, name, _relay(name))

    def _scope(self) -> Scope:
        return self._heard

    def _is_in_step(self) -> bool:
        """Tensors of any other graph, such as a lazy build's or a loop's, cannot be returned."""
        return self._current_context() is self._context

    def _loss_label(self, loss: Any) -> Label:
        return losses.label_of(self._model, self._heard.lineage, loss)

    def _located(self, result: Any, operator: Any) -> Any:
        if self._is_in_step():
            self._heard.lineage.locate(result, source_of(operator))
        return result

    def _is_hidden(self) -> bool:
        return self._thread.is_updating or self._is_in_building_block()

    def _current_context(self) -> Any:
        return None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()


@functools.lru_cache(maxsize=None)
def _relay(name: str) -> Callable[..., Any]:
    """Goes around a method, and hands its calls to the listener of their thread, if any."""

    def relay(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        hook = getattr(_this_thread, "hooks", {}).get(name)
        return hook(original, *args, **kwargs) if hook else original(*args, **kwargs)

    return relay
