"""Follows the calls that are running, and hands each to the tracer of its step."""

from __future__ import annotations

import threading
import weakref
from contextlib import contextmanager
from typing import Any, Callable, Iterable, Iterator, Sequence

from .... import recording, sources
from ....replay.trace import Call, Capture
from .. import cells, values
from ..channel import PLAIN_TYPES, leaves
from ..differentiated import Differentiated
from ..pending_step import PendingStep
from ..stream import stream
from ..trainers import trainers
from . import layers
from .layers import Plan
from .recording_tracer import LateGradient, RecordingTracer, assign_gradients
from .tracer import Frame, Tracer

_OUTERMOST = Plan("layer", is_parent=False)
_NO_TRACE = "its graph could not hand its tensors to the host, or was compiled before it was hooked"


class Tracing:
    def __init__(self) -> None:
        self.new_tracer: Callable[[], Tracer] = RecordingTracer
        self.late_gradients: list[LateGradient] | None = None
        """Where a graph puts its gradients, while they may be wanted."""
        self.latest: Tracer | None = None
        """The one that has last begun a call."""
        self._late: list[LateGradient] = []
        self._obstacle: str | None = None
        self._obstacles: weakref.WeakKeyDictionary[PendingStep, str] = weakref.WeakKeyDictionary()
        self._thread: int | None = None
        self._frames: list[Frame] = []
        self._tracers: weakref.WeakKeyDictionary[PendingStep, Tracer] = weakref.WeakKeyDictionary()
        self._loose: weakref.WeakKeyDictionary[Tracer, dict[str, Any]] = weakref.WeakKeyDictionary()
        self._before_call: dict[str, tuple[Any, Any]] = {}
        self._plans: dict[Any, Plan] = {}

    @property
    def is_replay(self) -> bool:
        return bool(recording.current().settings.replay)

    def plan(self, subject: Any) -> Plan:
        if isinstance(subject, Differentiated):
            return Plan("layer", subject.trained)
        if subject not in self._plans:
            self._plans[subject] = layers.plan_of(subject)
        return self._plans[subject]

    def current(self) -> tuple[Tracer, Call | None] | None:
        """The tracer of the running step, if it is wanted, and its innermost call."""
        update = next((it for it in self._frames if it.plan.kind == "update"), None)
        if update:  # The stream counts a step when its optimizer begins.
            return next(iter(update.calls.items()), None)
        step = stream.current
        if step not in self._tracers:
            if not (self._frames and step.wanted):
                return None
            self._tracers[step] = self.new_tracer()
            self._loose[self._tracers[step]] = self._before_call
        tracer, parent = self._tracers[step], None
        for frame in self._frames:
            if frame.plan.kind:
                if tracer not in frame.calls:
                    frame.calls[tracer] = tracer.begin(frame, parent)
                parent = frame.calls[tracer] if frame.plan.is_parent else parent
        return tracer, parent

    def on_this_thread(self) -> tuple[Tracer, Call | None] | None:
        """The same for an op, which may also run between the script's calls."""
        return self.current() if self._thread == threading.get_ident() else None

    @property
    def is_within_layer(self) -> bool:
        """Whether one of MindSpore's layers or an optimizer is running."""
        return any(it.plan.is_whole for it in self._frames)

    @contextmanager
    def paused(self) -> Iterator[None]:
        thread, self._thread = self._thread, None
        try:
            yield
        finally:
            self._thread = thread

    @contextmanager
    def outermost(self, callee: Any, arguments: Any) -> Iterator[None]:
        """Around the script's call of a cell or a function."""
        record = recording.current()
        if not record.settings.traces:
            yield
            return
        self._thread = threading.get_ident()
        is_wanted = self._may_be_wanted()
        loose = layers.loose_parameters() if is_wanted else {}
        self._before_call = dict(zip(loose, zip(loose.values(), self._held(loose.values()))))
        batch = tensors_in(arguments) if is_wanted and not cells.is_optimizer(callee) else ()
        self._frames = [Frame(None, _OUTERMOST, self._held(batch), ())]
        self._listen()
        try:
            yield
        finally:
            self._frames.clear()

    def close(self) -> None:
        """After that call. One that took no gradients, before any were taken, is an evaluation."""
        self._plans.clear()
        steps = (*stream.ended, stream.current)
        assign_gradients(self._late, [self._tracers[it] for it in steps if it in self._tracers])
        self._late, self.late_gradients, self.latest = [], None, None
        if self._obstacle:
            is_open = not stream.ended and stream.current.grad_start is not None
            self._obstacles.update(
                dict.fromkeys(steps if is_open else stream.ended, self._obstacle)
            )
        self._obstacle = None
        step = stream.current
        tracer = self._tracers.get(step)
        if tracer and (
            stream.ended or not (tracer.is_differentiated or step.grad_start is not None)
        ):
            del self._tracers[step]

    def enter(
        self, subject: Any, plan: Plan, inputs: Sequence[Any], weights: Sequence[Any]
    ) -> None:
        if any(it.plan.kind in ("update", "collective") for it in self._frames):
            plan = Plan("")
        found = self.current()
        frame = Frame(subject, plan, inputs, weights)
        self._frames.append(frame)
        if found and plan.kind:
            tracer, parent = found
            self.latest = tracer
            frame.calls[tracer] = tracer.begin(frame, parent)
        if not self.is_replay and plan.is_parent:
            self._listen()

    def leave(self, subject: Any, outputs: Sequence[Any], written: Sequence[Any]) -> Any:
        """Give the tracer and the call, if the call is traced."""
        if not self._frames or self._frames[-1].subject is not subject:
            return None  # The compiler has dropped the report of its start, with a constant.
        frame = self._frames.pop()
        if not (frame.plan.is_parent and len(frame.calls) == 1):
            return None
        [(tracer, call)] = frame.calls.items()
        if isinstance(frame.subject, Differentiated):
            losses, gradients = _split(frame.subject, outputs)
            tracer.note_gradients(frame.plan.weights, gradients)
            outputs = losses
        tracer.end(call, frame.plan, outputs, written)
        return tracer, call

    def call(
        self, subject: Any, run: Callable[..., Any], args: Any, kwargs: Any, given: Any = None
    ) -> Any:
        """Run a cell or a gradient function in Python. `given` replaces `args` in the trace."""
        if not (self._frames and stream.is_open_here() and self._may_be_wanted()):
            return run(*args, **kwargs)
        is_cell = not isinstance(subject, Differentiated)
        plan, depth = self.plan(subject), len(self._frames)
        inputs = tensors_in((args if given is None else given, kwargs))
        if plan.is_parent:
            self.enter(subject, plan, inputs, plan.weights)
        else:
            self.enter(subject, plan, self._held(inputs), self._held(plan.weights))
        try:
            result = run(*args, **kwargs)
        except BaseException:
            del self._frames[depth:]
            raise
        outputs = tensors_in(result if is_cell else wanted_results(subject, result))
        found = self.leave(subject, outputs, plan.written)
        if found and is_cell and isinstance(found[0], RecordingTracer):
            found[0].hook_gradients(found[1], plan, inputs, result)
        return result

    def note_given(self, kind: str, op: str, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        """Random numbers, or the results of an exchange with other ranks."""
        found = self.current() if self._frames else None
        if found and not (found[1] and found[1].kind == "collective"):
            tracer, parent = found
            call = Call(kind, op, op, sources.caller() if stream.is_open_here() else None)
            call.inputs, call.outputs = ([*map(tracer.value, it)] for it in (inputs, outputs))
            tracer.add(call, parent)

    def note_weight_gradients(self, train_cell: Any, gradients: Sequence[Any]) -> None:
        """A graph cannot tell whose they are, so they go to the optimizer that they alone fit."""
        found = self.current()
        if found and isinstance(found[0], RecordingTracer):
            lists = [it.parameters for it in cells.optimizers_in(train_cell)]
            found[0].note_unnamed_gradients(lists, gradients)

    def give_up(self, reason: str) -> None:
        """The steps of the script's running call get no trace."""
        self._obstacle = reason

    def finish(self, step: PendingStep) -> Capture | str | None:
        if not recording.current().settings.traces:
            return None
        tracer = self._tracers.pop(step, None)
        obstacle = self._obstacles.get(step)
        if obstacle or tracer is None or not (tracer.is_differentiated or step.has_updated):
            return obstacle or _NO_TRACE
        if step.is_manual:
            tracer.update_by_hand(step.trainer.parameters)
        return tracer.finish(self._loose.pop(tracer))

    def _listen(self) -> None:
        self.late_gradients = self._late if self._may_be_wanted() else None

    def _may_be_wanted(self) -> bool:
        """The running step, or another optimizer's in the same call."""
        first = len(stream.ended)
        later = range(first + 1, first + len(trainers.optimizers))
        return stream.current.wanted or any(map(recording.current().wants_step, later))

    def _held(self, tensors: Iterable[Any]) -> list[Any]:
        """For a step that a graph may begin: to read a tensor then would wait for that graph."""
        return list(tensors if self.is_replay else map(values.fetch, tensors))


def tensors_in(value: Any) -> list[Any]:
    return [tensor for _, tensor in leaves(value) if tensor.dtype in PLAIN_TYPES]


def wanted_results(function: Differentiated, result: Any) -> Any:
    """The loss and the gradients that a gradient function has returned."""
    return result[0] if function.gives_auxiliary else result


def _split(function: Differentiated, results: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
    """The loss comes first, and the gradients of the weights last."""
    count = len(function.trained)
    return results[:1] if function.gives_value else (), results[len(results) - count :]


tracing = Tracing()
