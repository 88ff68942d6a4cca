"""Makes steps of the calls of one session."""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable, Hashable, Mapping, NamedTuple

from ... import journal, recording, sources, targets
from ...history.summary import Summary
from ...labels import Op, Weight
from ...lazy_modules import np
from ..tensorflow import ascend_options, kernels, strategies
from ..tensorflow.graph.variables import Reader
from ..tensorflow.internals import SessionRun
from . import checkpoints, epochs, graph_state
from .draft import Copy, Draft
from .fetching import SessionCall
from .history import SessionHistory
from .optimizers import OptimizerCalls
from .run import Run
from .tapped_run import TappedRun

# Some scripts make new ops to run at every step.
MAX_PLANS = 256

# Held through each step: threads that train side by side take turns.
_stepping = threading.RLock()


class Plan(NamedTuple):
    """What the calls with the same fetches and feeds mean for the training."""

    tapped: TappedRun | None
    """For those that update weights, or give their gradients to the script."""
    loaded: Mapping[str, Any]
    """See `Run.loaded`."""


class SessionRecorder:
    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self._state = graph_state.of(graph)
        self._optimizers = OptimizerCalls(graph)
        self._plans: dict[object, Plan] = {}
        self._draft: Draft | None = None
        """A step whose gradients the script has fetched."""
        self._half_written: Any = None
        """The session, while that step has only some of its new weights."""
        self._loads: dict[Any, Op] = {}
        self._shared_drafts: dict[TappedRun, Draft] = {}
        self._last_draft: Draft | None = None
        self._history = SessionHistory()
        self._started = False
        self._just_dumped: set[Hashable] = set()
        self._session: Any = None
        """Kept for a full run's last weights: a script may drop a session without closing it."""
        self._weights: dict[Copy, tuple[Weight, Op | None]] = {}

    def plan(self, wanted: list[Any], fed: list[Any]) -> Plan:
        # The graph keeps its ops and tensors alive, and their names are slow to get.
        key = frozenset(map(id, wanted)), frozenset(map(id, fed)), len(self._state.train_ops)
        plan = self._plans.get(key)
        if plan is None:
            if len(self._plans) >= MAX_PLANS:
                self._plans = {key: it for key, it in self._plans.copy().items() if it.tapped}
            run, tapped = Run(self._graph, wanted, frozenset(each.name for each in fed)), None
            if run.updates or run.handed_out:
                with _stepping:
                    self._optimizers.find_new()
                    tapped = TappedRun(run, self._optimizers.found)
            plan = self._plans[key] = Plan(tapped, run.loaded)
        return plan

    def run(self, plan: Plan, do_run: Callable[..., Any], given: SessionRun) -> Any:
        draft, tapped = self._draft, plan.tapped
        does_more = tapped and (tapped.run.derivations or tapped.updates.are_applied)
        if draft and not does_more and not draft.awaited.isdisjoint(plan.loaded):
            results = do_run(*given)
            with _stepping:
                self._load(given.session, plan.loaded)
            return results
        if not tapped:
            return do_run(*given)
        call = SessionCall(do_run, given, tapped)
        with _stepping:
            self._end_written(given.session, call.fed_weights())
            (self._train if tapped.run.updates else self._differentiate)(given.session, call)
        return call.results

    def close(self, session: Any) -> None:
        if recording.current().course.stopped:  # porter is closing it, within a step.
            return
        self._end_written(session, {})
        for replica in {number for number, _ in self._weights}:
            weights = self._last_weights(replica)
            recording.current().hand_over(weights, owner=self._state.trained, replica=replica)
        if targets.all_training():
            self._optimizers.forget()
        self._session, self._weights, self._draft = None, {}, None

    def _differentiate(self, session: Any, call: SessionCall) -> None:
        """Whether the gradients begin a step is known only when the weights are written."""
        journal.saw("gradients that no update used", call.tapped)
        if not self._draft:
            self._history.begin_step()
        call.probes = self._history.before_call(session, call.tapped, call.ask)
        draft = self._draft = self._draft or Draft()
        draft.add(call.tapped)
        draft.begins_epoch |= epochs.begins(session, call.tapped.run)
        if recording.current().wants_step() and draft.has_room():
            self._read_initial(draft, call)
            values = call.dump()
            draft.fill(call.tapped, values)
            draft.traces.setdefault(call.tapped, call.trace)
        else:
            values = call.run_undumped()
        self._history.after_call(call.tapped, values)

    def _load(self, session: Any, writers: Mapping[str, Any]) -> None:
        draft = self._draft
        if draft:
            for name, op in writers.items():
                if op not in self._loads:
                    self._loads[op] = Op(op.type, sources.caller())
                draft.updates[name] = self._loads[op]
            if draft.awaited <= draft.updates.keys():
                self._end_written(session, {})
            else:
                self._half_written = session
                recording.current().before_closing(self._end_at_exit)

    def _end_at_exit(self) -> None:
        self._end_written(self._half_written, {})

    def _end_written(self, session: Any, fed: Mapping[Hashable, Any]) -> None:
        """End a step whose weights have new values. SciPy's optimizers feed them to each call."""
        draft = self._draft
        if draft and (draft.updates or draft.awaited & fed.keys()):
            with _stepping:
                self._draft = self._half_written = None
                draft.updates.update((key, Op("Feed", sources.caller())) for key in fed)
                self._start(session, draft.runs[0])
                summarize = functools.partial(
                    self._history.end_step, lambda *both: session.run(both)[0], draft.updates
                )
                self._end(Reader(session.run), draft, [], fed, summarize)

    def _train(self, session: Any, call: SessionCall) -> None:
        record, tapped = recording.current(), call.tapped
        self._start(session, tapped)
        self._optimizers.find_new()
        draft = self._take_draft(tapped)
        if not draft:
            self._history.begin_step()
        call.probes = self._history.before_call(session, tapped, call.ask)
        if record.wants_step(optimizers=tapped.optimizers):
            draft = draft or Draft()
            draft.add(tapped)
            self._read_initial(draft, call)
            values = call.dump()
            if not draft.dumped_calls:
                draft.fill(tapped, values)
            draft.apply(tapped, values)
            draft.traces.setdefault(tapped, call.trace)
        else:
            values = call.run_undumped()
            draft = self._undumped(tapped, draft)
        if epochs.begins(session, tapped.run):
            record.course.begin_epoch()
        if tapped.updates.were_skipped(values):
            record.course.skip_update()
        if self._state.runs_one_op and not tapped.run.ops.isdisjoint(self._state.train_ops):
            self._optimizers.forget(but=tapped.optimizers)

        def summarize() -> list[Summary]:
            self._history.after_call(tapped, values)
            return self._history.end_step(call.ask, tapped.updates.with_rates(values))

        self._end(call.after, draft, tapped.optimizers, {}, summarize)

    def _take_draft(self, tapped: TappedRun) -> Draft | None:
        """An update that computes no gradients applies those that the script has fetched."""
        draft = self._draft
        if draft and not tapped.run.derivations:
            self._draft = None
            return draft
        if draft and any(variable.name in draft.awaited for variable in tapped.run.changed):
            self._draft = None  # They were only looked at.
        return None

    def _undumped(self, tapped: TappedRun, begun: Draft | None) -> Draft:
        """Most steps are alike, and can share a draft."""
        if not begun and tapped in self._shared_drafts:
            return self._shared_drafts[tapped]
        draft = begun or self._shared_drafts.setdefault(tapped, Draft())
        draft.add(tapped)
        draft.apply(tapped)
        return draft

    def _end(
        self,
        after: Reader,
        draft: Draft,
        optimizers: list[Hashable],
        fed: Mapping[Hashable, Any],
        summarize: Callable[[], list[Summary]],
    ) -> None:
        record, trained = recording.current(), self._state.trained
        steps = None
        if record.wants_step(optimizers=optimizers):
            for note in draft.notes:
                record.note(note)
            steps = draft.steps(_read(after, draft.weights, fed))
        self._just_dumped = draft.keys if steps else set()
        trained.weights.update(draft.keys)
        trained.optimizers.update(optimizers)
        is_news = self._session and draft is not self._last_draft
        for copy, weight in draft.weights.items() if is_news else ():
            update = draft.updates.get(weight.key)
            if update or copy not in self._weights:
                self._weights[copy] = weight, update and update._replace(attributes=None)
        self._last_draft = None if steps else draft
        if draft.begins_epoch:
            record.course.begin_epoch()
        record.end_step(steps, optimizers, summarize)

    def _start(self, session: Any, tapped: TappedRun) -> None:
        if self._started:
            return
        self._started = True
        record = recording.current()
        if tapped.strategy:
            strategies.announce(tapped.strategy)
        ascend_options.check_session(session)
        checkpoints.report_resumption(session)
        kernels.note_threads(session)
        if record.settings.full:
            self._session = session
            for replica in range(len(tapped.replicas)):
                record.on_finish(functools.partial(self._last_weights, replica), replica=replica)

    def _read_initial(self, draft: Draft, call: SessionCall) -> None:
        """The weights that are new, or that a new optimizer takes on out of sight of the dumps."""
        trained, optimizers = self._state.trained, call.tapped.updates.optimizers
        new = (each for each in optimizers if each.key not in trained.optimizers)
        taken = {name for optimizer in new for name in optimizer.variables}
        seen = trained.weights - (taken - self._just_dumped)
        unread = {copy: each for copy, each in draft.weights.items() if copy not in draft.initial}
        unseen = {copy: each for copy, each in unread.items() if each.key not in seen}
        draft.initial.update(_read(call.before, unseen, call.fed_weights()))

    def _last_weights(self, replica: int) -> recording.LastWeights:
        own = {copy: weight for copy, (weight, _) in self._weights.items() if copy[0] == replica}
        for copy, value in _read(Reader(self._session.run), own, {}).items() if own else ():
            # Without its tensor, which would keep the graph alive.
            yield own[copy]._replace(variable=None), value, self._weights[copy][1]


def _read(
    reader: Reader, weights: Mapping[Copy, Weight], fed: Mapping[Hashable, Any]
) -> dict[Copy, Any]:
    """In a call of their own: fetched with the train op, they would race with it."""
    pairs = zip(weights, reader.read(weight.variable for weight in weights.values()))
    return {copy: np.array(fed[copy[1]]) if copy[1] in fed else value for copy, value in pairs}
