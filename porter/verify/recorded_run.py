"""A finished recording, and the checks that it holds what was asked for."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from porter.compare.reports.wording import name_steps
from porter.dumps.loading import open_array
from porter.dumps.manifest import Manifest
from porter.dumps.npy import UnreadableError
from porter.dumps.traces import trace_state
from porter.errors import PorterError
from porter.verify.job import Job


class RecordedRun(NamedTuple):
    name: str
    """What messages call it."""
    folder: Path
    manifests: Sequence[Manifest]
    warnings: Sequence[str] = ()
    failure: str | None = None
    """How the command failed after an overflow."""

    @property
    def ranks(self) -> list[int]:
        return sorted(manifest.rank for manifest in self.manifests)

    @property
    def steps(self) -> set[int]:
        """Those that any rank has dumped."""
        return {step for manifest in self.manifests for step in manifest.steps}

    def missed(self, steps: Iterable[int]) -> set[int]:
        """Those among `steps` that some rank has not dumped."""
        return {step for step in steps for manifest in self.manifests if step not in manifest.steps}


def check_dumped(run: RecordedRun, job: Job) -> None:
    """Every rank has dumped a step, and all that the job asks for."""
    manifests = run.manifests
    for manifest in manifests:
        where = f" on rank {manifest.rank}" if len(manifests) > 1 else ""
        notes = "".join(f"\nNote: {note}" for note in manifest.notes)
        if not (manifest.steps and (manifest.tensors or has_vendor_dumps(manifest))):
            raise PorterError(f"nothing was dumped{where}: {_why_nothing(manifest, job)}{notes}")
        if manifest.portable != job.portable:
            raise PorterError(
                f"the run was {'' if manifest.portable else 'not '}portable{where}, "
                f"{'without' if manifest.portable else 'despite'} --portable: the command changes "
                "PORTER_PORTABLE, or imports another copy of porter_runtime"
            )
        if job.full and not (_has_final_weights(manifest) or job.tensors):
            raise PorterError(
                f"the recording is incomplete{where}: the final weights were not written{notes}"
            )
    check_whole(manifests)


def omissions(run: RecordedRun, job: Job) -> Iterator[str]:
    """Warnings of what the job asks for and a usable recording lacks."""
    yield from run.warnings
    for manifest in run.manifests:
        if job.full and not _has_final_weights(manifest):
            yield "the filter leaves out every final weight: add final_* to it"
        if job.backend != "porter" and not has_vendor_dumps(manifest):
            yield f"the {job.backend} back end wrote no files, so there are only porter's own"


def untraced_steps(manifests: Sequence[Manifest]) -> Iterator[str]:
    """Notes on the steps that the runtime failed to trace, while the device is still at hand."""
    steps: dict[str, set[int]] = {}
    for manifest in manifests:
        for step in sorted(manifest.steps):
            if (state := trace_state(manifest, step)) and state.unavailable:
                steps.setdefault(state.unavailable, set()).add(step)
    return (f"{name_steps(own)} cannot be replayed: {why}" for why, own in steps.items())


def _has_final_weights(manifest: Manifest) -> bool:
    return any(tensor.role == "final_weight" for tensor in manifest.tensors)


def has_vendor_dumps(manifest: Manifest) -> bool:
    return any(path.is_file() for path in manifest.folder.glob(f"{manifest.backend}/**/*"))


def _why_nothing(manifest: Manifest, job: Job) -> str:
    if manifest.steps and job.backend != "porter":
        return f"the {job.backend} back end wrote no files. It dumps only what runs on an NPU."
    if manifest.steps and job.tensors:
        return f"no tensor's name matches {', '.join(job.tensors)}. Names are like grad_dense_bias."
    if 0 < manifest.steps_run <= job.steps[0]:
        return (
            f"training ended after step {manifest.steps_run - 1}, before "
            f"{name_steps(job.steps)}. Choose earlier ones with --steps."
        )
    if manifest.steps_run:
        return f"porter could not reach {name_steps(job.steps)}. Choose others with --steps."
    return "no training step was seen."


def check_whole(manifests: Sequence[Manifest]) -> None:
    """Every file that the manifests list is there, at its full length."""
    try:
        for tensor in (it for manifest in manifests for it in manifest.tensors):
            open_array(tensor)
    except UnreadableError as error:
        raise PorterError(f"the recording is incomplete: {error}") from error


def check_ranks(reference: RecordedRun, candidate: RecordedRun) -> None:
    if reference.ranks != candidate.ranks:
        raise PorterError(
            f"a recording is incomplete: {_ranks(reference)}, but {_ranks(candidate)}"
        )


def check_same_start(first: RecordedRun, second: RecordedRun) -> None:
    """`second` has not resumed from a checkpoint that `first` did not start from."""
    starts = {manifest.rank: manifest.resumed for manifest in first.manifests}
    for manifest in second.manifests:
        resumed, start = manifest.resumed, starts.get(manifest.rank)
        if resumed and manifest.rank in starts and (not start or start.step != resumed.step):
            at_step = "" if resumed.step is None else f" at step {resumed.step}"
            raise PorterError(
                f"{second.name} resumed from a checkpoint that {first.name} did not start from: it "
                f"loaded {resumed.path}{at_step}. Put {{run}} in the command where it names its "
                "output folder, as in `--model-dir {run}`, so that each run gets an empty one."
            )


def _ranks(run: RecordedRun) -> str:
    numbers = ", ".join(map(str, run.ranks))
    return f"{run.name} has rank{'s' if len(run.ranks) > 1 else ''} {numbers}"
