"""Reads the files of each pair. This is all the heavy work, and no pair needs another."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from porter.compare import scheduling
from porter.compare.kernel.arrays import measure
from porter.compare.kernel.divergence import kl_divergence
from porter.compare.kernel.parts import Part, split
from porter.compare.metrics import Difference
from porter.compare.pairing import Pair
from porter.compare.results import Metrics, TensorFile
from porter.dumps.loading import readings, reconcile
from porter.dumps.model import Tensor
from porter.dumps.npy import StoredArray, UnreadableError
from porter.errors import PorterError
from porter.processes import available_cores

progress = logging.getLogger("porter.compare.progress")
"""Tells how many bytes have been compared. The command draws its bar from this."""

Outcome = Difference | UnreadableError

# Work is counted in the bytes that could be compared in the same time.
COST_OF_A_PAIR = 128 << 10
COST_OF_A_BATCH = 32 << 20
COST_PER_WORKER = 256 << 20
"""With less than this to do, a worker saves too little time to be worth starting."""


@dataclass
class Evidence:
    """What the files of a pair hold. A complete pair has a `difference` or an `obstacle`."""

    pair: Pair
    reference: TensorFile | None
    candidate: TensorFile | None
    arrays: tuple[StoredArray, StoredArray] | None = None
    obstacle: str | None = None
    """Why the values could not be compared."""
    difference: Difference | None = None

    @property
    def metrics(self) -> Metrics | None:
        it, arrays = self.difference, self.arrays
        return it.metrics(arrays[0].shape) if it and arrays else None

    def take(self, outcome: Outcome) -> None:
        """Add what was found in the next part."""
        if self.obstacle:
            return
        if isinstance(outcome, UnreadableError):
            self.obstacle, self.difference = f"cannot read {outcome}", None
        elif self.difference is None:
            self.difference = outcome
        else:
            self.difference.add(outcome)


def examine_all(
    pairs: Sequence[Pair],
    *,
    kl: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[Evidence]:
    """The evidence on each pair, in order."""
    opened = [_open(pair) for pair in pairs]
    tasks = [(it, part) for it in opened if it.arrays for part in split(*it.arrays)]
    done, total = 0, sum(_size(part) for _, part in tasks)
    work = partial(_measure_all, kl=kl)
    if scheduler:
        batches = list(_batched([_with_absolute_paths(part) for _, part in tasks]))
        results = scheduling.run_on_cluster(work, batches, scheduler)
    else:
        batches = list(_batched([part for _, part in tasks]))
        worthwhile = (total + COST_OF_A_PAIR * len(tasks)) // COST_PER_WORKER
        results = scheduling.run_here(work, batches, jobs or min(available_cores(), worthwhile))
    with closing(results):
        for (evidence, part), outcome in zip(tasks, chain.from_iterable(results), strict=True):
            if scheduler and isinstance(outcome, UnreadableError):
                outcome = _confirmed(outcome, part)
            evidence.take(outcome)
            done += _size(part)
            progress.debug("Comparing", extra={"progress": (done, total)})
    return opened


def examine(pair: Pair) -> Evidence:
    """The evidence on one pair, with no workers and no report of progress."""
    evidence = _open(pair)
    for outcome in _measure_all(split(*evidence.arrays) if evidence.arrays else [], kl=False):
        evidence.take(outcome)
    return evidence


def _open(pair: Pair) -> Evidence:
    """What the headers tell."""
    opened: list[list[StoredArray]] = [[], []]
    obstacle = None
    for side, tensor in enumerate(pair):
        try:
            opened[side] = readings(tensor) if tensor else []
        except UnreadableError as error:
            obstacle = obstacle or f"cannot read {error}"
    likeliest = (each[0] if each else None for each in opened)
    y, x = reconcile(pair.sides, opened) if all(opened) else likeliest
    evidence = Evidence(pair, _describe(pair.reference, y), _describe(pair.candidate, x))
    if y is None or x is None:
        evidence.obstacle = obstacle
    elif _squeezed(y.shape) != _squeezed(x.shape):
        evidence.obstacle = f"shape {x.shape}, but {y.shape} in the reference"
    elif y.holds_text != x.holds_text:
        evidence.obstacle = f"type {x.dtype}, but {y.dtype} in the reference"
    else:
        evidence.arrays = y, x
    return evidence


def _size(part: Part) -> int:
    """In bytes, of both sides."""
    reference, candidate, _, parts = part
    return reference.size * (reference.storage.itemsize + candidate.storage.itemsize) // parts


def _batched(parts: list[Part]) -> Iterator[list[Part]]:
    """Small parts travel together."""
    start = cost = 0
    for end, part in enumerate(parts, 1):
        cost += _size(part) + COST_OF_A_PAIR
        if cost >= COST_OF_A_BATCH or end == len(parts):
            yield parts[start:end]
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


def _confirmed(error: UnreadableError, part: Part) -> UnreadableError:
    """A file that only a worker cannot read is a fault of the cluster, and not of the dump."""
    try:
        measure(part)
    except UnreadableError as own:
        return own
    raise PorterError(
        f"a Dask worker cannot read {error}. "
        "Every worker needs the dumps, under the same paths as here"
    )


def _with_absolute_paths(part: Part) -> Part:
    reference, candidate = (
        replace(array, path=array.path.absolute()) for array in (part.reference, part.candidate)
    )
    return part._replace(reference=reference, candidate=candidate)


def _describe(tensor: Tensor | None, array: StoredArray | None) -> TensorFile | None:
    dtype, shape = (array.dtype, array.shape) if array else (None, None)
    return TensorFile(path=str(tensor.path), dtype=dtype, shape=shape) if tensor else None


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]
