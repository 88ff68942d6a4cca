"""Finds the calls that the recorded step and the script's own have in common.

A call that stays unpaired is not lost: it is checked as a part of what lies between two pairs.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from typing import Callable, Container, Hashable, Iterable, Iterator, NamedTuple, Sequence

from ..sources import Source
from .alignment import align
from .trace import Call, Trace, Value, walk

#: Gives the checksum of a line's text.
Checksum = Callable[[Source], "int | None"]
_NUMBER = re.compile(r"[_-]\d+(?![^\W_])")


class Pair(NamedTuple):
    own: Call
    recorded: Call
    children: list[Pair]
    doubt: Hashable = None
    """Its statement, if that has other ops on each side. The two may then mean different things."""


class Pairing:
    def __init__(self, own: Trace, recorded: Trace, checksums: tuple[Checksum, Checksum]) -> None:
        self._traces = own, recorded
        stacks = [
            {call: list(map(checksum, frames(call))) for call in walk(trace.calls)}
            for trace, checksum in zip(self._traces, checksums)
        ]
        first, second = (set(itertools.chain(*found.values())) for found in stacks)
        common = (first & second) - {None}
        # A port or a patch may put frames of its own on top of the script's line.
        self._lines = {
            call: next((line for line in lines if line in common), None)
            for found in stacks
            for call, lines in found.items()
        }

    def is_exact(self) -> bool:
        """Whether both sides have the same calls, from the same lines."""
        own, recorded = (
            [(call.op, self._lines[call]) for call in walk(trace.calls)] for trace in self._traces
        )
        return own == recorded

    def pairs(self, released: Container[Hashable] = ()) -> list[Pair]:
        """In execution order, without the ops of the doubtful statements that are released."""
        own, recorded = self._traces
        return self._among(own.calls, recorded.calls, released)

    def given(self, pairs: Sequence[Pair]) -> list[tuple[Call, Call]]:
        """The draws and collectives: first those within a pair of layers, and then the rest."""
        found: dict[Call, Call] = {}

        def add(own: Iterable[Call], recorded: Iterable[Call]) -> None:
            taken = set(found.values())
            left = [call for call in walk(own) if call.is_given and call not in found]
            right = [call for call in walk(recorded) if call.is_given and call not in taken]
            keys = [lambda call: (call.op, self._lines[call]), lambda call: call.op]
            found.update(pair for pair in align(left, right, keys) if _is_alike(*pair))

        def visit(inner: Sequence[Pair]) -> None:
            for pair in inner:
                visit(pair.children)
                if pair.own.children and pair.recorded.children:
                    add(pair.own.children, pair.recorded.children)

        visit(pairs)
        add(*(trace.calls for trace in self._traces))
        return list(found.items())

    def _among(
        self, own: Sequence[Call], recorded: Sequence[Call], released: Container[Hashable]
    ) -> list[Pair]:
        own, recorded = ([call for call in it if not call.is_given] for it in (own, recorded))
        while True:
            layers = dict(self._layers(own, recorded))
            paired = {*layers, *layers.values()}
            if all(call.is_leaf or call in paired for call in (*own, *recorded)):
                break
            own, recorded = list(_opened(own, paired)), list(_opened(recorded, paired))
        found = {
            right: Pair(left, right, self._among(left.children, right.children, released))
            for left, right in layers.items()
        }
        ops = self._ops(own, recorded, layers)
        found.update((pair.recorded, pair) for pair in ops if pair.doubt not in released)
        return [found[call] for call in recorded if call in found]

    def _layers(self, own: Sequence[Call], recorded: Sequence[Call]) -> list[tuple[Call, Call]]:
        def shapes(call: Call) -> Hashable:
            return call.kind, tuple(it.shape for it in call.weights if call.kind == "layer")

        def named(call: Call) -> Hashable:
            return call.name, shapes(call)

        left, right = ([call for call in it if call.kind != "op"] for it in (own, recorded))
        names = {named(call): call for call in right}
        if Counter(map(named, left)) == Counter(map(named, right)) and len(names) == len(right):
            return [(call, names[named(call)]) for call in left]  # in whatever order they ran
        keys = [
            lambda call: (call.op, stem(call.name), self._lines[call], shapes(call)),
            named,
            lambda call: (call.op, shapes(call)),
            lambda call: shapes(call) if call.weights or call.kind == "update" else None,
        ]
        return align(left, right, keys)

    def _ops(
        self, own: Sequence[Call], recorded: Sequence[Call], layers: dict[Call, Call]
    ) -> Iterator[Pair]:
        def by_line(call: Call) -> Hashable:
            return (call.op, self._lines[call]) if call.kind == "op" else layers.get(call, call)

        statements = {**self._statements(own), **self._statements(recorded)}
        keys = [by_line, lambda call: call.op if call.is_product else None]
        for left, right in align(own, recorded, keys):
            if left.kind == "op" and _fit(left, right, "inputs") and _fit(left, right, "outputs"):
                is_sure = statements[left][1] == statements[right][1]
                is_sure |= left.is_product and left.attributes == right.attributes
                yield Pair(left, right, [], None if is_sure else statements[left][0])

    def _statements(self, calls: Sequence[Call]) -> dict[Call, tuple[Call, list[str]]]:
        """For each op, the first of those that its line has run in a row, and their types."""
        found = {}
        for _, group in itertools.groupby(calls, lambda call: (call.kind, self._lines[call])):
            ops = list(group)
            found.update(dict.fromkeys(ops, (ops[0], [call.op for call in ops])))
        return found


def frames(call: Call) -> list[Source]:
    """Its lines, innermost first."""
    return [call.source._replace(callers=()), *call.source.callers] if call.source else []


def stem(name: str) -> str:
    """Without the numbers that frameworks count out, which shift when a layer is added."""
    return _NUMBER.sub("", name)


def may_be_same(own: Value, recorded: Value) -> bool:
    if own.is_float != recorded.is_float:
        return False
    if own.shape is None or recorded.shape is None:
        return True
    sizes = zip(own.shape, recorded.shape)
    return len(own.shape) == len(recorded.shape) and all(
        None in it or it[0] == it[1] for it in sizes
    )


def _fit(own: Call, recorded: Call, side: str) -> bool:
    left, right = getattr(own, side), getattr(recorded, side)
    return len(left) == len(right) and all(map(may_be_same, left, right))


def _is_alike(own: Call, recorded: Call) -> bool:
    """What a collective gathers grows with the number of ranks."""
    side = "inputs" if own.kind == "collective" else "outputs"
    return len(own.outputs) == len(recorded.outputs) and _fit(own, recorded, side)


def _opened(calls: Iterable[Call], paired: Container[Call]) -> Iterator[Call]:
    """With its children in the place of each layer that only one side has."""
    for call in calls:
        if call.is_leaf or call in paired:
            yield call
        else:
            yield from (child for child in call.children if not child.is_given)
