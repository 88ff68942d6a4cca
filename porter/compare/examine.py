"""Reads the files of each pair. This is all the heavy work, and no pair needs another."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from porter.compare import scheduling
from porter.compare.kernel.arrays import measure
from porter.compare.kernel.divergence import kl_divergence
from porter.compare.kernel.parts import Part, split
from porter.compare.metrics import Difference
from porter.compare.pairing import Pair
from porter.compare.progress import log_progress
from porter.compare.results import Metrics, TensorFile
from porter.dumps.loading import open_array, reconcile
from porter.dumps.model import Tensor
from porter.dumps.npy import StoredArray, UnreadableError
from porter.errors import PorterError
from porter.processes import available_cores

Outcome = Difference | UnreadableError

# Work is counted in the bytes that could be compared in the same time.
COST_OF_A_PAIR = 128 << 10
COST_OF_A_BATCH = 32 << 20
COST_PER_WORKER = 256 << 20
"""With less than this to do, a worker saves too little time to be worth starting."""


@dataclass(kw_only=True)
class Evidence:
    """What the files of a pair hold. A complete pair has a `difference` or an `obstacle`."""

    pair: Pair
    reference: TensorFile | None
    candidate: TensorFile | None
    arrays: tuple[StoredArray, StoredArray] | None = None
    obstacle: str | None = None
    """Why the values could not be compared."""
    difference: Difference | None = None
    metrics: Metrics | None = None


class _Task(NamedTuple):
    evidence: Evidence
    part: Part
    size: int
    """In bytes, of both sides."""


def examine_all(
    pairs: Sequence[Pair],
    *,
    kl: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[Evidence]:
    """The evidence on each pair, in order."""
    opened = [_open(pair) for pair in pairs]
    tasks = [_Task(evidence, part, _size(part)) for evidence, parts in opened for part in parts]
    batches = list(_batched(tasks))
    parts = [[task.part for task in batch] for batch in batches]
    done, total = 0, sum(task.size for task in tasks)
    work = partial(_measure_all, kl=kl)
    if scheduler is not None:
        results = _on_cluster(work, parts, scheduler)
    else:
        worthwhile = (total + COST_OF_A_PAIR * len(tasks)) // COST_PER_WORKER
        results = scheduling.run_here(work, parts, jobs or min(available_cores(), worthwhile))
    with closing(results):
        for batch, outcomes in zip(batches, results, strict=True):
            for task, outcome in zip(batch, outcomes, strict=True):
                _take(task, outcome)
                done += task.size
            log_progress(done, total)
    return [evidence for evidence, _ in opened]


def _open(pair: Pair) -> tuple[Evidence, list[Part]]:
    """What the headers tell, and the work that is left."""
    reference, candidate = _try_open(pair.reference), _try_open(pair.candidate)
    if isinstance(reference, StoredArray) and isinstance(candidate, StoredArray):
        reference, candidate = reconcile(pair.sides, (reference, candidate))
    evidence = Evidence(
        pair=pair,
        reference=_describe(pair.reference, reference),
        candidate=_describe(pair.candidate, candidate),
    )
    if reference is None or candidate is None:
        return evidence, []
    if isinstance(reference, UnreadableError):
        evidence.obstacle = f"cannot read {reference}"
    elif isinstance(candidate, UnreadableError):
        evidence.obstacle = f"cannot read {candidate}"
    elif _squeezed(reference.shape) != _squeezed(candidate.shape):
        evidence.obstacle = f"shape {candidate.shape}, but {reference.shape} in the reference"
    elif reference.holds_text != candidate.holds_text:
        evidence.obstacle = f"type {candidate.dtype}, but {reference.dtype} in the reference"
    else:
        evidence.arrays = reference, candidate
        return evidence, split(reference, candidate)
    return evidence, []


def _size(part: Part) -> int:
    reference, candidate, _, parts = part
    return reference.size * (reference.storage.itemsize + candidate.storage.itemsize) // parts


def _batched(tasks: Sequence[_Task]) -> Iterator[Sequence[_Task]]:
    """Small tasks travel together."""
    start = cost = 0
    for end, task in enumerate(tasks, 1):
        cost += task.size + COST_OF_A_PAIR
        if cost >= COST_OF_A_BATCH or end == len(tasks):
            yield tasks[start:end]
            start, cost = end, 0


def _measure_all(parts: list[Part], kl: bool) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for part in parts:
        try:
            difference = measure(part)
            if kl and not part.number:
                difference.kl = kl_divergence(part.reference, part.candidate)
            outcomes.append(difference)
        except UnreadableError as error:
            outcomes.append(error)
    return outcomes


def _on_cluster(
    work: Callable[[list[Part]], list[Outcome]], batches: list[list[Part]], address: str
) -> Generator[list[Outcome], None, None]:
    """A file that only a worker cannot read is a fault of the cluster, and not of the dump."""
    portable = [[_with_absolute_paths(part) for part in batch] for batch in batches]
    with closing(scheduling.run_on_cluster(work, portable, address)) as results:
        for batch, outcomes in zip(batches, results, strict=True):
            for index, (part, outcome) in enumerate(zip(batch, outcomes, strict=True)):
                if isinstance(outcome, UnreadableError):
                    [outcomes[index]] = work([part])
                    if isinstance(outcomes[index], Difference):
                        raise PorterError(
                            f"a Dask worker cannot read {outcome}. "
                            "Every worker needs the dumps, under the same paths as here"
                        )
            yield outcomes


def _with_absolute_paths(part: Part) -> Part:
    reference, candidate = (
        replace(array, path=array.path.absolute()) for array in (part.reference, part.candidate)
    )
    return part._replace(reference=reference, candidate=candidate)


def _take(task: _Task, outcome: Outcome) -> None:
    evidence, part, _ = task
    if evidence.obstacle:
        return
    if isinstance(outcome, UnreadableError):
        evidence.obstacle, evidence.difference = f"cannot read {outcome}", None
        return
    if evidence.difference is None:
        evidence.difference = outcome
    else:
        evidence.difference.add(outcome)
    if part.number == part.parts - 1:
        evidence.metrics = evidence.difference.metrics(part.reference.shape)


def _try_open(tensor: Tensor | None) -> StoredArray | UnreadableError | None:
    try:
        return open_array(tensor) if tensor else None
    except UnreadableError as error:
        return error


def _describe(
    tensor: Tensor | None, array: StoredArray | UnreadableError | None
) -> TensorFile | None:
    if tensor is None:
        return None
    if isinstance(array, StoredArray):
        return TensorFile(path=str(tensor.path), dtype=array.dtype, shape=array.shape)
    return TensorFile(path=str(tensor.path), dtype=None, shape=None)


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]
