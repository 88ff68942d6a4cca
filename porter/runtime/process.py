"""Ending the training process in a way that the script cannot catch or outlive."""

from __future__ import annotations

import atexit
import faulthandler
import gc
import io
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, NoReturn

from . import journal

GRACE_SECONDS = 2.0
SHUTDOWN_SECONDS = 60.0

_clean_ups: list[tuple[int, Callable[[], None]]] = []
_shutdowns: list[tuple[int, Callable[[], None]]] = []


def before_halt(shut_down: Callable[[], None]) -> None:
    """Call `shut_down` if porter ends this process, while its child processes still live."""
    _shutdowns.append((os.getpid(), shut_down))


def at_end(clean_up: Callable[[], None]) -> None:
    """Call `clean_up` when this process ends, by itself or through `halt`."""
    _clean_ups.append((os.getpid(), clean_up))


@atexit.register  # On import, so that it follows the end of the recording.
def _clean_up() -> None:
    while _clean_ups:
        pid, clean_up = _clean_ups.pop()
        if pid == os.getpid():
            clean_up()


def fail(message: str) -> NoReturn:
    journal.write("error", message)
    halt(2, f"error: {message}")


def halt(status: int, message: str) -> NoReturn:
    """Exit at once: no `except`, `finally` or `atexit` code of the script runs."""
    try:
        _say_last(message)
    finally:
        try:
            _shut_down()
            _end_workers()
            _clean_up()
            journal.write("ended")
        finally:
            os._exit(status)


def suspend(message: str) -> None:
    """Do nothing more until porter ends the job. The owner of a worker would fail if it exited."""
    _say_last(message)
    _shut_down()
    _end_workers()
    _clean_up()
    threading.Event().wait()


def ancestors() -> set[int]:
    parents, found, pid = _parents(), set(), os.getppid()
    while pid:
        found.add(pid)
        pid = parents.get(pid, 0)
    return found


def _say_last(message: str) -> None:
    _flush_output()
    print(f"porter: {message}", file=sys.stderr, flush=True)


def _shut_down() -> None:
    """A device may never answer. If its call holds the GIL, only `faulthandler` can get out."""
    while _shutdowns:
        pid, shut_down = _shutdowns.pop()
        if pid == os.getpid():
            with suppress(OSError, RuntimeError):  # An exiting Python may start no thread.
                faulthandler.dump_traceback_later(2 * SHUTDOWN_SECONDS, file=2, exit=True)
                thread = threading.Thread(target=shut_down, daemon=True)
                thread.start()
                thread.join(SHUTDOWN_SECONDS)
            faulthandler.cancel_dump_traceback_later()


def _flush_output() -> None:
    streams: list[Any] = [sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__]
    for stream in streams:
        with suppress(Exception):
            stream.flush()
    writers = (io.TextIOWrapper, io.BufferedWriter)
    for file in (item for item in gc.get_objects() if issubclass(type(item), writers)):
        with suppress(OSError, ValueError):
            if file.seekable():  # a pipe that nobody reads would block
                file.flush()


def _end_workers() -> None:
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing:
        # A pool would replace each worker that ends.
        multiprocessing.process.BaseProcess.start = lambda _: threading.Event().wait()
    workers = _descendants()
    for pid in workers:
        journal.write("dismissed", str(pid))
    for number in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
        for pid in workers:
            with suppress(OSError):
                os.kill(pid, number)
        deadline = time.monotonic() + GRACE_SECONDS
        while workers and time.monotonic() < deadline:
            time.sleep(0.01)
            workers = _descendants(workers)


def _descendants(known: frozenset[int] = frozenset()) -> frozenset[int]:
    """The living processes below this one. The known ones may have lost their parent since."""
    parents = _parents()
    if not parents:
        multiprocessing = sys.modules.get("multiprocessing")
        children = multiprocessing.active_children() if multiprocessing else []
        return frozenset(child.pid for child in children)
    family = {os.getpid(), *(known & parents.keys())}
    while True:
        more = {pid for pid, parent in parents.items() if parent in family} - family
        if not more:
            return frozenset(family - {os.getpid(), _resource_tracker()})
        family |= more


def _parents() -> dict[int, int]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            state, parent = (stat / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                parents[int(stat.name)] = int(parent)
    return parents


def _resource_tracker() -> int:
    """The helper that frees shared memory once this process is gone, and then ends by itself."""
    module = sys.modules.get("multiprocessing.resource_tracker")
    return getattr(getattr(module, "_resource_tracker", None), "_pid", None) or 0
