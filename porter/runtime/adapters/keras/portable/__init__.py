"""Portable mode for Keras: its weights, its noise and the order of its data."""

from __future__ import annotations

from typing import Any

from ....patching import changes_to, when_imported
from .. import naming, requirements, versions
from ..versions import LAYER_MODULES, MODEL_MODULES, modules, release_of
from . import arrays, fit, images, loaders, noise, weights

_IMAGE_MODULES = [
    *modules("preprocessing.image", "legacy.preprocessing.image"),
    "keras_preprocessing.image",
]
_PATCHES: list[versions.Patch] = [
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
