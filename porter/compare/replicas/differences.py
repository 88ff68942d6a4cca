"""Measures how the replicas' copies of a weight differ."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from porter.compare.criteria import MARGIN, PRESETS, ROUNDING, Criteria, coarsest
from porter.compare.examine import Evidence, examine, examine_all
from porter.compare.metrics import Difference
from porter.compare.pairing import Pair
from porter.compare.replicas.weights import History, Snapshot
from porter.dumps.model import Tensor


class Differences:
    """Each rank is compared with the first one, and no pair of files is read twice."""

    def __init__(self, histories: Iterable[History], criteria: Criteria) -> None:
        self._origins = {it: history[0] for history in histories for it in history}
        # Initial weights matter only where later ones differ, and are then read on demand.
        pairs = [pair for it in self._origins if not it.is_initial for pair in _with_first(it)]
        examined = examine_all(pairs, jobs=criteria.jobs, scheduler=criteria.scheduler)
        self._known = {_paths(it.pair.sides): it for it in examined}

    def between(self, snapshot: Snapshot, rank: int, other: int) -> Difference | None:
        """None if a file cannot be read, which the comparison of the two runs reports."""
        return self._evidence(snapshot.values[rank], snapshot.values[other]).difference

    def spread(self, snapshot: Snapshot) -> float:
        """The farthest that a rank is from the first one."""
        found = (self._evidence(*pair.sides).difference for pair in _with_first(snapshot))
        return max((it.error.rms for it in found if it), default=0.0)

    def differ(self, snapshot: Snapshot) -> bool:
        return bool(self.unlike(snapshot, min(snapshot.values)))

    def unlike(self, snapshot: Snapshot, rank: int) -> list[int]:
        """The ranks that differ from one."""
        others = (it for it in sorted(snapshot.values) if it != rank)
        return [other for other in others if self._matters(snapshot, rank, other)]

    def _matters(self, snapshot: Snapshot, rank: int, other: int) -> bool:
        it, tensor = self.between(snapshot, rank, other), snapshot.values[rank]
        if it is None:
            return False
        if it.differing_infinities or (it.has_nans and not it.holds_equal_nans):
            return True
        if not it.differing:
            return False
        # Ranks that add the gradients in different orders differ by a tiny part of the update.
        precision, origin = coarsest(tensor.dtype), self._origins[snapshot].values.get(rank)
        if it.discrete or snapshot.is_initial or it.relative_l2 > PRESETS[precision]:
            return True
        moved = origin and origin is not tensor and self._evidence(origin, tensor).difference
        if moved:
            return it.error.rms > moved.error.rms * PRESETS[precision] * MARGIN
        return it.relative_l2 > ROUNDING[precision]

    def _evidence(self, first: Tensor, second: Tensor) -> Evidence:
        key = _paths((first, second))
        if key not in self._known:
            self._known[key] = examine(Pair(first, second))
        return self._known[key]


def _with_first(snapshot: Snapshot) -> Iterator[Pair]:
    first, *others = (snapshot.values[rank] for rank in sorted(snapshot.values))
    return (Pair(first, other) for other in others)


def _paths(tensors: Iterable[Tensor]) -> tuple[Path, ...]:
    return tuple(it.path for it in tensors)
