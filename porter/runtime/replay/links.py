"""Says which recorded value stands for which value of the script's own step."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from typing import Hashable, Iterable, Iterator, NamedTuple, Sequence

from .origins import Origins
from .pairing import Pair, may_be_same, stem
from .round_trips import RoundTrips
from .trace import Backward, Call, Change, Trace, Value, walk


class Link(NamedTuple):
    own: Value
    recorded: Value
    what: str
    """Such as "output" or "gradient of kernel"."""


class Group(NamedTuple):
    """Links that are checked together."""

    phase: str
    links: list[Link]
    pair: Pair | None = None
    """The call at whose boundary they lie."""
    entry: Sequence[Link] | None = None
    """What goes into that call, if the links are what comes out. Otherwise they go into it."""


class Links:
    def __init__(
        self, traces: tuple[Trace, Trace], origins: tuple[Origins, Origins], pairs: Sequence[Pair]
    ) -> None:
        self._own, self._recorded = traces
        self._origins = origins
        self._pairs = pairs
        self._by_call = {pair.recorded: pair for pair in flattened(pairs)}
        self._round_trips = RoundTrips(origins[1], self._by_call)
        self._written = {change.after for trace in traces for change in trace.changes}
        updates = (call for call in origins[1].leaves if call.kind == "update")
        self._updated = {value for call in updates for value in call.outputs}
        self.roots = self._pair_roots()
        """The recorded inputs and state, by the script's own."""

    def groups(self) -> Iterator[Group]:
        """In execution order."""
        forward = list(self._forward(self._pairs))
        yield from (group for group in forward if group.phase == "forward" or not group.pair)
        for own, recorded in self._passes():
            losses = _zipped(own.losses, recorded.losses, "loss")
            yield Group("forward", losses)
            yield from self._backward(self._pairs, own, recorded)
            for weight, other in self.roots.items():
                if weight in own.gradients and other in recorded.gradients:
                    link = Link(own.gradients[weight], recorded.gradients[other], _gradient(other))
                    yield Group("gradient", [link])
        yield from (group for group in forward if group.phase != "forward" and group.pair)
        yield from self._changes()

    def _passes(self) -> list[tuple[Backward, Backward]]:
        own, recorded = self._own.backward, self._recorded.backward
        return list(zip(own, recorded)) if len(own) == len(recorded) else []

    def _forward(self, pairs: Iterable[Pair]) -> Iterator[Group]:
        for pair in pairs:
            phase = self._origins[1].phase_of(pair.recorded)
            yield Group("update", self._updated_weights(pair))
            yield Group(phase, self._before_casts(pair), pair)
            yield Group(phase, self._inputs(pair), pair)
            yield from self._forward(pair.children)
            yield Group(phase, self._outputs(pair), pair, self._inputs(pair))
            yield Group(phase, self._after_casts(pair), pair)

    def _inputs(self, pair: Pair) -> list[Link]:
        """An optimizer's ops read their arguments in an order that differs between releases."""
        if pair.own.kind == "update" and not self._recorded.has_gaps:
            return []
        return _zipped(pair.own.inputs, pair.recorded.inputs, "input")

    def _updated_weights(self, pair: Pair) -> list[Link]:
        """Those that an earlier optimizer has written, as in a GAN's step."""
        found = (link for link in self._inputs(pair) if link.recorded in self._updated)
        return [link._replace(what=link.recorded.name) for link in found]

    def _before_casts(self, pair: Pair) -> list[Link]:
        found = ((link, self._round_trips.first_cast(link.recorded)) for link in self._inputs(pair))
        return [link._replace(recorded=cast.inputs[0]) for link, cast in found if cast]

    def _after_casts(self, pair: Pair) -> list[Link]:
        found = ((link, self._round_trips.end_of(link.recorded)) for link in self._outputs(pair))
        return [link._replace(recorded=end) for link, end in found if end]

    def _outputs(self, pair: Pair) -> list[Link]:
        own, recorded = (
            [it for it in call.outputs if it not in self._written] for call in pair[:2]
        )
        return [] if pair.own.kind == "update" else _zipped(own, recorded, "output")

    def _backward(
        self, pairs: Sequence[Pair], own: Backward, recorded: Backward
    ) -> Iterator[Group]:
        def totals(links: Iterable[Link]) -> list[Link]:
            return [
                Link(own.gradients[left], recorded.gradients[right], f"gradient of {what}")
                for left, right, what in links
                if left in own.gradients and right in recorded.gradients
            ]

        def shares(reader: Call, other: Call, link: Link) -> list[Link]:
            left = self._origins[0].share(own, reader, link.own)
            right = self._origins[1].share(recorded, other, link.recorded)
            what = link.recorded.name if link.recorded.role == "state" else link.what
            return [Link(left, right, f"gradient of {what}")] if left and right else []

        for pair in reversed(pairs):
            inputs, outputs = self._inputs(pair), self._outputs(pair)
            handed_on = {*pair.own.inputs, *pair.recorded.inputs}
            incoming = totals(link for link in outputs if handed_on.isdisjoint(link[:2]))
            if not incoming and not pair.children:
                continue
            yield Group("gradient", totals(self._after_casts(pair)), pair)
            yield Group("gradient", incoming, pair)
            yield from self._backward(pair.children, own, recorded)
            weights = (Link(it, self.roots[it], "") for it in pair.own.weights if it in self.roots)
            outgoing = [it for link in (*inputs, *weights) for it in shares(*pair[:2], link)]
            yield Group("gradient", outgoing, pair, [*inputs, *outputs, *incoming])
            for link in inputs:
                cast = self._round_trips.first_cast(link.recorded)
                if cast and self._origins[1].users(link.recorded) == [pair.recorded]:
                    before = link._replace(recorded=cast.inputs[0])
                    yield Group("gradient", shares(pair.own, cast, before), pair)

    def _changes(self) -> Iterator[Group]:
        """A weight that the recorded step has left alone must stay as it is."""
        changes = {change.before: change for change in self._recorded.changes}
        found: dict[Call | None, list[Link]] = defaultdict(list)
        for own in self._own.changes:
            before = self.roots.get(own.before)
            if before:
                change: Change | None = changes.get(before)
                link = Link(own.after, change.after if change else before, before.name)
                found[change.call if change else None].append(link)
        for call, links in found.items():
            pair = self._by_call.get(call) if call else None
            yield Group("update", links, pair, self._inputs(pair) if pair else [])

    def _pair_roots(self) -> dict[Value, Value]:
        """First by the calls that read them, and then by name, shape and order."""
        found: dict[Value, Value] = {}
        taken = set()
        for pair in self._by_call.values():
            weights = [(it.weights if it.kind == "layer" else []) for it in pair[:2]]
            links = [
                *_zipped(weights[0], weights[1], ""),
                *(() if pair.doubt else self._inputs(pair)),
            ]
            for own, recorded, _ in links:
                is_root = own.role in ("input", "state") and recorded.role == own.role
                if is_root and own not in found and recorded not in taken:
                    found[own] = recorded
                    taken.add(recorded)
        for role in ("state", "input"):
            left = [value for value in _read_by(self._own, role) if value not in found]
            right = [value for value in _read_by(self._recorded, role) if value not in taken]
            found.update(_by_description(left, right))
        return found


