"""The variables of a training: whose they are, what they are called, and what they started as."""

from __future__ import annotations

from contextlib import contextmanager, suppress
from typing import Any, Callable, Hashable, Iterable, Iterator, Sequence

from ...labels import Weight
from ...lazy_modules import tf
from ...names import join
from ...sources import source_of
from ...step import Tap
from ..tensorflow import strategies
from . import layers
from .events import Received
from .naming import layer_path, short_name
from .versions import keras_base


class Weights:
    """Names each variable by the layers that hold it. Layers and variables go by their ids."""

    def __init__(self, calls: dict[int, tuple[int, Any]] | None = None) -> None:
        self.models: dict[int, Any] = {}
        """The outermost layers."""
        self.paths: dict[int, str] = {}
        """Of the layers that are not to be named after those that hold them."""
        self.known: dict[int, Weight] = {}
        self._calls = {} if calls is None else calls
        """Each layer with its place in the forward pass."""
        self._holders: dict[int, tuple[Any, ...]] = {}
        self._groups: dict[tuple[int, ...], list[Weight]] = {}

    def note_call(self, layer: Any) -> None:
        self._calls.setdefault(id(layer), (len(self._calls), layer))

    def of(self, variable: Any) -> Weight:
        """A variable that has been named, at the place of the innermost holder that has run."""
        calls = (self._calls.get(id(layer)) for layer in reversed(self._holders[id(variable)]))
        position, _ = next(filter(None, calls), (0, None))
        return self.known[id(variable)]._replace(position=position)

    def owned_by(self, model: Any) -> list[Weight]:
        return [self._name(variable, holders) for holders, variable in owned_variables(model)]

    def around(self, variables: Sequence[Any]) -> list[Weight]:
        """These variables and the other weights of their models, all of them named from now on."""
        key = tuple(map(id, variables))
        if key not in self._groups:
            found = []
            for owned in map(self.owned_by, self.models.values()):
                if not set(key).isdisjoint(weight.key for weight in owned):
                    found += owned
            found += [self._name(variable, ()) for variable in variables]
            self._groups[key] = list({weight.key: weight for weight in found}.values())
        return self._groups[key]

    def listed_in(self, events: Sequence[Received]) -> Iterator[Received]:
        """The events, with each layer replaced by the weights that no dumped part of it reads."""
        dumped = {id(event.owner) for event, _ in events if event.kind == "output"}
        for event, tensors in events:
            if event.kind == "output":
                is_leaf = layers.is_building_block(event.owner)
                read = tuple(
                    self.known[id(variable)]
                    for holders, variable in owned_variables(event.owner)
                    if id(variable) in self.known
                    and (is_leaf or dumped.isdisjoint(map(id, holders[1:])))
                )
                taps = [Tap(tap.label._replace(weights=read), None, tap.key) for tap in event.taps]
                event = event._replace(taps=taps, owner=None)
            yield event, tensors

    def _name(self, variable: Any, holders: tuple[Any, ...]) -> Weight:
        if id(variable) not in self.known:
            self._holders[id(variable)] = holders
            self.known[id(variable)] = self._describe(variable, holders)
        return self.known[id(variable)]

    def _describe(self, variable: Any, holders: tuple[Any, ...]) -> Weight:
        path, source = "", None
        for layer in holders:
            path = self.paths.get(id(layer), layer_path(path, layer))
            source = source_of(layer) or source
        return Weight(id(variable), join(path, short_name(variable, holders)), source, variable)


class InitialValues:
    """The values of variables before a step, though that very step may create them."""

    def __init__(self, replica: int = 0) -> None:
        self._replica = replica
        self._values: dict[Hashable, tuple[Any, Any]] = {}
        """Each variable with its value."""
        self._fresh: set[Hashable] = set()
        """The keys of those that were read for this step."""

    def of(self, weights: Iterable[Weight]) -> list[tuple[Weight, Any]]:
        return [(item, self._values[item.key][1]) for item in weights if item.key in self._values]

    def keep(self, variable: Any, value: Any) -> None:
        self._values[id(variable)] = variable, value
        self._fresh.add(id(variable))

    def read(self, variables: Sequence[Any]) -> None:
        for variable in variables:
            if id(variable) not in self._fresh:
                # tf.function initializes the variables of its first trace only before its second.
                with tf.init_scope():
                    own = strategies.copy_of(variable, self._replica)
                    if own.is_initialized():
                        self.keep(variable, own.numpy())

    def read_model(self, model: Any) -> None:
        self.read([variable for _, variable in owned_variables(model)])

    @contextmanager
    def catching(self, model: Any) -> Iterator[None]:
        """Read a model's weights before the enclosed code, which may create them, can move them."""

        def create(make: Callable[..., Any], **arguments: Any) -> Any:
            variable = make(**arguments)
            if tf.executing_eagerly():
                self.read([variable])
            return variable

        if tf.executing_eagerly():
            self.read_model(model)
            with tf.variable_creator_scope(create):
                yield
        else:
            yield
            self.read_model(model)  # The code has been traced, but has not run.


def variable_of(weight: Any) -> Any:
    """The `tf.Variable` that a weight is or stands for. None for anything else."""
    if keras_base(weight, "Variable") or keras_base(weight, "KerasVariable"):
        weight = weight._value
    elif hasattr(type(weight), "_should_cast"):
        weight = weight._variable
    return weight if isinstance(weight, tf.Variable) else None


def owned_variables(model: Any) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each variable once, with the layers that hold it, from the model down to its owner."""
    seen: set[int] = set()

    def first_sight(item: object) -> bool:
        new = id(item) not in seen
        seen.add(id(item))
        return new

    def visit(*holders: Any) -> Iterator[tuple[tuple[Any, ...], Any]]:
        for metric in getattr(holders[-1], "_metrics", ()):  # Keras 2 counts their state as weights
            state = metric.variables if hasattr(metric, "variables") else metric.weights
            seen.update(id(variable_of(weight)) for weight in state)
        for layer in filter(first_sight, layers.sublayers(holders[-1])):
            yield from visit(*holders, layer)
        weights = []
        with suppress(ValueError):  # Keras 2 refuses to list the weights of an unbuilt model
            weights = holders[-1].weights
        for variable in map(variable_of, weights):
            if variable is not None and first_sight(variable):
                yield holders, variable

    return visit(model)
