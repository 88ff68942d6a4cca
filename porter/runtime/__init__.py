"""The hooks that run inside a training where this package is named `porter_runtime`.

They do nothing unless PORTER_DUMP_DIR is set. The package must stay importable under either name
and on Python 3.7, with only NumPy and the script's own framework, and it never draws from a
global random generator.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .adapters.keras import DumpCallback

__all__ = ["DumpCallback", "add_dump_callback", "add_dump_hook", "start"]

# The guard loads this package into every Python process, so its modules are imported on first use.
_STYLES = ("keras", "tf_session", "tf_session.estimators", "mindspore", "tf_tape")


def start() -> None:
    """Begin the recording. Call it before any model is built; further calls change nothing."""
    from . import recording, settings
    from .adapters.tensorflow import kernels, tfdbg

    if settings.enabled():
        recording.begin()
        kernels.prepare()
        tfdbg.prepare()
        for style in map(_module, _STYLES):
            style.prepare()
        if settings.read().portable:
            from .portable import switch_on  # it imports NumPy

            switch_on()


def add_dump_callback(model: object) -> None:
    """Dump the chosen training steps of a Keras or MindSpore model from now on."""
    add_dump_hook(model)


def add_dump_hook(target: object) -> None:
    """Dump the chosen steps of an Estimator, a session, a train op, an optimizer or a cell."""
    from . import recording, settings

    if settings.enabled():
        start()
        for style in map(_module, _STYLES):
            if style.accepts(target):
                style.watch(target)
                return
        recording.current().fail(
            f"cannot dump the training of a {type(target).__qualname__}: give the hook a model, "
            "an Estimator, a session, a train op, an optimizer or a train cell"
        )


def __getattr__(name: str) -> Any:
    if name == "DumpCallback":
        return _module("keras").DumpCallback
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _module(name: str) -> Any:
    return import_module(f"{__name__}.adapters.{name}")
