"""The gradients within a `tf.function`, which TensorFlow computes in a backward function.

A wide one takes its place, so that a fault in there can be traced to one layer or op.
"""

from __future__ import annotations

from typing import Any, Callable

from ..graph import ops
from . import scopes, widening

_PAIRS = "_porter_inner_gradients"
_WIDE = "_porter_wide_backward"


def of(graph: Any) -> list[tuple[Any, Any]]:
    """Tensors of a forward function's graph, each with its gradient in this backward one."""
    return getattr(graph, _PAIRS, [])


def note(tensor: Any, gradient: Any) -> None:
    """Only a function that gives its tensors to a trace has a use for their gradients."""
    is_inner = gradient.graph is not tensor.graph and widening.is_widened(tensor.graph)
    if is_inner and _is_between_calls(tensor):
        ops.kept_on(gradient.graph, _PAIRS).append((tensor, gradient))


def run(call: Callable[[Any], Any], function: Any) -> Any:
    """Call a function, or the wide one of a backward function."""
    if not of(function.graph) or widening.runs_as_a_whole(function):
        return call(function)
    if not hasattr(function, _WIDE):
        totals = [gradient for _, gradient in of(function.graph)]
        terms = [term for it in totals if it.op.type == "AddN" for term in it.op.inputs]
        setattr(function, _WIDE, widening.widened(function, [*totals, *terms])[0])
    return widening.own_results(function, call(getattr(function, _WIDE)))


def _is_between_calls(tensor: Any) -> bool:
    def owner(op: Any) -> Any:
        return scopes.owner(scopes.of_op(op)[0])

    if tensor.op.type in ("Placeholder", "ReadVariableOp"):
        return False
    own = owner(tensor.op)
    return own is None or any(owner(reader) is not own for reader in tensor.consumers())
