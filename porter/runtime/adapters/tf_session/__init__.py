"""Dumps from TensorFlow graphs that a session runs. Importing this imports no framework."""

from __future__ import annotations

import functools
import sys
from typing import Any

from ... import recording
from ...adapter import Adapter
from ...patching import when_imported
from ..tensorflow import ascend_options
from . import checkpoints, graph_state, optimizers, sessions


@functools.lru_cache(maxsize=None)
def prepare() -> None:
    """From now on, note gradients, redirect checkpoints and switch iteration offload off."""
    ascend_options.prepare()
    when_imported("tensorflow", _patch)


def accepts(target: object) -> bool:
    return bool(_parts(target))


def watch(target: object) -> None:
    """Record the training runs of the target's graph from now on, in any session."""
    for part in _parts(target):
        if hasattr(part, "get_operations"):
            graph_state.of(part).watched = True
        else:
            graph_state.of(part.graph).watched = True
            graph_state.of(part.graph).train_ops.add(part.name)


def _patch(tf: Any) -> None:
    graph_state.note_gradients(tf)
    optimizers.note_applications(tf)
    checkpoints.protect(tf)
    sessions.install(tf)


def _parts(target: Any) -> list[Any]:
    """The graph of a session, or the ops of a train op, which may be a list or dict of them."""
    tf = sys.modules.get("tensorflow")
    if tf is None:
        return []
    if isinstance(target, (list, tuple, dict)):
        return [part for item in tf.nest.flatten(target) for part in _parts(item)]
    kinds = {kind.__name__ for kind in type(target).__mro__}
    if kinds & {"SessionInterface", "_MonitoredSession", "_WrappedSession", "Supervisor"}:
        graph = target._graph if "Supervisor" in kinds else target.graph
        if graph is None:
            recording.current().fail("add_dump_hook was given a session that is already closed")
        return [graph]
    if isinstance(target, tf.Variable):  # What `assign` and Keras's optimizers return.
        return [target.op] if getattr(target, "_in_graph_mode", True) else []
    if isinstance(target, tf.Tensor) and "EagerTensor" not in kinds:
        target = target.op
    in_graph = isinstance(target, tf.Operation) and not target.graph.building_function
    return [target] if in_graph else []


class SessionAdapter(Adapter):
    install = staticmethod(prepare)
    accepts = staticmethod(accepts)
    watch = staticmethod(watch)


ADAPTER = SessionAdapter()
