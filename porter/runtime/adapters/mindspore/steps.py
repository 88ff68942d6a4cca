"""Cuts what the taps report into steps.

A step ends when a watched optimizer runs, or when a watched train cell returns without running one.
A call from the script can hold any part of a step, or, in sink mode, many steps.
"""

from __future__ import annotations

import os
import threading
from collections import defaultdict
from typing import Any, Callable, NamedTuple, Tuple

from ... import recording
from ...arrays import Stored
from .links import Links

BEGIN, BATCH, RESULT, END = "begin", "batch", "result", "end"  # of a train cell
GRAD, GRAD_BATCH, LOSS = "grad", "grad batch", "loss"  # of a gradient function
AUXILIARY, RAW_GRADIENT = "auxiliary", "raw gradient"  # of a gradient function too
UNSCALED, SCALE, FINITE = "unscaled", "scale", "finite"  # of a loss scaler
GRADIENT, UPDATE = "gradient", "update"  # of an optimizer
CALL_BATCH, CALL_RESULT = "call batch", "call result"  # of the script's outermost call
OUTPUT, SEQUENCE, PROBE = "output", "sequence", "probe"


class Event(NamedTuple):
    kind: str
    cell: int
    path: tuple[Any, ...] = ()
    """The keys and positions that lead to a tensor in a nested value."""

    @property
    def tells_of_overflow(self) -> bool:
        """Such an event is kept in every step. A train cell returns its flag after the loss."""
        return self.kind == SCALE or (self.kind == RESULT and self.path == (1,))


Report = Tuple[Event, Stored]


class Step:
    def __init__(self, wanted: bool) -> None:
        self.wanted = wanted
        self.trainer = -1
        """The number of the optimizer or train cell that ended it."""
        self.hidden = False
        self.skipped = False
        """Whether a loss scaler of `amp` ended it, as the script left out the update."""
        self.function = -1
        """The number of the function that was differentiated last."""
        self.links = Links()
        self.reports: defaultdict[str, list[Report]] = defaultdict(list)
        self.grad_start: int | None = None
        """How many outputs came before its first gradient function."""

    def outputs_once(self) -> list[Report]:
        """Python runs `loss = net(x); grad(net)(x)` forward twice, and a graph once or twice."""
        outputs, start = self.reports[OUTPUT], self.grad_start
        if start is None:  # a gradient function that the compiler made does not report its start
            half = len(outputs) // 2
            found = [(event, value.array.tobytes()) for event, value in outputs]
            return outputs[half:] if found[:half] == found[half:] else outputs
        events = [event for event, _ in outputs]
        return outputs[start:] if events[:start] == events[start:] else outputs


class Stream:
    def __init__(self) -> None:
        self.probed = False
        self.ended: list[Step] = []
        """The steps that the call in progress has ended."""
        self.optimizer: int | None = None
        """The number of the watched optimizer, if there is just one."""
        self.callee: Any = None
        """The cell that the script is calling, if it is one."""
        self._current: Step | None = None
        self._caller: tuple[int, int] | None = None
        self._differentiated = False
        self._ended_at_begin = 0
        self._outputs_at_open = 0
        self._forward: list[Report] = []

    @property
    def current(self) -> Step:
        if self._current is None:
            self._current = Step(recording.current().wants_step(ahead=len(self.ended)))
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
        self._differentiated = False
        self.current.wanted = recording.current().wants_step()  # An optimizer may be new.
        self._outputs_at_open = len(self.current.reports[OUTPUT])

    def put(self, event: Event, value: Callable[[], Stored]) -> None:
        if event.kind == PROBE:
            self.probed = True
        elif not self.is_open:
            return
        elif event.kind == BEGIN:
            self._current, self._ended_at_begin = None, len(self.ended)
            self._outputs_at_open = 0
        elif event.kind == GRAD:
            self._differentiated = True
            self.current.function = event.cell
            if self.current.grad_start is None:
                self.current.grad_start = len(self.current.reports[OUTPUT])
        elif event.kind == UPDATE or (event.kind == END and not self._cell_has_updated):
            self.end_step(event.cell)
        elif event.kind == FINITE:
            is_open = self.current.grad_start is not None or self.current.reports[SCALE]
            if is_open and self.optimizer is not None and not value().array.all():
                self.current.skipped = True
                self.end_step(self.optimizer)
        elif event.kind != END:
            step = self._owner(event.kind)
            if step and (step.wanted or event.tells_of_overflow):
                step.reports[event.kind].append((event, value()))

    def end_step(self, trainer: int, hidden: bool = False) -> None:
        step = self.current
        step.trainer, step.hidden = trainer, hidden
        step.reports[OUTPUT] = step.outputs_once() or self._forward
        self.ended.append(step)
        self._current, self._forward = None, []

    def close(self) -> list[Step]:
        """End a call, and give the steps that it ended."""
        ended, self.ended, self._caller = self.ended, [], None
        self.callee = None
        if ended:
            self._current = None
        elif not self._differentiated:
            # An evaluation, unless it turns out that no other call ran the step's cells.
            outputs = self.current.reports[OUTPUT]
            self._forward = outputs[self._outputs_at_open :] or self._forward
            del outputs[self._outputs_at_open :]
        return ended

    @property
    def _cell_has_updated(self) -> bool:
        return len(self.ended) > self._ended_at_begin

    def _owner(self, kind: str) -> Step | None:
        if kind == CALL_RESULT and self.ended and all(step.hidden for step in self.ended[:-1]):
            return self.ended[-1]
        if kind in (CALL_BATCH, CALL_RESULT):
            return self.ended[0] if len(self.ended) == 1 else None
        if kind == RESULT and self._cell_has_updated:
            return self.ended[-1] if len(self.ended) == self._ended_at_begin + 1 else None
        return self.current


stream = Stream()
