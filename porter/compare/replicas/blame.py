"""Names the rank that disagrees, and the likely cause."""

import math
from dataclasses import replace

from porter.compare.attributes import changes
from porter.compare.examine import examine
from porter.compare.judge import inequality
from porter.compare.pairing import Pair
from porter.compare.replicas.differences import Differences
from porter.compare.replicas.evidence import averaging_ranks
from porter.compare.replicas.faults import Fault
from porter.compare.replicas.weights import Snapshot
from porter.compare.reports.wording import name_ranks
from porter.compare.results import Kind, TensorResult


def blame(fault: Fault, differences: Differences) -> TensorResult:
    history, snapshot, _ = fault
    before = history[history.index(snapshot) - 1] if snapshot is not history[0] else None
    trusted, note = _trusted_rank(before, snapshot, differences)
    odd = differences.unlike(snapshot, trusted)
    difference = differences.between(snapshot, trusted, odd[0])
    assert difference
    amount = "in NaN or infinite values" if difference.is_unbounded else inequality(difference)
    rest = name_ranks(snapshot.values.keys() - odd)
    reason = f"rank {odd[0]} differs from {rest} {amount}"
    if odd[1:]:
        reason += f"; {name_ranks(odd[1:])} {'differ' if odd[2:] else 'differs'} too"
    kind, cause = _cause(fault, before, trusted, odd[0])
    tensor = snapshot.values[odd[0]]
    return TensorResult(
        name=tensor.name,
        output=tensor.key.output,
        occurrence=tensor.key.occurrence,
        step=snapshot.step,
        rank=odd[0],
        role=snapshot.role,
        source=tensor.source,
        stack=tensor.stack,
        status="fail",
        reason=reason,
        kind=kind,
        cause=cause,
        note=note,
        metrics=None,
        reference=None,
        candidate=None,
    )


def _trusted_rank(
    before: Snapshot | None, snapshot: Snapshot, differences: Differences
) -> tuple[int, str | None]:
    """One of the majority, or else one that applied the average. Without either, a note too."""
    first, *others = ranks = sorted(snapshot.values)

    def distance(rank: int) -> float:
        it = differences.between(snapshot, first, rank)
        return it.error.rms if it and not it.is_unbounded else math.inf

    # The ranks of a majority are equally far from the first, so the median is one of them.
    for rank in (first, sorted(others, key=distance)[(len(others) - 1) // 2]):
        if 0 < 2 * len(differences.unlike(snapshot, rank)) < len(ranks):
            return rank, None
    if before and first in before.values:  # A broadcast may have followed its dump.
        before = replace(before, values=dict.fromkeys(ranks, before.values[first]))
    averaging = averaging_ranks([(before, snapshot)])
    if 0 < len(averaging) < len(ranks) and differences.unlike(snapshot, averaging[0]):
        return averaging[0], None
    note = f"no value has a majority, so rank {first} may be the one at fault"
    return first, None if snapshot.is_initial else note


def _cause(fault: Fault, before: Snapshot | None, trusted: int, odd: int) -> tuple[Kind, str]:
    _, snapshot, confirmed_by = fault
    assert confirmed_by
    if snapshot.is_initial:
        return "no_broadcast", f"it starts unequal, and still is after step {confirmed_by.step}"
    for change in changes(Pair(snapshot.values[trusted], snapshot.values[odd])):
        if change.is_binding:
            values = f"{change.candidate} on rank {odd}, but {change.reference} on rank {trusted}"
            return "replica_drift", f"{change.key} is {values}"
    if before is None:
        return "replica_drift", "its initial value was not dumped, and may never have been equal"
    if not snapshot.is_update:
        return "replica_drift", f"it changed after step {before.step}, in what was not dumped"
    ours, theirs = (snapshot.gradients.get(rank) for rank in (trusted, odd))
    if ours and theirs and _are_equal(Pair(ours, theirs)):
        return "replica_drift", "the ranks have equal gradients for it"
    if before.step < snapshot.step - 1:
        return "not_averaged", f"the ranks parted after step {before.step}, in this step or earlier"
    return "not_averaged", "the ranks applied different updates to it"


def _are_equal(pair: Pair) -> bool:
    it = examine(pair).difference
    return bool(it and not it.differing and not it.is_unbounded)
