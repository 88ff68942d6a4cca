"""The hooks that run inside a training where this package is named `porter_runtime`.

They do nothing unless PORTER_DUMP_DIR is set. The package must stay importable under either name
and on Python 3.7, with only NumPy and the script's own framework, and it never draws from a
global random generator.
"""

from __future__ import annotations

# Every Python process of a job loads this file, so even `typing` is not imported here.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .adapters.keras import DumpCallback

__all__ = ["DumpCallback", "add_dump_callback", "add_dump_hook", "start"]

_EVERYTHING = object()


def add_dump_callback(model: object = _EVERYTHING) -> None:
    """Dump the chosen steps of all training in this process, or else those of one model.

    Without a model, call it before any is built.
    """
    from . import attachment

    if model is _EVERYTHING:
        attachment.attach_to_all()
    else:
        add_dump_hook(model)


def start() -> None:
    """Dump only the targets that the script names. Call it before any model is built."""
    from . import attachment, targets

    targets.take_named()
    attachment.attach()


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
