"""Gives the steps that are not dumped a leaner graph. Without a history, it is the script's own.

It is the tapped one with fewer extra results, which TensorFlow prunes and fuses as usual.
The script's code is not traced for it, as a second trace could see other Python values.
"""

from __future__ import annotations

from typing import Any, Callable

from ..tensorflow import internals
from ..tensorflow.graph import ops
from .tapped_step import without_extras


class Prunable:
    """Stands for a compiled step, and calls it with or without its tapped results."""

    def __init__(self, call: Callable[..., Any], function: Any) -> None:
        """`call` is the `tf.function`, or a wrapper of it."""

        def train_function(*args: Any) -> Any:
            return without_extras(call(*args))

        vars(train_function)["autograph_info__"] = None
        self._whole = call
        self.pruned = function._clone(train_function)
        self.is_pruned = False

    def __call__(self, *args: Any) -> Any:
        return (self.pruned if self.is_pruned else self._whole)(*args)


def has_random_state(graph: Any) -> bool:
    """Whether a graph, or one around it, has a kernel that a second graph would start anew."""
    while getattr(graph.outer_graph, "building_function", False):
        graph = graph.outer_graph
    kinds = {kind for op in graph.get_operations() for kind in ops.types_within(op)}
    definitions = filter(None, map(internals.module("framework.op_def_registry").get, kinds))
    # A stateless op takes its seed as an input.
    return any(setting.name == "seed" for definition in definitions for setting in definition.attr)
