"""Turns off functional dropout and the random functions of `tf.image`."""

from __future__ import annotations

import functools
import sys
from types import ModuleType
from typing import Any, Callable

from .... import sources
from ....imports import when_imported
from ....lazy_modules import tf
from ....patching import bind, patch, patch_function, wrap
from .. import internals
from ..graph import ops
from ..graph.dropouts import SkippedDropout
from . import dropout_rates

_CELL_WRAPPERS = (
    "tensorflow.python.ops.rnn_cell_wrapper_impl",
    "tensorflow.python.keras.layers.legacy_rnn.rnn_cell_wrapper_impl",
    "keras.layers.legacy_rnn.rnn_cell_wrapper_impl",
    *(
        f"{keras}.layers.rnn.{name}"
        for keras in ("keras", "keras.src", "tf_keras", "tf_keras.src")
        for name in ("cell_wrappers", "legacy_cell_wrappers")
    ),
)
_DROPOUT_MODULES = (
    "npu_bridge.estimator.npu_ops",
    "npu_bridge.estimator.npu_aicore_ops",
    "npu_device.compat.v1.estimator.npu_ops",
    "npu_device.compat.v1.estimator.npu_aicore_ops",
    "npu_device.train.convert_dropout",
    "tensorflow.contrib.nn.python.ops.alpha_dropout",
)
_DROPOUTS = {"dropout", "dropout_v3", "dropout_v4", "npu_dropout_v2", "alpha_dropout"}
_AUGMENTATIONS = (
    "flip_left_right",
    "flip_up_down",
    "brightness",
    "contrast",
    "hue",
    "saturation",
    "jpeg_quality",
)


def install() -> None:
    nn = internals.module("ops.nn_ops")
    if hasattr(nn, "_dropout"):
        patch(nn, "_dropout", _skip_dropout)
    else:
        # They are one function, until the Ascend adapter gives each name a wrapper of its own.
        functions = {nn.dropout_v2, tf.compat.v2.nn.dropout, tf.nn.dropout} - {nn.dropout}
        _skip_under_any_name(functions)
    for home in _DROPOUT_MODULES:
        when_imported(home, _patch_dropout)
    for home in _CELL_WRAPPERS:
        when_imported(home, _patch_cell_wrapper)

    stand_ins = {**dict.fromkeys(_AUGMENTATIONS, _keep_image), "crop": _crop_centre}
    for name, stand_in in stand_ins.items():
        patch_function(getattr(tf.image, f"random_{name}"), stand_in)
        if hasattr(tf.image, f"stateless_random_{name}"):
            patch_function(getattr(tf.image, f"stateless_random_{name}"), stand_in)
    generated = internals.module("ops.gen_image_ops")
    for name in ("sample_distorted_bounding_box_v2", "stateless_sample_distorted_bounding_box"):
        if hasattr(generated, name):
            patch(generated, name, functools.partial(_whole_image, generated))


def _patch_dropout(module: Any) -> None:
    _skip_under_any_name({getattr(module, name) for name in _DROPOUTS & vars(module).keys()})


def _skip_under_any_name(functions: set[Any]) -> None:
    """TensorFlow exports `dropout_v2` as `dropout`, and a script may give it a third name."""
    skips = {id(function): wrap(function, _skip_dropout) for function in functions}
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            # Plain attribute access would wake lazy modules.
            for name, value in list(object.__getattribute__(module, "__dict__").items()):
                if id(value) in skips:
                    setattr(module, name, skips[id(value)])


def _patch_cell_wrapper(module: Any) -> None:
    """With `variational_recurrent`, a wrapper makes its masks by itself."""
    kind = vars(module).get("DropoutWrapperBase") or module.DropoutWrapper
    patch(kind, "__init__", _create_wrapper)
    patch(kind, "_dropout", _skip_in_wrapper)


def _create_wrapper(initialize: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    sources.remember(args[0])
    initialize(*args, **kwargs)


def _skip_in_wrapper(dropout: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    given = bind(dropout, *args, **kwargs)
    skipped = SkippedDropout(given["keep_prob"], sources.source_of(args[0]), keeps=True)
    dropout_rates.note(tf.nest.flatten(given["values"])[0], skipped)
    return given["values"]


def _skip_dropout(dropout: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """All of them take `x` first. The signature of the adapter's wrapper does not say so."""
    given = bind(dropout, *args, **kwargs)
    result = tf.identity(args[0] if args else kwargs["x"], name=given.get("name") or "dropout")
    share = args[1] if len(args) > 1 else given.get("keep_prob", given.get("rate"))
    first = tf.nest.flatten(result, expand_composites=True)[0]
    # Only an op's traceback leads back from the code that AutoGraph has generated.
    source = sources.caller() if tf.executing_eagerly() else ops.source_of(first.op)
    if not dropout_rates.is_nested():
        dropout_rates.note(first, SkippedDropout(share, source, keeps="keep_prob" in given))
    return result


def _keep_image(augment: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return tf.convert_to_tensor(bind(augment, *args, **kwargs)["image"])


def _crop_centre(crop: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    given = bind(crop, *args, **kwargs)
    with tf.name_scope(given.get("name") or "random_crop"):
        value, size = given["value"], tf.convert_to_tensor(given["size"], tf.int32)
        return tf.slice(value, (tf.shape(value) - size) // 2, size)


def _whole_image(generated: Any, sample: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    size = tf.convert_to_tensor(bind(sample, *args, **kwargs)["image_size"])
    return generated._SampleDistortedBoundingBoxV2Output(
        tf.zeros([3], size.dtype),
        tf.stack([size[0], size[1], tf.cast(-1, size.dtype)]),
        tf.constant([[[0.0, 0.0, 1.0, 1.0]]]),
    )
