"""The calls of the script that built a graph's ops.

The ops behind a call such as `dynamic_rnn` differ by version, in their number and their names.
What the call returns does not, and neither does the name scope that it opens.
"""

from __future__ import annotations

import os
import sys
import threading
from types import FrameType
from typing import Any, Callable, Container, NamedTuple

from ...patching import patch
from ..tensorflow.frames import layer_called_in
from ..tensorflow.graph import ops
from . import attributes

_ATTRIBUTE = "_porter_call"
_NOT_THE_SCRIPT = frozenset(
    (
        *("tensorflow", "tensorflow_core", "keras", "tf_keras"),
        *("tensorflow_estimator", "tf_slim", "npu_bridge", "npu_device", "contextlib", "wrapt"),
        __name__.partition(".")[0],
    )
)


class Call(NamedTuple):
    """A call of a framework's function or layer."""

    frame: FrameType
    identity: object
    scope: str
    settings: dict[str, Any]


class Origin(NamedTuple):
    calls: list[object]
    """The identities of the calls that were under way, the innermost last."""
    scope: str
    """The name scope in which the innermost began."""
    settings: dict[str, Any]
    """Those of the innermost, if it is a layer's."""


class _Running(threading.local):
    def __init__(self) -> None:
        self.calls: list[Call] = []


_running = _Running()


def track(tf: Any) -> None:
    """From now on, plans hold only what calls return."""
    patch(tf.Graph, "name_scope", _open_scope)
    patch(tf.Graph, "_create_op_internal", _create_op)


def is_tracked(op: Any) -> bool:
    return hasattr(op, _ATTRIBUTE)


def is_result(tensor: Any, among: Container[Any]) -> bool:
    """Whether one of these ops takes a tensor's values, after the call that made it returned."""
    call = getattr(tensor.op, _ATTRIBUTE).calls[-1]
    return any(
        op in among and op.type not in ops.SHAPES and call not in _calls_of(op)
        for op in tensor.consumers()
    )


def is_inside(op: Any, result: Any) -> bool:
    """Whether an op belongs to the call that gave a result, and not to a function of the script."""
    if not is_tracked(result) or _calls_of(result)[-1] not in _calls_of(op):
        return False
    return _calls_of(op) == _calls_of(result) or ops.source_of(op) == ops.source_of(result)


def layer_settings(op: Any) -> dict[str, Any]:
    return getattr(op, _ATTRIBUTE).settings if is_tracked(op) else {}


def result_name(op: Any) -> str:
    """An op's name, cut off after the first part that its call has added."""
    parts, scope = op.name.split("/"), getattr(op, _ATTRIBUTE).scope.split("/")
    return "/".join(parts[: len(os.path.commonprefix([parts, scope])) + 1])  # noqa: RUF071


def _calls_of(op: Any) -> list[object]:
    return getattr(op, _ATTRIBUTE).calls if is_tracked(op) else []


def _open_scope(name_scope: Callable[..., Any], graph: Any, name: Any) -> Any:
    _origin(graph)
    return name_scope(graph, name)


def _create_op(create: Callable[..., Any], graph: Any, *args: Any, **kwargs: Any) -> Any:
    origin = _origin(graph)
    op = create(graph, *args, **kwargs)
    setattr(op, _ATTRIBUTE, origin)
    return op


def _origin(graph: Any) -> Origin:
    stack, calls = _stack(), _running.calls
    while calls and calls[-1].frame not in stack:
        calls.pop()
    entry = _entry(stack)
    if not calls or calls[-1].frame is not entry:
        settings = attributes.of_layer(layer_called_in(entry))
        calls.append(Call(entry, object(), graph.get_name_scope(), settings))
    return Origin([call.identity for call in calls], calls[-1].scope, calls[-1].settings)


def _stack() -> list[FrameType]:
    frames = [sys._getframe(1)]
    while frames[-1].f_back:
        frames.append(frames[-1].f_back)
    return frames


def _entry(stack: list[FrameType]) -> FrameType:
    """The frame in which the innermost layer was entered, or else the framework."""
    entry, layer = stack[0], None
    for frame in stack:
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _NOT_THE_SCRIPT:
            break
        owner = layer_called_in(frame)
        if layer is None or owner is layer:
            entry, layer = frame, owner
    return entry
