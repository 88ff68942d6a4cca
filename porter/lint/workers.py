"""The processes that check files, and their limits for recursion and garbage collection."""

import contextlib
import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from porter.errors import PorterError
from porter.processes import follow_parent

Item = TypeVar("Item")
Result = TypeVar("Result")

RECURSION_LIMIT = 10_000
GC_THRESHOLDS = (1_500_000, 0, 0)
"""The checker collects between files, so this is only a backstop for one huge file.

At Python's default of 700, scanning syntax trees adds half to the time of a check.
"""

_work: Callable[[Any], Any]


@contextlib.contextmanager
def room_to_analyse() -> Iterator[None]:
    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    _make_room()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        gc.set_threshold(*thresholds)


def spread(work: Callable[[Item], Result], items: Sequence[Item], processes: int) -> list[Result]:
    """`work` on each item, in order. Each process gets one copy of `work`, to keep caches in."""
    processes = min(processes, len(items))
    if processes < 2:
        return [work(item) for item in items]
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    try:
        pool = ProcessPoolExecutor(processes, initializer=_start_worker, initargs=(work,))
    except (OSError, NotImplementedError):  # Some containers have no semaphores.
        return [work(item) for item in items]
    try:
        return list(pool.map(_run, items, chunksize=max(1, len(items) // (processes * 16))))
    except BrokenProcessPool:
        raise PorterError("A worker process died, perhaps out of memory; try --jobs 1") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _make_room() -> None:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
    gc.set_threshold(*GC_THRESHOLDS)


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    follow_parent()
    _make_room()


def _run(item: object) -> Any:
    return _work(item)
