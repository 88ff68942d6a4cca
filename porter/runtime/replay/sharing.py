"""Shares the recorded ranks out among the processes of a replay."""

from __future__ import annotations

import functools
import json
import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Container, NamedTuple, Sequence

from .. import rank_folders, ranks, workers
from ..settings import Settings
from .storage import STRUCTURE

_BUSY, _DONE = "busy", "done"


class RecordedRank(NamedTuple):
    number: int
    folder: Path
    steps: list[int]
    skipped_steps: list[int]
    was_stopped: bool
    replicated_by: str | None
    pid: int
    wanted: int
    """The number that its launcher gave it. Workers and successive commands all want the same."""
    label: str
    """See `workers.label`."""
    size: int

    def traced(self, steps: Container[int]) -> list[int]:
        """Those of some steps for which it has a trace of its own, even a damaged one."""
        return [it for it in self.steps if it in steps and _has_trace(self.folder / f"step_{it}")]


class Replicas(NamedTuple):
    """Those of a recording."""

    kept_by: str = ""
    total: int = 1
    local: int = 1
    """How many of them each process ran."""


@functools.lru_cache(maxsize=None)
def recorded_ranks(recording: str) -> list[RecordedRank]:
    found = []
    for folder, fields in rank_folders.manifests(Path(recording)):
        if "process" in fields:
            owner = fields["process"]
            course = (fields[key] for key in ("steps", "skipped_steps", "stopped", "replicated_by"))
            of_owner = (owner["pid"], owner["rank"], owner.get("label", ""), owner.get("size", 1))
            found.append(RecordedRank._make((fields["rank"], folder, *course, *of_owner)))
    return sorted(found)


def recorded_replicas(settings: Settings) -> Replicas:
    """There is one, unless this is the replay of a job with several."""
    found = recorded_ranks(settings.replay) if settings.replay else []
    found = [it for it in found if it.replicated_by]
    if not found:
        return Replicas()
    local = sum(it.pid == found[0].pid and it.label == found[0].label for it in found)
    return Replicas(
        found[0].replicated_by or "", max(len({it.wanted for it in found}), found[0].size), local
    )


class Share:
    """The ranks that this process replays."""

    def __init__(self, settings: Settings, claimed: int) -> None:
        """`claimed` is the number of the folder that this process has got."""
        groups: dict[int, list[RecordedRank]] = defaultdict(list)
        for rank in recorded_ranks(settings.replay):
            if rank.traced(settings.steps):
                groups[rank.wanted].append(rank)
        own = ranks.declared()
        taken = [groups[key] for key in sorted(groups)][own.number % own.size :: own.size]
        self.ranks = [rank for group in taken for rank in _own_among(group, claimed)]
        self.later = [rank for group in taken for rank in group if rank not in self.ranks]
        """Those of other processes, which may not begin until this one has ended."""


class Lockstep:
    """Keeps a replica training while another needs more steps, which it cannot take alone."""

    def __init__(self, folder: Path) -> None:
        own = ranks.declared()
        paths = [folder / f"progress_{number}" for number in range(own.size)]
        self._own = paths.pop(own.number % own.size)
        self._others = paths

    def begin(self) -> None:
        """This process is about to replay, which may take any time."""
        self._tell(_BUSY)

    def end(self, step: int, is_done: bool) -> None:
        self._tell(_DONE if is_done else str(step))

    def is_step_needed(self, step: int) -> bool:
        """Whether another replica goes on after this step. Waits until each has decided."""
        start = time.monotonic()
        return any(_goes_on(path, step, start) for path in self._others)

    def _tell(self, state: str) -> None:
        if self._others:
            write_whole(self._own, state)


def write_whole(path: Path, text: str) -> None:
    """Other processes never read a part of it."""
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(text)
    draft.replace(path)


def _goes_on(path: Path, step: int, start: float) -> bool:
    while True:
        state = path.read_text() if path.exists() else ""
        if state == _DONE or (state.isdecimal() and int(state) >= step):
            return state != _DONE
        # One that has said nothing may be on a machine that does not share the folder.
        limit = rank_folders.WAIT_SECONDS if state else rank_folders.UNSEEN_SECONDS
        if state != _BUSY and time.monotonic() - start > limit:
            return False
        time.sleep(0.02)


def _has_trace(step: Path) -> bool:
    path = step / STRUCTURE
    if not path.exists():
        return False
    with suppress(OSError, ValueError, TypeError), open(path, "rb") as file:
        return not {"within", "unavailable"} & set(json.loads(file.read(1 << 16)))
    return True


def _own_among(group: Sequence[RecordedRank], claimed: int) -> Sequence[RecordedRank]:
    """Their models may differ in settings alone, so a rank goes to the process with its label."""
    label = workers.label()
    same = [rank for rank in group if rank.label == label]
    if same:
        return [rank for rank in same if rank.number == claimed] or same
    kind = label.split()[0]
    is_unrecorded = workers.is_worker() and any(it.label.startswith(kind) for it in group)
    return [] if is_unrecorded else group
