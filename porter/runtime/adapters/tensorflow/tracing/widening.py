"""Makes a second function from the graph of a concrete one, which returns more of its tensors."""

from __future__ import annotations

import re
from typing import Any, Iterable, Sequence

from ....lazy_modules import tf
from .. import internals

_ATTRIBUTE = "_porter_is_widened"
_AS_A_WHOLE = re.compile(r"Xla\w*Compile|implements")


def widened(own: Any, values: Iterable[Any]) -> tuple[Any, dict[int, int]]:
    """Also gives where each of the graph's tensors among the values, by id, is in its results.

    TensorFlow adds results to a graph in the same way, for the gradient of a function.
    """
    graph = own.graph
    setattr(graph, _ATTRIBUTE, True)
    places: dict[int, int] = {}
    with graph.as_default(), tf.device(None):
        for value in values:
            is_own = isinstance(value, tf.Tensor) and getattr(value, "graph", None) is graph
            if is_own and id(value) not in places:
                places[id(value)] = len(graph.outputs)
                with tf.device(value.device):
                    graph.outputs.append(tf.stop_gradient(value))
    kind, attributes = internals.function_class(), own._delayed_rewrite_functions._attrs
    if hasattr(kind, "from_func_graph"):
        wide = kind.from_func_graph(graph, None, attributes)
    else:
        wide = kind(graph, attributes)
    if hasattr(wide, "_build_call_outputs"):
        wide._build_call_outputs = lambda results: results if graph.outputs else []
    return wide, places


def is_widened(graph: Any) -> bool:
    return hasattr(graph, _ATTRIBUTE)


def runs_as_a_whole(function: Any) -> bool:
    """Whether it is compiled, or a device may replace it with a kernel of its own."""
    return any(map(_AS_A_WHOLE.search, function._delayed_rewrite_functions._attrs))


def own_results(own: Any, results: Sequence[Any]) -> Any:
    """What a function would have returned, from the flat results of its wide one."""
    flat = list(results[: len(own._output_shapes)])
    if hasattr(own, "_build_call_outputs"):
        return own._build_call_outputs(flat or None)
    return own.function_type.pack_output(flat)
