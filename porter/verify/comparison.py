"""Compares two recordings of one job on what it asks for, and says how they were made."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from porter.compare.criteria import Criteria
from porter.compare.engine import compare_dumps
from porter.compare.results import Comparison
from porter.dumps.layouts import from_manifests
from porter.dumps.model import Dump, RankStep, Tensor
from porter.verify.job import Job
from porter.verify.recorded_run import RecordedRun
from porter.verify.validation import omissions


def judge(
    reference: RecordedRun, candidate: RecordedRun, job: Job, criteria: Criteria
) -> Comparison:
    """The runs must have the same ranks."""
    last = {manifest.rank: manifest.steps_run - 1 for manifest in reference.manifests}
    dumps = [_selected(run, job, last) for run in (reference, candidate)]
    comparison = compare_dumps(dumps[0], dumps[1], criteria)
    warnings = [
        *_conditions(reference, candidate),
        *omissions(candidate, job),
    ]
    return replace(comparison, warnings=(*dict.fromkeys(warnings), *comparison.warnings))


def _selected(run: RecordedRun, job: Job, last: Mapping[int, int]) -> Dump:
    steps = set(job.steps)

    def select(tensor: Tensor) -> Iterator[Tensor]:
        key = tensor.key
        patterns = job.tensors if tensor.scheme == "porter" else ()
        if patterns and not any(fnmatchcase(key.name, pattern) for pattern in patterns):
            return
        if tensor.role != "final_weight":
            if job.every_optimizer or key.place.step in steps:
                yield tensor
        elif job.full:  # Final weights pair even if one run took more steps.
            rank = key.place.rank
            yield replace(tensor, key=key._replace(place=RankStep(rank, last[rank])))

    dump = from_manifests(run.folder, run.manifests)
    return replace(dump, tensors=tuple(kept for tensor in dump.tensors for kept in select(tensor)))


def _conditions(reference: RecordedRun, candidate: RecordedRun) -> Iterator[str]:
    """What else than the script could make the runs differ."""

    def contrast(keys: set[str], *values: Mapping[str, object]) -> str:
        return "; ".join(
            f"{key} is {values[0].get(key, 'unset')} in {reference.name} "
            f"and {values[1].get(key, 'unset')} in {candidate.name}"
            for key in sorted(keys)
            if values[0].get(key) != values[1].get(key)
        )

    others = {manifest.rank: manifest for manifest in candidate.manifests}
    for first in reference.manifests:
        second = others[first.rank]
        packages = first.frameworks.keys() & second.frameworks.keys()
        if versions := contrast(packages, first.frameworks, second.frameworks):
            yield f"versions differ, which can change results: {versions}"
        pools = {*first.threads, *second.threads} if first.threads and second.threads else set()
        if threads := contrast(pools, first.threads, second.threads):
            yield f"thread counts differ, which can change results: {threads}"
        if first.resumed:
            yield f"{reference.name} started from {first.resumed.path}, not from scratch"
