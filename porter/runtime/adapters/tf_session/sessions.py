"""Adds the tensors of a chosen step to the fetches of the very call that trains.

A second call would draw other random numbers and take another batch. No op is ever created, so
seeds stay as they were and a finalized graph is no obstacle.
"""

from __future__ import annotations

import functools
import threading
import weakref
from typing import Any, Callable, Hashable, Iterator

from ... import recording
from ...labels import Label
from ...patching import patch
from ..tensorflow import ascend_options
from ..tensorflow.graph import ops
from . import checkpoints, epochs, graph_state
from .fetching import Call
from .optimizers import Optimizer, Optimizers
from .run import Run
from .taps import Plan, Weight

# Some scripts make new ops to run at every step.
MAX_PLANS = 256

# Held through each step: threads that train side by side take turns.
_stepping = threading.RLock()
_taps: weakref.WeakKeyDictionary[Any, Tap] = weakref.WeakKeyDictionary()


def install(tf: Any) -> None:
    base = next(kind for kind in tf.compat.v1.Session.__mro__ if kind.__name__ == "BaseSession")
    patch(base, "__init__", ascend_options.open_session)
    patch(base, "_do_run", _do_run)
    patch(base, "make_callable", _make_callable)
    patch(base, "close", _close)


def _do_run(
    do_run: Callable[..., Any],
    session: Any,
    handle: Any,
    targets: list[Any],
    fetches: list[Any],
    feeds: Any,
    *rest: Any,
) -> Any:
    """Every kind of session ends up here, with its fetches and feeds flattened."""
    epochs.note_restarts(session, targets)
    if handle is None and graph_state.of(session.graph).watched:
        tap = _taps.get(session) or _taps.setdefault(session, Tap(session))
        plan = tap.plan(targets, fetches, frozenset(ops.feeds_by_name(feeds)))
        if plan is not None:
            call = Call(functools.partial(do_run, session, None), targets, fetches, feeds, rest)
            with _stepping:
                tap.step(plan, call)
            return call.results
    return do_run(session, handle, targets, fetches, feeds, *rest)


def _make_callable(
    make: Callable[..., Any],
    session: Any,
    fetches: Any,
    feed_list: Any = None,
    *args: Any,
    **kw: Any,
) -> Any:
    """Only a callable that has a feed list goes through `run`."""
    return make(session, fetches, [] if feed_list is None else feed_list, *args, **kw)


def _close(close: Callable[[Any], None], session: Any) -> None:
    try:
        tap = _taps.pop(session, None)
        if tap is not None:
            tap.close()
    finally:
        close(session)


class Tap:
    """The steps of one session."""

    def __init__(self, session: Any) -> None:
        self._session = weakref.proxy(session)
        self._reference = weakref.ref(session)
        self._kept: Any = None
        self._plans: dict[object, Plan | None] = {}
        self._weights: dict[str, Weight] = {}
        self._started = False
        self._optimizers = Optimizers()
        self._just_dumped: set[str] = set()

    def plan(self, targets: list[Any], fetches: list[Any], fed: frozenset[str]) -> Plan | None:
        """What a call would dump, or None if it does not train."""
        graph = self._session.graph
        known = graph_state.of(graph)
        key = (frozenset(item.name for item in (*targets, *fetches)), fed, len(known.train_ops))
        try:
            return self._plans[key]
        except KeyError:
            roots = [*targets, *(tensor.op for tensor in fetches if tensor.name not in fed)]
        run = Run(graph, known, roots, fed)
        if len(self._plans) >= MAX_PLANS:
            self._plans = {key: plan for key, plan in self._plans.copy().items() if plan}
        plan = self._plans[key] = Plan(run, self._find_optimizers()) if run.updates else None
        return plan

    def step(self, plan: Plan, call: Call) -> None:
        record, known = recording.current(), graph_state.of(self._session.graph)
        if not self._started:
            self._start(record)
        self._find_optimizers()
        keys, variables = plan.updates.keys, {weight.variable for weight in plan.weights}
        is_wanted = record.wants_step(optimizers=keys)
        if is_wanted:
            values, tensors = self._dump(plan, call)
        else:
            values, tensors = call.run(plan.updates.checks), iter(())
        self._just_dumped = variables if is_wanted else set()
        known.trained.update(variables)
        known.stepped.update(keys)
        for weight in plan.weights:
            if weight.updated.op or weight.variable not in self._weights:
                self._weights[weight.variable] = weight
        if epochs.begins(self._reference(), plan.run):
            record.course.begin_epoch()
        if plan.updates.were_skipped(values):
            record.course.skip_update()
        record.end_step(tensors, keys)

    def close(self) -> None:
        record = recording.current()
        if record.settings.full and self._weights:
            record.hand_over(self._last_weights(), owner=graph_state.of(self._session.graph).model)
        self._kept = None

    def _find_optimizers(self) -> list[tuple[Hashable, Optimizer]]:
        with _stepping:
            for key, optimizer in self._optimizers.find_new(self._session.graph):
                recording.current().course.expect_optimizer(key, optimizer.source)
            return list(self._optimizers.found)

    def _start(self, record: recording.Recording) -> None:
        self._started = True
        session = self._reference()
        ascend_options.check_session(session)
        checkpoints.report_resumption(session)
        for pool in ("intra_op", "inter_op"):
            count = getattr(self._session._config, f"{pool}_parallelism_threads", 0)
            if count:
                record.threads[pool] = count
        if record.settings.full:
            self._kept = session  # A script may drop its session without closing it.
            record.on_finish(self._last_weights)

    def _dump(self, plan: Plan, call: Call) -> tuple[dict[str, Any], Iterator[tuple[Label, Any]]]:
        record = recording.current()
        for note in plan.notes:
            record.note(note)
        initial = list(self._read([(weight.initial, weight) for weight in self._unseen(plan)]))
        items = [item for item in plan.items if record.settings.wants_tensor(item.label.name)]
        if not call.takes_fetches:
            items = [item for item in items if item.tensor.name in call.fed]
        values = call.dump(plan, items)
        for dropout in plan.dropouts:
            dropout.record(values)

        def updated(weight: Weight) -> Label:
            return weight.updated._replace(
                attributes=plan.updates.settings(weight.variable, values)
            )

        def tensors() -> Iterator[tuple[Label, Any]]:
            yield from initial
            yield from ((item.label, item.value(values)) for item in items)
            yield from self._read([(updated(weight), weight) for weight in plan.weights])

        return values, tensors()

    def _unseen(self, plan: Plan) -> list[Weight]:
        """The weights that are new, or that a new optimizer takes on out of sight of the dumps."""
        known = graph_state.of(self._session.graph)
        pairs = zip(plan.updates.keys, plan.updates.optimizers)
        taken = {name for key, each in pairs if key not in known.stepped for name in each.variables}
        seen = known.trained - (taken - self._just_dumped)
        return [weight for weight in plan.weights if weight.variable not in seen]

    def _read(self, weights: list[tuple[Label, Weight]]) -> Iterator[tuple[Label, Any]]:
        """In a call of their own: fetched with the train op, they would race with it."""
        values = self._session.run([weight.tensor for _, weight in weights])
        return zip((label for label, _ in weights), values)

    def _last_weights(self) -> Iterator[tuple[Label, Any]]:
        if self._kept is not None:
            yield from self._read([(weight.updated, weight) for weight in self._weights.values()])
