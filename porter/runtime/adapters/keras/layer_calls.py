"""The layer calls that built a session's graph.

A Keras that trains in a session calls its layers long before it trains, and keeps no account of
the calls inside a subclassed or nested model.
"""

from __future__ import annotations

import threading
from typing import Any, Callable, Container, Iterable, NamedTuple

from ...lazy_modules import tf
from ...patching import patch, patch_once
from ..tensorflow import internals
from ..tensorflow.graph import ops
from .layers import data_given

_ATTRIBUTE = "_porter_layer_calls"
_open = threading.local()


class LayerCall(NamedTuple):
    layer: Any
    arguments: Any
    result: Any
    inner: list[LayerCall]


def follow(base: Any) -> None:
    """Log the calls of every layer of this base class, if it is one that trains in a session."""
    if base.__module__.endswith("_v1") or not hasattr(base, "_flatten_layers"):
        standalone = base.__module__ == "keras.engine.base_layer"
        patch(base, "__call__", _follow_call_method if standalone else _log)


def made_for(model: Any, graph: Any, used: Container[Any]) -> list[LayerCall]:
    """The calls that gave one of the used ops, in the order in which they were made."""
    logged = _among(ops.kept_on(graph, _ATTRIBUTE), used)
    seen = {id(call.layer) for call in _flattened(logged)}
    # Those made before `start()` are known only as far as the model's own layers remember them.
    earlier = [
        LayerCall(layer, node.input_tensors, node.output_tensors, [])
        for layer in model.layers
        if id(layer) not in seen and type(layer).__name__ != "InputLayer"
        for node in layer._inbound_nodes
    ]
    earlier = _among(earlier, used)
    return sorted(earlier, key=lambda call: max(op._id for op in _makers(call))) + logged


def _follow_call_method(invoke: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
    """Standalone Keras goes around `__call__` when it applies a nested model."""
    patch_once(type(layer), "call", _log)
    return invoke(layer, *args, **kwargs)


def _log(call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
    stack = vars(_open).setdefault("stack", [])
    if (stack and stack[-1].layer is layer) or internals.is_eager_mode():
        return call(layer, *args, **kwargs)
    stack.append(LayerCall(layer, data_given(args, kwargs), None, []))
    try:
        result = call(layer, *args, **kwargs)
    finally:
        made = stack.pop()
    graph = tf.compat.v1.get_default_graph()
    log = stack[-1].inner if stack else ops.kept_on(graph, _ATTRIBUTE)
    log.append(made._replace(result=result))
    return result


def _among(calls: Iterable[LayerCall], used: Container[Any]) -> list[LayerCall]:
    pruned = (call._replace(inner=_among(call.inner, used)) for call in calls)
    return [call for call in pruned if call.inner or any(op in used for op in _makers(call))]


def _flattened(calls: list[LayerCall]) -> list[LayerCall]:
    return [found for call in calls for found in (call, *_flattened(call.inner))]


def _makers(call: LayerCall) -> list[Any]:
    results = tf.nest.flatten(call.result)
    return [result.op for result in results if hasattr(result, "op")]
