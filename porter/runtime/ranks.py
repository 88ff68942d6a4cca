"""The rank and the number of ranks that a launcher has given to this process."""

from __future__ import annotations

import atexit
import json
import os
from contextlib import suppress
from typing import NamedTuple

from . import exit_status, journal

# Each launcher's variable for the rank, and that for the number of ranks.
VARIABLES = {
    "RANK_ID": "RANK_SIZE",
    "MS_NODE_ID": "MS_WORKER_NUM",
    "RANK": "WORLD_SIZE",
    "HOROVOD_RANK": "HOROVOD_SIZE",
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "PMIX_RANK": "PMIX_SIZE",
    "PMI_RANK": "PMI_SIZE",
    "SLURM_PROCID": "SLURM_STEP_NUM_TASKS",
}
_TRAINING_TASKS = ("chief", "master", "worker")


class Rank(NamedTuple):
    number: int = 0
    size: int = 1


def declared() -> Rank:
    """A launcher of several ranks outweighs a variable that was set for a single device."""
    found = [_in_tf_config(), *(_in_variables(*names) for names in VARIABLES.items())]
    ranks = [rank for rank in found if rank]
    return next((rank for rank in ranks if rank.size > 1), ranks[0] if ranks else Rank())


def follow() -> None:
    """Others may wait for this process, so porter must end them if it fails."""
    if journal.is_read():
        announce()
        exit_status.follow()
        atexit.register(_announce_end)


def announce() -> None:
    """This is repeated, since many scripts set TF_CONFIG themselves, after their imports."""
    rank = declared()
    if rank.size > 1:
        journal.write("rank", str(rank.number))


def _announce_end() -> None:
    announce()
    failure = exit_status.failure()
    if failure and declared().size > 1:
        journal.write("failed", failure)


def _in_variables(number: str, size: str) -> Rank | None:
    number, size = (os.environ.get(name, "").strip() for name in (number, size))
    return Rank(int(number), int(size) if size.isdecimal() else 1) if number.isdecimal() else None


def _in_tf_config() -> Rank | None:
    """TensorFlow counts the chief first. Parameter servers and evaluators have no rank."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        config = json.loads(os.environ["TF_CONFIG"])
        counts = [len(config["cluster"].get(kind, ())) for kind in _TRAINING_TASKS]
        before = sum(counts[: _TRAINING_TASKS.index(config["task"]["type"])])
        return Rank(before + int(config["task"]["index"]), sum(counts)) if sum(counts) > 1 else None
    return None
