"""Tells the journal when a rank calls `sys.exit` with a failure, which its launcher may ignore.

Python shows the exit status to no code that runs at exit, so the call itself is followed.
"""

from __future__ import annotations

import atexit
import builtins
import dis
import sys
import threading
from types import FrameType
from typing import Any, Callable

from . import journal
from .patching import patch

_last_call: tuple[object, FrameType] | None = None
"""Its argument, and the outermost frame of the script."""


def follow() -> None:
    patch(sys, "exit", _note_call)
    for name in {"exit", "quit"} & vars(builtins).keys():
        patch(builtins, name, _note_call)
    atexit.register(_report)


def _note_call(leave: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    global _last_call
    if threading.current_thread() is threading.main_thread():
        frame = sys._getframe()
        while frame.f_back:
            frame = frame.f_back
        _last_call = next(iter([*args, *kwargs.values()]), None), frame
    leave(*args, **kwargs)


def _report() -> None:
    if _last_call:
        status, frame = _last_call
        was_caught = dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN")
        is_number = isinstance(status, int)
        if not (was_caught or status is None or (is_number and status == 0)):
            journal.write("failed", f"exit status {status}" if is_number else str(status))
