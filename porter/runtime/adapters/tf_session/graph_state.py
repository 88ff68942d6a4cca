"""What is known of a graph beyond its ops. It is kept by name, so that the graph can be freed."""

from __future__ import annotations

import importlib
import weakref
from typing import Any, Callable, Hashable, NamedTuple

from ...patching import patch, patch_function
from ..tensorflow.graph.ops import last_id, variable_behind


class Gradient(NamedTuple):
    variable: str
    values: str
    indices: str | None = None
    """For a sparse gradient, the rows that `values` belong to."""


class Derivation(NamedTuple):
    """One differentiation of a loss with respect to variables."""

    losses: list[str]
    gradients: list[Gradient]
    seed: str | None = None
    """The gradient that the script gave for the loss itself."""


class GraphState:
    def __init__(self) -> None:
        self.watched = False
        self.train_ops: set[str] = set()
        self.derivations: list[Derivation] = []
        self.batch: dict[str, str] = {}
        """The dump names of tensors that are known to be the batch."""
        self.loss: str | None = None
        """The loss, should no derivation name one."""
        self.trained: set[str] = set()
        """The weights that a step has seen. All the graphs of an Estimator share one set."""
        self.stepped: set[Hashable] = set()
        """The keys of the optimizers that have taken a step, shared in the same way."""
        self.model: object = object()
        """Stands for the model whose weights those are."""


_marks: weakref.WeakKeyDictionary[Any, GraphState] = weakref.WeakKeyDictionary()


def of(graph: Any) -> GraphState:
    if graph not in _marks:
        _marks[graph] = GraphState()
    return _marks[graph]


def note_gradients(tf: Any) -> None:
    """From now on, note which loss and variable each gradient in a v1 graph belongs to."""

    def derive(original: Callable[..., Any], ys: Any, xs: Any, *args: Any, **kwargs: Any) -> Any:
        graph = tf.compat.v1.get_default_graph()
        seed = args[0] if args else kwargs.get("grad_ys")
        start = 0 if seed is None else last_id(graph)
        result = original(ys, xs, *args, **kwargs)
        if seed is not None:  # It may be a number, so take the tensor that was made of it.
            made = (op for op in graph.get_operations() if op._id > start)
            seed = next((op.outputs[0] for op in made if op.name.endswith("/grad_ys_0")), None)
        _note(tf, ys, xs, result, seed)
        return result

    def replay(
        original: Callable[..., Any], tape: Any, target: Any, sources: Any, *args: Any, **kw: Any
    ) -> Any:
        result = original(tape, target, sources, *args, **kw)
        seeds = tf.nest.flatten(args[0] if args else kw.get("output_gradients"))
        _note(tf, target, sources, result, next(iter(seeds), None))
        return result

    module = importlib.import_module("tensorflow.python.ops.gradients_util")
    patch_function(module._GradientsHelper, derive)
    patch(tf.GradientTape, "gradient", replay)


def _note(tf: Any, losses: Any, sources: Any, results: Any, seed: Any) -> None:
    if tf.executing_eagerly() or tf.compat.v1.get_default_graph().building_function:
        return
    gradients, graph = [], None
    for source, result in zip(tf.nest.flatten(sources), tf.nest.flatten(results)):
        if result is None or result.graph.building_function:
            continue
        variable = variable_behind(getattr(source, "handle", source).op)
        if variable is not None:
            graph = variable.graph
            sparse = isinstance(result, tf.IndexedSlices)
            parts = (result.values, result.indices) if sparse else (result,)
            gradients.append(Gradient(variable.name, *(part.name for part in parts)))
    if graph is not None:
        names = [loss.name for loss in tf.nest.flatten(losses) if isinstance(loss, tf.Tensor)]
        of(graph).derivations.append(Derivation(names, gradients, getattr(seed, "name", None)))
