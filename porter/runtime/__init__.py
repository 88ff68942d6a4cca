"""The hooks that run inside a training where this package is named `porter_runtime`.

They do nothing unless PORTER_DUMP_DIR is set. The package must stay importable under either name
and on Python 3.7, with only NumPy and the script's own framework, and it never draws from a
global random generator.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .adapters.keras import DumpCallback

__all__ = ["DumpCallback", "add_dump_callback", "add_dump_hook", "start"]

# The guard loads this package into every Python process, so its modules are imported on first use.


def start() -> None:
    """Begin the recording. Call it before any model is built; further calls change nothing."""
    from . import recording, settings

    if settings.enabled():
        recording.begin()
        _install(settings.read().portable)


def add_dump_callback(model: object) -> None:
    """Dump the chosen training steps of a Keras or MindSpore model from now on."""
    add_dump_hook(model)


def add_dump_hook(target: object) -> None:
    """Dump the chosen steps of an Estimator, a session, a train op, an optimizer or a cell."""
    from . import recording, settings
    from .adapter import adapters

    if settings.enabled():
        start()
        for adapter in adapters():
            if adapter.accepts(target):
                adapter.watch(target)
                return
        recording.current().fail(
            f"cannot dump the training of a {type(target).__qualname__}: give the hook a model, "
            "an Estimator, a session, a train op, an optimizer or a train cell"
        )


def __getattr__(name: str) -> Any:
    if name == "DumpCallback":
        from .adapters.keras import DumpCallback

        return DumpCallback
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@functools.lru_cache(maxsize=None)
def _install(portable: bool) -> None:
    from .adapter import adapters

    for adapter in adapters():
        adapter.install()
    if portable:
        from .portable import streams  # it imports NumPy

        streams.separate()
        for adapter in adapters():
            adapter.install_portable()
