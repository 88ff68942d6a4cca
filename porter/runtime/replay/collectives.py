"""What a replay makes of the recorded exchanges between ranks, whose results it takes as given."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Container, Iterable, Iterator, NamedTuple, Sequence

from .. import arrays
from ..lazy_modules import np
from . import storage
from .deviation import distance, is_finite, size_of
from .links import Group, Link
from .origins import Origins
from .precision import shown_by
from .storage import Recorded
from .trace import Call, Trace, Value, walk
from .trial import MARGIN


class Exchanges:
    """Fits the recorded collectives to the script's own step, which may lack them."""

    def __init__(
        self, own: Trace, recorded: Recorded, origins: Origins, given: Iterable[tuple[Call, Call]]
    ) -> None:
        """`given` are the draws and collectives that were paired by their order."""
        self._recorded = recorded
        self._origins = origins
        self._in_order = {other: call for call, other in given}
        self._by_inputs = {tuple(call.inputs): call for call in collectives(own) if call.inputs}
        self._has_local_replicas = any(call.replica for call in origins.leaves)
        self.pins: dict[Value, Value] = {}
        """The recorded result for each of the script's own."""
        self.aliases: dict[Value, Value] = {}
        """For a result of a collective that the script lacks, the value that it goes on with."""
        self.unmatched: set[Call] = set()
        """The collectives that have no place in the script's step, and the layers around them."""

    def added_to(self, groups: Iterable[Group]) -> list[Group]:
        """With the links of what goes into each collective."""
        found = list(groups)
        linked = {link.recorded: link.own for group in found for link in group.links}
        for call in collectives(self._recorded.trace):
            pairs = zip(self._fit(call, linked), call.inputs)
            links = [Link(*it, f"input of {call.op}") for it in pairs if it[1] not in linked]
            is_gradient = not self._origins.gradients.isdisjoint(call.inputs)
            found.append(Group("gradient" if is_gradient else self._origins.phase_of(call), links))
        return found

    def _fit(self, call: Call, linked: dict[Value, Value]) -> Sequence[Value]:
        """Gives what the script would send. Devices reduce their gradients in different orders."""
        sent = self._sent(call, linked)
        own = self._by_inputs.get(tuple(sent)) or self._in_order.get(call)
        if own and self.pins.keys().isdisjoint(own.outputs):
            self.pins.update(zip(own.outputs, call.outputs))
            return own.inputs
        if self._has_local_replicas:  # The script's step has an ordinary sum in its place.
            return []
        self.aliases.update(zip(call.outputs, sent))
        linked.update(zip(call.outputs, sent))
        if call.inputs and not sent:
            parent = self._origins.parents.get(call)
            self.unmatched.update([call, parent] if parent and parent.is_leaf else [call])
        return sent

    def _sent(self, call: Call, linked: dict[Value, Value]) -> Sequence[Value]:
        """The script's own gradient, where a recorded one was exchanged before the update."""
        if self._origins.phase_of(call) != "update" or len(call.inputs) != len(call.outputs):
            return []
        found = [self._nearest(value, linked) for value in call.inputs]
        known = [linked[value] for value in found if value]
        return known if len(known) == len(found) else self._sparse(call.inputs, linked)

    def _nearest(self, value: Value, linked: Container[Value]) -> Value | None:
        """The same tensor, before the ops that only the recording has."""
        frontier = self._origins.trace_back([value], linked)[1]
        stored = (it for it in frontier if {it, value} <= self._recorded.places.keys())
        alike = [it for it in stored if self._recorded.shape(it) == self._recorded.shape(value)]
        return alike[0] if len(alike) == 1 else None

    def _sparse(self, parts: Sequence[Value], linked: dict[Value, Value]) -> Sequence[Value]:
        """Both traces hold a sparse gradient as a whole array, made of its rows and indices."""
        recorded = self._recorded
        if len(parts) != 2 or not set(parts) <= recorded.places.keys():
            return []
        rows, indices = map(recorded.array, parts)
        for whole, own in linked.items():
            made_of = own.node.inputs if own.node and whole in self._origins.gradients else []
            if [it.is_float for it in made_of] == [True, False] and whole in recorded.places:
                shape = recorded.shape(whole)
                fits = shape[1:] == rows.shape[1:] and shape[:1] > (indices.max(initial=0),)
                if (
                    fits
                    and not distance(arrays.dense(rows, indices, shape), recorded.array(whole)).l2
                ):
                    return made_of
        return []


