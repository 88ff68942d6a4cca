"""Finds out whether a rank exits with a failure, which its launcher may ignore.

Python shows the exit status to no code that runs at exit, so `sys.exit` itself is followed.
"""

from __future__ import annotations

import builtins
import dis
import sys
import threading
from types import FrameType
from typing import Any, Callable

from .patching import patch

_last_call: tuple[object, FrameType] | None = None
"""Its argument, and the outermost frame of the script."""


def follow() -> None:
    patch(sys, "exit", _note_call)
    for name in {"exit", "quit"} & vars(builtins).keys():
        patch(builtins, name, _note_call)


def _note_call(leave: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    global _last_call
    if threading.current_thread() is threading.main_thread():
        frame = sys._getframe()
        while frame.f_back:
            frame = frame.f_back
        _last_call = next(iter([*args, *kwargs.values()]), None), frame
    leave(*args, **kwargs)


def failure() -> str | None:
    """Ask this at exit. A script that has caught the `SystemExit` has gone on to its return."""
    if not _last_call:
        return None
    status, frame = _last_call
    if status is None or dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN"):
        return None
    if isinstance(status, int):
        return f"exit status {status:d}" if status else None
    return str(status)