def flattened(pairs: Iterable[Pair]) -> Iterator[Pair]:
    for pair in pairs:
        yield from flattened(pair.children)
        yield pair


def _zipped(own: Sequence[Value], recorded: Sequence[Value], what: str) -> list[Link]:
    """As far as they agree. The first result of a call is linked even if its shape is wrong."""
    links = [
        Link(left, right, f"{what} {number}" if len(recorded) > 1 else what)
        for number, (left, right) in enumerate(zip(own, recorded))
    ]
    fitting = list(itertools.takewhile(lambda link: may_be_same(*link[:2]), links))
    return fitting or links[: what == "output"]


def _gradient(weight: Value) -> str:
    return f"gradient of {weight.name}"


def _read_by(trace: Trace, role: str) -> list[Value]:
    read = (value for call in walk(trace.calls) for value in (*call.inputs, *call.weights))
    replaced = (change.before for change in trace.changes)  # An assignment does not read it.
    return [value for value in dict.fromkeys((*read, *replaced)) if value.role == role]


def _by_description(own: list[Value], recorded: list[Value]) -> dict[Value, Value]:
    def outline(value: Value) -> Hashable:
        shape = value.shape or ()
        return value.is_float, shape if value.role == "state" else len(shape)

    def short_name(value: Value) -> Hashable:
        return stem(value.name.rpartition("/")[2]), outline(value)

    found: dict[Value, Value] = {}
    for key in (lambda it: (stem(it.name), outline(it)), short_name, outline):
        taken = set(found.values())
        left = [value for value in own if value not in found]
        right: dict[Hashable, list[Value]] = defaultdict(list)
        for value in recorded:
            if value not in taken:
                right[key(value)].append(value)
        counts = Counter(map(key, left))
        same = {it: iter(values) for it, values in right.items() if counts[it] == len(values)}
        for value in left:
            # Scalars are too much alike to be told apart by their order.
            is_vague = (
                key is outline and value.role == "state" and value.is_float and not value.shape
            )
            other = next(same[key(value)]) if key(value) in same and not is_vague else None
            if other and may_be_same(value, other):
                found[value] = other
    return found
