"""Reads the journal in which the runtime tells what each process of a job does."""

import os
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class ProcessLog:
    pid: int
    first_event: int
    last_event: int = 0
    """These two give the places of its lines in the journal."""
    command: str = ""
    frameworks: list[str] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)
    """The models and the like that it has built."""
    resumed: str | None = None
    names_targets: bool = False
    worker: str | None = None
    """Its name, if `multiprocessing` started it."""
    rank: str | None = None
    """The rank among several that a launcher gave it, or gave a process above it."""
    folders: list[str] = field(default_factory=list)
    """The names of those that it has recorded into."""
    stopped: bool = False
    ended: bool = False
    dismissed: bool = False
    """Whether the process above it has ended it on purpose."""
    failure: str | None = None
    failed_after_stop: bool = False
    """Whether porter had already stopped a rank, which may be why this process failed."""
    task_failure: str | None = None
    """The first exception that it has handed to the owner of its pool."""
    error: str | None = None
    """The message with which the runtime itself ended it."""

    @property
    def is_held(self) -> bool:
        """Whether it is a worker that has dumped its last step, and waits to be ended."""
        return bool(self.worker) and self.stopped

    @property
    def label(self) -> str:
        rank = self.rank or (self.folders[-1].removeprefix("rank_") if self.folders else None)
        if rank:
            return f"rank {rank}"
        return f"the worker {self.worker}" if self.worker else f"`{self.command}`"


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.processes: dict[int, ProcessLog] = {}
        self.has_stopped = False
        """Whether the runtime has stopped a rank after its last step."""
        self._offset = self._count = 0

    def update(self) -> None:
        """Read the events that have been added."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._offset)
            lines, end, _ = file.read().rpartition(b"\n")
        self._offset += len(lines + end)
        for line in lines.split(b"\n"):
            match [part.decode("unicode_escape", "replace") for part in line.split(b"\t")]:
                case [pid, kind, text] if pid.isdecimal():
                    self._apply(int(pid), kind, os.fsencode(text).decode(errors="replace"))

    def _apply(self, pid: int, kind: str, text: str) -> None:
        self._count += 1
        process = self.processes.setdefault(pid, ProcessLog(pid, self._count))
        process.last_event = self._count
        match kind:
            case "started":
                process.command, process.ended = text, False
            case "framework":
                process.frameworks.append(text)
            case "saw":
                process.seen.append(text)
            case "resumed":
                process.resumed = text
            case "named":
                process.names_targets = True
            case "worker":
                process.worker = text
            case "rank":
                process.rank = text
            case "recording":
                process.folders.append(text)
            case "stopped":
                process.stopped = self.has_stopped = True
            case "ended":
                process.ended = True
            case "dismissed":
                if text.isdecimal() and int(text) in self.processes:
                    self.processes[int(text)].dismissed = True
            case "failed":
                process.failure = process.failure or text
                process.failed_after_stop = self.has_stopped
            case "task failed":
                process.task_failure = process.task_failure or text
            case "error":
                process.error = text
