"""Stops a process that has dumped its last step, without breaking the rest of its job."""

from __future__ import annotations

from pathlib import Path

from . import journal, process, rank_folders, workers


def stop(directory: Path, replicas: int, message: str) -> None:
    """Returns only in a worker that has to run on, because its owner needs its result.

    `replicas` is the number of ranks that are known to train together, or else 0.
    """
    if _must_run_on(directory):
        return
    journal.write("stopped")
    rank_folders.wait_for_others(directory, replicas)
    if workers.is_worker() and journal.is_read():
        process.suspend(message)
    process.halt(0, message)


def _must_run_on(directory: Path) -> bool:
    if workers.running_task() and not journal.is_read():
        return True  # A pool aborts if a worker exits, and nothing would end one that waits.
    return workers.is_worker() and rank_folders.is_recorded_above(directory)