class Reduction(NamedTuple):
    """The result that one rank has got from an all-reduce, against what all ranks have sent."""

    call: Call
    error: float
    allowance: float
    reason: str


class Reductions:
    """An all-reduce with the attributes `ranks` and `factor` gives their sum times that factor."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._sent: dict[int, list[tuple[Recorded, list[Call]]]] = {}
        """By step, each rank's arrays and all-reduces."""

    def check(self, recorded: Recorded, step: int) -> Iterator[Reduction]:
        """Nothing can be said unless the recording holds the same calls for all ranks."""
        calls = _all_reduces(recorded)
        if {call.attributes["ranks"] for call in calls} != {len(self._folders)}:
            return
        if step not in self._sent:
            self._sent[step] = list(filter(None, (_sent_by(it, step) for it in self._folders)))
        ranks = self._sent[step]
        if len(ranks) == len(self._folders) and all(
            _outline(*it) == _outline(recorded, calls) for it in ranks
        ):
            for number, call in enumerate(calls):
                sent = (rank.array(own[number].inputs[0]) for rank, own in ranks)
                yield from _reduction(call, recorded.array(call.outputs[0]), sent)


def collectives(trace: Trace) -> list[Call]:
    return [call for call in walk(trace.calls) if call.kind == "collective"]


def _all_reduces(recorded: Recorded) -> list[Call]:
    return [
        call
        for call in collectives(recorded.trace)
        if "factor" in call.attributes and len(call.inputs) == len(call.outputs) == 1
        if {*call.inputs, *call.outputs} <= recorded.places.keys()
    ]


def _sent_by(folder: Path, step: int) -> tuple[Recorded, list[Call]] | None:
    try:
        recorded = storage.read(folder, step)
    except (ValueError, TypeError, LookupError):  # The result of that rank says so.
        return None
    if recorded is None:
        return None
    calls = _all_reduces(recorded)
    places = {call.inputs[0]: recorded.places[call.inputs[0]] for call in calls}
    return recorded._replace(trace=Trace([]), places=places), calls


def _outline(recorded: Recorded, calls: Iterable[Call]) -> list[object]:
    return [(call.source, recorded.shape(call.inputs[0])) for call in calls]


def _reduction(call: Call, got: Any, sent: Iterable[Any]) -> Iterator[Reduction]:
    """A collective may compress what it sends to a half type, which its result then shows."""
    total, magnitude = np.zeros(()), np.zeros(())
    for array in sent:
        total, magnitude = total + array.astype(float), magnitude + np.abs(array.astype(float))
    count, factor = call.attributes["ranks"], call.attributes["factor"]
    held = shown_by(got)
    if got.dtype.kind != "f" or not (is_finite(got) and is_finite(total)):
        return  # An overflow is named where it begins, or absorbed by a loss scaler.
    expected = total * factor
    whole = size_of(expected).l2 or size_of(got).l2 or 1.0
    rounding = size_of(magnitude * factor).l2 * held.unit + math.sqrt(got.size) * held.smallest
    error = distance(got.astype(float), expected).l2
    what = "sum" if factor == 1 else "mean" if math.isclose(factor * count, 1, rel_tol=1e-5) else ""
    reason = f"it is not the {what or 'scaled sum'} of what the {count} ranks have sent"
    yield Reduction(
        call, error / whole, MARGIN * math.sqrt(count) * max(rounding / whole, held.unit), reason
    )
