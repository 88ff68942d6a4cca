"""The variables of a tape loop: whose they are, what they are called, what they started as."""

from __future__ import annotations

import functools
import importlib
import weakref
from contextlib import contextmanager
from typing import Any, Callable, Container, Iterator, NamedTuple, Sequence

from ... import sources
from ...labels import Label
from ...names import Names
from ...patching import wrap
from ..keras import optimizers
from ..keras.naming import join, layer_path, short_name
from ..keras.versions import Keras
from ..keras.weights import owned_weights, read_by


class _Birth:
    """Holds a variable's place among the sources, since a variable cannot be a key."""


_births: dict[int, _Birth] = {}


def trace_variable_creation(tf: Any) -> None:
    def create(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        variable = call(*args, **kwargs)
        if id(variable) not in _births:
            _births[id(variable)] = _Birth()
            weakref.finalize(variable, _births.pop, id(variable)).atexit = False
            sources.remember(_births[id(variable)])
        return variable

    kind: Any = importlib.import_module("tensorflow.python.ops.variables").VariableMetaclass
    kind.__call__ = wrap(kind.__call__, create)


def path_of(layers: Sequence[Any]) -> str:
    return functools.reduce(layer_path, layers, "")


class Weight(NamedTuple):
    variable: Any
    path: str
    layers: tuple[Any, ...]
    source: sources.Source | None

    def label(self, prefix: str, role: str, names: Names) -> Label:
        return Label(names.claim(f"{prefix}_{self.path}"), role, source=self.source)

    def name(self) -> str:
        return self.label("weight", "weight", Names()).name


class Weights:
    def __init__(self, tf: Any) -> None:
        self._tf = tf
        self._names = Names()
        self._models: dict[int, tuple[Keras, Any]] = {}
        self._positions: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._kerases: weakref.WeakKeyDictionary[Any, Keras] = weakref.WeakKeyDictionary()
        self._known: dict[int, Weight] = {}
        self._groups: dict[tuple[int, ...], tuple[Any, ...]] = {}
        self._initial: dict[int, tuple[Any, Any]] = {}
        self._fresh: set[int] = set()
        """The initial values that were read in this step."""
        self._shown: set[int] = set()
        self._trained: dict[int, Weight] = {}
        self._updaters: dict[int, tuple[Any, sources.Source | None]] = {}
        self.idle: weakref.WeakSet[Any] = weakref.WeakSet()
        """The hooked optimizers that have yet to step."""

    def meet(self, keras: Keras, layer: Any, is_outermost: bool) -> None:
        """Note a call of a layer."""
        self._positions.setdefault(layer, len(self._positions))
        self._kerases[layer] = keras
        if is_outermost:
            self._models.setdefault(id(layer), (keras, layer))

    def of(self, variable: Any) -> Weight:
        return self._known[id(variable)]

    def names_read_by(self, layer: Any, dumped: Container[int]) -> tuple[str, ...]:
        variables = read_by(self._kerases[layer], layer, lambda inner: id(inner) in dumped)
        return tuple(self.of(item).name() for item in variables if id(item) in self._known)

    def note_update(self, optimizer: Any, hook: sources.Source | None, variables: Any) -> None:
        self._updaters.update(dict.fromkeys(map(id, variables), (optimizer, hook)))

    def position(self, variable: Any) -> int:
        """Where in the forward pass a variable's layer first ran."""
        layers = self.of(variable).layers
        return max((self._positions.get(layer, 0) for layer in layers), default=0)

    def around(self, variables: Sequence[Any]) -> tuple[Any, ...]:
        """These variables and the other weights of their models, all of them named from now on."""
        key = tuple(map(id, variables))
        if key not in self._groups:
            found = []
            for keras, model in self._models.values():
                owned = [self._name(keras.storage(w), c) for c, w in owned_weights(keras, model)]
                if not set(key).isdisjoint(map(id, owned)):
                    found += owned
            found += [self._name(variable, ()) for variable in variables]
            self._groups[key] = tuple({id(variable): variable for variable in found}.values())
        return self._groups[key]

    def _name(self, variable: Any, layers: tuple[Any, ...]) -> Any:
        if id(variable) not in self._known:
            made = [*reversed(layers), _births.get(id(variable), _Birth())]
            source = next(filter(None, map(sources.source_of, made)), None)
            path = self._names.claim(join(path_of(layers), short_name(variable, layers)))
            self._known[id(variable)] = Weight(variable, path, layers, source)
        return variable

    @contextmanager
    def starting(self, keras: Keras, model: Any) -> Iterator[None]:
        """Keep the weights of a model from before its first call, which may create or move them."""

        def create(make: Callable[..., Any], **arguments: Any) -> Any:
            variable = make(**arguments)
            if self._tf.executing_eagerly():
                self.keep_initial([variable])
            return variable

        def keep_all() -> None:
            self.keep_initial([keras.storage(weight) for _, weight in owned_weights(keras, model)])

        if self._tf.executing_eagerly():
            keep_all()
            with self._tf.variable_creator_scope(create):
                yield
        else:
            yield
            keep_all()  # the call has been traced, but has not run

    def keep_initial(self, variables: Sequence[Any], is_first: bool = False) -> None:
        """Read what may be dumped as initial: all of them, if this is an optimizer's first step."""
        for variable in variables:
            key = id(variable)
            is_awaited = key not in self._trained and (key not in self._shown or bool(self.idle))
            if key not in self._fresh and (is_first or is_awaited):
                # tf.function initializes the variables of its first trace only before its second.
                with self._tf.init_scope():
                    if variable.is_initialized():
                        self.set_initial(variable, variable.numpy())

    def set_initial(self, variable: Any, value: Any) -> None:
        self._initial[id(variable)] = variable, value
        self._fresh.add(id(variable))

    def without_initial(self, variables: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(v for v in variables if id(v) not in self._initial)

    def end_step(self, optimizer: Any, updated: Sequence[Any]) -> list[tuple[Weight, Any]]:
        """Give the initial values of the weights that it met first, or that it updated first."""
        self.idle.discard(optimizer)
        self._trained.update((id(variable), self.of(variable)) for variable in updated)
        keys = (self._fresh - self._shown) | set(map(id, updated))
        found = {key: self._initial[key][1] for key in keys if key in self._initial}
        self._shown.update(keys)
        self._fresh.clear()
        # A traced step does not read them again, so they wait for their own optimizer.
        waiting = (key for key in self._initial if self.idle and key not in self._trained)
        self._initial = {key: self._initial[key] for key in waiting}
        return [(weight, found[key]) for key, weight in self._known.items() if key in found]

    def last(self) -> Iterator[tuple[Label, Any]]:
        names = Names()
        for key, weight in self._trained.items():
            label = weight.label("weight", "weight", names)
            if key in self._updaters:
                label = optimizers.located(label, *self._updaters[key])
            yield label, weight.variable.numpy()
