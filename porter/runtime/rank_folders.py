"""The `rank_N` folders of a recording, each with the `manifest.json` of the process that owns it.

Several processes of one job may want one number, as the workers of a pool do. Each takes the next
free one, and `renumber` later puts them in an order that is the same in every run.
"""

from __future__ import annotations

import itertools
import json
import os
import shutil
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterator, Mapping, NamedTuple

from . import process

VERSION = 2
MANIFEST = "manifest.json"
MAX_WORKERS = 256
WAIT_SECONDS = 60
"""For how long a rank that is done waits for the others."""
UNSEEN_SECONDS = 10


class Owner(NamedTuple):
    job: str
    pid: int
    rank: int
    """The number that it wants."""
    order: list[int]
    """Sorts those that want the same number."""
    label: str
    """Tells it from those others, and is the same in every run."""
    size: int
    """The number of ranks that its job is known to have."""


class RankFolder:
    def __init__(self, directory: Path, owner: Owner, fields: Mapping[str, Any]) -> None:
        """Claim a folder. It appears together with its manifest, so no two processes get one."""
        self._owner = owner
        draft = directory / f".rank.{owner.job}.{owner.pid}"
        draft.mkdir(parents=True)
        try:
            for self.rank in itertools.count(owner.rank):
                self.path = directory / f"rank_{self.rank}"
                _write(draft, self._manifest(fields))
                if _move(draft, self.path):
                    break
                self._check_may_go_on()
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def save(self, fields: Mapping[str, Any]) -> None:
        _write(self.path, self._manifest(fields))

    def _manifest(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {"version": VERSION, "rank": self.rank, **fields, "process": self._owner._asdict()}

    def _check_may_go_on(self) -> None:
        if _read(self.path).get("process", {}).get("job") != self._owner.job:
            process.fail(
                f"{self.path} already holds a recording or other files, and is never overwritten: "
                "set PORTER_DUMP_DIR to a new folder, or give each process its own RANK_ID"
            )
        if self.rank - self._owner.rank >= MAX_WORKERS:
            process.fail(
                f"more than {MAX_WORKERS} processes or tasks have trained, and the run has not "
                "reached its last step to dump: choose earlier steps, as with --steps 0"
            )


def wait_for_others(directory: Path, replicas: int) -> None:
    """Wait until no rank is running. One that leaves early would break the others' collectives.

    `replicas` is 0 unless the ranks are known to train together. A process above this one is then
    probably waiting for it.
    """
    deadline = time.monotonic() + WAIT_SECONDS
    ignored = () if replicas else process.ancestors()
    while time.monotonic() < deadline:
        found = [fields for _, fields in manifests(directory)]
        running = (it for it in found if it.get("status") == "running")
        if all(it.get("process", {}).get("pid") in ignored for it in running):
            if len(found) >= replicas:
                return
            # The others may be on machines that do not share the folder.
            deadline = min(deadline, time.monotonic() + UNSEEN_SECONDS)
        time.sleep(0.1)


def is_recorded_above(directory: Path) -> bool:
    """Whether a process above this one has a rank that is running."""
    running = (fields for _, fields in manifests(directory) if fields.get("status") == "running")
    return not process.ancestors().isdisjoint(it.get("process", {}).get("pid") for it in running)


def renumber(directory: str | os.PathLike[str], job: str) -> None:
    """Sort the ranks of a job that has ended. The first to want a number comes before a second."""
    found = [it for it in manifests(Path(directory)) if it[1].get("process", {}).get("job") == job]
    if any(fields["status"] == "running" for _, fields in found):
        return
    turns: Counter[int] = Counter()
    places = {}
    for folder, fields in sorted(found, key=lambda item: item[1]["process"]["order"]):
        wanted = fields["process"]["rank"]
        turns[wanted] += 1
        places[folder] = turns[wanted], wanted
    numbers = sorted(fields["rank"] for _, fields in found)
    ordered = zip(numbers, sorted(found, key=lambda item: places[item[0]]))
    moved = [(n, folder, fields) for n, (folder, fields) in ordered if n != fields["rank"]]
    for number, folder, fields in moved:
        _write(folder, {**fields, "rank": number})
        folder.rename(folder.with_name(f".rank_{number}"))
    for number, folder, _ in moved:
        folder.with_name(f".rank_{number}").rename(folder.with_name(f"rank_{number}"))


def _move(draft: Path, target: Path) -> bool:
    """False if the target holds anything."""
    try:
        draft.rename(target)
    except OSError:
        if os.path.lexists(target):
            return False
        raise
    return True


def manifests(directory: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    return ((folder, _read(folder)) for folder in directory.glob("rank_*"))


def _read(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / MANIFEST).read_bytes()))
    return {}


def _write(folder: Path, fields: Mapping[str, Any]) -> None:
    draft = folder / f".manifest.{os.getpid()}"
    try:
        draft.write_bytes(json.dumps(fields, indent=1).encode() + b"\n")
        draft.replace(folder / MANIFEST)
    finally:
        with suppress(FileNotFoundError):
            draft.unlink()
