"""Adds the ops of a history to a session's graph, in a way that its script cannot notice.

They join no collection, and the random ops that are made after them get the seeds that they would
have got without them.
"""

from __future__ import annotations

import secrets
import weakref
from contextlib import contextmanager
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence

from ....history.summary import FUNCTIONS
from ....lazy_modules import tf
from ....patching import patch_function
from .. import internals
from . import reductions

SCOPE = "porter_history"
_ADDED = "_porter_added_ops"
_BUILT = "_porter_reductions"
#: Fetches tensors and runs ops, in a call of their own.
Ask = Callable[[Sequence[Any], Sequence[Any]], Sequence[Any]]

_copied: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()
"""For each session, the weights whose copies hold a value."""


def install() -> None:
    seeds = internals.module("framework.random_seed")
    if not hasattr(seeds, "_graph_to_seed_dict"):  # Later releases count only the random ops.
        patch_function(seeds.get_seed, _get_seed)


class Probes:
    """The reductions of some tensors, which are fetched along with a step."""

    def __init__(self, graph: Any, tensors: Iterable[tuple[str, Any]]) -> None:
        """Each tensor comes with its role."""
        with _adding_to(graph):
            self._results = [_reduced(graph, role, tensor) for role, tensor in tensors]
            numbers = [it for results in self._results for it in results if _is_number(it)]
            self._numbers = tf.stack(numbers or [0.0])  # Each fetch is a transfer of its own.
        arrays = (it for results in self._results for it in results if not _is_number(it))
        self.fetches = [self._numbers, *arrays]

    def results(self, fetched: Mapping[str, Any]) -> list[list[Any]]:
        """For each tensor, given the values of the fetches by their names."""
        numbers = iter(fetched[self._numbers.name].tolist())
        return [
            [next(numbers) if _is_number(it) else fetched[it.name] for it in results]
            for results in self._results
        ]


class WeightProbes:
    """The reductions of weights. A copy of each stays on the device, to measure its change."""

    def __init__(self, graph: Any, weights: Sequence[Any]) -> None:
        """`weights` are the tensors that read them."""
        self._weights = weights
        with _adding_to(graph):
            built = [_cached(graph, "weight", it, _with_copy) for it in weights]
            self._changes = tf.stack([change for _, change, _, _ in built] or [0.0])
        self._margins = [margins for margins, _, _, _ in built]
        self._first = [first for _, _, first, _ in built]
        self._renewals = [renewal for _, _, _, renewal in built]

    def before_step(self, session: Any, ask: Ask) -> None:
        copied = _copied.setdefault(session, set())
        new = {it.name: op for it, op in zip(self._weights, self._first) if it.name not in copied}
        if new:
            ask([], list(new.values()))
            copied.update(new)

    def after_step(self, ask: Ask) -> list[tuple[Any, float]]:
        """In a call of their own: fetched with the train op, they would race with it."""
        changes, *margins = ask([self._changes, *self._margins], self._renewals)
        return list(zip(margins, changes.tolist()))


def _reduced(graph: Any, role: str, tensor: Any) -> list[Any]:
    return _cached(graph, role, tensor, getattr(reductions, FUNCTIONS[role]))


def _cached(graph: Any, role: str, tensor: Any, build: Callable[[Any], list[Any]]) -> list[Any]:
    built: dict[tuple[str, str], list[Any]] = getattr(graph, _BUILT, {})
    setattr(graph, _BUILT, built)
    if (role, tensor.name) not in built:
        with tf.device(tensor.device if tensor.dtype.is_floating else None):
            built[role, tensor.name] = build(tensor)
    return built[role, tensor.name]


def _with_copy(weight: Any) -> list[Any]:
    """Its margins and its change, and the ops that copy it at first and after each step."""
    # A resource variable would share the weight's buffer. Workers may share a parameter server.
    copy = tf.raw_ops.VariableV2(
        shape=weight.shape, dtype=weight.dtype.base_dtype, shared_name=secrets.token_hex(8)
    )
    first = tf.raw_ops.Assign(ref=copy, value=weight, validate_shape=False)
    margins, change = reductions.weight(weight, copy)
    with tf.control_dependencies([change]):
        renewal = tf.raw_ops.Assign(ref=copy, value=weight, validate_shape=False)
    return [margins, change, first.op, renewal.op]


def _is_number(tensor: Any) -> bool:
    return bool(tensor.shape.ndims == 0 and tensor.dtype == tf.float32)


@contextmanager
def _adding_to(graph: Any) -> Iterator[None]:
    start, is_finalized = graph.version, graph.finalized
    graph._finalized = False
    try:
        scope = graph.name_scope(f"{SCOPE}/")
        with graph.as_default(), graph.control_dependencies(None), graph.device(None), scope:
            yield
    finally:
        graph._finalized = is_finalized
        setattr(graph, _ADDED, getattr(graph, _ADDED, 0) + graph.version - start)


def _get_seed(get_seed: Callable[[Any], Any], op_seed: Any) -> Any:
    """An op with no seed of its own takes the number of ops in its graph."""
    if op_seed is None and not tf.executing_eagerly():
        graph = tf.compat.v1.get_default_graph()
        if getattr(graph, _ADDED, 0) and graph.seed is not None:
            op_seed = graph.version - getattr(graph, _ADDED)
    return get_seed(op_seed)
