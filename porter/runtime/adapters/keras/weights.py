"""A model's weights: whose they are, and what they started as."""

from __future__ import annotations

from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator

from .versions import Keras


def owned_weights(keras: Keras, model: Any) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each weight once, with the layers that hold it, from the model down to its owner."""
    seen: set[int] = set()

    def first_sight(item: object) -> bool:
        new = id(item) not in seen
        seen.add(id(item))
        return new

    def visit(*chain: Any) -> Iterator[tuple[tuple[Any, ...], Any]]:
        for metric in getattr(chain[-1], "_metrics", ()):  # Keras 2 counts their state as weights
            state = metric.variables if hasattr(metric, "variables") else metric.weights
            seen.update(map(id, state))
        for layer in filter(first_sight, keras.sublayers(chain[-1])):
            yield from visit(*chain, layer)
        weights = []
        with suppress(ValueError):  # Keras 2 refuses to list the weights of an unbuilt model
            weights = chain[-1].weights
        for weight in weights:
            variable = keras.storage(weight)
            if isinstance(variable, keras.tf.Variable) and first_sight(variable):
                yield chain, weight

    return visit(model)


def read_by(keras: Keras, layer: Any, is_dumped: Callable[[Any], bool]) -> list[Any]:
    """A layer's variables, without those of its sublayers that have dumped outputs."""
    is_leaf = keras.is_building_block(layer)
    owned = owned_weights(keras, layer)
    return [keras.storage(w) for chain, w in owned if is_leaf or not any(map(is_dumped, chain[1:]))]


class InitialValues:
    """The weights before a model's first step, though that very step may create them."""

    def __init__(self, keras: Keras, model: Any) -> None:
        self._keras = keras
        self._model = model
        self._values: dict[Any, Any] = {}
        self._read_model()

    def of(self, variable: Any) -> Any:
        return self._values.get(variable.ref())

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Read the weights that the enclosed step creates, before it can update them."""
        tf = self._keras.tf
        if tf.executing_eagerly():
            with tf.variable_creator_scope(self._create):
                yield
        else:
            yield
            with tf.init_scope():  # the step has been traced, but has not run
                self._read_model()

    def _create(self, create: Callable[..., Any], **arguments: Any) -> Any:
        variable = create(**arguments)
        if self._keras.tf.executing_eagerly():
            self._read(variable)
        return variable

    def _read_model(self) -> None:
        for _, weight in owned_weights(self._keras, self._model):
            self._read(self._keras.storage(weight))

    def _read(self, variable: Any) -> None:
        # tf.function initializes the variables of its first trace only before its second.
        if variable.ref() not in self._values and variable.is_initialized():
            self._values[variable.ref()] = variable.numpy()
