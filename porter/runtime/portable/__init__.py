"""Portable mode: takes the framework's random generators out of a run."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ..adapters.keras import portable as for_keras
from ..adapters.mindspore import portable as for_mindspore
from ..adapters.tensorflow import portable as for_tensorflow
from ..patching import when_imported
from . import streams, support

__all__ = ["switch_on"]

# Each is called with its framework's top module, once that is imported and found to be understood.
_PATCHES: dict[str, list[Callable[[Any], None]]] = {
    "tensorflow": [for_tensorflow.install],
    "mindspore": [for_mindspore.install],
}


@functools.lru_cache(maxsize=None)
def switch_on() -> None:
    """Patch the frameworks that the script has imported, and the others when it imports them."""
    streams.separate()
    for_keras.switch_on()
    for package in _PATCHES:
        when_imported(package, functools.partial(_patch, package))


def _patch(package: str, module: Any) -> None:
    with support.understood(package, module.__version__):
        for patch in _PATCHES[package]:
            patch(module)
