"""Records the TensorFlow graphs that a session or an Estimator trains.

A sink is given each symbolic tensor once, before the first call that computes it. If it returns
something else, that is fed in the tensor's place in every step: an array, a function that gives
one, or a tensor. A fed tensor is not computed, so the dump holds what was fed. Nothing can be fed

- for a weight, which is tapped with its value in each dumped step;
- for what is inside a branch, a loop or a function of the graph, which is not tapped;
- from a tensor that needs a new batch or a random number. It takes a call of its own, which would
  change the training, so the run stops.

A sink sees the loss without its loss scale and gradients with it, and of a sparse gradient only
the rows. The loss is an end of the graph: what is fed for it changes no gradient.
"""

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
