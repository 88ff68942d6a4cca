"""Horovod: its ranks are replicas. The adapter of the framework below it dumps the training."""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable

from ... import process, ranks, recording
from ...adapter import Adapter
from ...imports import when_imported
from ...patching import bind, patch_once
from . import tracing

SHUTDOWN_SECONDS = 10


class HorovodAdapter(Adapter):
    packages = ("horovod",)

    def install(self) -> None:
        when_imported("horovod.common.basics", _follow_init)
        when_imported("horovod.common.basics", tracing.show_recorded_size)
        when_imported("horovod.tensorflow", tracing.follow_reductions)
        when_imported("horovod.tensorflow", _join)  # A script may have called `init` already.


def _follow_init(basics: Any) -> None:
    patch_once(basics.HorovodBasics, "init", _init)


def _init(original: Callable[..., Any], horovod: Any, *args: Any, **kwargs: Any) -> Any:
    result = original(horovod, *args, **kwargs)
    _join(horovod, has_subsets=bool(bind(original, horovod, *args, **kwargs).get("process_sets")))
    return result


def _join(horovod: Any, has_subsets: bool = False) -> None:
    """Where subsets of the ranks may train models of their own, only the tensors can tell."""
    size = _size(horovod)
    if size > 1 and size >= ranks.declared().size and not has_subsets:
        recording.current().replicate("Horovod")
    if size:
        process.at_end(functools.partial(_shut_down, horovod))


def _size(horovod: Any) -> int:
    """The number of ranks, or 0 unless Horovod is running."""
    try:
        return int(horovod.size())
    except ValueError:
        return 0


def _shut_down(horovod: Any) -> None:
    """MPI fails a job in which a rank exits without this. It waits for the others, if they live."""
    if _size(horovod):
        thread = threading.Thread(target=horovod.shutdown, daemon=True)
        thread.start()
        thread.join(SHUTDOWN_SECONDS)


ADAPTER = HorovodAdapter()
