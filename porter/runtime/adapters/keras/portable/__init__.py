"""Portable mode for Keras: its weights, its noise and the order of its data."""

from __future__ import annotations

import functools
import weakref
from typing import Any, Callable

from ....patching import when_imported
from ....portable import support
from .. import naming
from ..versions import LAYER_MODULES, MODEL_MODULES, modules, require_tensorflow, version_of
from . import arrays, fit, images, loaders, noise, weights

__all__ = ["switch_on"]

_IMAGE_MODULES = [
    *modules("preprocessing.image", "legacy.preprocessing.image"),
    "keras_preprocessing.image",
]
# Where each version keeps a thing, its name there, and what is done to it.
_PATCHES: list[tuple[list[str], str, Callable[[Any], None]]] = [
    (LAYER_MODULES, "Layer", weights.draw_on_host),
    (LAYER_MODULES, "Layer", noise.silence_layers),
    (modules("backend", "backend.tensorflow.random", "legacy.backend"), "dropout", noise.skip),
    (modules("backend"), "RandomGenerator", noise.silence_generator),
    (MODEL_MODULES, "Model", fit.fix_order),
    (modules("backend.tensorflow.trainer"), "TensorFlowTrainer", fit.fix_order),
    (modules("backend.tensorflow.trainer"), "Trainer", fit.fix_order),
    (modules("backend.tensorflow.trainer"), "TFEpochIterator", arrays.count_passes),
    (modules("engine.data_adapter"), "TensorLikeDataAdapter", arrays.reorder_keras_2),
    (modules("trainers.data_adapters"), "ArrayDataAdapter", arrays.reorder_keras_3),
    (_IMAGE_MODULES, "ImageDataGenerator", images.stop_transforming),
    (_IMAGE_MODULES, "Iterator", images.fix_order),
    *((homes, name, loaders.seed) for name, homes in loaders.HOMES.items()),
]
_done: weakref.WeakKeyDictionary[Any, set[object]] = weakref.WeakKeyDictionary()


def switch_on() -> None:
    """Patch each part of each Keras as soon as it is imported."""
    for names, name, patch in _PATCHES:
        for module in names:
            when_imported(module, functools.partial(_apply, patch, name))
    for package in ("keras", "tf_keras"):
        when_imported(package, _complete)


def _complete(keras: Any) -> None:
    with support.understood("keras", version_of(keras.__name__)):
        require_tensorflow(keras.backend.backend())
        # A part that has moved is patched nowhere, and would stay random without a word.
        applied = {patch for base in keras.Model.__mro__ for patch in _done.get(base, ())}
        if not {weights.draw_on_host, fit.fix_order} <= applied:
            raise AttributeError("add_weight or fit was not found")
        if support.release(version_of(keras.__name__)) < (2, 4):
            naming.count_from_zero(keras.backend)


def _apply(patch: Callable[[Any], None], name: str, module: Any) -> None:
    target = vars(module).get(name)
    if target is None or patch in _done.setdefault(target, set()):  # modules re-export things
        return
    _done[target].add(patch)
    with support.as_expected("Keras", version_of(module.__name__.partition(".")[0])):
        patch(target)
