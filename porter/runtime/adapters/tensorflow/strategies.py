"""The replicas of a distribution strategy. Each of them is recorded as a rank.

The replicas of one process are numbered from 0. Each runs the step in a thread of its own, and the
threads take turns wherever the replicas exchange values.
"""

from __future__ import annotations

import threading
from typing import Any

from ... import recording
from ...lazy_modules import tf
from . import internals


def announce(strategy: Any) -> None:
    """Tell the recording about a strategy's replicas, before their first step."""
    name = type(strategy).__name__.replace("CollectiveAllReduce", "MultiWorkerMirrored")
    name = name[:-2] if name.endswith("V1") else name
    record = recording.current()
    if getattr(strategy, "_should_use_with_coordinator", False):
        record.fail(
            f"cannot dump a training under {name}, whose steps run on remote workers: "
            "record it under MirroredStrategy or MultiWorkerMirroredStrategy"
        )
    if strategy.num_replicas_in_sync > 1:
        record.replicate(name, local=local_count(strategy))


def local_count(strategy: Any) -> int:
    """The number of replicas that this process runs."""
    is_default = type(strategy).__name__.startswith("_Default")  # It has no devices.
    is_single = is_default or strategy.num_replicas_in_sync == 1
    return 1 if is_single else len(strategy.extended.worker_devices)


def local_id() -> int:
    """The replica that this thread runs, or 0 outside of any."""
    return int(getattr(threading.current_thread(), "replica_id", 0))


def copy_of(variable: Any, replica: int) -> Any:
    """A replica's own copy of a variable.

    To read the variable itself gives the first copy, or the mean of the copies of all workers.
    The latter waits until each of those workers reads it too.
    """
    kind = internals.module("distribute.values").DistributedValues
    return variable._values[replica] if isinstance(variable, kind) else variable


def copies(value: Any) -> list[Any]:
    """That of each local replica, or the one that all have."""
    kind = internals.module("distribute.values").DistributedValues
    return list(value._values) if isinstance(value, kind) else [value]


def unpacked(strategy: Any, results: Any) -> list[Any]:
    """What each local replica has returned from `strategy.run`."""

    def of(replica: int) -> Any:
        return tf.nest.map_structure(lambda value: copy_of(value, replica), results)

    return [of(replica) for replica in range(local_count(strategy))]
