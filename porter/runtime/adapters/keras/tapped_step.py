"""A `train_step` that returns the tapped tensors among its logs."""

from __future__ import annotations

import functools
import inspect
import types
from contextlib import nullcontext
from typing import Any, Callable, Union

from ... import recording
from ...lazy_modules import tf
from ...patching import replaced
from ...replay.trace import Capture, Shapes
from ...sources import Source, caller
from ..tensorflow import autograph, strategies
from ..tensorflow.tracing import hooks
from ..tensorflow.tracing.capture import FunctionTrace
from ..tensorflow.tracing.variables import Snapshot
from . import models, resizing, scopes
from .events import Parts
from .model_listener import ModelListener, TracedStep
from .versions import is_keras_3
from .weights import InitialValues, Weights

# The key of the tapped tensors. It is sorted after the name of any metric.
_TAPPED = "~tapped"
# The key of a result that is not a dict.
_WHOLE = "~result"
_Replayable = Union[FunctionTrace, Capture, str, None]


class StepTapper:
    """Taps each trace of a model's step, for each replica, and the eager runs that are wanted."""

    def __init__(self, model: Any) -> None:
        self._model = model
        # A layer's own tf.function shows its calls to one trace only.
        self._calls: dict[int, tuple[int, Any]] = {}
        self._has_tapped_step = False
        self.traces: list[TracedStep] = []
        self._replayable: dict[int, _Replayable] = {}
        """For the first replica's traces, by their numbers."""
        self._batches: dict[int, tuple[Callable[[Any], Any], Any]] = {}
        """In a replay, the tapped step and the batch behind each of those."""
        self.new_graphs: list[Any] = []
        """Those that the step has been traced into, for the reader to take."""
        self._eager_runs: dict[int, tuple[TracedStep, list[list[Parts]]]] = {}
        """For each replica, its last eager step if that was heard only for the history."""
        self.is_dumping = False
        self.initial: list[InitialValues] = []
        """Those of each replica, during a first step that is dumped."""

    def train_step(self) -> Any:
        """What stands for the model's present `train_step`."""
        model = self._model
        declared = inspect.getattr_static(model, "train_step")
        if not hasattr(declared, "python_function"):
            # Under XLA, Keras 2 has AutoGraph convert it.
            convert = not is_keras_3(model) and bool(getattr(model, "_jit_compile", False))
            return self._tap(model.train_step, convert)
        step = declared.python_function
        if "train_step" not in vars(model):
            step = types.MethodType(step, model)
        return _compiled_like(model.train_step, self._tap(step, convert=declared._autograph))

    def train_function(self, function: Any) -> Any:
        """What stands for a subclass's own train function, which may not call `train_step`."""
        if not hasattr(function, "python_function"):
            return self._tap(function, convert=False, is_step=False)
        tapped = self._tap(function.python_function, function._autograph, is_step=False)
        return function._clone(tapped)

    def runs_in(self, tapped: Any) -> list[tuple[TracedStep, list[list[Parts]]]]:
        """Each local replica's trace, with the tensors of its events."""
        if tapped is None:
            return [self._eager_runs.pop(replica) for replica in sorted(self._eager_runs)]
        return [(self.traces[int(run["trace"])], run["tensors"]) for run in self._each(tapped)]

    def capture(self, tapped: Any, before: Snapshot) -> Capture | str | None:
        """What a replay needs of the same run."""
        run = self._each(tapped)[0]
        number = int(run["trace"])
        is_eager = not isinstance(self._replayable.get(number), FunctionTrace)
        found = self._captured(number, run["boundaries"], before)
        if isinstance(found, Capture) and number in self._batches:
            step, batch = self._batches.pop(number) if is_eager else self._batches[number]
            resized = functools.partial(self._resized, step, batch, None if is_eager else before)
            return found._replace(resized=resized)
        return found

    def _captured(self, number: int, results: Any, before: Any) -> Capture | str | None:
        found = self._replayable.get(number)
        if isinstance(found, FunctionTrace):
            return found.capture(results, before)
        self._replayable.pop(number, None)  # It holds the tensors of an eager step.
        return found

    def _resized(
        self, step: Callable[[Any], Any], batch: Any, before: Snapshot | None, shapes: Shapes
    ) -> Capture | str | None:
        """A graph is only built, and has the state `before`. An eager step has to run."""

        def run(data: Any) -> None:
            self._model.distribute_strategy.run(step, (data,))

        vars(run)["autograph_info__"] = None
        with replaced(self, "is_dumping", True):
            if before is None:
                run(resizing.tensors(batch, shapes))
            else:
                tf.function(run).get_concrete_function(resizing.specs(batch, shapes))
        return self._captured(max(self._replayable), [], before)

    def _located(self, make: Callable[[], _Replayable], entry: Source | None) -> _Replayable:
        try:
            made = make()
        except Exception as error:  # The training and its dumps must go on.
            return f"porter could not trace it: {error!r}"
        if isinstance(made, (FunctionTrace, Capture)):
            scopes.relocate(made.trace, entry, models.compile_source(self._model))
        return made

    def _run_undumped(self, step: Callable[[Any], Any], data: Any) -> Any:
        """An eager step."""
        if not recording.current().settings.history:
            return step(data)
        listener = ModelListener(self._model, Weights(self._calls), None)
        listener.tap_batch(data)
        with listener.listening(to_ops=any(it.kind == "undoing" for it in self.traces[0].events)):
            logs = step(data)
        self._eager_runs[strategies.local_id()] = listener.finish()
        return logs

    def _each(self, tapped: Any) -> list[Any]:
        is_packed = isinstance(tapped, dict)
        return strategies.unpacked(self._model.distribute_strategy, tapped) if is_packed else tapped

    def _tap(self, step: Callable[[Any], Any], convert: bool, is_step: bool = True) -> Any:
        def tapped(data: Any) -> Any:
            self._has_tapped_step |= is_step
            if not tf.executing_eagerly():
                self.new_graphs.append(tf.compat.v1.get_default_graph())
            elif self.traces and not self.is_dumping:
                return self._run_undumped(step, data) if is_step else step(data)
            entry = caller()
            listener = ModelListener(self._model, Weights(self._calls), entry)
            listener.tap_batch(data)
            initial = self.initial[strategies.local_id()] if self.initial else None
            catching = initial.catching(self._model) if initial else nullcontext()
            with hooks.whole_step() as replayable, catching, listener.listening():
                logs = (autograph.converted(step) if convert else step)(data)
            if self._has_tapped_step and not is_step:
                return logs
            traced, tensors = listener.finish()
            self.traces.append(traced)
            # A step is traced anew for new shapes, so each graph says which trace describes it.
            number = tf.constant(len(self.traces) - 1)
            logs = logs if isinstance(logs, dict) else {_WHOLE: logs}
            if not strategies.local_id():
                self._replayable[len(self.traces) - 1] = self._located(replayable, entry)
                if is_step and recording.current().settings.replay:
                    self._batches[len(self.traces) - 1] = tapped, data
            found = self._replayable.get(max(self._replayable, default=0))
            boundaries = found.tensors if isinstance(found, FunctionTrace) else []
            extras = {"tensors": tensors, "trace": number, "boundaries": boundaries}
            return {**logs, _TAPPED: extras}

        vars(tapped)["autograph_info__"] = None  # AutoGraph is for the user's code, not for this
        return tapped


