"""The calls of the script that built a graph's ops.

The ops behind a call such as `dynamic_rnn` differ by version, in their number and their names.
What the call returns does not, and neither does the name scope that it opens.
"""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from types import FrameType
from typing import Any, Callable, Container

from ... import sources
from ...lazy_modules import tf
from ...patching import patch
from ..tensorflow.frames import layer_called_in, module_of
from ..tensorflow.graph import ops
from . import attributes

_ATTRIBUTE = "_porter_call"
# Libraries that build ops on the script's behalf, apart from the frameworks.
_HELPERS = {"tf_slim", "npu_bridge", "npu_device", "contextlib", "wrapt"}


@dataclass(eq=False)
class ApiCall:
    """A call of a framework's function or layer."""

    scope: str
    """The name scope in which it began."""
    settings: dict[str, Any]
    """Those of the layer, if it calls one."""


class _Running(threading.local):
    def __init__(self) -> None:
        self.calls: list[tuple[FrameType, ApiCall]] = []
        """With the frame in which each began, the innermost last."""


_running = _Running()


def track() -> None:
    """From now on, only what calls return is tapped."""
    patch(tf.Graph, "name_scope", _open_scope)
    patch(tf.Graph, "_create_op_internal", _create_op)


def name_of(tensor: Any, forward: Container[Any]) -> str | None:
    """The name of a tensor that a call returns into the forward pass, or None for any other.

    That is its op's name, cut off after the first part that the call has added.
    """
    op, calls = tensor.op, _calls_of(tensor.op)
    if not calls:  # Calls are not tracked, so each op counts as one.
        return str(op.name)
    users = (user for user in tensor.consumers() if user in forward and user.type not in ops.SHAPES)
    if op not in forward or all(calls[-1] in _calls_of(user) for user in users):
        return None
    parts, scope = op.name.split("/"), calls[-1].scope.split("/")
    return "/".join(parts[: len(os.path.commonprefix([parts, scope])) + 1])  # noqa: RUF071


def is_inside(op: Any, result: Any) -> bool:
    """Whether an op belongs to the call that gave a result, and not to a function of the script."""
    calls = _calls_of(result)
    if not calls or calls[-1] not in _calls_of(op):
        return False
    return _calls_of(op) == calls or ops.source_of(op) == ops.source_of(result)


def layer_settings(op: Any) -> dict[str, Any]:
    return _calls_of(op)[-1].settings if _calls_of(op) else {}


def _calls_of(op: Any) -> list[ApiCall]:
    """Those that were under way when an op was made, the innermost last."""
    return getattr(op, _ATTRIBUTE, [])


def _open_scope(name_scope: Callable[..., Any], graph: Any, name: Any) -> Any:
    _calls_under_way(graph)
    return name_scope(graph, name)


def _create_op(create: Callable[..., Any], graph: Any, *args: Any, **kwargs: Any) -> Any:
    calls = _calls_under_way(graph)
    op = create(graph, *args, **kwargs)
    setattr(op, _ATTRIBUTE, calls)
    return op


def _calls_under_way(graph: Any) -> list[ApiCall]:
    stack, calls = list(sources.frames()), _running.calls
    while calls and calls[-1][0] not in stack:
        calls.pop()
    entry = _entry(stack)
    if not calls or calls[-1][0] is not entry:
        settings = attributes.of_layer(layer_called_in(entry))
        calls.append((entry, ApiCall(graph.get_name_scope() or "", settings)))
    return [call for _, call in calls]


def _entry(stack: list[FrameType]) -> FrameType:
    """The frame in which the innermost layer was entered, or else the framework."""
    entry, layer = stack[0], None
    for frame in stack:
        module = module_of(frame)
        if not (sources.is_library(module) or module.partition(".")[0] in _HELPERS):
            break
        owner = layer_called_in(frame)
        if layer is None or owner is layer:
            entry, layer = frame, owner
    return entry
