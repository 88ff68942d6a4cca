"""Finds the ranks that are replicas of each other."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from porter.compare.replicas.evidence import Update, averaging_ranks, equal_updates
from porter.compare.replicas.weights import trained_weights
from porter.dumps.model import Course, Dump, Tensor

EXAMINED = 16
"""How many of a step's weights are examined, at most."""


def replica_groups(dump: Dump) -> list[list[int]]:
    """Each has several ranks. Folds that each run on several devices make several groups."""
    groups = {course.rank: [course.rank] for course in dump.courses}
    for ties in (_declared(dump.courses), _shown(dump)):
        while len(groups[min(groups)]) < len(groups) and (tie := next(ties, None)):
            small, large = sorted((groups[rank] for rank in tie), key=len)
            if small is not large:
                large += small
                groups.update(dict.fromkeys(small, large))
    found = [sorted(group) for rank, group in sorted(groups.items()) if rank == group[0]]
    several = sorted(group for group in found if len(group) > 1)
    # Where some ranks average by hand, one that shares nothing is likely to be the fault.
    is_by_hand = len(several) == 1 and not any(it.replicated_by for it in dump.courses)
    return [sorted(groups)] if is_by_hand else several


def _declared(courses: Sequence[Course]) -> Iterator[tuple[int, int]]:
    """A mechanism that runs several replicas in a process need not reach beyond that process."""
    sizes = Counter(it.process for it in courses)
    firsts: dict[object, int] = {}
    for it in courses:
        if it.replicated_by:
            process = it.process if sizes[it.process] > 1 else None
            yield firsts.setdefault((it.replicated_by, process), it.rank), it.rank


def _shown(dump: Dump) -> Iterator[tuple[int, int]]:
    steps: dict[int, list[Update]] = defaultdict(list)
    for history in trained_weights(dump.tensors, {it.rank for it in dump.courses}):
        for before, after in zip([None, *history], history, strict=False):
            if after.is_update:
                steps[after.step].append((before, after))
    batches: dict[int | None, dict[int, list[Tensor]]] = defaultdict(lambda: defaultdict(list))
    for tensor in dump.tensors:
        if tensor.role == "batch" and tensor.shape != ():  # A fed scalar is a setting.
            batches[tensor.key.place.step][tensor.key.place.rank].append(tensor)
    for step, updates in sorted(steps.items()):
        examined = updates[:: -(-len(updates) // EXAMINED)]
        for update in examined:
            yield from equal_updates(update, batches[step])
        for rank in averaging_ranks(examined)[:1]:
            yield from ((rank, other) for _, after in examined for other in after.values)
