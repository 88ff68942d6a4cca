"""Records the rate of each dropout that was switched off, if training would have run it.

Outside a session, training is what runs under a tape.
"""

from __future__ import annotations

from typing import Any, Callable

from ....lazy_modules import tf
from ....patching import patch
from .. import frames, internals
from ..graph import dropouts, ops
from ..graph.dropouts import SkippedDropout

_ATTRIBUTE = "_porter_traced_dropouts"
_speakers: set[object] = set()


def install() -> None:
    patch(internals.function_class(), "_call_flat", _call_function)


def speaks_for_its_parts(around: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a layer's wrapper that notes all of its rates, whatever runs inside the layer."""
    _speakers.add(around.__code__)
    return around


def is_nested(own_frames: int = 0) -> bool:
    """Whether such a wrapper has led here, with none of the script's code since."""
    return sum(frame.f_code in _speakers for frame in frames.since_the_script()) > own_frames


def note(result: Any, dropout: SkippedDropout) -> None:
    if type(result).__name__ == "KerasTensor":  # The model will only run the identity.
        dropout.record({})
    elif not dropouts.note(result, dropout):
        _run(dropout._replace(share=_at_hand(dropout.share)))


def _at_hand(share: Any) -> Any:
    """The value of an array, or of an eager tensor or variable, which may be in a function."""
    if isinstance(share, tf.Variable) or type(share).__name__ == "EagerTensor":
        with tf.init_scope():
            share = share.numpy()
    return share.item() if getattr(share, "size", None) == 1 else share


def _run(dropout: SkippedDropout) -> None:
    if internals.is_under_tape():
        dropout.record({})
    graph = tf.compat.v1.get_default_graph()
    # A function that is traced now may be called under a tape later.
    while graph is not None and graph.building_function and not tf.executing_eagerly():
        ops.kept_on(graph, _ATTRIBUTE).append(dropout)
        graph = getattr(graph, "outer_graph", None)


def _call_function(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    for dropout in list(ops.kept_on(args[0].graph, _ATTRIBUTE)):
        _run(dropout)
    return call(*args, **kwargs)
