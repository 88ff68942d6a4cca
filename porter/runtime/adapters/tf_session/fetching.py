"""One training call of a session, and the values that are fetched before, with and after it."""

from __future__ import annotations

import functools
from typing import Any, Callable, Hashable, Iterable, Sequence

from ... import recording
from ...lazy_modules import np
from ...replay.trace import Capture
from ..tensorflow import tfdbg
from ..tensorflow.graph import ops
from ..tensorflow.graph.variables import Reader
from ..tensorflow.internals import SessionRun
from ..tensorflow.tracing.sessions import SessionTrace
from .tapped_run import TappedRun


class SessionCall:
    def __init__(self, do_run: Callable[..., Any], given: SessionRun, tapped: TappedRun) -> None:
        self._do_run = do_run
        self._given = given
        self.tapped = tapped
        self.feeds = given.feeds
        self.results: list[Any] = []
        """What the script asked for."""
        self.trace: Capture | str | None = None
        self.probes: list[Any] = []
        """What the history needs fetched."""
        self._alone = functools.partial(_fetch_alone, do_run, given.session)
        self.before, self.after = Reader(self._alone), Reader(self._alone)
        """The variables, before the call and after it."""

    def fed_weights(self) -> dict[Hashable, Any]:
        """The values that the script gives in the place of weights, by the keys of these."""
        keys = self.tapped.fed_weights
        feeds = ops.feeds_by_name(self.feeds) if keys else {}
        return {key: feeds[name] for name, key in keys.items() if name in feeds}

    def run(self, tensors: Sequence[Any], known: Sequence[tuple[Any, Any]] = ()) -> dict[str, Any]:
        """Train, with some more tensors fetched and some fed."""
        feeds = ops.with_feeds(self.feeds, known) if known else self.feeds
        more = _unfed(tensors, feeds) if tensors and self.tapped.takes_fetches else {}
        if not more and feeds is self._given.feeds:
            self.results = self._do_run(*self._given)
            return {}
        wanted = {**_unfed(self._given.fetches, feeds), **more}
        results = self._do_run(*self._given._replace(fetches=list(wanted.values()), feeds=feeds))
        values, fed = dict(zip(wanted, results)), ops.feeds_by_name(feeds)
        names = (tensor.name for tensor in self._given.fetches)
        self.results = [values[name] if name in values else fed[name][()] for name in names]
        # The script may change its own results before the step ends.
        shared = {tensor.name for tensor in self._given.fetches}
        return {name: np.array(values[name]) if name in shared else values[name] for name in more}

    def ask(self, tensors: Sequence[Any], targets: Sequence[Any]) -> Any:
        """Fetch tensors and run ops in a call of their own."""
        alone = SessionRun(self._given.session, None, [*targets], [*tensors], {}, None, None)
        return self._do_run(*alone)

    def run_undumped(self) -> dict[str, Any]:
        """Train, and give what is needed of every step, by name."""
        tapped, scalars = self.tapped, self.tapped.scalars
        if not recording.current().settings.history:
            return self.run(tapped.updates.checks)
        values = {**ops.feeds_by_name(self.feeds), **self._ask(scalars.before.values(), self.feeds)}
        values.update(self.run([*tapped.updates.checks, *scalars.during.values(), *self.probes]))
        return values

    def dump(self) -> dict[str, Any]:
        """Train, and give the values of the tapped tensors and of the scalars by name."""
        tapped, scalars = self.tapped, self.tapped.scalars
        # The script may refill an array while the step runs.
        values = {name: np.array(value) for name, value in ops.feeds_by_name(self.feeds).items()}
        found = tapped.traces.for_call(values, self.before.read) if tapped.traces else None
        trace, self.trace = (found, None) if isinstance(found, SessionTrace) else (None, found)
        racing, aliased = tapped.hazards(trace)
        values.update(self._ask([*racing, *scalars.before.values()], self.feeds))
        wanted = [t for f in tapped.fetches for t in (f.tensor, f.indices) if t is not None]
        wanted += [*scalars.during.values(), *tapped.updates.checks, *aliased.operands.values()]
        wanted += [*(trace.tensors if trace else []), *self.probes]
        state = trace.read_state(self.before.read) if trace else {}
        variables = _unfed((variable for _, variable in aliased.variables.values()), self.feeds)
        values.update(zip(variables, self.before.read(variables.values())))
        with tfdbg.dumping():
            values.update(self.run(wanted, [(t, values[t.name]) for t in racing]))
        given = [(read, values[variable.name]) for read, variable in aliased.variables.values()]
        given += [(tensor, values[name]) for name, tensor in aliased.operands.items()]
        recomputed = _unfed(aliased.tensors, self.feeds).values()
        values.update(self._ask(recomputed, ops.with_feeds({}, given)))
        for dropout in tapped.dropouts:
            dropout.record(values)
        if trace:
            self.trace = trace.capture(state, values, self.after.read)
        return values

    def _ask(self, tensors: Iterable[Any], feeds: Any) -> dict[str, Any]:
        wanted = _unfed(tensors, feeds)
        return dict(zip(wanted, self._alone(list(wanted.values()), feeds))) if wanted else {}


def _fetch_alone(
    do_run: Callable[..., Any], session: Any, tensors: list[Any], feeds: Any = None
) -> Any:
    """In a call of their own."""
    return do_run(*SessionRun(session, None, [], tensors, feeds or {}, None, None))


def _unfed(tensors: Iterable[Any], feeds: Any) -> dict[str, Any]:
    """A session refuses to fetch what is fed."""
    fed = ops.feeds_by_name(feeds)
    return {tensor.name: tensor for tensor in tensors if tensor.name not in fed}
