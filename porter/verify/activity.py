"""What the processes of a job do, as seen from outside: which live, and whether any is at work."""

import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

IDLE_LOAD = 0.05
"""The share of one CPU below which a job counts as idle."""


class Activity:
    def __init__(self) -> None:
        self.living: set[int] = set()
        self.pythons: dict[int, str] = {}
        """The command of each Python process that was seen, but for forks."""
        self._cpu_seconds: dict[int, float] = {}
        self._last_seen: dict[int, float] = {}
        self._idle_since = self._now = time.monotonic()
        self._used_while_idle = 0.0

    @property
    def idle_seconds(self) -> float:
        return self._now - self._idle_since

    def seconds_gone(self, pid: int) -> float:
        """0 for a process that lives, and for one that was never seen, as on another machine."""
        return self._now - self._last_seen.get(pid, self._now)

    def observe(self, living: Sequence[psutil.Process]) -> None:
        self._now = time.monotonic()
        self.living = {process.pid for process in living}
        self._last_seen |= dict.fromkeys(self.living, self._now)
        for process in living:
            with suppress(psutil.Error), process.oneshot():
                self._count_work(process)
                self._note_python(process)
        if self._used_while_idle > IDLE_LOAD * (1 + self.idle_seconds):
            self._idle_since, self._used_while_idle = self._now, 0.0

    def _count_work(self, process: psutil.Process) -> None:
        seconds = sum(process.cpu_times()[:2])
        self._used_while_idle += seconds - self._cpu_seconds.get(process.pid, 0)
        self._cpu_seconds[process.pid] = seconds

    def _note_python(self, process: psutil.Process) -> None:
        words = process.cmdline()
        is_python = words and Path(words[0]).name.startswith("python")
        if is_python and shlex.join(words) != self.pythons.get(process.ppid()):
            self.pythons.setdefault(process.pid, shlex.join(words))
