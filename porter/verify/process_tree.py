"""The processes that one command has started, and a watchdog that ends them if porter is killed.

The watchdog is this file, run as a script, so it imports nothing of porter.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

GRACE_SECONDS = 3
MARK = "PORTER_RUN"
"""The variable that every process of a run inherits. Its value is the run's scratch folder."""


class ProcessTree:
    """A session leader and its descendants, even those that a launcher gave their own sessions."""

    def __init__(self, leader: int | None, scratch: Path) -> None:
        self._leader = leader
        self._mark = str(scratch)
        self._belongs: dict[psutil.Process, bool] = {}

    def living(self) -> list[psutil.Process]:
        """Call this often: one that drops both session and variable is known only by its parent."""
        parents = {
            process: process.info["ppid"]
            for process in psutil.process_iter(["ppid", "status"])
            if process.info["status"] != psutil.STATUS_ZOMBIE
        }
        members = {process.pid for process in parents if self._is_member(process)}
        while more := {child.pid for child in parents if parents[child] in members} - members:
            members |= more
        self._belongs = {process: process.pid in members for process in parents}
        return [process for process in parents if process.pid in members]

    def end(self) -> None:
        try:
            deadline = time.monotonic() + GRACE_SECONDS
            _signal_each(self.living(), psutil.Process.terminate)
            while self.living() and time.monotonic() < deadline:
                time.sleep(0.05)
        finally:
            _signal_each(self.living(), psutil.Process.kill)
            if self._leader and sys.platform != "win32":
                with suppress(OSError):  # This also reaches one that was forked just now.
                    os.killpg(self._leader, signal.SIGKILL)

    def _is_member(self, process: psutil.Process) -> bool:
        if process in self._belongs:
            return self._belongs[process]
        with suppress(psutil.Error, OSError):
            if process.environ().get(MARK) == self._mark:
                return True
        with suppress(OSError):
            return sys.platform != "win32" and os.getsid(process.pid) == self._leader
        return False


def _signal_each(processes: list[psutil.Process], send: Callable[[psutil.Process], None]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            send(process)


@contextmanager
def watchdog(scratch: Path) -> Iterator[Callable[[int], object]]:
    """Gives a function that tells the watchdog the leader, once that has started.

    The watchdog acts when its input closes, which happens however this process ends.
    """
    with subprocess.Popen(
        [sys.executable, __file__, scratch],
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


if __name__ == "__main__":
    _watch(Path(sys.argv[1]))
