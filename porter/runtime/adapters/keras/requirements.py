"""Stops the run for a model or a Keras that cannot be dumped."""

from __future__ import annotations

import functools
import sys
from typing import Any

from ... import recording
from ..tensorflow import internals
from . import private_names
from .versions import keras_base, release_of, root_of, trains_in_session


def check_model(model: Any) -> None:
    layer_class, fail = keras_base(model, "Layer"), recording.current().fail
    package = layer_class.__module__.partition(".")[0]
    release = release_of(package)
    found = f"the Keras in TensorFlow {release.version}"
    if package != "tensorflow":
        check_backend(sys.modules[package])
        found = f"Keras {release.version}"
    if not internals.is_eager_mode():
        if not trains_in_session(model):
            fail(
                f"cannot dump this model of {found} in a v1 graph: it was made for eager execution"
            )
    elif not (2, 4) <= release.number < (4, 0):
        fail(
            f"cannot dump a model of {found} with eager execution on: that takes Keras 2.4 to 3.x. "
            "Older versions can be dumped with eager execution off"
        )
    elif trains_in_session(model):
        fail("cannot dump a model that was made in a v1 graph from outside that graph")
    check_names(layer_class, "session" if trains_in_session(model) else "train_step")
    # Standalone Keras has no strategy. `tf.keras` trains copies of the model, even on one device.
    strategy = trains_in_session(model) and getattr(model, "_distribution_strategy", None)
    if strategy:
        fail(
            f"cannot dump a model that {type(strategy).__name__} trains in a session: record it "
            "without the strategy, or on TensorFlow 2 with eager execution on"
        )


def check_backend(keras: Any) -> None:
    backend = keras.backend.backend()
    if backend != "tensorflow":
        recording.current().fail(
            f"cannot dump Keras on its {backend} back end: set KERAS_BACKEND=tensorflow"
        )


@functools.lru_cache(maxsize=None)
def check_names(layer_class: type, style: str) -> None:
    root = root_of(layer_class)
    release = release_of(root.partition(".")[0])
    parts = {"layers", style, *(["portable"] if recording.current().settings.portable else [])}
    release.require(private_names.needed(root, release.number, parts))
