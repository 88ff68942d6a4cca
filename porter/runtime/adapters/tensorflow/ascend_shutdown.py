"""Shuts Huawei's adapters down before porter ends a run, as the script and Python would have.

Otherwise the device's last dumps may be incomplete, and the device may not be released.
"""

from __future__ import annotations

import functools
import sys
import weakref
from contextlib import suppress
from typing import Any, Callable

from ... import process
from ...imports import when_imported
from ...patching import patch_function
from .ascend_options import ROOTS, is_for_npu
from .graph import ops

# What the packages register with `atexit`, in the order in which Python calls them.
_EXIT_HANDLERS = [
    *((f"{root}.estimator.npu.npu_plugin", "npu_close") for root in ROOTS),
    ("npu_device.npu_device", "close"),
]
_ATTRIBUTE = "_porter_shutdown_ops"

_sessions: weakref.WeakKeyDictionary[Any, None] = weakref.WeakKeyDictionary()


def install() -> None:
    process.before_halt(_shut_down)
    for root in ROOTS:
        when_imported(f"{root}.estimator.npu_ops", _patch_ops)


def note_session(session: Any) -> None:
    if is_for_npu(session._config):
        _sessions[session] = None


def _patch_ops(module: Any) -> None:
    def keep(make: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        op = make(*args, **kwargs)
        ops.kept_on(op.graph, _ATTRIBUTE).append(op)
        return op

    patch_function(module.shutdown_system, keep)


def _shut_down() -> None:
    """The oldest session is closed last: it is the one that has initialized the system."""
    sessions = [session for session in list(_sessions) if not session._closed]
    owner = next((each for each in sessions if ops.kept_on(each.graph, _ATTRIBUTE)), None)
    actions = [session.close for session in reversed(sessions) if session is not owner]
    if owner:
        op = ops.kept_on(owner.graph, _ATTRIBUTE)[0]
        actions += [functools.partial(owner.run, op), owner.close]
    actions += [getattr(sys.modules.get(module), name, None) for module, name in _EXIT_HANDLERS]
    for action in filter(None, actions):
        with suppress(Exception):  # The rest is still worth doing.
            action()
