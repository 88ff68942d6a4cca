"""Portable mode for Keras: its weights, its noise and the order of its data."""

from __future__ import annotations

import functools
from typing import Any

from ....imports import when_imported
from ....patching import changes_to, patch_function
from .. import naming, requirements, versions
from ..versions import LAYER_MODULES, MODEL_MODULES, method, modules, release_of
from . import arrays, fit, loaders, noise, weights

_IMAGE_MODULES = [
    *modules("preprocessing.image", "legacy.preprocessing.image"),
    "keras_preprocessing.image",
]
_BACKEND_MODULES = modules("backend", "backend.tensorflow.random", "legacy.backend")
_ADAPTER_MODULES = modules("engine.data_adapter", "trainers.data_adapters")
_seed_loader = functools.partial(patch_function, around=loaders.seed)
_PATCHES: list[versions.Patch] = [
    (LAYER_MODULES, "Layer", weights.draw_on_host),
    (LAYER_MODULES, "Layer", method("__init__", noise.silence_layer)),
    (_BACKEND_MODULES, "dropout", functools.partial(patch_function, around=noise.skip)),
    (modules("backend"), "RandomGenerator", method("dropout", noise.skip)),
    (MODEL_MODULES, "Model", fit.fix_order),
    (modules("backend.tensorflow.trainer"), "TensorFlowTrainer", fit.fix_order),
    (modules("backend.tensorflow.trainer"), "Trainer", fit.fix_order),
    (modules("backend.tensorflow.trainer"), "TFEpochIterator", arrays.count_passes),
    (_ADAPTER_MODULES, "TensorLikeDataAdapter", method("__init__", arrays.reorder_keras_2)),
    (_ADAPTER_MODULES, "ArrayDataAdapter", method("get_tf_dataset", arrays.reorder_keras_3)),
    (_IMAGE_MODULES, "ImageDataGenerator", loaders.stop_transforming),
    (_IMAGE_MODULES, "Iterator", loaders.fix_order),
    *((homes, name, _seed_loader) for name, homes in loaders.HOMES.items()),
]


def install() -> None:
    """Patch each part of each Keras as soon as it is imported."""
    versions.patch_when_imported(*_PATCHES, guard=lambda package: release_of(package).as_expected())
    for package in ("keras", "tf_keras"):
        when_imported(package, _complete)


def _complete(keras: Any) -> None:
    release = release_of(keras.__name__)
    release.require_portable(first=(2, 2), last_major=3)
    with release.as_expected():
        requirements.check_backend(keras)
        # A part that has moved is patched nowhere, and would stay random with no message.
        applied = [change for base in keras.Model.__mro__ for change in changes_to(base)]
        if weights.draw_on_host not in applied or fit.fix_order not in applied:
            raise AttributeError("add_weight or fit was not found")
        if release.number < (2, 4):
            naming.count_from_zero(keras.backend)
