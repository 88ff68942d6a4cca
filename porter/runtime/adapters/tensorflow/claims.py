"""Keeps a step that one adapter is counting from being counted by another, further down."""

from __future__ import annotations

import threading
from typing import ContextManager

from ...patching import replaced


class _Thread(threading.local):
    is_claimed = False


_thread = _Thread()


def claimed() -> ContextManager[None]:
    """The caller counts the steps that this thread runs in the block."""
    return replaced(_thread, "is_claimed", True)


def is_claimed() -> bool:
    return _thread.is_claimed
