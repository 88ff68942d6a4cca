"""`porter record`, `porter verify` and `porter runtime` as library calls."""

import logging
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from porter.compare.criteria import Criteria
from porter.compare.renames import NameMap
from porter.compare.replicas.agreement import replica_warnings
from porter.compare.reports.wording import name_steps
from porter.compare.results import Comparison
from porter.dumps.history import Overflow, first_overflow
from porter.dumps.layouts import from_manifests, vendor_tensors
from porter.dumps.model import Dump, RandomOp, distinct_ops
from porter.dumps.paths import StrPath, named_paths
from porter.dumps.traces import is_replayable
from porter.errors import PorterError
from porter.verify.comparison import judge
from porter.verify.job import Job
from porter.verify.recorded_run import (
    RecordedRun,
    check_dumped,
    check_ranks,
    check_same_start,
    has_vendor_dumps,
    omissions,
    untraced_steps,
)
from porter.verify.recorder import Recorder, size_of
from porter.verify.reference import advised, check_answerable, default_steps, open_reference
from porter.verify.runtime_copy import copy_runtime
from porter.verify.work_folders import claimed, scratch_folder, temporary_dump_folder

__all__ = ["Recording", "Verification", "copy_runtime", "record", "verify"]

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Recording:
    """A recording that `record` has made."""

    path: Path
    log: Path
    """The command's output."""
    steps: tuple[int, ...]
    """The steps that were dumped."""
    ranks: tuple[int, ...]
    tensor_count: int
    size: int
    """The bytes that the dumps take."""
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What could not be dumped, or was run differently."""
    portable: bool = False
    live_random_ops: tuple[RandomOp, ...] = ()
    """The random ops that stayed in a portable run, and may draw other values elsewhere."""
    replayable: bool = False
    """Whether `replay` can take it."""
    steps_run: int = 0
    first_overflow: Overflow | None = None
    """The first overflow or NaN in any step, apart from those that a loss scaler absorbs."""
    failure: str | None = None
    """How the command failed after it, as a script that raises on a NaN loss does."""


@dataclass(frozen=True, kw_only=True)
class Verification(Comparison):
    """The comparison of two runs: the first is the reference, the second the candidate."""

    kept: Path | None = None
    """The folder with the new dumps and logs, if the runs differ or `replay_command` needs it.

    The caller may delete it.
    """


def record(
    directory: StrPath,
    command: Sequence[StrPath],
    *,
    steps: Iterable[int] | None = None,
    full: bool = False,
    portable: bool = False,
    tensors: Iterable[str] | str = (),
    backend: str | None = None,
    timeout: float | None = None,
    max_bytes: int | None = None,
    in_place: bool = False,
    replayable: bool = True,
    history: bool = True,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
) -> Recording:
    """Run a training command once, and keep the tensors of a few of its steps.

    Args:
        directory: A new or empty folder. It is never taken relative to `cwd`.
        command: The program and its arguments. No shell reads them. Each `{run}` becomes a fresh
            folder for the script's own output.
        steps: The training steps to dump, from 0. The run is stopped after the last one. By
            default 0, 1, 9 and the first step of each optimizer.
        full: Let training run to its end instead, and dump the final weights too.
        portable: Take the framework's random generators out of the run, so that another device
            or framework version can give the same tensors.
        tensors: Dump only the names that match one of these patterns, such as "grad_*".
        backend: "porter", "tfdbg_ascend" or "ascend". By default PORTER_BACKEND, or "porter".
        timeout: The seconds that the run may take.
        max_bytes: The size that each rank's tensors may reach.
        in_place: Let the command write where it normally does. By default no file of the user's
            changes, and what the command writes goes to `output` in the recording.
        replayable: Keep the trace of each step too, which `replay` needs.
        history: Keep a row for each step that runs. Without it, the steps that are not dumped
            run the script's own graph.
        cwd: The folder to run in.
        env: Variables to set on top of this process's own.

    Raises:
        PorterError: An argument is wrong, or the run fails, passes a limit or dumps nothing.
    """
    job = Job(
        command,
        steps=steps,
        full=full,
        portable=portable,
        tensors=tensors,
        backend=backend,
        timeout=timeout,
        max_bytes=max_bytes,
        in_place=in_place,
        replayable=replayable,
        history=history,
        cwd=cwd,
        env=env,
    )
    with claimed(directory) as folder, scratch_folder() as scratch:
        log, output = folder / "training.log", folder / "output"
        recorder = Recorder(job, folder, log=log, output=output, scratch=scratch)
        logger.info("Recording, with the output in %s", recorder.log)
        run = recorder.record("the run")
        with recorder.explaining():
            check_dumped(run, job)
    manifests = run.manifests
    warnings = list(omissions(run, job))
    warnings += (
        f"the run started from {manifest.resumed.path}, not from scratch"
        for manifest in manifests
        if manifest.resumed
    )
    if missed := run.missed(job.steps):
        warnings.append(f"the run ended without reaching {name_steps(missed)}")
    errors = filter(None, (it.course.history_error for it in manifests))
    warnings += (f"the history lacks values that porter failed to compute: {it}" for it in errors)
    warnings += replica_warnings(from_manifests(folder, manifests))
    notes = [note for manifest in manifests for note in manifest.notes]
    notes += untraced_steps(manifests)
    return Recording(
        path=folder,
        log=recorder.log,
        steps=tuple(sorted(run.steps)),
        ranks=tuple(run.ranks),
        tensor_count=sum(len(manifest.tensors) for manifest in manifests),
        size=sum(map(size_of, folder.glob("rank_*"))),
        warnings=tuple(dict.fromkeys(warnings)),
        notes=tuple(dict.fromkeys(notes)),
        portable=job.portable,
        live_random_ops=distinct_ops(op for it in manifests for op in it.live_random_ops),
        replayable=is_replayable(manifests),
        steps_run=max(manifest.steps_run for manifest in manifests),
        first_overflow=first_overflow([it.course.history for it in manifests if it.course.history]),
        failure=run.failure,
    )


def verify(
    command: Sequence[StrPath],
    *,
    against: StrPath | Sequence[StrPath] | None = None,
    steps: Iterable[int] | None = None,
    full: bool | None = None,
    portable: bool = False,
    tensors: Iterable[str] | str | None = None,
    backend: str | None = None,
    timeout: float | None = None,
    max_bytes: int | None = None,
    in_place: bool = False,
    history: bool = True,
    tolerance: float | str | None = None,
    min_coverage: float = 1.0,
    tolerances: Mapping[str, float | str] | None = None,
    name_map: NameMap | None = None,
    kl: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
) -> Verification:
    """Run a training command twice, or once against a recording, and compare the tensors.

    The arguments that are not listed here are those of `record`, and hold for each run.

    Args:
        against: A recording to take as the first run. It gives the defaults of `steps`, `full`,
            `tensors` and `backend`, and is only read. Of several, the first gives these and the
            tensors, and the spread of all their loss curves is allowed.
        tolerance: As for `compare`, but "exact" by default unless there is a recording.
        min_coverage: The share of all dumped tensors that both runs must have, or the share of
            the recording's that the run must have.
        tolerances: As for `compare`.
        name_map, kl, jobs, scheduler: As for `compare`.

    Raises:
        PorterError: An argument is wrong, a run fails, passes a limit or dumps nothing, or the runs
            start from different checkpoints. A mismatch is not an error: see `verdict`.
    """
    references = (
        [] if against is None else list(map(open_reference, named_paths(against, "recording")))
    )
    reference = next(iter(references), None)
    others = [from_manifests(it.folder, it.manifests) for it in references[1:]]
    if reference:
        recorded = reference.manifests[0]
        steps = default_steps(reference) if steps is None else steps
        full = recorded.full if full is None else full
        tensors = recorded.filter if tensors is None else tensors
        backend = backend or (recorded.backend if has_vendor_dumps(recorded) else None)
    elif tolerance is None:
        tolerance = "exact"
    job = Job(
        command,
        steps=steps,
        full=full,
        portable=portable,
        tensors=tensors,
        backend=backend,
        timeout=timeout,
        max_bytes=max_bytes,
        in_place=in_place,
        history=history,
        cwd=cwd,
        env=env,
    )
    if reference:
        check_answerable(job, reference)
    criteria = Criteria(
        tolerance,
        min_coverage,
        symmetric=reference is None,
        tolerances=tolerances,
        name_map=name_map,
        kl=kl,
        jobs=jobs,
        scheduler=scheduler,
    )
    with temporary_dump_folder("verify") as folder, scratch_folder() as scratch:
        prepare = partial(_prepare, job, folder, scratch)
        if reference:
            comparison = advised(_once(prepare, reference, criteria, others))
        else:
            comparison = _twice(prepare, criteria)
    is_needed = not comparison or comparison.replay_command
    if not is_needed:
        shutil.rmtree(folder, ignore_errors=True)
    return Verification(**vars(comparison), kept=folder if is_needed else None)


def _twice(prepare: Callable[[str, str], Recorder], criteria: Criteria) -> Comparison:
    recorder = prepare("reference", "Run 1 of 2")
    reference = recorder.record("the first run")
    _check_comparable(recorder, reference)
    recorder = prepare("candidate", "Run 2 of 2")
    candidate = recorder.record("the second run")
    check_same_start(reference, candidate)
    comparison = _compare(recorder, reference, candidate, criteria)
    if missed := reference.missed(recorder.job.steps) & candidate.missed(recorder.job.steps):
        warning = f"both runs ended without reaching {name_steps(missed)}; the rest was compared"
        comparison = replace(comparison, warnings=(warning, *comparison.warnings))
    if recorder.job.in_place:
        note = "with --in-place, the second run could read the files that the first one wrote"
        return replace(comparison, notes=(*comparison.notes, note))
    return comparison


def _once(
    prepare: Callable[[str, str], Recorder],
    reference: RecordedRun,
    criteria: Criteria,
    others: Sequence[Dump],
) -> Comparison:
    """A run that matches is free to have loaded the recorded run's initial weights."""
    recorder = prepare("candidate", "Running")
    candidate = recorder.record("this run")
    try:
        comparison = _compare(recorder, reference, candidate, criteria, others)
    except PorterError:
        check_same_start(reference, candidate)  # It may have had no step left to train.
        raise
    if not comparison:
        check_same_start(reference, candidate)
    return comparison


def _prepare(job: Job, parent: Path, scratch: Path, name: str, title: str) -> Recorder:
    folder = parent / name
    folder.mkdir()
    log, output = folder.with_suffix(".log"), folder.with_suffix(".output")
    logger.info("%s, with its output in %s", title, log)
    return Recorder(job, folder, log=log, output=output, scratch=scratch)


def _compare(
    recorder: Recorder,
    reference: RecordedRun,
    candidate: RecordedRun,
    criteria: Criteria,
    others: Sequence[Dump] = (),
) -> Comparison:
    _check_comparable(recorder, candidate)
    check_ranks(reference, candidate)
    logger.debug("Comparing")
    return judge(reference, candidate, recorder.job, criteria, others)


def _check_comparable(recorder: Recorder, run: RecordedRun) -> None:
    with recorder.explaining():
        check_dumped(run, recorder.job)
    backend = recorder.job.backend
    if backend != "porter" and not all(any(vendor_tensors(it)) for it in run.manifests):
        raise PorterError(
            f"the {backend} back end wrote no tensors that `verify` can read, so there is no "
            "verdict: it dumps only what runs on an NPU. Verify without --backend"
        )
