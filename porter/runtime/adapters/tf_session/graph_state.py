"""What is known of a graph beyond its ops, and which graphs are watched."""

from __future__ import annotations

import sys
from typing import Any, Hashable, NamedTuple

from ... import recording
from ...lazy_modules import tf

_SESSIONS = {"SessionInterface", "_MonitoredSession", "_WrappedSession", "Supervisor"}


class Gradient(NamedTuple):
    variable: Any
    """The variable's op."""
    values: Any
    indices: Any = None
    """For a sparse gradient, the rows that `values` belong to."""


class Derivation(NamedTuple):
    """One differentiation of a loss with respect to variables."""

    losses: list[Any]
    gradients: list[Gradient]
    seed: Any = None
    """The gradient that the script gave for the loss itself."""
    is_for_fit: bool = False
    """Whether Keras made it for `fit`, whose steps are not counted here."""


class ModelState:
    """What the steps so far have trained. All the graphs of an Estimator share one."""

    def __init__(self) -> None:
        self.weights: set[Hashable] = set()
        self.optimizers: set[Hashable] = set()


class GraphState:
    def __init__(self) -> None:
        self.watched = False
        self.train_ops: set[Any] = set()
        self.derivations: list[Derivation] = []
        self.batches: list[list[tuple[str, Any]]] = []
        """For each replica, the tensors that an Estimator takes as the batch, with their names."""
        self.runs_one_op = False
        """Whether it is known that nothing but the train op will be run, as in most Estimators."""
        self.losses: list[Any] = []
        """An Estimator's loss, should no derivation name one."""
        self.trained = ModelState()


def of(graph: Any) -> GraphState:
    """The graph holds its state, so that both can be freed together."""
    if not hasattr(graph, "_porter_state"):
        graph._porter_state = GraphState()
    state: GraphState = graph._porter_state
    return state


def watch(target: object) -> None:
    """Record the training runs of the target's graph from now on, in any session."""
    for graph, train_op in parts_of(target):
        of(graph).watched = True
        of(graph).train_ops.update(filter(None, [train_op]))


def parts_of(target: Any) -> list[tuple[Any, Any]]:
    """A session's graph and None, or the graph and op of a train op, or of each in a structure."""
    if "tensorflow" not in sys.modules:
        return []
    if isinstance(target, (list, tuple, dict)):
        return [part for item in tf.nest.flatten(target) for part in parts_of(item)]
    kinds = {kind.__name__ for kind in type(target).__mro__}
    if kinds & _SESSIONS:
        graph = target._graph if "Supervisor" in kinds else target.graph
        if graph is None:
            recording.current().fail("add_dump_hook was given a session that is already closed")
        return [(graph, None)]
    if isinstance(target, tf.Variable):  # What `assign` and Keras's optimizers return.
        return [(target.op.graph, target.op)] if getattr(target, "_in_graph_mode", True) else []
    if isinstance(target, tf.Tensor) and "EagerTensor" not in kinds:
        target = target.op
    in_graph = isinstance(target, tf.Operation) and not target.graph.building_function
    return [(target.graph, target)] if in_graph else []
