"""The layer, backward pass or optimizer in which an op is made."""

from __future__ import annotations

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Callable, Iterator, Mapping

from ....lazy_modules import tf
from ....patching import patch
from ....sources import Source
from .. import internals, strategies

_ATTRIBUTE = "_porter_scope"


@dataclass(eq=False)
class Scope:
    kind: str
    """One of "layer", "backward" and "update"."""
    name: str = ""
    op: str = ""
    source: Source | None = None
    is_opaque: bool = True
    """Whether it is the framework's own code, whose ops differ between releases."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    arguments: list[Any] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)
    parent: Scope | None = None
    graph: Any = None
    """None for eager code."""
    entry: Source | None = None
    """The line that has called it, unless it is opaque."""

    def locate(self, source: Source | None) -> Source | None:
        """An op that no line of the script has made since the call is the layer's own."""
        is_own = self.entry and (source is None or source[:2] == self.entry[:2])
        return (self.source if is_own else None) or source

    def chain(self) -> list[Scope]:
        """From the outermost to this one."""
        return [*(self.parent.chain() if self.parent else ()), self]


class _Thread(threading.local):
    scope: Scope | None = None
    callee: Any = None
    """The graph of the function that is being called."""


thread = _Thread()


def install() -> None:
    patch(tf.Graph, "_create_op_helper", _on_op)
    patch(replica_context(), "merge_call", _on_merge)


def replica_context() -> Any:
    replicas = internals.module("distribute.distribute_lib")
    return getattr(replicas, "ReplicaContextBase", replicas.ReplicaContext)


@contextmanager
def within(scope: Scope) -> Iterator[Scope]:
    scope.parent = thread.scope
    scope.graph = None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
    with _as_current(scope):
        yield scope


def owner(scope: Scope | None, by_op: bool = False) -> Scope | None:
    """What an op counts as a part of, if it is no call by itself. `by_op` opens every layer."""
    chain = scope.chain() if scope else []
    opaque = [it for it in chain if it.is_opaque and not (by_op and it.kind == "layer")]
    return next((it for it in opaque if it.kind == "backward"), next(iter(opaque), None))


def of_op(op: Any) -> tuple[Scope | None, int, Any]:
    """Its scope, its replica, and the graph of the function that it calls."""
    return getattr(op, _ATTRIBUTE, (None, 0, None))


@contextmanager
def _as_current(scope: Scope | None) -> Iterator[None]:
    previous, thread.scope = thread.scope, scope
    try:
        yield
    finally:
        thread.scope = previous


def _on_op(finish: Callable[..., Any], graph: Any, op: Any, *args: Any, **kwargs: Any) -> Any:
    callee = thread.callee if thread.callee and op.type.endswith("PartitionedCall") else None
    setattr(op, _ATTRIBUTE, (thread.scope, strategies.local_id(), callee))
    return finish(graph, op, *args, **kwargs)


def _on_merge(merge: Callable[..., Any], replica: Any, merge_fn: Any, *args: Any, **kw: Any) -> Any:
    """Another thread runs what the replicas do together."""
    scope = thread.scope

    def in_scope(*args: Any, **kwargs: Any) -> Any:
        with _as_current(scope):
            return merge_fn(*args, **kwargs)

    vars(in_scope)["autograph_info__"] = None
    return merge(replica, merge_fn if scope is None else in_scope, *args, **kw)
