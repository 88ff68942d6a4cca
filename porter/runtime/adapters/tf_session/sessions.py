"""Adds the tensors of a chosen step to the fetches of the very call that trains.

A second call would draw other random numbers and take another batch. No op is ever created, so
seeds stay as they were and a finalized graph is no obstacle.
"""

from __future__ import annotations

import threading
import weakref
from contextlib import suppress
from typing import Any, Callable, Hashable, Iterable

from ... import recording
from ...labels import Op, Weight
from ...patching import bind, patch
from ...step import Step
from ..tensorflow import ascend_options, internals, kernels
from ..tensorflow.graph import dropouts, ops
from ..tensorflow.graph.region import Region
from . import checkpoints, epochs, graph_state
from .fetching import SessionCall
from .optimizers import OptimizerCalls
from .run import Run
from .taps import TappedRun

# Some scripts make new ops to run at every step.
MAX_RUNS = 256

# Held through each step: threads that train side by side take turns.
_stepping = threading.RLock()
_recorders: weakref.WeakKeyDictionary[Any, SessionRecorder] = weakref.WeakKeyDictionary()


def install() -> None:
    internals.patch_runs(_do_run)
    patch(internals.session_class(), "make_callable", _make_callable)
    patch(internals.session_class(), "close", _close)


def note_dropouts_of_keras() -> None:
    """Keras runs a session through callables. Their feeds are out of reach, so constants count."""

    def make_callable(make: Callable[..., Any], session: Any, options: Any) -> Any:
        graph = session.graph
        wanted = map(graph.as_graph_element, [*options.fetch, *options.target])
        run = Run(graph, wanted, frozenset(options.feed))
        for dropout in dropouts.within(graph, Region(run.ops, run)) if run.updates else ():
            dropout.record({})
        return make(session, options)

    patch(internals.session_class(), "_make_callable_from_options", make_callable)


def _do_run(do_run: Callable[..., Any], given: internals.SessionRun) -> Any:
    session = given.session
    epochs.note_restarts(session, given.targets)
    if given.handle is None and graph_state.of(session.graph).watched:
        recorder = _recorders.setdefault(session, SessionRecorder(session.graph))
        fed = frozenset(ops.feeds_by_name(given.feeds))
        tapped = recorder.tapped([*given.targets, *given.fetches], fed)
        if tapped:
            call = SessionCall(do_run, given, tapped)
            with _stepping:
                recorder.step(session, call)
            return call.results
    return do_run(*given)


def _make_callable(make: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Only a callable that has a feed list goes through `run`."""
    given = bind(make, *args, **kwargs)
    if given.get("feed_list") is None:
        given["feed_list"] = []
    return make(**given)


def _close(close: Callable[[Any], None], session: Any) -> None:
    try:
        if session in _recorders:
            _recorders.pop(session).close()
    finally:
        close(session)


class SessionRecorder:
    """The steps of one session."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self._state = graph_state.of(graph)
        self._optimizers = OptimizerCalls(graph)
        self._runs: dict[object, TappedRun | None] = {}
        self._started = False
        self._just_dumped: set[Hashable] = set()
        self._session: Any = None
        """Kept for a full run's last weights: a script may drop a session without closing it."""
        self._weights: dict[Hashable, tuple[Weight, Op | None]] = {}

    def tapped(self, wanted: list[Any], fed: frozenset[str]) -> TappedRun | None:
        """What a call would dump, or None if it does not train."""
        key = (frozenset(item.name for item in wanted), fed, len(self._state.train_ops))
        with suppress(KeyError):
            return self._runs[key]
        if len(self._runs) >= MAX_RUNS:
            self._runs = {key: tapped for key, tapped in self._runs.copy().items() if tapped}
        run, tapped = Run(self._graph, wanted, fed), None
        if run.updates:
            with _stepping:
                self._optimizers.find_new()
                tapped = TappedRun(run, self._optimizers.found)
        self._runs[key] = tapped
        return tapped

    def step(self, session: Any, call: SessionCall) -> None:
        record, tapped, trained = recording.current(), call.tapped, self._state.trained
        if not self._started:
            self._start(session)
        self._optimizers.find_new()
        optimizers = [optimizer.key for optimizer in tapped.updates.optimizers]
        weights = {weight.key for weight in tapped.weights.values()}
        call.substitute()
        if record.wants_step(optimizers=optimizers):
            values, step = self._dump(session, call)
        else:
            values, step = call.run(tapped.updates.checks), None
        self._just_dumped = weights if step else set()
        trained.weights.update(weights)
        trained.optimizers.update(optimizers)
        for weight in tapped.weights.values() if self._session else ():
            update = tapped.updates.of(weight)
            if update or weight.key not in self._weights:
                self._weights[weight.key] = weight, update
        if epochs.begins(session, tapped.run):
            record.course.begin_epoch()
        if tapped.updates.were_skipped(values):
            record.course.skip_update()
        record.end_step(step, optimizers)

    def close(self) -> None:
        if self._session:
            recording.current().hand_over(self._last_weights(), owner=self._state.trained)
        self._session, self._weights = None, {}

    def _start(self, session: Any) -> None:
        self._started = True
        ascend_options.check_session(session)
        checkpoints.report_resumption(session)
        kernels.note_threads(session)
        if recording.current().settings.full:
            self._session = session
            recording.current().on_finish(self._last_weights)

    def _dump(self, session: Any, call: SessionCall) -> tuple[dict[str, Any], Step]:
        tapped = call.tapped
        for note in tapped.notes:
            recording.current().note(note)
        initial = _read(session, self._unseen(tapped))
        values = call.dump()
        for dropout in tapped.dropouts:
            dropout.record(values)
        step = tapped.filled(values)
        for weight, value in initial:
            step.tap_weight("initial_weight", weight, value)
        for weight, value in _read(session, list(tapped.weights.values())):
            step.tap_weight("weight", weight, value, tapped.updates.of(weight, values))
        return values, step

    def _unseen(self, tapped: TappedRun) -> list[Weight]:
        """The weights that are new, or that a new optimizer takes on out of sight of the dumps."""
        trained = self._state.trained
        new = (each for each in tapped.updates.optimizers if each.key not in trained.optimizers)
        taken = {name for optimizer in new for name in optimizer.variables}
        seen = trained.weights - (taken - self._just_dumped)
        return [weight for weight in tapped.weights.values() if weight.key not in seen]

    def _last_weights(self) -> recording.LastWeights:
        for weight, value in _read(self._session, [weight for weight, _ in self._weights.values()]):
            # Without its tensor, which would keep the graph alive.
            yield weight._replace(variable=None), value, self._weights[weight.key][1]


def _read(session: Any, weights: list[Weight]) -> Iterable[tuple[Weight, Any]]:
    """In a call of their own: fetched with the train op, they would race with it."""
    return zip(weights, session.run([weight.variable for weight in weights]) if weights else ())
