"""Adds the tensors of a chosen step to the fetches of the very call that trains.

A second call would draw other random numbers and take another batch.
"""

from __future__ import annotations

import weakref
from typing import Any, Callable

from ... import journal, targets
from ...patching import bind, patch
from ..tensorflow import claims, internals
from ..tensorflow.graph import dropouts, ops
from ..tensorflow.graph.region import Region
from . import epochs, graph_state
from .callables import SessionCallable
from .recorder import SessionRecorder
from .run import Run

_recorders: weakref.WeakKeyDictionary[Any, SessionRecorder] = weakref.WeakKeyDictionary()


def install() -> None:
    internals.patch_runs(_do_run)
    patch(internals.session_class(), "make_callable", _make_callable)
    patch(internals.session_class(), "_make_callable_from_options", _make_from_options)
    patch(internals.session_class(), "close", _close)


def note_dropouts_of_keras() -> None:
    """Keras runs a session through callables. Their feeds are out of reach, so constants count."""

    def make_callable(make: Callable[..., Any], session: Any, options: Any) -> Any:
        if claims.is_claimed() or not targets.all_training():
            graph = session.graph
            wanted = map(graph.as_graph_element, [*options.fetch, *options.target])
            run = Run(graph, wanted, frozenset(options.feed))
            for dropout in dropouts.within(graph, Region(run.ops, run)) if run.updates else ():
                dropout.record({})
        return make(session, options)

    patch(internals.session_class(), "_make_callable_from_options", make_callable)


def _recorder_of(session: Any) -> SessionRecorder:
    if session not in _recorders:
        journal.saw("a session", session)
        _recorders.setdefault(session, SessionRecorder(session.graph))
    return _recorders[session]


def _do_run(do_run: Callable[..., Any], given: internals.SessionRun) -> Any:
    session = given.session
    epochs.note_restarts(session, given.targets)
    is_watched = graph_state.of(session.graph).watched or targets.all_training()
    if given.handle is not None or not is_watched or claims.is_claimed():
        return do_run(*given)
    recorder = _recorder_of(session)
    plan = recorder.plan([*given.targets, *given.fetches], ops.fed_tensors(given.feeds))
    return recorder.run(plan, do_run, given)


def _make_callable(make: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Only a callable that has a feed list goes through `run`."""
    given = bind(make, *args, **kwargs)
    if given.get("feed_list") is None:
        given["feed_list"] = []
    return make(**given)


def _make_from_options(make: Callable[..., Any], session: Any, options: Any) -> Any:
    if claims.is_claimed() or not targets.all_training():
        return make(session, options)
    made, recorder = SessionCallable(make, session, options), _recorder_of(session)
    plan = recorder.plan(made.wanted, made.fed)

    def call(*values: Any, run_metadata: Any = None) -> Any:
        if claims.is_claimed():
            return made.original(*values, run_metadata=run_metadata)
        return recorder.run(plan, made.do_run, made.arguments(values, run_metadata))

    return call if plan.tapped or plan.loaded else made.original


def _close(close: Callable[[Any], None], session: Any) -> None:
    try:
        if session in _recorders:
            _recorders[session].close(session)
    finally:
        _recorders.pop(session, None)
        close(session)
