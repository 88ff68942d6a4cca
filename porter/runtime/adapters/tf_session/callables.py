"""Gives a session's callable the shape of `_do_run`. This is how `K.function` runs a graph."""

from __future__ import annotations

import copy
from typing import Any, Callable

from ..tensorflow.graph import ops
from ..tensorflow.internals import SessionRun


class SessionCallable:
    """The script's callable, and copies of it that have other fetches and feeds."""

    def __init__(self, make: Callable[..., Any], session: Any, options: Any) -> None:
        self._make = make
        self._session = session
        self._options = copy.deepcopy(options)
        self.original = make(session, options)
        find = session.graph.as_graph_element
        self._targets = list(map(find, options.target))
        self._fetches = list(map(find, options.fetch))
        self._feeds = list(map(find, options.feed))
        self._sources = {link.to_tensor: link.from_tensor for link in options.tensor_connection}
        self.wanted = [*self._targets, *self._fetches]
        self.fed = [*self._feeds, *map(find, self._sources)]
        """Also those that are fed with another tensor."""
        self._copies = {_key(self._targets, self._fetches, self._feeds): self.original}

    def arguments(self, values: tuple[Any, ...], metadata: Any) -> SessionRun:
        feeds = ops.with_feeds({}, zip(self._feeds, values))
        return SessionRun(self._session, None, self._targets, self._fetches, feeds, None, metadata)

    def do_run(self, *args: Any) -> Any:
        given = SessionRun(*args)
        feeds = ops.fed_tensors(given.feeds)
        key = _key(given.targets, given.fetches, feeds)
        if key not in self._copies:
            options = copy.deepcopy(self._options)
            options.target[:] = [op.name for op in given.targets]
            options.fetch[:] = [self._sources.get(each.name, each.name) for each in given.fetches]
            options.feed[:] = [tensor.name for tensor in feeds]
            self._copies[key] = self._make(self._session, options)
        return self._copies[key](*given.feeds.values(), run_metadata=given.metadata)


def _key(*parts: list[Any]) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(map(id, part)) for part in parts)
