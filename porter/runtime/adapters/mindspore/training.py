"""Wraps the script's outermost calls into MindSpore, and records the steps that they ran."""

from __future__ import annotations

import inspect
import os
import threading
from collections import Counter
from functools import partial
from typing import Any, Callable, Dict, Iterator

from mindspore import amp, nn
from mindspore.ops.composite import base

from ... import recording
from ...arrays import Stored
from ...labels import Op
from ...patching import patch, replaced
from ...sources import source_of
from ...step import Step
from . import cells, device, kinds, optimizers, reporters, values
from .epochs import epochs
from .pending_step import PendingStep
from .stream import stream

States = Dict[Any, optimizers.OptimizerState]

_differentiated: dict[int, Any] = {}
"""The functions and cells that gradients were taken of: the latest from each place."""


class TrainingRecorder:
    def __init__(self) -> None:
        self._trainers: dict[int, Any] = {}
        self._untrained: set[Any] = set()
        self._trained: dict[Any, None] = {}
        self._initial: dict[int, Stored] = {}
        self.thread: tuple[int, int] | None = None
        """The process and the thread whose calls are followed."""

    def watch(self, target: Any) -> None:
        self.thread = os.getpid(), threading.get_ident()
        if cells.number(target) in self._trainers:
            return
        for cell in (*cells.optimizers_in(target), target):
            if cells.number(cell) not in self._trainers:
                self._trainers[cells.number(cell)] = cell
                self._untrained.add(cell)
                if cells.is_optimizer(cell):
                    reporters.attach(cell, reporters.wrap_optimizer)
                    stream.optimizers.append(cell)
                    recording.current().course.expect_optimizer(cell, source_of(cell))
                else:
                    reporters.attach(cell, reporters.wrap_train_cell)
        cells.newcomers.add(target)
        recording.current().on_finish(self._last_weights)

    def call(self, callee: Any, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Run a cell, a compiled function or a gradient function."""
        if stream.is_open or self.thread != (os.getpid(), threading.get_ident()):
            return run(*args, **kwargs)
        cells.named_cells.cache_clear()
        self._get_ready(callee)
        before = {it: optimizers.state_of(it) for it in stream.optimizers}
        stream.open(callee if isinstance(callee, nn.Cell) else None)
        try:
            result = run(*args, **kwargs)
            device.synchronize()
            if not stream.ended:
                self._count_unseen_steps(callee, before)
            if not cells.is_optimizer(callee):
                reporters.hand_in(kinds.CALL_BATCH, 0, (args, kwargs))
                reporters.hand_in(kinds.CALL_RESULT, 0, result)
        finally:
            ended = stream.close()
        with replaced(self, "thread", None):  # Labelling may run a learning rate's schedule.
            self._record(ended, before)
        cells.named_cells.cache_clear()  # It would keep the cells alive.
        return result

    def _get_ready(self, callee: Any) -> None:
        if cells.newcomers:
            with replaced(self, "thread", None):
                reporters.Graphs.report = reporters.graphs_can_report()
            for cell, named in cells.named_cells().items():
                if not named.sealed and not isinstance(cell, nn.CellList):
                    is_sequence = isinstance(cell, nn.SequentialCell)
                    wrap = reporters.wrap_sequence if is_sequence else reporters.wrap_cell
                    reporters.attach(cell, wrap)
            cells.newcomers.clear()
        if self._untrained and stream.is_between_steps and self._may_be_dumped(callee):
            for trainer in self._untrained:
                for key, weight in cells.weights_of(trainer).items():
                    self._initial[key] = values.fetch(weight.variable)

    def _may_be_dumped(self, callee: Any) -> bool:
        """Whether the next step may be, which a train cell can only give to its own optimizers."""
        own = cells.optimizers_in(callee) if isinstance(callee, nn.Cell) else []
        return recording.current().wants_step(optimizers=own or None)

    def _count_unseen_steps(self, callee: Any, before: States) -> None:
        """Find the steps of a graph that cannot report. Only each optimizer's last is dumped."""
        for optimizer, state in before.items():
            for remaining in reversed(range(optimizers.state_of(optimizer).count - state.count)):
                stream.end_step(optimizer, hidden=remaining > 0)
        is_trainer = isinstance(callee, nn.Cell) and cells.number(callee) in self._trainers
        if is_trainer and not stream.ended:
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
            if not self._trained:
                device.describe(record)
            self._trained[step.trainer] = None
            stepped = [step.trainer] if step.has_updated else []
            epochs.before_step()
            if step.skipped or step.has_overflowed:
                record.course.skip_update()
            if step.hidden:
                record.skip_step(stepped)
            elif record.wants_step(optimizers=stepped):
                updates = dict(_updates(ended, before)) if last[step.trainer] is step else None
                record.end_step(self._with_weights(step, updates), stepped)
            else:
                record.end_step(optimizers=stepped)
            if not step.skipped:
                self._mark_trained(step.trainer)

    def _mark_trained(self, trainer: Any) -> None:
        holders = {other for other in self._untrained if trainer in cells.optimizers_in(other)}
        self._untrained -= {trainer, *holders}
        if not self._untrained:
            self._initial.clear()

    def _with_weights(self, pending: PendingStep, updates: dict[int, Op] | None) -> Step:
        record, weights = recording.current(), cells.weights_of(pending.trainer)
        sealed = (cell for cell, named in cells.named_cells().items() if named.sealed)
        if any(id(it) in weights for cell in sealed for it in cell.get_parameters()):
            record.note("Cells with bprop, recompute, shard or lazy_inline give no outputs.")
        step = pending.completed(weights, _differentiated.get(pending.function))
        if not cells.is_optimizer(pending.trainer):
            record.note("A train cell returned without running an optimizer: no gradients.")
        if updates is None:
            record.note(
                "One call ran several steps, as in sink mode, which hides the weights after all "
                "but its last step."
            )
        for key, weight in weights.items():
            if pending.trainer in self._untrained and key in self._initial:
                step.tap_weight("initial_weight", weight, self._initial[key])
            if updates is not None:
                fetch = partial(values.fetch, weight.variable)
                step.tap_weight("weight", weight, fetch, updates.get(key))
        return step

    def _last_weights(self) -> recording.LastWeights:
        weights = {key: it for cell in self._trained for key, it in cells.weights_of(cell).items()}
        updates = {
            key: op._replace(attributes=None)
            for trainer in self._trained
            for optimizer in cells.optimizers_in(trainer)
            for key, op in optimizers.updates(optimizer, optimizers.state_of(optimizer), 0)
        }
        for key, weight in weights.items():
            yield weight, partial(values.fetch, weight.variable), updates.get(key)


def _updates(ended: list[PendingStep], before: States) -> Iterator[tuple[int, Op]]:
    """The last update of each weight in a call, since weights are read when it returns."""
    for optimizer, count in Counter(step.trainer for step in ended if step.has_updated).items():
        if optimizer in before:
            yield from optimizers.updates(optimizer, before[optimizer], count - 1)


recorder = TrainingRecorder()


def compilers() -> tuple[Any, Any]:
    """The classes that compile functions, and cells."""
    api = device.compiler_api
    executor = getattr(api, "_JitExecutor", None) or api._MindsporeFunctionExecutor
    return executor, type(api._cell_graph_executor)


def intercept_calls() -> None:
    patch(nn.Cell, "__call__", _call_cell)
    patch(nn.Cell, "__getstate__", reporters.state_without_wrapper)
    patch(compilers()[0], "__call__", _call_compiled)
    for compiler in compilers():
        patch(compiler, "compile", _compile)
    for maker in (base._Grad, base.GradOperation):
        patch(maker, "__call__", _make_gradient_function)
    for scaler in (amp.StaticLossScaler, amp.DynamicLossScaler):
        scaler.scale = reporters.wrap_scale(scaler.scale)
        scaler.adjust = reporters.wrap_adjust(scaler.adjust, _call_function)


def _call_cell(call: Callable[..., Any], cell: Any, *args: Any, **kwargs: Any) -> Any:
    return recorder.call(cell, call.__get__(cell), args, kwargs)


def _call_compiled(call: Callable[..., Any], executor: Any, *args: Any, **kwargs: Any) -> Any:
    bound = args[:1] if executor.obj is not None else ()

    def run(*args: Any, **kwargs: Any) -> Any:
        result = call(executor, *bound, *args, **kwargs)
        if stream.is_open_here():
            device.synchronize()  # or Python's next report could overtake the graph's
        return result

    return recorder.call(executor.obj, run, args[len(bound) :], kwargs)


def _compile(compile_graph: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """An exported model does not report."""
    is_export = str(kwargs.get("phase")).startswith(("export", "lite_infer"))
    with replaced(reporters.Graphs, "report", reporters.Graphs.report and not is_export):
        return compile_graph(*args, **kwargs)


def _make_gradient_function(make: Callable[..., Any], maker: Any, *args: Any, **kwargs: Any) -> Any:
    function = make(maker, *args, **kwargs)
    if maker.pynative_ or not maker.get_by_list:  # MindSpore's inner call; a gradient of inputs
        return function
    has_value = getattr(maker, "get_value", False)
    target = args[0] if args else kwargs["fn"]
    # A loop may make a new one in every step.
    number = hash(source_of(target)) if isinstance(target, nn.Cell) else id(_code_of(target))
    _differentiated[number] = target
    reporting = reporters.wrap_gradient_function(function, number, has_value, maker.sens_param)
    return reporters.as_call(reporting, _call_function)


def _code_of(function: Any) -> Any:
    return getattr(inspect.unwrap(function), "__code__", type(function))


def _call_function(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return recorder.call(None, function, args, kwargs)
