"""`porter replay` as a library call."""

import logging
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from porter.dumps.paths import StrPath
from porter.errors import PorterError
from porter.replay import reproducers
from porter.replay.faults import find_faults
from porter.replay.job import REPRODUCERS, ReplayJob
from porter.replay.plan import Plan, plan_replay, unrecorded_optimizers
from porter.replay.results import (
    CallCount,
    Fault,
    Kind,
    Layer,
    MissedStep,
    Replay,
    ReplayedTensor,
    Sighting,
)
from porter.replay.step_results import StepResult, read_results
from porter.verify.recorded_run import RecordedRun
from porter.verify.recorder import Recorder
from porter.verify.work_folders import scratch_folder, temporary_dump_folder

__all__ = [
    "CallCount",
    "Fault",
    "Layer",
    "MissedStep",
    "Replay",
    "ReplayedTensor",
    "Sighting",
    "replay",
]

logger = logging.getLogger(__name__)


def replay(
    recording: StrPath,
    command: Sequence[StrPath],
    *,
    steps: Iterable[int] | None = None,
    precision: str | None = None,
    reproducer: StrPath | None = None,
    device: str = "cpu",
    timeout: float | None = None,
    in_place: bool = False,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
) -> Replay:
    """Compute each op of a recording again from its recorded inputs, and list the wrong ones.

    The arguments that are not listed here are those of `record`.

    Args:
        recording: The folder that `record` wrote on the device under test. It is only read.
        command: The training command, of the original or the ported script.
        steps: The recorded steps to replay. By default all of them.
        precision: What the device computed in: "float32", "float16", "bfloat16" or "tf32" for
            matmuls and convolutions, or a list such as "MatMul=float16,Softmax=float16". By
            default it is inferred from the recording.
        reproducer: A new or empty folder that gets, for each fault, the op's inputs, both results
            and a script. Like `recording`, it is never taken relative to `cwd`.
        device: "cpu" hides GPUs and NPUs from the command, and "any" leaves them.

    Raises:
        PorterError: An argument is wrong, the recording cannot be replayed, or the run fails or
            does not train. A fault is not an error, and nor is a part that could not be checked:
            see `verdict`.
    """
    plan = plan_replay(recording, steps)
    target = None if reproducer is None else reproducers.check_free(reproducer)
    job = ReplayJob(
        command,
        plan,
        precision=precision,
        reproducing=target is not None,
        device=device,
        timeout=timeout,
        in_place=in_place,
        cwd=cwd,
        env=env,
    )
    with temporary_dump_folder("replay") as work, scratch_folder() as scratch:
        folder, log = work.resolve() / "run", work / "training.log"
        folder.mkdir()
        logger.info("Replaying, with the output in %s", log)
        run = _run(Recorder(job, folder, log=log, output=work / "output", scratch=scratch), plan)
        results = read_results(folder, plan)
        tensors = [tensor for result in results for tensor in result.tensors]
        if target:
            tensors = reproducers.deliver(tensors, folder / REPRODUCERS, target)
    missed = list(_missed(plan, results, run))
    if not missed:
        shutil.rmtree(work, ignore_errors=True)
    replayed = [result for result in results if not result.unavailable]
    notes = [*(note for result in results for note in result.notes), *unrecorded_optimizers(plan)]
    return Replay(
        recording=plan.folder,
        steps=tuple(sorted({result.step for result in replayed})),
        ranks=tuple(sorted({it.rank for it in replayed} | {it.rank for it in tensors})),
        faults=find_faults(tensors),
        tensors=tuple(tensors),
        coverage=_coverage(replayed),
        precision={op: kind for result in replayed for op, kind in result.precision.items()},
        given_precision=precision,
        missed=tuple(sorted((*plan.missed, *missed), key=lambda it: (it.step, it.rank))),
        warnings=tuple(run.warnings),
        notes=tuple(dict.fromkeys(notes)),
        kept=work if missed else None,
    )


def _run(recorder: Recorder, plan: Plan) -> RecordedRun:
    """A run that fails is an error, unless it has found a fault by then."""
    try:
        return recorder.record("the run")
    except PorterError as error:
        with suppress(PorterError):
            results = read_results(recorder.folder, plan)
            if find_faults([tensor for result in results for tensor in result.tensors]):
                return RecordedRun("the run", recorder.folder, (), str(error).split("\n")[:1])
        raise


def _missed(plan: Plan, results: Sequence[StepResult], run: RecordedRun) -> Iterator[MissedStep]:
    """The traced steps that the run did not replay."""
    absent = "the run failed before it"
    if run.manifests:
        count = max(manifest.steps_run for manifest in run.manifests)
        absent = (
            f"the command took {count:,} training step{'' if count == 1 else 's'}, and none of "
            "them had the layers and ops of the recorded one. Give the command that was recorded"
        )
    reasons = dict.fromkeys(plan.traced, absent) | {
        (result.step, result.rank): result.unavailable
        for result in results
        if (result.step, result.rank) in plan.traced
    }
    for (step, rank), reason in reasons.items():
        if reason:
            yield MissedStep(step=step, rank=rank, reason=reason)


def _coverage(results: Sequence[StepResult]) -> dict[Kind, CallCount]:
    sums: dict[Kind, CallCount] = {}
    for kind, count in (item for result in results for item in result.coverage.items()):
        old = sums.get(kind, CallCount(checked=0, total=0))
        sums[kind] = CallCount(checked=old.checked + count.checked, total=old.total + count.total)
    return sums
