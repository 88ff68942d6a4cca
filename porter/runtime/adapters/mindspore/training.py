"""Wraps the script's outermost calls into MindSpore, and records the steps that they ran."""

from __future__ import annotations

import os
import threading
import weakref
from collections import Counter
from contextlib import contextmanager
from functools import partial
from typing import Any, Callable, Dict, Iterable, Iterator, Tuple

from mindspore import nn

from ... import journal, recording, targets
from ...labels import Op
from ...step import Step
from . import cells, channel, device, discovery, history, kinds, optimizers, threads, values
from .differentiated import Differentiated
from .epochs import epochs
from .manual_updates import manual_updates
from .pending_step import PendingStep
from .replay.tracing import tracing
from .stream import stream
from .trainers import trainers

States = Dict[Any, optimizers.OptimizerState]


Updates = Callable[[], Iterable[Tuple[int, Op]]]


class _Nesting(threading.local):
    is_inside = False


class TrainingRecorder:
    """Follows the thread that last made a call which may train. Such calls run one at a time."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self._nesting = _Nesting()
        self._lock = threading.Lock()
        self._differentiating: weakref.WeakSet[Any] = weakref.WeakSet()
        """The cells and compiled functions in which gradients were taken for a manual update."""
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._leave_parent)

    def watch(self, target: Any) -> None:
        self._thread = threading.current_thread()
        trainers.hooked.update((target, *cells.optimizers_in(target)))
        discovery.watch(target)

    def call(self, callee: Any, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Run a cell, a compiled function or a gradient function."""
        if self._nesting.is_inside:
            return run(*args, **kwargs)
        with self._inside():
            if not self._follows(callee):
                return run(*args, **kwargs)
            with self._lock:
                try:
                    return self._follow(callee, run, args, kwargs)
                finally:
                    cells.named_cells.cache_clear()  # It would keep the cells alive.

    def prepare(self, cell: Any) -> None:
        """For a cell that is compiled outside a call."""
        if not self._nesting.is_inside:
            with self._inside():
                if self._follows(cell):
                    self._take_in_newcomers()

    def settle(self) -> None:
        """End a manual step that is still open. Weights that change from now on are not trained."""
        if manual_updates and not self._nesting.is_inside:
            with self._inside():
                self._end_manual_step()
                manual_updates.cancel()

    @contextmanager
    def _inside(self) -> Iterator[None]:
        self._nesting.is_inside = True
        try:
            yield
        finally:
            self._nesting.is_inside = False

    def _leave_parent(self) -> None:
        """A forked process may be a dataset's worker, which runs cells too."""
        self._thread, self._lock = None, threading.Lock()
        manual_updates.cancel()

    def _follows(self, callee: Any) -> bool:
        if self._thread is threading.current_thread():
            return True
        if threads.feeds_pipeline() or not (trainers.hooked or targets.all_training()):
            return False
        if self._lock.locked() and not isinstance(callee, (nn.Cell, Differentiated)):
            return False  # It may be preparing the batch for which the running call waits.
        if isinstance(callee, Differentiated) or discovery.may_train(callee):
            self._thread = threading.current_thread()
            return True
        if isinstance(callee, nn.Cell):
            journal.saw("a MindSpore cell that ran without training")
        return False

    def _follow(self, callee: Any, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        trainers.follow_recording()
        if manual_updates and self._begins_step(callee):
            self._end_manual_step()
        self._take_in_newcomers()
        if self._may_be_dumped(callee):
            trainers.keep_initial_weights(again=stream.is_between_steps)
        before = {it: optimizers.state_of(it) for it in trainers.optimizers}
        was_awaited = bool(manual_updates)
        stream.open(callee if isinstance(callee, nn.Cell) else None)
        try:
            with tracing.outermost(callee, (args, kwargs)):
                result = run(*args, **kwargs)
                device.synchronize()
            if not stream.ended:
                self._count_unseen_steps(callee, before)
            if stream.ended:
                manual_updates.cancel()
            elif manual_updates and (not was_awaited or callee in self._differentiating):
                self._look_for_manual_update(callee)
            if not cells.is_optimizer(callee):
                channel.hand_in(kinds.CALL_BATCH, 0, (args, kwargs))
                channel.hand_in(kinds.CALL_RESULT, 0, result)
        finally:
            tracing.close()
            ended = stream.close()
        before = {it.trainer: before[it.trainer] for it in ended if it.trainer in before}
        self._record(ended, before)
        return result

    def _take_in_newcomers(self) -> None:
        cells.named_cells.cache_clear()
        if cells.newcomers:
            channel.switch_on_in_graphs()
            new = list(cells.newcomers)
            discovery.take_in_newcomers()
            manual_updates.find_gradient_ops(new)

    def _may_be_dumped(self, callee: Any) -> bool:
        """Whether the next step may be, which a train cell can only give to its own optimizers."""
        record = recording.current()
        if tracing.is_replay or not record.wants_step():
            return False
        return record.wants_step(0, list(map(cells.number, cells.optimizers_in(callee))) or None)

    def _begins_step(self, callee: Any) -> bool:
        """Otherwise it may be one of several calls that make an update together."""
        if isinstance(callee, Differentiated) or callee in self._differentiating:
            return True
        is_cell = isinstance(callee, nn.Cell)
        return is_cell and (cells.has_layers(callee) or discovery.may_train(callee))

    def _look_for_manual_update(self, callee: Any) -> None:
        """After a call that took gradients."""
        self._differentiating.add(callee)
        update = None if isinstance(callee, Differentiated) else manual_updates.made()
        if update:
            stream.current.drop_outputs_of(callee)  # It has turned out to be a train cell.
            stream.end_step(update)
        else:
            recording.current().before_closing(self.settle)

    def _end_manual_step(self) -> None:
        update = manual_updates.made()
        if update:
            cells.named_cells.cache_clear()
            stream.end_step(update)
            self._record(stream.close(), {})

    def _count_unseen_steps(self, callee: Any, before: States) -> None:
        """Find the steps of a graph that cannot report. Only each optimizer's last is dumped."""
        for optimizer, state in before.items():
            for remaining in reversed(range(optimizers.count_of(optimizer) - state.count)):
                stream.end_step(optimizer, hidden=remaining > 0)
        if callee in trainers and not (stream.ended or stream.signals):
            stream.end_step(callee)
        if stream.ended:
            recording.current().note(
                "A compiled step could not report to the host, or was compiled before it was "
                "hooked: its cell outputs and gradients are not dumped."
            )
        if any(step.hidden for step in stream.ended):
            size = len(stream.ended)
            recording.current().note(
                f"Sink mode ran {size} steps in one call, and hides all but the last: ask for "
                f"steps such as {size - 1},{2 * size - 1}, or set dataset_sink_mode=False."
            )

    def _record(self, ended: list[PendingStep], before: States) -> None:
        record = recording.current()
        last = {step.trainer: step for step in ended}
        for step in ended:
            if not record.next_step:
                device.describe(record)
            is_last = record.next_step == max(record.settings.steps)
            if is_last or not trainers.has_trained(step.trainer):
                trainers.forget_unused(step.trainer)
            trainers.keep_for_the_end(step.trainer)
            stepped = [cells.number(step.trainer)] if step.has_updated else []
            if not step.is_manual:
                epochs.before_step()
            if step.skipped or step.has_overflowed:
                record.course.skip_update()
            if step.hidden:
                record.skip_step(stepped)
            elif tracing.is_replay:
                own = Step()
                own.trace = tracing.finish(step)
                with tracing.paused():
                    record.end_step(own, stepped)
            else:
                is_last = last[step.trainer] is step
                _end(step, partial(_updates, ended, before) if is_last else None, stepped)
            if not step.skipped:
                trainers.mark_trained(step.trainer)
        if ended:
            trainers.release_initial_weights()


def _end(pending: PendingStep, updates: Updates | None, stepped: list[int]) -> None:
    """`updates` is None if a later step of the same call has changed the weights again."""
    record = recording.current()
    dumped = None
    if record.wants_step(optimizers=stepped):
        dumped = _with_weights(pending, updates)
        _note_gaps(pending, has_weights=updates is not None)
        dumped.trace = tracing.finish(pending)
    record.end_step(
        dumped,
        stepped,
        lambda: history.summarize(pending, dumped or _with_weights(pending, updates)),
    )


def _note_gaps(pending: PendingStep, has_weights: bool) -> None:
    record, weights = recording.current(), cells.weights_of(pending.trainer)
    sealed = (cell for cell, named in cells.named_cells().items() if named.sealed)
    if any(id(it) in weights for cell in sealed for it in cell.get_parameters()):
        record.note("Cells with bprop, recompute, shard or lazy_inline give no outputs.")
    if pending.is_manual and not pending.reports[kinds.MANUAL_GRADIENT]:
        record.note("A graph took gradients that reached no optimizer: they are not dumped.")
    elif not (pending.is_manual or cells.is_optimizer(pending.trainer)):
        record.note("A train cell returned without running an optimizer: no gradients.")
    if not has_weights:
        record.note(
            "One call ran several steps, as in sink mode, which hides the weights after all "
            "but its last step."
        )


def _with_weights(pending: PendingStep, updates: Updates | None) -> Step:
    weights = cells.weights_of(pending.trainer)
    step, found = pending.completed(weights), dict(updates() if updates else ())
    for key, weight in weights.items():
        initial = trainers.initial_weight(pending.trainer, key)
        if initial is not None:
            step.tap_weight("initial_weight", weight, initial)
        if updates is not None:
            fetch = partial(values.fetch, weight.variable)
            step.tap_weight("weight", weight, fetch, found.get(key))
    return step


def _updates(ended: list[PendingStep], before: States) -> Iterator[tuple[int, Op]]:
    """The last update of each weight in a call, since weights are read when it returns."""
    for optimizer, count in Counter(step.trainer for step in ended if step.has_updated).items():
        if optimizer in before:
            yield from optimizers.updates(optimizer, before[optimizer], count - 1)


recorder = TrainingRecorder()
