"""Leaves MindSpore's cluster when porter stops a rank, or its scheduler would wait for it.

Only the function that MindSpore's native library registers with `atexit` does that.
"""

from __future__ import annotations

import atexit
import inspect
import os
import sys
from typing import Any, Callable

from ... import process, recording
from ...imports import when_imported
from ...patching import wrap

_shutdowns: list[Callable[[], None]] = []


def leave_on_stop() -> None:
    if "MS_SCHED_HOST" in os.environ and "mindspore" not in sys.modules:
        usual, listening = atexit.register, wrap(atexit.register, _register)
        when_imported("mindspore", lambda _: vars(atexit).update(register=listening), before=True)
        when_imported("mindspore", lambda _: vars(atexit).update(register=usual))
        process.before_halt(_leave)


def _register(register: Callable[..., Any], function: Any, *args: Any, **kwargs: Any) -> Any:
    if inspect.isbuiltin(function) and not function.__name__:  # as pybind11 makes them
        _shutdowns.append(function)
    return register(function, *args, **kwargs)


def _leave() -> None:
    """After a failure, the others are not going to leave, and this would wait for them."""
    if recording.current().course.stopped:
        for shut_down in _shutdowns:
            shut_down()
