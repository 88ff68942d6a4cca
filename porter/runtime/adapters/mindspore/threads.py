"""The script's threads, apart from those in which a dataset pipeline runs Python."""

from __future__ import annotations

import threading


def feeds_pipeline() -> bool:
    """Whether native code started this thread, or it is one of a dataset's workers."""
    kind = type(threading.current_thread())
    return kind.__name__ == "_DummyThread" or kind.__module__.startswith("mindspore.")
