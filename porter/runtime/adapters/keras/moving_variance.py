"""Lets one version of Keras replay the batch normalization of another.

Keras 2's fused kernel and standalone Keras apply Bessel's correction to the variance that goes into
the moving average, and Keras 3 does not. Both are right, so a replay follows the recording.
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any, Callable

from ... import recording
from ...lazy_modules import tf
from ...patching import patch
from ...replay import storage
from ...replay.pairing import stem
from ...replay.trace import walk
from ..tensorflow import internals
from ..tensorflow.tracing import scopes
from .versions import is_keras_3, modules

MODULES = modules("layers.normalization.batch_normalization", "layers.normalization")
CLASSES = ("BatchNormalizationBase", "BatchNormalization")
_KEY = "moving_variance"


def follow(kind: type) -> None:
    if "call" in vars(kind):
        patch(kind, "call", _on_call)


def _on_call(call: Callable[..., Any], layer: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
    scope, run = scopes.thread.scope, functools.partial(call, layer, inputs, *args, **kwargs)
    if not (scope and scope.op == type(layer).__name__):
        return run()
    own, folder = (
        bool(getattr(layer, "fused", not is_keras_3(layer))),
        recording.current().settings.replay,
    )
    wanted = own
    if folder and internals.is_eager_mode():
        by_name, rank = _recorded(str(folder)), len(inputs.shape)
        wanted = by_name.get((scope.name, rank), by_name.get((stem(scope.name), rank), own))
    scope.attributes = {**scope.attributes, _KEY: "unbiased" if wanted else "biased"}
    if wanted == own or not layer.trainable:
        return run()
    before = tf.convert_to_tensor(layer.moving_variance)
    result = run()
    after, kept = tf.convert_to_tensor(layer.moving_variance), layer.momentum * before
    count = tf.cast(tf.size(inputs) // tf.size(before), before.dtype)
    correction = count / tf.maximum(count - 1, 1)
    added = (after - kept) * (correction if wanted else 1 / correction)
    layer.moving_variance.assign(tf.where(tf.equal(after, before), before, kept + added))
    return result


@functools.lru_cache(maxsize=None)
def _recorded(folder: str) -> dict[tuple[str, int], bool]:
    """Whether it is unbiased, by a layer's name with or without numbers, and its input's rank."""
    steps = (
        storage.read(step.parent, int(step.name.partition("_")[2]))
        for rank in sorted(Path(folder).glob("rank_*"))[:1]
        for step in rank.glob("step_*")
    )
    return {
        (name, len(call.inputs[0].shape or ())): call.attributes[_KEY] == "unbiased"
        for step in filter(None, steps)
        for call in walk(step.trace.calls)
        if _KEY in call.attributes and call.inputs
        for name in (stem(call.name), call.name)
    }
