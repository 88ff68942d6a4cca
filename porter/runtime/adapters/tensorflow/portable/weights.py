"""Initial weights in graphs. A random op is replaced only on its way into a new variable."""

from __future__ import annotations

import functools
import weakref
from collections import Counter
from typing import Any, Callable

from ....lazy_modules import tf
from ....patching import changing, patch, patch_function
from ....portable.host_random import GRID, KeyedRng
from .. import frames, internals
from ..graph import ops, variables
from ..graph.subgraph import ancestors, in_order
from . import distributions


def install() -> None:
    internals.patch_runs(_feed_initializers)
    home = internals.module("eager.polymorphic_function.polymorphic_function", "eager.def_function")
    patch(home.UnliftedInitializerVariable, "__init__", changing(initial_value=_from_host))
    patch_function(tf.linalg.qr, _rounded_qr)


class _Initializers:
    """The draws for one session's variables.

    They are fed, since constants would count towards a graph's 2 GB, and be written with each
    checkpoint. A variable that is restored never runs its initializer, and so gets none.
    """

    def __init__(self) -> None:
        self._count = 0
        self._sources: dict[Any, list[Any]] = {}
        self._draws: dict[Any, KeyedRng] = {}
        self._needed: dict[frozenset[Any], list[Any]] = {}

    def feeds(self, graph: Any, roots: frozenset[Any]) -> list[tuple[Any, Any]]:
        if roots not in self._needed:
            self._survey(graph)
            run = self._sources.keys() & ancestors(roots)
            self._needed[roots] = in_order({op for start in run for op in self._sources[start]})
        results = ((op, op.outputs[0]) for op in self._needed[roots])
        return [(t, distributions.values(op.type, t, self._draws[op])) for op, t in results]

    def _survey(self, graph: Any) -> None:
        kinds = ("variables", "local_variables")
        found = [variable for kind in kinds for variable in variables.collected(graph, kind)]
        if len(found) == self._count:
            return
        self._count = len(found)
        for variable in found:
            start = variable.initializer
            if hasattr(start, "control_inputs") and start not in self._sources:
                self._sources[start] = list(filter(_can_be_drawn, ancestors([start])))
        earlier: Counter[tuple[object, ...]] = Counter()
        for op in in_order({op for behind in self._sources.values() for op in behind}):
            key = distributions.key(op.type, op.outputs[0])
            if op not in self._draws:
                self._draws[op] = KeyedRng(*key, earlier[key])
            earlier[key] += 1


_sessions: weakref.WeakKeyDictionary[Any, _Initializers] = weakref.WeakKeyDictionary()


def _feed_initializers(run: Callable[..., Any], given: internals.SessionRun) -> Any:
    session, feeds = given.session, given.feeds
    if given.handle is None:
        known = _sessions.setdefault(session, _Initializers())
        roots = frozenset([*given.targets, *(tensor.op for tensor in given.fetches)])
        drawn = known.feeds(session.graph, roots)
        if drawn:
            fed = ops.feeds_by_name(feeds)
            feeds = ops.with_feeds(feeds, (item for item in drawn if item[0].name not in fed))
    return run(*given._replace(feeds=feeds))


def _from_host(value: Any) -> Any:
    """The initial value of a variable in a `tf.function`, as a copy that starts from constants."""
    if callable(value):
        return functools.wraps(value)(lambda *args, **kwargs: _from_host(value(*args, **kwargs)))
    if isinstance(value, internals.module("framework.ops").EagerTensor):
        return value.numpy()  # TensorFlow cannot lift a capture out of the function
    if not getattr(getattr(value, "graph", None), "building_function", False):
        return value
    copies: dict[str, Any] = {}
    for op in in_order(ancestors([value.op])):
        if _can_be_drawn(op):
            copies[op.outputs[0].name] = tf.constant(distributions.values(op.type, op.outputs[0]))
        elif any(tensor.name in copies for tensor in op.inputs):
            inputs = [copies.get(tensor.name, tensor) for tensor in op.inputs]
            types = [tensor.dtype for tensor in op.outputs]
            copy = op.graph.create_op(op.type, inputs, types, attrs=dict(op.node_def.attr))
            copies.update(zip((tensor.name for tensor in op.outputs), copy.outputs))
    return copies.get(value.name, value)


def _rounded_qr(qr: Callable[..., Any], input: Any, *args: Any, **kwargs: Any) -> Any:
    """The last bits of an orthogonal initializer's decomposition depend on the version."""
    if not frames.is_initializing() or not tf.is_tensor(input) or input.dtype.is_complex:
        return qr(input, *args, **kwargs)
    found = qr(tf.cast(input, tf.float64), *args, **kwargs)
    return found._make(tf.cast(tf.round(x / GRID) * GRID, input.dtype) for x in found)


def _can_be_drawn(op: Any) -> bool:
    if not distributions.of(op.type) or op._control_flow_context:
        return False
    return bool(op.outputs[0].shape.is_fully_defined() and op.outputs[0].dtype.is_floating)
