"""Dumps from MindSpore, in graph and PyNative mode. Importing this package imports no framework."""

from __future__ import annotations

import functools
import sys
from typing import Any

from ...adapter import Adapter
from ...patching import when_imported


@functools.lru_cache(maxsize=None)
def prepare() -> None:
    when_imported("mindspore", _install)


def accepts(target: object) -> bool:
    """Whether this is a `Model`, a train cell or an optimizer, which is a cell too."""
    mindspore: Any = sys.modules.get("mindspore")
    return bool(mindspore) and isinstance(target, (mindspore.train.Model, mindspore.nn.Cell))


def watch(target: Any) -> None:
    from .training import training

    is_model = isinstance(target, sys.modules["mindspore"].train.Model)
    training.watch(target.train_network if is_model else target)


def _install(_: object) -> None:
    from . import cells, checkpoints, device, epochs, training

    cells.note_creation()
    checkpoints.redirect()
    device.ask_for_determinism()
    device.note_thread_count()
    epochs.epochs.follow()
    training.intercept_calls()


class MindSporeAdapter(Adapter):
    packages = ("mindspore",)
    install = staticmethod(prepare)
    accepts = staticmethod(accepts)
    watch = staticmethod(watch)


ADAPTER = MindSporeAdapter()
