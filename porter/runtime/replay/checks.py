"""Cuts a step at its linked values, into pieces that can each be computed again and compared."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Hashable, Iterable, Iterator, Mapping, NamedTuple

from .dataflow import Cone, cone
from .links import Group, Link
from .origins import Origins
from .storage import Recorded
from .trace import Call, Node, Value


class Target(NamedTuple):
    link: Link
    calls: list[Call]
    """Those of the recording that have led to it since the pinned values, nearest first."""
    copy_of: Value | None
    """The recorded value that it must equal, if the script's own step has no op in between."""
    base: Value | None
    """For a weight, its recorded value before the step."""


class Pins:
    """The recorded value that stands in for each of the script's own."""

    def __init__(self, local: Mapping[Value, Value], shared: Mapping[Value, Value]) -> None:
        self._local = local
        self._shared = shared

    def __contains__(self, own: object) -> bool:
        return own in self._local or own in self._shared

    def get(self, own: Value) -> Value | None:
        return self._local.get(own) or self._shared.get(own)


@dataclass(eq=False)
class Check:
    group: Group
    targets: list[Target]
    pins: Pins
    cone: Cone

    @property
    def key(self) -> Hashable:
        """Checks with equal keys compute and compare the same."""
        targets = tuple((*it.link[:2], it.copy_of) for it in self.targets)
        return targets, tuple((value, self.pins.get(value)) for value in self.cone.given)

    @property
    def products(self) -> frozenset[str]:
        return frozenset().union(*(node.products for node in self.cone.nodes))

    def nodes_of(self, target: Target) -> list[Node]:
        if target.copy_of or len(self.targets) == 1:
            return [] if target.copy_of else self.cone.nodes
        return cone([target.link.own], self.pins).nodes


def plan(
    groups: Iterable[Group],
    given: Mapping[Value, Value],
    recorded: Recorded,
    origins: Origins,
    aliases: Mapping[Value, Value],
) -> Iterator[Check]:
    """`given` pins what the step cannot compute: inputs, state, draws and collectives.

    `aliases` are recorded values that take the place of the script's own from there on.
    """
    groups = [_stored(group, recorded) for group in groups]
    shared = {own: other for own, other in given.items() if other in recorded.places}
    for link in (link for group in groups for link in group.links):
        if link.own.role in ("result", "input"):
            shared.setdefault(link.own, link.recorded)
    latest = {other: own for own, other in given.items() if other in recorded.places}
    latest.update(aliases)
    done = {*given.items(), *((own, other) for other, own in aliases.items())}
    bases = {change.after: change.before for change in recorded.trace.changes}
    copies: dict[Value, list[Value]] = defaultdict(list)
    for group in groups:
        local: dict[Value, Value] = {}
        found = []
        for link in group.links:
            if link[:2] not in done and (link.recorded in origins or link.recorded in latest):
                calls, frontier = origins.trace_back([link.recorded], latest)
                local.update((latest[value], value) for value in frontier)
                # Across a gap, only the script's own step shows that two values are one tensor.
                earlier = copies[link.own] if not (calls or frontier) else []
                local.update((link.own, it) for it in earlier[:1])
                if recorded.places[link.recorded] not in map(recorded.places.get, earlier):
                    found.append((link, calls))
            done.add(link[:2])
            copies[link.own].append(link.recorded)
        for link in group.links:
            if link.own.role in ("result", "input") or link.recorded in origins:
                latest[link.recorded] = link.own
        if group.pair and not group.pair.children:
            local.update(link[:2] for link in group.entry or () if _can_pin(link, shared))
        targets = []
        for link, calls in found:
            copy_of = local.get(link.own)
            if link.own.role in ("input", "state"):
                copy_of = copy_of or shared.get(link.own)
                if copy_of is link.recorded:
                    continue  # Only the recording knows what this was made from.
            base = link.recorded if link.recorded.role == "state" else bases.get(link.recorded)
            targets.append(Target(link, calls, None if copy_of is link.recorded else copy_of, base))
        if targets:
            pins = Pins(local, shared)
            wanted = (target.link.own for target in targets if not target.copy_of)
            yield Check(group, targets, pins, cone(dict.fromkeys(wanted), pins))


def _stored(group: Group, recorded: Recorded) -> Group:
    """Without the links to what was not recorded. A constant cannot be wrong."""

    def kept(links: Iterable[Link]) -> list[Link]:
        stored = (link for link in links if link.recorded in recorded.places)
        return [it for it in stored if it.own.role == "input" or it.recorded.role not in _FIXED]

    return group._replace(links=kept(group.links), entry=group.entry and kept(group.entry))


def _can_pin(link: Link, shared: Mapping[Value, Value]) -> bool:
    """Whether a call reads the recorded input in the place of the script's own."""
    return link.own in shared or link.recorded.role == "result"


_FIXED = ("constant", "number")
