"""Decides when eager ops are logged for a replay, and gives each step its trace."""

from __future__ import annotations

import threading
from typing import Any, Sequence

from ...replay.trace import Capture
from ..tensorflow.tracing import hooks
from . import threads
from .feeding import Feeder

_OVERLAP = "another thread has trained at the same time, and may have changed its weights"


class Follower:
    """That of one recording."""

    def __init__(self) -> None:
        self._since: dict[int, int] = {}
        """The step in which the log of each thread began. Replicas have one together."""
        self._ready: Capture | str | None = None
        """The trace of the next step, if a graph has given one."""
        self.feeder = Feeder()
        self._within_step: set[threading.Thread] = set()
        self._disturbed: set[threading.Thread] = set()

    def begin_pass(self, step: int, is_wanted: bool) -> None:
        """The last step's ops were kept until now, for a second optimizer."""
        self.feeder.begin_pass(is_wanted and hooks.is_on())
        team = threading.main_thread() if threads.is_replica() else threading.current_thread()
        if self._since.get(id(team)) != step:
            hooks.end_eager()
            self._since[id(team)] = step
        if not threads.is_replica():
            alive = (it for it in list(self._within_step) if it.is_alive())
            self._within_step = {*alive, threading.current_thread()}
            if len(self._within_step) > 1:
                self._disturbed |= self._within_step

    def log_ops(self) -> None:
        hooks.begin_eager(lambda: threads.state.tapes > 0 or threads.state.is_in_training_function)

    def offer(self, trace: Capture | str) -> None:
        self._ready = trace

    def trace_of(self, weights: Sequence[Any]) -> Capture | str | None:
        """That of the step which has just updated these weights."""
        if hooks.is_on() and threading.current_thread() in self._disturbed:
            return _OVERLAP
        found = self._ready or hooks.capture_eager(weights)
        if not isinstance(found, Capture):
            return found
        if not (found.trace.backward or _has_optimizer(found)):
            return "its weights were written without the gradients that have led to them in sight"
        return found._replace(batches=self.feeder.take_batches())

    def end_step(self, may_share_pass: bool) -> None:
        """`may_share_pass` if a step that is wanted may yet come of the same forward pass."""
        self._ready = None
        self._within_step.discard(threading.current_thread())
        self._disturbed.discard(threading.current_thread())
        if not may_share_pass:
            self.feeder.end_pass()
            hooks.end_eager()


def _has_optimizer(found: Capture) -> bool:
    return any(change.call.kind == "update" for change in found.trace.changes)
