"""Says how well one of the script's steps can stand for a recorded one."""

from __future__ import annotations

import linecache
from collections import Counter
from contextlib import suppress
from typing import Any, Iterator, NamedTuple

from .. import ranks
from ..project import checksum
from .links import flattened
from .pairing import frames, may_be_same
from .step_replay import pairing_of
from .storage import Recorded
from .trace import Capture, Trace, Value, walk

OTHER_WEIGHTS = "no step of the command updates the weights that the recorded step does"


class Match(NamedTuple):
    """The greater one is the better."""

    is_same_training: bool
    """False if the script may well have a later step, of another model or stage, that is meant."""
    likeness: float
    """1 for the same calls from the same lines."""


def match(own: Capture, recorded: Recorded) -> Match | str:
    """Or why the step cannot stand for the recorded one."""
    traces = own.trace, recorded.trace
    here, there = (len({it.replica for it in walk(trace.calls)}) for trace in traces)
    if here != there:
        return (
            f"the recorded process ran {there} replica{'s' * (there > 1)}, and the command runs "
            f"{here}. Give a command whose strategy has {there}, such as the recorded one"
        )
    if not _overlap(*traces):
        return OTHER_WEIGHTS
    for name, flag in recorded.trace.flags.items():
        if own.trace.flags.get(name, flag) != flag:
            return f"it ran with {name} = {flag}, unlike the command's first steps"
    for value, shape in _misfits(own.trace, recorded):
        return (
            f"its batch has a tensor of shape {list(shape)}, and the command's steps are built "
            f"for {list(value.shape or ())}"
        )
    pairing = pairing_of(own, recorded)
    is_same = _trained(own.trace) == _trained(recorded.trace)
    is_same = is_same and not _has_optimizer_elsewhere(own.trace, recorded)
    is_exact = pairing.is_exact()
    if is_exact and _fits(*traces):
        # A second model from the same lines has other numbers in its names.
        first, second = ([it.name for it in walk(t.calls) if it.kind == "layer"] for t in traces)
        return Match(is_same and first == second, 1.0)
    pairs = sum(1 for _ in flattened(pairing.pairs()))
    calls = max(sum(1 for _ in walk(trace.calls)) for trace in traces)
    is_same = is_same and not (is_exact or _has_other_batch(own, recorded))
    return Match(is_same, (pairs + 1) / (calls + 2))


def _fits(own: Trace, recorded: Trace) -> bool:
    """For equal calls. The data may decide a shape within the step, as a boolean mask does."""
    calls = zip(walk(own.calls), walk(recorded.calls))
    return all(all(map(may_be_same, left.outputs, right.outputs)) for left, right in calls)


def _has_other_batch(own: Capture, recorded: Recorded) -> bool:
    """A loop in Python has more calls for a longer sequence."""
    here = [[list(array.shape) for array in batch] for batch in own.batches]
    there = [[place[-1] for place in batch] for batch in recorded.batches]
    return bool(here and there) and not any(batch in here for batch in there)


def for_batch(own: Capture, recorded: Recorded) -> Capture:
    """The step as it is built for the recorded batch, if it is another and the adapter can."""
    shapes = {(it.dtype, it.shape): shape for it, shape in _misfits(own.trace, recorded)}
    # Under a launcher, the others would not take part in its collectives.
    if (
        shapes
        and own.resized
        and ranks.declared().size == 1
        and _overlap(own.trace, recorded.trace)
    ):
        with suppress(Exception):  # The script's code may accept only its own shapes.
            resized = own.resized(shapes)
            return resized if isinstance(resized, Capture) else own
    return own


def _overlap(own: Trace, recorded: Trace) -> bool:
    """Whether most of the weights that either trains are those of both."""
    left, right = _trained(own), _trained(recorded)
    return 2 * sum((left & right).values()) > sum((left | right).values())


def _misfits(own: Trace, recorded: Recorded) -> Iterator[tuple[Value, tuple[int, ...]]]:
    """The inputs that the recorded batch does not fit, each with its shape there."""
    for value, other in _inputs(own, recorded):
        if not may_be_same(value, Value(other.role, other.dtype, recorded.shape(other))):
            yield value, recorded.shape(other)


def _trained(trace: Trace) -> Counter[Any]:
    """The shapes of its weights. If Python updates them, the trace has only their gradients."""
    derived = (value for it in trace.backward for value in it.gradients if value.role == "state")
    return Counter(it.shape for it in [change.before for change in trace.changes] or derived)


def _has_optimizer_elsewhere(own: Trace, recorded: Recorded) -> bool:
    """Whether the script has a line behind the recorded optimizer, which this step has not run."""
    lines = [line for call in walk(own.calls) for line in frames(call)]
    updates = (call for call in walk(recorded.trace.calls) if call.kind == "update")
    missing = {recorded.checksums[line[:2]] for call in updates for line in frames(call)}
    missing -= {None, *(checksum(*line[:2]) for line in lines)}
    return bool(missing) and any(
        checksum(file, number + 1) in missing
        for file in {line.file for line in lines}
        for number in range(len(linecache.getlines(file)))
    )


def _inputs(own: Trace, recorded: Recorded) -> list[tuple[Value, Value]]:
    """The data of both sides, if they have the same number of tensors."""
    left, right = ([it for it in t.values() if it.role == "input"] for t in (own, recorded.trace))
    if [(it.is_float, len(it.shape or ())) for it in left] != [
        (it.is_float, len(it.shape or ())) for it in right
    ]:
        return []
    return [(value, other) for value, other in zip(left, right) if other in recorded.places]
