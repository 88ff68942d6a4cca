"""Decides when a job of several processes is done, and ends it when one of its ranks fails."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from porter.dumps.manifest import read_states
from porter.errors import PorterError
from porter.verify.activity import Activity
from porter.verify.journal import Journal, ProcessLog

START_SECONDS = 120
"""How long a rank may take to reach its first step, once no other is running."""
LINGER_SECONDS = 2
"""How long a job may live on when no further rank is to be expected."""
IDLE_SECONDS = 10
"""A process that might still train is given up when the whole job has been idle for this long."""
STALL_SECONDS = 30
"""A job that is idle for this long after a process has gone is taken to be waiting for it."""


class Supervisor:
    def __init__(self, folder: Path, journal: Journal, *, full: bool) -> None:
        self.activity = Activity()
        self._journal = journal
        self._folder = folder
        self._full = full
        self._statuses: dict[str, str] = {}
        """That of each rank's manifest, by the name of its folder."""
        self._waiting_since = time.monotonic()
        """Since when the job has lived on only for ranks that may yet begin."""

    def goes_on(self, living: Sequence[psutil.Process], command_ended: bool) -> bool:
        """Whether the job is still worth waiting for. Raises `PorterError` if it has failed."""
        self.activity.observe(living)
        self._read()  # Second, so that a process that is gone has said all.
        self._check()
        if command_ended and "failed" in self._statuses.values():
            return False
        if "running" in self._statuses.values():
            self._waiting_since = time.monotonic()
            return True
        if any(it.is_held for it in self._alive()):
            return self._expects_worker()
        if command_ended:
            return self._expects_background_rank()
        self._waiting_since = time.monotonic()
        # An evaluator may be waiting for a checkpoint that will not come.
        return not (self._journal.has_stopped and self._is_stalled())

    def check_end(self) -> None:
        """Raise for a failure that the command has not passed on in its exit status."""
        for process in self._processes():
            if process.failure and self._is_rank(process):
                raise PorterError(self._fate(process))
        if any(it.is_held for it in self._processes()):
            self._check_workers()

    def stop_explains_failure(self) -> bool:
        """Whether all ranks were whole, and one of them stopped, before anything failed."""
        are_whole = set(self._statuses.values()) == {"finished"}
        is_in_order = all(it.failed_after_stop for it in self._processes() if it.failure)
        return self._journal.has_stopped and are_whole and is_in_order

    def left_out(self) -> Iterator[str]:
        """Warnings of the processes that were expected to train, and have no recording."""
        for process in self._processes():
            if not process.folders and self._is_rank(process):
                yield f"{process.label} took no training step, so it is not recorded"
        for process in self._alive():
            if process.worker and process.seen and not process.folders:
                yield f"{process.label} had not trained when the job was ended, and is not recorded"

    def _expects_worker(self) -> bool:
        """The owner of the workers that are held waits for them in vain, but others may train."""
        waited = time.monotonic() - self._waiting_since
        may_train = any(it.worker and not it.stopped for it in self._alive())
        patience = IDLE_SECONDS if may_train else LINGER_SECONDS
        return min(self.activity.idle_seconds, waited) < patience and waited < START_SECONDS

    def _expects_background_rank(self) -> bool:
        waited = time.monotonic() - self._waiting_since
        may_train = any(not it.stopped for it in self._alive())
        is_preparing = may_train and self.activity.idle_seconds < IDLE_SECONDS
        if not self._statuses:
            return waited < START_SECONDS or is_preparing
        return waited < (START_SECONDS if is_preparing else LINGER_SECONDS)

    def _check(self) -> None:
        for process in self._processes():
            if process.error:
                where = f" in {process.label}" if len(self._journal.processes) > 1 else ""
                raise PorterError(f"the runtime ended the run{where}: {process.error}")
        waiting = [it for it in self._alive() if self._is_rank(it) and not it.stopped]
        for process in self._processes():
            has_failed = process.failure or self._was_killed(process)
            if has_failed and waiting and waiting != [process] and self._is_rank(process):
                raise PorterError(f"{self._fate(process)}. The other ranks were ended.")
            # The delay lets a command that fails with it say so itself.
            is_long_gone = self.activity.seconds_gone(process.pid) > LINGER_SECONDS
            if is_long_gone and self._is_unfinished(process):
                raise PorterError(f"{self._fate(process)}. The rest of the job was ended.")
            if self._is_stalled() and self._may_be_awaited(process, waiting):
                raise PorterError(
                    f"{self._fate(process)}. The rest of the job has done nothing for "
                    f"{STALL_SECONDS} s, and was ended."
                )

    def _check_workers(self) -> None:
        """The owner of a worker that is held never learns how the others have fared."""
        for process in self._processes():
            if process.worker and (process.failure or self._lost_model(process)):
                raise PorterError(self._fate(process))
        for process in self._alive():
            if process.task_failure:
                raise PorterError(f"a task of {process.worker} failed: {process.task_failure}")

    def _may_be_awaited(self, process: ProcessLog, waiting: Sequence[ProcessLog]) -> bool:
        if process.failure:
            return bool(process.worker or process.frameworks)
        if process.worker and self._lost_model(process):
            return True
        if not (process.ended or self.activity.seconds_gone(process.pid)):
            return False
        has_peer = any(it.first_event < process.last_event for it in waiting)
        # At the end of a full run, one rank may go on alone, and wait for its device.
        return self._is_rank(process) and has_peer and not (self._full and process.folders)

    def _fate(self, process: ProcessLog) -> str:
        if process.failure:
            return f"{process.label} failed: {process.failure}"
        return f"{process.label} {'was killed' if self._was_killed(process) else 'has ended'}"

    def _was_killed(self, process: ProcessLog) -> bool:
        is_gone = self.activity.seconds_gone(process.pid) > 0
        return is_gone and not (process.ended or process.stopped)

    def _lost_model(self, process: ProcessLog) -> bool:
        """Whether it had built something to train, and was killed against its owner's will."""
        return bool(process.seen) and self._was_killed(process) and not process.dismissed

    def _is_unfinished(self, process: ProcessLog) -> bool:
        return any(self._statuses.get(name) in ("running", "failed") for name in process.folders)

    def _is_stalled(self) -> bool:
        return self.activity.idle_seconds > STALL_SECONDS

    def _is_rank(self, process: ProcessLog) -> bool:
        if process.folders:  # The worker of a pool outlives the recordings of its tasks.
            return not process.worker or process.stopped or self._is_unfinished(process)
        if process.worker or not process.rank:
            return False
        # The helpers of a rank inherit its number, so only the first to announce one has it.
        alike = [it for it in self._processes() if it.rank == process.rank]
        return alike[0] is process and not any(it.folders for it in alike)

    def _read(self) -> None:
        self._journal.update()
        states = read_states(self._folder).items()
        self._statuses = {f"rank_{rank}": status for rank, (status, _) in states}

    def _processes(self) -> list[ProcessLog]:
        return list(self._journal.processes.values())

    def _alive(self) -> list[ProcessLog]:
        return [it for it in self._processes() if it.pid in self.activity.living and not it.ended]
