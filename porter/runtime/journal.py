"""Tells `porter record` what each process of its job does, one line for each event.

A line holds the process, the kind of event and a text, separated by tabs. Nothing is written unless
PORTER_JOURNAL names the file.
"""

from __future__ import annotations

import atexit
import os
import sys

VARIABLE = "PORTER_JOURNAL"
MAX_SEEN = 50

_written: set[tuple[int, str, str]] = set()
_seen: list[object] = []


def is_read() -> bool:
    """Whether porter watches over this job, and will end it."""
    return bool(os.environ.get(VARIABLE))


def write(kind: str, text: str = "") -> None:
    """Add an event, unless this process has added the same before."""
    mirror = os.environ.get("PORTER_MIRROR")
    event = os.getpid(), kind, text.replace(f"{mirror}/root/", "/") if mirror else text
    if is_read() and event not in _written:
        _written.add(event)
        line = b"\t".join(str(part).encode("unicode_escape") for part in event)
        try:
            with open(os.environ[VARIABLE], "ab", buffering=0) as file:
                file.write(line + b"\n")
        except OSError:  # On a full disk, or on another machine, the training goes on.
            pass


def saw(what: str, created: object = ...) -> None:
    """Note something that may never train, such as "a Keras model", with the user's line."""
    if is_read() and _seen.count(what) < MAX_SEEN:
        from .sources import caller

        _seen.append(what)
        source = caller(created)
        write("saw", f"{what} at {source.file}:{source.line}" if source else what)


def open_process() -> None:
    """Note that this process has started, and later how it ends."""
    if is_read():
        write("started", _command())
        atexit.register(_close_process)


def _command() -> str:
    """Python has not yet set `sys.argv`."""
    try:
        with open("/proc/self/cmdline", "rb") as file:
            program, *words = os.fsdecode(file.read()).split("\0")
    except OSError:
        program, words = sys.executable, []
    return " ".join([os.path.basename(program), *words]).strip()


def _close_process() -> None:
    error = getattr(sys, "last_value", None)
    if error:
        write("failed", f"{type(error).__name__}: {error}")
    write("ended")
