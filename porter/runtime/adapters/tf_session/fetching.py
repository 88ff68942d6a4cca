"""One training call of a session, and the values that are fetched before, with and after it."""

from __future__ import annotations

from typing import Any, Callable, Iterable

from ... import recording
from ..tensorflow import tfdbg
from ..tensorflow.graph import ops
from .taps import Item, Plan


class Call:
    def __init__(
        self,
        do_run: Callable[..., Any],
        targets: list[Any],
        fetches: list[Any],
        feeds: Any,
        options: tuple[Any, ...],
    ) -> None:
        self._do_run = do_run
        self._targets = targets
        self._fetches = fetches
        self._feeds = feeds
        self._options = options
        self.fed = ops.feeds_by_name(feeds)
        # Other fetches would make another graph, whose steps the adapter counts from 0.
        self.takes_fetches = recording.current().settings.backend != "ascend"
        self.results: list[Any] = []
        """What the script asked for."""

    def run(self, tensors: Iterable[Any], known: Iterable[tuple[Any, Any]] = ()) -> dict[str, Any]:
        """Train, with some more tensors fetched and some fed."""
        feeds = ops.with_feeds(self._feeds, known)
        more = _unfed(tensors, feeds) if self.takes_fetches else {}
        fetches, count = [*self._fetches, *more.values()], len(self._fetches)
        results = self._do_run(self._targets, fetches, feeds, *self._options)
        self.results = results[:count]
        return dict(zip(more, results[count:]))

    def dump(self, plan: Plan, items: list[Item]) -> dict[str, Any]:
        """Train, and return the values of the items' tensors and the plan's scalars by name."""
        import numpy as np

        views, scalars = plan.views(items), plan.scalars
        racing = plan.racing if self.takes_fetches else []
        variables = [variable for _, variable in views.variables.values()]
        # The script may refill an array while the step runs.
        values = {name: np.array(value) for name, value in self.fed.items()}
        values.update(self._ask([*racing, *scalars.before.values(), *variables], self._feeds))
        wanted = [t for item in items for t in (item.tensor, item.indices) if t is not None]
        wanted += [*scalars.during.values(), *plan.updates.checks, *views.operands.values()]
        known = [(tensor, np.asarray(values[tensor.name])) for tensor in racing]
        values.update(tfdbg.dumping()(self.run)(wanted, known))
        given = [(read, values[variable.name]) for read, variable in views.variables.values()]
        given += [(tensor, values[name]) for name, tensor in views.operands.items()]
        feeds = ops.with_feeds({}, ((tensor, np.asarray(value)) for tensor, value in given))
        return {**values, **self._ask(views.tensors, feeds)}

    def _ask(self, tensors: Iterable[Any], feeds: Any) -> dict[str, Any]:
        """Fetch tensors in a call of their own."""
        wanted = _unfed(tensors, feeds)
        results = self._do_run([], list(wanted.values()), feeds, None, None) if wanted else []
        return dict(zip(wanted, results))


def _unfed(tensors: Iterable[Any], feeds: Any) -> dict[str, Any]:
    fed = ops.feeds_by_name(feeds)
    return {tensor.name: tensor for tensor in tensors if tensor.name not in fed}
