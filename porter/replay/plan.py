"""Chooses the steps of a recording to replay, and refuses a recording that has none."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from porter.compare.reports.wording import location, name_steps
from porter.dumps.layouts import is_portable, read_recording
from porter.dumps.manifest import VERSION, Manifest
from porter.dumps.model import Source
from porter.dumps.names import RANK_FOLDER, STEP_FOLDER
from porter.dumps.paths import StrPath, named_path
from porter.dumps.traces import TRACE_FILE, TraceState, check_trace, trace_state
from porter.errors import PorterError
from porter.replay.results import MissedStep
from porter.verify.job import as_ranges, checked_steps
from porter.verify.recorded_run import check_whole


class Plan(NamedTuple):
    folder: Path
    manifests: Mapping[int, Manifest]
    """By rank."""
    traced: Sequence[tuple[int, int]]
    """The step and rank of each trace to replay, in order."""
    missed: Sequence[MissedStep]
    """What was asked for and has no trace."""
    portable: bool


def plan_replay(recording: StrPath, steps: Iterable[int] | None) -> Plan:
    """By default, every step that the recording holds is asked for."""
    folder = named_path(recording, "recording")
    manifests = {manifest.rank: manifest for manifest in _read(folder)}
    held = {step for manifest in manifests.values() for step in manifest.steps}
    wanted = held if steps is None else set(checked_steps(steps))
    if not held:
        raise PorterError(f"the recording {folder} holds no step: record it again")
    if lacking := wanted - held:
        raise PorterError(
            f"{folder} lacks {name_steps(lacking)}. It has {as_ranges(held)}: replay only those, "
            f"or record it again with --steps {as_ranges(wanted)}"
        )
    states = {
        (step, rank): trace_state(manifests[rank], step)
        for step in sorted(wanted)
        for rank in sorted(manifests)
        if step in manifests[rank].steps
    }
    traced = [place for place, state in states.items() if state == TraceState()]
    for (step, rank), state in states.items():
        if state is None and traced:
            path = manifests[rank].folder / f"step_{step}" / TRACE_FILE
            states[step, rank] = TraceState(f"{path} is missing")
    missed = [
        MissedStep(step=step, rank=rank, reason=reason)
        for (step, rank), state in states.items()
        if (reason := _obstacle(manifests[rank], state, manifests))
    ]
    if not traced:
        why = missed[0].reason if missed else "no rank has a whole trace"
        raise PorterError(f"{folder} cannot be replayed: {why}")
    for step, rank in traced:
        check_trace(manifests[rank], step)
    check_whole(list(manifests.values()))
    return Plan(folder, manifests, traced, missed, is_portable(folder, list(manifests.values())))


def unrecorded_optimizers(plan: Plan) -> Iterator[str]:
    """A note for each optimizer that has no recorded step, as a GAN's generator may have none."""

    def note(source: Source | None, why: str) -> str:
        optimizer = f"the optimizer at {location(source)}" if source else "one optimizer"
        return f"No step of {optimizer} was recorded, so none was checked. {why}."

    for course in (manifest.course for manifest in plan.manifests.values()):
        for source, step in course.undumped_optimizers:
            yield note(source, f"Its first is step {step:,}")
        for source in course.idle_optimizers:
            yield note(source, "It had taken none when the recording ended")


def _read(folder: Path) -> list[Manifest]:
    real = folder.resolve()
    rank = real.parent if STEP_FOLDER.fullmatch(real.name) else real
    try:
        if RANK_FOLDER.fullmatch(rank.name) and read_recording(rank):
            raise PorterError(f"{folder} is a part of a recording: name {rank.parent} instead")
        manifests = read_recording(folder)
    except OSError as error:
        raise PorterError(f"cannot read the recording {folder}: {error.strerror}") from error
    if not manifests:
        raise PorterError(
            f"{folder} is not a recording: make one on the device with `porter record`. Other "
            "dumps do not hold what replay needs, and can be judged with `porter compare`"
        )
    if old := next((it.version for it in manifests if it.version < VERSION), None):
        raise PorterError(
            f"{folder} cannot be replayed: it has format version {old}, which holds neither the "
            "state before a step nor its trace. Record it again with this porter"
        )
    return manifests


def _obstacle(
    manifest: Manifest, state: TraceState | None, manifests: Mapping[int, Manifest]
) -> str | None:
    if state is None:
        return _why_untraced(manifest)
    if state.within is not None and state.within not in manifests:
        return f"its trace is in rank_{state.within}, which the recording lacks"
    return state.unavailable


def _why_untraced(manifest: Manifest) -> str:
    if manifest.filter:
        return (
            f"it holds only the tensors that match {', '.join(manifest.filter)}. Record it again "
            "without --tensors (PORTER_TENSORS)"
        )
    if manifest.backend != "porter":
        return (
            f"it was dumped by the {manifest.backend} back end, which does not trace a step. "
            "Record it again with --backend porter"
        )
    return (
        "it holds no trace of the step, because it was recorded with --no-replay "
        "(PORTER_REPLAYABLE=0) or by an older porter. Record it again with this porter and "
        "without that option"
    )
