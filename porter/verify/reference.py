"""A stored recording as the reference of a verification."""

from dataclasses import replace

from porter.compare.reports.wording import name_steps
from porter.compare.results import Comparison
from porter.dumps.layouts import is_portable, read_recording
from porter.dumps.manifest import FILE_NAME, read_manifest
from porter.dumps.names import RANK_FOLDER, parse_folders
from porter.dumps.paths import StrPath, named_path
from porter.errors import PorterError
from porter.verify.job import Job, as_ranges
from porter.verify.recorded_run import RecordedRun, check_whole, has_vendor_dumps

DRAWN = ("data_order", "initial_weights", "dropout_mask")


def open_reference(path: StrPath) -> RecordedRun:
    """A whole recording, or the folder of one of its ranks."""
    folder = named_path(path, "recording")
    try:
        manifests = read_recording(folder)
    except OSError as error:
        raise PorterError(f"cannot read the recording {folder}: {error.strerror}") from error
    if not manifests:
        raise PorterError(
            f"{folder} is not a recording: make one with `porter record`, or judge other dumps "
            "with `porter compare`"
        )
    if RANK_FOLDER.fullmatch(name := folder.resolve().name):
        manifests = [read_manifest(folder / FILE_NAME, parse_folders([name]).rank)]
    if not all(it.steps and (it.tensors or has_vendor_dumps(it)) for it in manifests):
        raise PorterError(f"the recording {folder} is incomplete: a rank has no tensors")
    check_whole(manifests)
    return RecordedRun("the recording", folder, manifests)


def default_steps(reference: RecordedRun) -> set[int]:
    """Those that it holds, and those that it never reached: a new run must not reach them."""
    unreached = (
        step for it in reference.manifests for step in it.requested_steps if step >= it.steps_run
    )
    return {*reference.steps, *unreached}


def check_answerable(job: Job, reference: RecordedRun) -> None:
    """The recording holds all that the job asks for."""
    if job.portable != is_portable(reference.folder, reference.manifests):
        raise PorterError(
            f"{reference.folder} was recorded without --portable, so a portable run cannot match "
            "it: record it again with --portable, or verify without"
            if job.portable
            else f"{reference.folder} was recorded with --portable, so a plain run cannot match "
            "it: verify with --portable too"
        )
    if job.full and not reference.manifests[0].full:
        raise PorterError(f"{reference.folder} has no final weights: record it with --full")
    lacking = set(job.steps) - default_steps(reference)
    if lacking or reference.steps.isdisjoint(job.steps):
        raise PorterError(
            f"{reference.folder} lacks {name_steps(lacking or job.steps)}. It has "
            f"{as_ranges(reference.steps)}: record it again with --steps {as_ranges(job.steps)}, "
            "or verify only those"
        )


def advised(comparison: Comparison) -> Comparison:
    """Point to `--portable` if what differs first is what it takes out."""
    first = comparison.first_divergence
    if first and first.kind in DRAWN and not comparison.portable:
        advice = "seeds do not align two devices or versions: record and verify with --portable"
        return replace(comparison, notes=(*comparison.notes, advice))
    return comparison
