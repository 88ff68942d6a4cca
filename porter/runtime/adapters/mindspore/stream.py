"""Cuts the stream of reports into steps.

A step ends when a watched optimizer runs, or when a watched train cell returns without running one.
A call from the script can hold any part of a step, or, in sink mode, many steps.
"""

from __future__ import annotations

import os
import threading
from typing import Any, Sequence

from ... import recording
from . import cells, differentiated, kinds, values
from .pending_step import PendingStep
from .reports import KeyPath, Report, Tensors, tells_of_overflow
from .trainers import trainers


class ReportStream:
    def __init__(self) -> None:
        self.probed = False
        self.ended: list[PendingStep] = []
        """The steps that the call in progress has ended."""
        self.signals: list[tuple[str, int]] = []
        """Those that the call in progress has sent, with the numbers of their senders."""
        self.may_update = False
        """Whether that call runs a graph with an optimizer in it, which a branch may leave out."""
        self.callee: Any = None
        """The cell that the script is calling, if it is one."""
        self._current: PendingStep | None = None
        self._caller: tuple[int, int] | None = None
        self._differentiated = False
        self._ended_at_begin = 0
        self._outputs_at_open = 0

    @property
    def current(self) -> PendingStep:
        if self._current is None:
            self._current = self._new_step([])
        return self._current

    @property
    def is_open(self) -> bool:
        return self._caller is not None

    @property
    def is_between_steps(self) -> bool:
        return self._current is None or self._current.grad_start is None

    def is_open_here(self) -> bool:
        """Data pipelines run cells too, in threads and processes of their own."""
        return self._caller == (os.getpid(), threading.get_ident())

    def open(self, callee: Any) -> None:
        self.callee = callee
        self._caller = os.getpid(), threading.get_ident()
        self.signals, self.may_update, self._differentiated = [], False, False
        self.current.wanted = recording.current().wants_step()  # An optimizer may be new.
        self._outputs_at_open = len(self.current.reports[kinds.OUTPUT])

    def is_manual(self, gradients: differentiated.Differentiated) -> bool:
        """Within a train cell, updates by hand are a part of its step, as in meta-learning."""
        return trainers.leave_to_script(gradients) and not cells.optimizers_in(self.callee)

    def needs(self, kind: str, path: KeyPath) -> bool:
        """Whether to report a tensor."""
        step = self._owner(kind) if self.is_open else None
        if step and kind == kinds.GRADIENT and any(it.taps for it in step.reports[kind]):
            return False  # An optimizer's graph repeats what Python has just reported.
        is_heard = step and step.is_heard and not recording.current().settings.replay
        return bool(is_heard or (step and tells_of_overflow(kind, path)))

    def is_dumped(self, kind: str) -> bool:
        """Whether the step that a report belongs to may be."""
        return (self._owner(kind) or self.current).wanted

    def put(
        self, kind: str, number: int, tensors: Tensors, arguments: Sequence[Any] | None = None
    ) -> None:
        """Take a report from the cell or function with this number."""
        if kind == kinds.PROBE:
            self.probed = True
        elif not self.is_open or self._is_of_inner_optimizer(kind, number):
            pass
        elif kind in kinds.SIGNALS:
            self._signal(kind, number)
        elif kind == kinds.FINITE:
            self._end_on_overflow(tensors)
        elif tensors:
            step = self._owner(kind) or self.current
            senders = differentiated if kind == kinds.MANUAL_GRADIENT else cells
            step.add(kind, senders.by_number.get(number), tensors, arguments)

    def end_step(self, trainer: Any, hidden: bool = False) -> None:
        step = self.current
        step.trainer, step.hidden = trainer, hidden
        self.ended.append(step)
        self._current = None

    def close(self) -> list[PendingStep]:
        """End a call, and give the steps that it ended."""
        ended, self.ended, self._caller = self.ended, [], None
        self.callee = None
        if ended:
            self._current = None
        elif not self._differentiated:
            outputs = self.current.reports[kinds.OUTPUT]
            self.current.evaluation = outputs[self._outputs_at_open :] or self.current.evaluation
            del outputs[self._outputs_at_open :]
        return ended

    @property
    def _cell_has_updated(self) -> bool:
        return len(self.ended) > self._ended_at_begin

    def _is_of_inner_optimizer(self, kind: str, number: int) -> bool:
        """It was watched before another optimizer wrapped it."""
        return kind in (kinds.GRADIENT, kinds.UPDATE) and cells.by_number[number] not in trainers

    def _signal(self, kind: str, number: int) -> None:
        self.signals.append((kind, number))
        if kind == kinds.BEGIN:
            self._current = self._new_step(self.current.evaluation)
            self._ended_at_begin, self._outputs_at_open = len(self.ended), 0
        elif kind == kinds.GRAD:
            self._differentiated = True
            self.current.differentiated = differentiated.by_number.get(number)
            if self.current.grad_start is None:
                self.current.grad_start = len(self.current.reports[kinds.OUTPUT])
        elif kind == kinds.UPDATE:
            self.end_step(cells.by_number[number])
        elif not self._cell_has_updated:
            cell = cells.by_number[number]
            if self._differentiated or self.may_update or cell in trainers.hooked:
                self.end_step(cell)

    def _new_step(self, evaluation: list[Report]) -> PendingStep:
        return PendingStep(recording.current().wants_step(ahead=len(self.ended)), evaluation)

    def _end_on_overflow(self, finite: Tensors) -> None:
        has_begun = self.current.grad_start is not None or self.current.reports[kinds.SCALE]
        flags = (values.fetch(flag).array.all() for flag in finite.values())
        if has_begun and len(trainers.optimizers) == 1 and not all(flags):
            self.current.skipped = True
            self.end_step(trainers.optimizers[0])

    def _owner(self, kind: str) -> PendingStep | None:
        ended = self.ended
        if kind == kinds.CALL_RESULT and ended and all(step.hidden for step in ended[:-1]):
            return ended[-1]
        if kind in (kinds.CALL_BATCH, kinds.CALL_RESULT):
            return ended[0] if len(ended) == 1 else None
        if kind == kinds.RESULT and self._cell_has_updated:
            return ended[-1] if len(ended) == self._ended_at_begin + 1 else None
        return self.current


stream = ReportStream()
