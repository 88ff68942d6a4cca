"""The processes that one command has started, and a watchdog that ends them if porter is killed.

The watchdog is this file, run as a script, so it imports only the standard library.
"""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

GRACE_SECONDS = 3
MARK = "PORTER_RUN"
"""The variable that every process of a run inherits. Its value is the run's scratch folder."""


class _Process(NamedTuple):
    pid: int
    parent: int
    session: int
    born: int
    """Tells it from a later process with the same number."""


class ProcessTree:
    """A session leader and its descendants, even those that a launcher gave their own sessions.

    Without /proc, only the leader's process group is known.
    """

    def __init__(self, leader: int | None, scratch: Path) -> None:
        self._leader = leader
        self._mark = os.fsencode(f"{MARK}={scratch}")
        self._belongs: dict[tuple[int, int], bool] = {}

    def living(self) -> set[int]:
        """Call this often: one that drops both session and variable is known only by its parent."""
        table = list(_processes())
        members = {process.pid for process in table if self._is_member(process)}
        while more := {process.pid for process in table if process.parent in members} - members:
            members |= more
        self._belongs = {(process.pid, process.born): process.pid in members for process in table}
        return members

    def end(self) -> None:
        if sys.platform == "win32":
            with suppress(OSError):
                if self._leader:
                    os.kill(self._leader, signal.SIGTERM)
            return
        try:
            deadline = time.monotonic() + GRACE_SECONDS
            alive = self._signal(signal.SIGTERM)
            while alive and time.monotonic() < deadline:
                time.sleep(0.05)
                alive = self._signal(0)
        finally:
            self._signal(signal.SIGKILL)

    def _is_member(self, process: _Process) -> bool:
        if (known := self._belongs.get((process.pid, process.born))) is not None:
            return known
        with suppress(OSError):
            if self._mark in Path(f"/proc/{process.pid}/environ").read_bytes().split(b"\0"):
                return True
        return process.session == self._leader

    def _signal(self, number: int) -> bool:
        """Tells whether any process was there to receive it."""
        members, reached = self.living(), False
        with suppress(ProcessLookupError, PermissionError):
            if self._leader:
                os.killpg(self._leader, number)
                reached = not os.path.isdir("/proc/self")  # With /proc, zombies do not count.
        for pid in members:
            with suppress(ProcessLookupError, PermissionError):
                if os.getpgid(pid) != self._leader:
                    os.kill(pid, number)
        return reached or bool(members)


@contextmanager
def watchdog(scratch: Path) -> Iterator[Callable[[int], object]]:
    """Gives a function that tells the watchdog the leader, once that has started.

    The watchdog acts when its input closes, which happens however this process ends.
    """
    with subprocess.Popen(
        [sys.executable, "-I", "-S", __file__, scratch],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        assert process.stdin
        pipe = process.stdin.fileno()
        try:
            yield lambda leader: os.write(pipe, b"%d" % leader)
        finally:
            process.kill()


def _watch(scratch: Path) -> None:
    leader = sys.stdin.read()
    ProcessTree(int(leader) if leader else None, scratch).end()
    shutil.rmtree(scratch, ignore_errors=True)


def _processes() -> Iterator[_Process]:
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError, IndexError):
            fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            if fields[0] != b"Z":
                yield _Process(int(folder.name), int(fields[1]), int(fields[3]), int(fields[19]))


if __name__ == "__main__":
    _watch(Path(sys.argv[1]))
