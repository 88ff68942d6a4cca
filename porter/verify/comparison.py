"""Compares two recordings of one job on what it asks for, and says how they were made."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from porter.compare.criteria import Criteria
from porter.compare.engine import compare_dumps
from porter.compare.results import Comparison
from porter.dumps.layouts import from_manifests
from porter.dumps.model import Dump, RankStep
from porter.verify.job import Job
from porter.verify.recorded_run import RecordedRun, omissions


def judge(
    reference: RecordedRun,
    candidate: RecordedRun,
    job: Job,
    criteria: Criteria,
    others: Sequence[Dump] = (),
) -> Comparison:
    """The runs must have the same ranks. `others` are further references."""
    last = {manifest.rank: manifest.steps_run - 1 for manifest in reference.manifests}
    dumps = [_selected(run, job, last) for run in (reference, candidate)]
    comparison = compare_dumps(dumps[0], dumps[1], criteria, others)
    warnings = dict.fromkeys((*_conditions(reference, candidate), *omissions(candidate, job)))
    return replace(comparison, warnings=(*warnings, *comparison.warnings))


def _selected(run: RecordedRun, job: Job, last: Mapping[int, int]) -> Dump:
    steps = set(job.steps)
    dump, kept = from_manifests(run.folder, run.manifests), []
    for tensor in dump.tensors:
        rank, step = tensor.key.place
        patterns = job.tensors if tensor.scheme == "porter" else ()
        if patterns and not any(fnmatchcase(tensor.key.name, pattern) for pattern in patterns):
            continue
        if tensor.role != "final_weight":
            if job.every_optimizer or step in steps:
                kept.append(tensor)
        elif job.full:  # Final weights pair even if one run took more steps.
            kept.append(tensor.moved(RankStep(rank, last[rank])))
    return replace(dump, tensors=tuple(kept), filter=tuple(job.tensors) or dump.filter)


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
