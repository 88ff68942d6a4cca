"""Notes which loss and variable each gradient in a session's graph belongs to."""

from __future__ import annotations

from typing import Any, Callable

from ...lazy_modules import tf
from ...patching import patch, patch_function
from ..tensorflow import frames, internals
from ..tensorflow.graph import ops
from . import graph_state
from .graph_state import Derivation, Gradient


def install() -> None:
    patch_function(internals.module("ops.gradients_util")._GradientsHelper, _derive)
    patch(tf.GradientTape, "gradient", _derive_from_tape)


def _derive(derive: Callable[..., Any], ys: Any, xs: Any, *args: Any, **kwargs: Any) -> Any:
    graph = tf.compat.v1.get_default_graph()
    seed = args[0] if args else kwargs.get("grad_ys")
    start = 0 if seed is None else ops.last_id(graph)
    result = derive(ys, xs, *args, **kwargs)
    if seed is not None:  # It may be a number, so take the tensor that was made of it.
        made = (op for op in graph.get_operations() if op._id > start)
        seed = next((op.outputs[0] for op in made if op.name.endswith("/grad_ys_0")), None)
    _note(ys, xs, result, seed)
    return result


def _derive_from_tape(
    derive: Callable[..., Any], tape: Any, target: Any, sources: Any, *args: Any, **kwargs: Any
) -> Any:
    result = derive(tape, target, sources, *args, **kwargs)
    _note(target, sources, result, args[0] if args else kwargs.get("output_gradients"))
    return result


def _note(losses: Any, sources: Any, results: Any, seeds: Any) -> None:
    if tf.executing_eagerly() or tf.compat.v1.get_default_graph().building_function:
        return
    gradients = []
    for source, result in zip(tf.nest.flatten(sources), tf.nest.flatten(results)):
        if result is None or result.graph.building_function:
            continue
        variable = ops.variable_behind(getattr(source, "handle", source).op)
        if variable is not None:
            is_sparse = isinstance(result, tf.IndexedSlices)
            parts = (result.values, result.indices) if is_sparse else (result,)
            gradients.append(Gradient(variable, *parts))
    if gradients:
        losses, seeds = (
            [item for item in tf.nest.flatten(given) if isinstance(item, tf.Tensor)]
            for given in (losses, seeds)
        )
        derivation = Derivation(
            losses, gradients, next(iter(seeds), None), frames.is_preparing_fit()
        )
        graph_state.of(gradients[0].variable.graph).derivations.append(derivation)
