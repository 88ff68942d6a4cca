"""Records the TensorFlow graphs that a session or an Estimator trains."""

from __future__ import annotations

from typing import Any

from ... import recording
from ...adapter import Adapter
from ...imports import when_imported
from ..tensorflow import internals
from . import api_calls, checkpoints, estimators, gradients, graph_state, optimizers, sessions
from .private_names import FOR_SESSIONS


class SessionAdapter(Adapter):
    def install(self) -> None:
        when_imported("tensorflow", _install)
        estimators.install()

    def install_portable(self) -> None:
        when_imported("tensorflow", _install_portable)

    def accepts(self, target: object) -> bool:
        return estimators.is_estimator(target) or bool(graph_state.parts_of(target))

    def watch(self, target: Any) -> None:
        if estimators.is_estimator(target):
            estimators.watch(target)
        else:
            graph_state.watch(target)


def _install(module: Any) -> None:
    internals.release().require(FOR_SESSIONS)
    for part in (gradients, optimizers, checkpoints, sessions):
        part.install()


def _install_portable(module: Any) -> None:
    sessions.note_dropouts_of_keras()
    if not recording.current().settings.all_ops:
        api_calls.track()


ADAPTER = SessionAdapter()
