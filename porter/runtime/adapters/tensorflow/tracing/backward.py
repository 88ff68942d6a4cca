"""Notes the gradient of each tensor between two calls. No op is added, so no bit changes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Iterable

from ....lazy_modules import tf
from ....replay.trace import Value
from ..graph import ops
from ..graph.subgraph import in_order, reach
from . import function_gradients, scopes
from .log import Log, Operand, Pass
from .scopes import Scope
from .variables import Variable

_ATTRIBUTE = "_porter_passes"


@dataclass(eq=False)
class MarkedPass:
    """A backward pass, in TensorFlow's tensors."""

    scope: Scope
    losses: list[Any]
    gradients: list[tuple[Any, Any]] = field(default_factory=list)
    """Tensors and handles of variables, each with its gradient."""

    def logged(self, log: Log, scope: Scope, find: Callable[[Any], Operand | None]) -> Pass:
        found = Pass([it for it in map(find, self.losses) if isinstance(it, Value)])
        for tensor, gradient in self.gradients:
            source, is_sparse = find(tensor), isinstance(gradient, tf.IndexedSlices)
            parts = (gradient.values, gradient.indices) if is_sparse else (gradient,)
            values = [it for it in map(find, parts) if isinstance(it, Value)]
            if source is None or len(values) < len(parts):
                continue
            if isinstance(source, Variable):
                whole = (
                    log.densified(source, values[0], values[1], scope) if is_sparse else values[0]
                )
                found.of_weights[source] = whole
            elif not is_sparse and source not in log.variables:
                found.gradients[source] = values[0]
        found.gradients = {**log.inner_gradients.pop(scope, {}), **found.gradients}
        return found


def passes_of(graph: Any) -> list[MarkedPass]:
    return ops.kept_on(graph, _ATTRIBUTE)


def handle_of(source: Any) -> Any:
    """The tensor that stands for a variable in ops, or None for what is no variable."""
    if isinstance(source, tf.Tensor):
        variable = None if hasattr(source, "numpy") else ops.variable_behind(source.op)
        return None if variable is None else variable.outputs[0]
    if hasattr(source, "_ref"):
        return getattr(source, "handle", None) if hasattr(source, "_handle") else source._ref()
    return getattr(source, "handle", None)


def on_tape(
    derive: Callable[..., Any], target: Any, sources: Any, between: list[Any]
) -> tuple[Any, MarkedPass]:
    """Have a tape also give the gradients that it would otherwise drop as it goes."""
    with scopes.within(Scope("backward")) as scope:
        result, more = derive(target, [sources, between])
    weights = zip(map(handle_of, tf.nest.flatten(sources)), tf.nest.flatten(result))
    pairs = (*weights, *zip(between, more))
    gradients = [
        (it, gradient) for it, gradient in pairs if it is not None and gradient is not None
    ]
    return result, MarkedPass(scope, tf.nest.flatten(target), gradients)


def between_calls(targets: Iterable[Any], graph: Any) -> list[Any]:
    """A graph's tensors that lead from a variable to a target, and from one call to another."""
    own = [
        it for it in targets if getattr(it, "graph", None) is graph and hasattr(it, "value_index")
    ]
    found = {it.name: it for it in own}
    varying = set()
    for op in in_order(reach((it.op for it in own), lambda op: [it.op for it in op.inputs])):
        owner = scopes.owner(scopes.of_op(op)[0], by_op=not graph.building_function)
        for tensor in op.inputs:
            if tensor.dtype == tf.resource or tensor.op in varying:
                varying.add(op)
            is_inside = owner and owner is scopes.owner(scopes.of_op(tensor.op)[0])
            if tensor.op in varying and tensor.op.type != "ReadVariableOp" and not is_inside:
                found[tensor.name] = tensor
    return [it for it in found.values() if it.dtype.is_floating]


def on_gradients(derive: Callable[..., Any], ys: Any, xs: Any, *args: Any, **kwargs: Any) -> Any:
    """Goes around `tf.gradients`, which also differentiates the body of each loop and function."""
    handles = list(map(handle_of, tf.nest.flatten(xs)))
    owner = scopes.owner(scopes.thread.scope)
    is_nested = (owner and owner.kind == "backward") or kwargs.get("src_graph") is not None
    if is_nested or all(handle is None for handle in handles):
        return derive(ys, xs, *args, **kwargs)
    graph = next(it.graph for it in tf.nest.flatten(ys) if hasattr(it, "graph"))
    with tf.Graph.as_default(graph), scopes.within(Scope("backward")) as scope:
        marked = MarkedPass(scope, tf.nest.flatten(ys))
        passes_of(graph).append(marked)
        result = derive(ys, xs, *args, **kwargs)
    pairs = zip(handles, result)
    marked.gradients += [(it, found) for it, found in pairs if it is not None and found is not None]
    return result


def on_sum(add_up: Callable[..., Any], gradients: Any, op: Any, *args: Any, **kwargs: Any) -> Any:
    """Goes around the function with which `tf.gradients` sums those of an op's results."""
    sums = add_up(gradients, op, *args, **kwargs)
    for tensor, total in zip(op.outputs, sums):
        if isinstance(total, tf.Tensor) and not hasattr(total, "numpy"):
            function_gradients.note(tensor, total)
    marked = passes_of(op.graph)[-1:]
    if marked and marked[0].scope is scopes.thread.scope and op.type not in ops.VARIABLES:
        found = zip(op.outputs, sums)
        marked[0].gradients += [(it, total) for it, total in found if isinstance(total, tf.Tensor)]
    return sums
