"""MindSpore, in graph and PyNative mode. Importing this package imports no framework.

Cells, optimizers and gradient functions are wrapped, so that they report their tensors: from Python
at once, and from a compiled graph as a side effect. `stream` cuts those reports into steps.
"""

from __future__ import annotations

import gc
import os
import sys
from typing import Any

from ... import recording
from ...adapter import Adapter, PathParameters
from ...imports import when_imported
from ...releases import Release
from . import cluster, path_parameters, private_names


class MindSporeAdapter(Adapter):
    packages = ("mindspore",)

    def install(self) -> None:
        cluster.leave_on_stop()
        when_imported("mindspore", _install)

    def install_portable(self) -> None:
        when_imported("mindspore", _install_portable)

    def path_parameters(self) -> PathParameters:
        return path_parameters.FUNCTIONS

    def accepts(self, target: object) -> bool:
        """A `Model`, a train cell or an optimizer, which is a cell too."""
        mindspore: Any = sys.modules.get("mindspore")
        return bool(mindspore) and isinstance(target, (mindspore.train.Model, mindspore.nn.Cell))

    def watch(self, target: Any) -> None:
        from .training import recorder

        is_model = isinstance(target, sys.modules["mindspore"].train.Model)
        recorder.watch(target.train_network if is_model else target)


def _install(mindspore: Any) -> None:
    release = Release("MindSpore", mindspore.__version__)
    release.require(private_names.for_recording(release.number))
    from . import calls, cells, checkpoints, device, epochs

    cells.note_creation()
    checkpoints.redirect()
    device.ask_for_determinism()
    device.note_thread_count()
    epochs.epochs.follow()
    calls.intercept()
    _install_tracing(release)
    if hasattr(os, "register_at_fork"):
        # A forked process, such as a summary's writer, crashes if it collects MindSpore's objects.
        os.register_at_fork(after_in_child=gc.freeze)


def _install_tracing(release: Release) -> None:
    settings = recording.current().settings
    if settings.traces:
        release.require(private_names.for_tracing(release.number))
        from .replay import layers

        layers.note_parameters()
    if settings.replay:
        release.require(private_names.for_replay())
        from .replay import eager_mode, following, gradients

        eager_mode.force()
        following.follow_ops()
        gradients.follow_gradients()
    elif settings.traces:
        from .replay import primitives, probes

        probes.install()
        primitives.intercept()


def _install_portable(mindspore: Any) -> None:
    release = Release("MindSpore", mindspore.__version__)
    names = private_names.for_portable_mode(release.number)
    release.require_portable(first=(2, 0), last_major=2, private_names=names)
    with release.as_expected():
        from .portable import data, dropout, graphs, primitives, weights

        weights.draw_on_host()
        dropout.switch_off()
        primitives.intercept()
        graphs.inspect_compiled()
        data.fix_order()
        data.fix_python_transforms()


ADAPTER = MindSporeAdapter()