def _compiled_like(function: Any, body: Callable[[Any], Any]) -> Any:
    """Tensors cannot leave a `tf.function` except as its results, so it is tapped from inside."""
    xla = "jit_compile" if hasattr(function, "_jit_compile") else "experimental_compile"
    return tf.function(body, function.input_signature, **{xla: getattr(function, f"_{xla}")})


def split(result: Any) -> tuple[Any, Any]:
    """What the script's step has returned, and what was tapped or None."""
    if not (isinstance(result, dict) and _TAPPED in result):
        return result, None
    logs = {key: value for key, value in result.items() if key != _TAPPED}
    return logs.get(_WHOLE, logs), result[_TAPPED]


def without_extras(result: Any) -> Any:
    """A step's result without the tapped tensors, but for those that a history needs."""
    logs, tapped = split(result)
    if tapped is None or not recording.current().settings.history:
        return logs
    is_packed = isinstance(tapped, dict)
    runs = [{**run, "boundaries": []} for run in ([tapped] if is_packed else tapped)]
    return {**result, _TAPPED: runs[0] if is_packed else runs}


def on_reduce(
    reduce: Callable[..., Any], values: Any, strategy: Any, *args: Any, **kwargs: Any
) -> Any:
    """Keras sums or averages the results of the replicas. The tapped ones are kept apart."""
    if not (isinstance(values, dict) and _TAPPED in values):
        return reduce(values, strategy, *args, **kwargs)
    logs = {key: value for key, value in values.items() if key != _TAPPED}
    tapped = strategies.unpacked(strategy, values[_TAPPED])
    return {**reduce(logs, strategy, *args, **kwargs), _TAPPED: tapped}
