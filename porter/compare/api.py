"""`porter compare` as a library call."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from porter.compare.criteria import Criteria
from porter.compare.renames import NameMap
from porter.compare.reports.files import write_report
from porter.compare.results import (
    Comparison,
    Curve,
    Extent,
    HistoryVerdict,
    Metrics,
    Replicas,
    TensorFile,
    TensorResult,
)
from porter.dumps.history import Overflow, read_history
from porter.dumps.layouts import open_dump
from porter.dumps.model import Op, RandomOp, Source
from porter.dumps.paths import StrPath, named_path, named_paths

__all__ = [
    "Comparison",
    "Curve",
    "Extent",
    "HistoryVerdict",
    "Metrics",
    "Op",
    "Overflow",
    "RandomOp",
    "Replicas",
    "Source",
    "TensorFile",
    "TensorResult",
    "compare",
    "read_history",
    "write_report",
]


def compare(
    reference: StrPath | Sequence[StrPath],
    candidate: StrPath,
    *,
    tolerance: float | str | None = None,
    min_coverage: float = 1.0,
    tolerances: Mapping[str, float | str] | None = None,
    name_map: NameMap | None = None,
    kl: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Comparison:
    """Compare two dump folders, or two `.npy` files.

    Args:
        reference: The run that is trusted. Of several recordings, the first gives the tensors,
            and the spread of all their loss curves is allowed.
        candidate: The run under test.
        tolerance: A relative error, or "exact", "float32", "float16", "bfloat16" or "vendor".
            By default each tensor's follows the coarsest float type that it was computed from.
        min_coverage: The share of the reference's tensors that the candidate must have.
        tolerances: A tolerance for each name or pattern of names, such as `{"grad_*": 1e-3}`.
        name_map: The candidate's name for each of the reference's that was renamed, or None for
            one that was fused away; or a YAML file of these.
        kl: Whether to measure the Kullback-Leibler divergence too.
        jobs: How many workers to use. By default, up to one on each core, if the job is large.
        scheduler: The address of a Dask scheduler, whose workers can read both dumps.

    Raises:
        PorterError: An argument is wrong, a recording is unusable, or nothing can be paired.
            A mismatch is not an error: see the result's `verdict`.
    """
    from porter.compare.engine import compare_dumps  # Imports NumPy.

    criteria = Criteria(
        tolerance,
        min_coverage,
        tolerances=tolerances,
        name_map=name_map,
        kl=kl,
        jobs=jobs,
        scheduler=scheduler,
    )
    reference, *others = named_paths(reference, "reference")
    dumps = open_dump(reference), open_dump(named_path(candidate, "candidate"))
    comparison = compare_dumps(*dumps, criteria, list(map(open_dump, others)))
    if os.path.samefile(reference, candidate):
        warning = f"both sides are {os.path.realpath(reference)}, so a match proves nothing"
        return replace(comparison, warnings=(warning, *comparison.warnings))
    return comparison
