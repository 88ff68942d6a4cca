"""Runs independent tasks here, on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

import psutil

from porter.errors import PorterError
from porter.processes import follow_parent

if TYPE_CHECKING:
    from concurrent.futures import Executor

Task = TypeVar("Task")
Result = TypeVar("Result")

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
"""How long a cluster may have no worker at all before the job is given up."""


def run_here(
    work: Callable[[Task], Result], tasks: Sequence[Task], jobs: int
) -> Generator[Result, None, None]:
    """The result of each task, in order."""
    jobs = min(jobs, len(tasks))
    if jobs < 2:
        yield from map(work, tasks)
        return
    from concurrent.futures import BrokenExecutor

    pool = _pool(jobs)
    try:
        yield from pool.map(work, tasks)
    except BrokenExecutor:
        raise PorterError("a worker process died, perhaps out of memory; try --jobs 1") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _pool(jobs: int) -> Executor:
    """Forked processes cost no imports. Elsewhere threads do, as NumPy lets go of the GIL."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

    if sys.platform == "linux" and not multiprocessing.current_process().daemon:
        with suppress(OSError, NotImplementedError):  # Some containers have no semaphores.
            if psutil.Process().num_threads() == 1:  # Another thread might hold a lock.
                fork = multiprocessing.get_context("fork")
                return ProcessPoolExecutor(jobs, fork, follow_parent)
    return ThreadPoolExecutor(jobs)


def run_on_cluster(
    work: Callable[[Task], Result], tasks: Sequence[Task], address: str
) -> Generator[Result, None, None]:
    """The result of each task, in order. Dask gives a lost worker's tasks to the others."""
    try:
        from distributed import Client
    except ImportError:
        raise PorterError("--scheduler needs Dask: pip install distributed") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PorterError(f"cannot reach the Dask scheduler at {address}: {error}") from error
    with client:
        try:
            # Not pure: the files may have changed since the cluster last saw the same task.
            for future in client.map(work, tasks, pure=False):
                while not future.done():
                    client.wait_for_workers(1, timeout=WORKER_SECONDS)
                    with suppress(TimeoutError):
                        future.result(timeout=1)
                yield future.result()
        except Exception as error:
            raise PorterError(
                f"the Dask cluster at {address} failed ({type(error).__name__}: {error}). "
                "It needs workers that have the same porter installed"
            ) from error
