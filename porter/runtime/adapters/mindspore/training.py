"""Wraps the script's outermost calls into MindSpore, and records the steps that they ran."""

from __future__ import annotations

import inspect
import os
import threading
from collections import Counter
from typing import Any, Callable, Dict, Iterator, Tuple

import mindspore as ms
from mindspore import amp, nn
from mindspore.common import api
from mindspore.ops.composite import base

from ... import recording
from ...arrays import Stored
from ...labels import Op
from ...patching import replaced, wrap
from ...sources import source_of
from . import cells, device, labels, optimizers, scaling, steps, taps, values
from .epochs import epochs
from .steps import Step, stream

States = Dict[int, optimizers.State]
Updates = Iterator[Tuple[int, Op]]

_differentiated: dict[int, Any] = {}
"""The functions and cells that gradients were taken of: the latest from each place."""


class Training:
    def __init__(self) -> None:
        self._trainers: dict[int, Any] = {}
        self._optimizers: dict[int, Any] = {}
        self._untrained: set[int] = set()
        self._trained: dict[int, Any] = {}
        self._initial: dict[int, Stored] = {}
        self._thread: tuple[int, int] | None = None

    def watch(self, target: Any) -> None:
        self._thread = os.getpid(), threading.get_ident()
        if cells.number(target) in self._trainers:
            return
        for cell in (*cells.optimizers_in(target), target):
            number = cells.number(cell)
            if number not in self._trainers:
                self._trainers[number] = cell
                self._untrained.add(number)
                taps.tap(cell, number, steps.UPDATE if cells.is_optimizer(cell) else steps.BEGIN)
        for optimizer in cells.optimizers_in(target):
            self._optimizers[cells.number(optimizer)] = optimizer
            course = recording.current().course
            course.expect_optimizer(cells.number(optimizer), source_of(optimizer))
        stream.optimizer = next(iter(self._optimizers)) if len(self._optimizers) == 1 else None
        cells.newcomers.add(target)
        recording.current().on_finish(self._last_weights)

    def call(self, callee: Any, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Run a cell, a compiled function or a gradient function."""
        if stream.is_open or self._thread != (os.getpid(), threading.get_ident()):
            return run(*args, **kwargs)
        self._get_ready(callee)
        before = {number: optimizers.state_of(it) for number, it in self._optimizers.items()}
        stream.open(callee if isinstance(callee, nn.Cell) else None)
        try:
            result = run(*args, **kwargs)
            device.synchronize()
            if not stream.ended:
                self._count_unseen_steps(callee, before)
            if not cells.is_optimizer(callee):
                taps.hand_in(steps.CALL_BATCH, 0, (args, kwargs))
                taps.hand_in(steps.CALL_RESULT, 0, result)
        finally:
            ended = stream.close()
        with replaced(self, "_thread", None):  # Labelling may run a learning rate's schedule.
            self._record(ended, before)
        return result

    def _get_ready(self, callee: Any) -> None:
        if cells.newcomers:
            with replaced(self, "_thread", None):
                taps.Graphs.tapped = taps.graphs_can_report()
            for place in cells.places():
                if not place.sealed and not isinstance(place.cell, nn.CellList):
                    is_sequence = isinstance(place.cell, nn.SequentialCell)
                    kind = steps.SEQUENCE if is_sequence else steps.OUTPUT
                    taps.tap(place.cell, cells.number(place.cell), kind)
            cells.newcomers.clear()
        if self._untrained and stream.is_between_steps and self._may_be_dumped(callee):
            places = cells.places()
            for number in self._untrained:
                for weight in cells.weights_of(self._trainers[number], places):
                    self._initial[id(weight.parameter)] = values.fetch(weight.parameter)

    def _may_be_dumped(self, callee: Any) -> bool:
        """Whether the next step may be, which a train cell can only give to its own optimizers."""
        own = cells.optimizers_in(callee) if isinstance(callee, nn.Cell) else []
        return recording.current().wants_step(optimizers=list(map(cells.number, own)) or None)

    def _count_unseen_steps(self, callee: Any, before: States) -> None:
        """Find the steps of a graph that has no taps. Only each optimizer's last can be dumped."""
        for number, state in before.items():
            count = optimizers.state_of(self._optimizers[number]).count
            for remaining in reversed(range(count - state.count)):
                stream.end_step(number, hidden=remaining > 0)
        is_trainer = isinstance(callee, nn.Cell) and cells.number(callee) in self._trainers
        if is_trainer and not stream.ended:
            stream.end_step(cells.number(callee))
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

    def _record(self, ended: list[Step], before: States) -> None:
        record = recording.current()
        last = {step.trainer: step for step in ended}
        for step in ended:
            if not self._trained:
                device.describe(record)
            trainer = self._trained[step.trainer] = self._trainers[step.trainer]
            stepped = [step.trainer] if _has_updated(step, trainer) else []
            epochs.before_step()
            if step.skipped or _has_overflowed(step, trainer):
                record.course.skip_update()
            if step.hidden:
                record.skip_step(stepped)
            else:
                updates = self._updates(ended, before) if last[step.trainer] is step else None
                record.end_step(self._tensors(step, trainer, updates), stepped)
            if not step.skipped:
                self._mark_trained(trainer, step.trainer)

    def _updates(self, ended: list[Step], before: States) -> Updates:
        """The last update of each weight in a call, since weights are read when it returns."""
        made = [step.trainer for step in ended if _has_updated(step, self._trainers[step.trainer])]
        for number, count in Counter(made).items():
            if number in before:
                yield from optimizers.updates(self._trainers[number], before[number], count - 1)

    def _mark_trained(self, trainer: Any, number: int) -> None:
        self._untrained -= {
            other
            for other in self._untrained
            if other == number or trainer in cells.optimizers_in(self._trainers[other])
        }
        if not self._untrained:
            self._initial.clear()

    def _tensors(self, step: Step, trainer: Any, updates: Updates | None) -> labels.Labelled:
        record, places = recording.current(), cells.places()
        weights = cells.weights_of(trainer, places)
        label = labels.Labeller(places, weights)
        networks = {id(weight.owner) for weight in weights}
        if any(place.sealed and id(place.cell) in networks for place in places):
            record.note("Cells with bprop, recompute, shard or lazy_inline give no outputs.")
        if step.trainer in self._untrained:
            yield from label.initial(self._initial)
        yield from label.batch(step)
        losses, function = labels.losses_of(step), _differentiated.get(step.function)
        undone = optimizers.loss_scale(trainer) if cells.is_optimizer(trainer) else 1.0
        scale = scaling.scale_in(losses[-1], step, function, undone) if losses else 1.0
        yield from label.outputs(step, scale)
        if not losses:
            record.note("A step's loss could not be found: return it from the step's function.")
        yield from label.losses(step, scale, function)
        if cells.is_optimizer(trainer):
            yield from label.gradients(step, trainer.parameters, undone)
        else:
            record.note("A train cell returned without running an optimizer: no gradients.")
        if updates is not None:
            yield from label.weights(dict(updates))
        else:
            record.note(
                "One call ran several steps, as in sink mode, which hides the weights after all "
                "but its last step."
            )

    def _last_weights(self) -> labels.Labelled:
        places = cells.places()
        weights = [w for cell in self._trained.values() for w in cells.weights_of(cell, places)]
        updates = {
            key: op._replace(attributes=None)
            for trainer in self._trained.values()
            for optimizer in cells.optimizers_in(trainer)
            for key, op in optimizers.updates(optimizer, optimizers.state_of(optimizer), 0)
        }
        return labels.Labeller(places, weights).weights(updates)


def _has_updated(step: Step, trainer: Any) -> bool:
    return cells.is_optimizer(trainer) and not step.skipped


def _has_overflowed(step: Step, trainer: Any) -> bool:
    """A cell with a loss scale returns a flag, unlike one that only accumulates gradients."""
    flags = [value.array for event, value in step.reports[steps.RESULT] if event.tells_of_overflow]
    has_scale = hasattr(trainer, "loss_scaling_manager")
    return not cells.is_optimizer(trainer) and has_scale and all(flag.any() for flag in flags)


training = Training()


def compilers() -> tuple[Any, Any]:
    """The classes that compile functions, and cells."""
    executor = getattr(api, "_JitExecutor", None) or getattr(
        api, "_MindsporeFunctionExecutor", None
    )
    return executor or ms.graph.api._JitExecutor, type(api._cell_graph_executor)


def intercept_calls() -> None:
    nn.Cell.__call__ = wrap(nn.Cell.__call__, _call_cell)
    nn.Cell.__getstate__ = wrap(nn.Cell.__getstate__, taps.state_without_tap)
    executor, _ = compilers()
    executor.__call__ = wrap(executor.__call__, _call_compiled)
    for compiler in compilers():
        compiler.compile = wrap(compiler.compile, _compile)
    for maker in (base._Grad, base.GradOperation):
        maker.__call__ = wrap(maker.__call__, _make_gradient_function)
    for scaler in (amp.StaticLossScaler, amp.DynamicLossScaler):
        scaler.scale = taps.tap_scale(scaler.scale)
        scaler.adjust = taps.tap_adjust(scaler.adjust, _call_function)


def _call_cell(call: Callable[..., Any], cell: Any, *args: Any, **kwargs: Any) -> Any:
    return training.call(cell, call.__get__(cell), args, kwargs)


def _call_compiled(call: Callable[..., Any], executor: Any, *args: Any, **kwargs: Any) -> Any:
    bound = args[:1] if executor.obj is not None else ()

    def run(*args: Any, **kwargs: Any) -> Any:
        result = call(executor, *bound, *args, **kwargs)
        if stream.is_open_here():
            device.synchronize()  # or Python's next report could overtake the graph's
        return result

    return training.call(executor.obj, run, args[len(bound) :], kwargs)


def _compile(compile_graph: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """An exported model carries no taps."""
    is_export = str(kwargs.get("phase")).startswith(("export", "lite_infer"))
    with replaced(taps.Graphs, "tapped", taps.Graphs.tapped and not is_export):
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
    tapped = taps.tap_gradient_function(function, number, has_value, maker.sens_param)
    return taps.as_call(tapped, _call_function)


def _code_of(function: Any) -> Any:
    return getattr(inspect.unwrap(function), "__code__", type(function))


def _call_function(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return training.call(None, function, args, kwargs)
