"""Decides when a job of several processes is done, and ends it when one of its ranks fails."""

import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from porter.dumps.manifest import read_states
from porter.errors import PorterError
from porter.verify.journal import Journal, ProcessLog

START_SECONDS = 120
"""How long a rank may take to reach its first step, once no other is running."""
LINGER_SECONDS = 2
"""How long a job may live on when no further rank is to be expected."""
IDLE_SECONDS = 10
"""A process that might still train is given up when the whole job has been idle for this long."""
STALL_SECONDS = 30
"""A job that is idle for this long after a process has gone is taken to be waiting for it."""
IDLE_LOAD = 0.05


class Supervisor:
    def __init__(self, folder: Path, journal: Journal, *, full: bool) -> None:
        self.journal = journal
        self.pythons: dict[int, str] = {}
        """The command of each Python process that was seen, but for forks."""
        self._folder = folder
        self._full = full
        self._cpu_seconds: dict[int, float] = {}
        self._living: set[int] = set()
        self._statuses: dict[str, str] = {}
        self._last_running = self._idle_since = time.monotonic()
        self._used_while_idle = 0.0

    def goes_on(self, living: Sequence[psutil.Process], command_ended: bool) -> bool:
        """Whether the job is still worth waiting for. Raises `PorterError` if it has failed."""
        self._observe(living)
        self._read()  # Second, so that a process that is gone has said all.
        now, statuses = time.monotonic(), self._statuses.values()
        self._check(idle=now - self._idle_since)
        is_held = any(it.worker and it.stopped for it in self._alive())
        if "running" in statuses:
            self._last_running = now
            return not (command_ended and "failed" in statuses)
        waited, idle = now - self._last_running, now - self._idle_since
        if not (command_ended or is_held):
            self._last_running = now
            # An evaluator may be waiting for a checkpoint that will not come.
            return not (self.journal.has_stopped and idle > STALL_SECONDS)
        if is_held:  # The process that has started the workers waits for them, in vain.
            may_train = any(it.worker and not it.stopped for it in self._alive())
            patience = IDLE_SECONDS if may_train else LINGER_SECONDS
            return min(idle, waited) < patience and waited < START_SECONDS
        may_train = any(not it.stopped for it in self._alive())
        is_preparing = may_train and idle < IDLE_SECONDS
        if not statuses:
            return waited < START_SECONDS or is_preparing
        patience = START_SECONDS if is_preparing else LINGER_SECONDS
        return waited < patience and "failed" not in statuses

    def check_end(self) -> None:
        """Raise for a failure that the command has not passed on in its exit status."""
        processes = self.journal.processes.values()
        is_owner_held = any(it.worker and it.stopped for it in processes)
        for process in processes:
            is_lost = process.worker and is_owner_held
            if process.failure and (is_lost or self._is_rank(process)):
                raise PorterError(f"{process.label} failed: {process.failure}")

    def stop_explains_failure(self) -> bool:
        """Whether all ranks were whole, and one of them stopped, before anything failed."""
        statuses = set(self._statuses.values())
        failed = (it for it in self.journal.processes.values() if it.failure)
        is_in_order = all(it.failed_after_stop for it in failed)
        return self.journal.has_stopped and statuses == {"finished"} and is_in_order

    def _check_errors(self) -> None:
        for process in self.journal.processes.values():
            if process.error:
                where = f" in {process.label}" if len(self.journal.processes) > 1 else ""
                raise PorterError(f"the runtime ended the run{where}: {process.error}")

    def _check(self, idle: float) -> None:
        self._check_errors()
        waiting = [it for it in self._alive() if self._is_rank(it) and not it.stopped]
        for process in self.journal.processes.values():
            is_gone = process.pid in self._cpu_seconds and process.pid not in self._living
            if not (process.failure or process.ended or is_gone):
                continue
            fate = f"failed: {process.failure}" if process.failure else "has ended"
            is_killed = is_gone and not (process.ended or process.stopped)
            if waiting and self._is_rank(process) and (process.failure or is_killed):
                fate = fate if process.failure else "was killed"
                raise PorterError(f"{process.label} {fate}. The other ranks were ended.")
            if idle > STALL_SECONDS and self._may_be_awaited(process, waiting):
                raise PorterError(
                    f"{process.label} {fate}. The rest of the job has done nothing for "
                    f"{STALL_SECONDS} s, and was ended."
                )

    def _may_be_awaited(self, process: ProcessLog, waiting: Sequence[ProcessLog]) -> bool:
        if process.failure:
            return bool(process.worker or process.frameworks)
        has_peer = any(it.first_event < process.last_event for it in waiting)
        # At the end of a full run, one rank may go on alone, and wait for its device.
        return self._is_rank(process) and has_peer and not (self._full and process.folders)

    def _is_rank(self, process: ProcessLog) -> bool:
        """The helpers of a rank inherit its number, so only the first to announce one has it."""
        if process.folders:
            # The worker of a pool outlives the recordings of its tasks.
            is_between = process.worker and self._statuses.get(process.folders[-1]) == "finished"
            return process.stopped or not is_between
        alike = [it for it in self.journal.processes.values() if it.rank == process.rank]
        trains = any(it.folders for it in alike)
        return bool(process.rank) and alike[0] is process and not (trains or process.worker)

    def _read(self) -> None:
        self.journal.update()
        states = read_states(self._folder).items()
        self._statuses = {f"rank_{rank}": status for rank, (status, _) in states}

    def _alive(self) -> list[ProcessLog]:
        known = self.journal.processes
        return [known[pid] for pid in self._living if pid in known and not known[pid].ended]

    def _observe(self, living: Sequence[psutil.Process]) -> None:
        self._living = {process.pid for process in living}
        for process in living:
            with suppress(psutil.Error), process.oneshot():
                seconds = sum(process.cpu_times()[:2])
                self._used_while_idle += seconds - self._cpu_seconds.get(process.pid, 0)
                self._cpu_seconds[process.pid] = seconds
                words = process.cmdline()
                is_python = words and Path(words[0]).name.startswith("python")
                if is_python and shlex.join(words) != self.pythons.get(process.ppid()):
                    self.pythons.setdefault(process.pid, shlex.join(words))
        now = time.monotonic()
        if self._used_while_idle > IDLE_LOAD * (1 + now - self._idle_since):
            self._idle_since, self._used_while_idle = now, 0.0
