"""Seeds `random` and `np.random` in a portable run, ahead of any seed of the script's own."""

from __future__ import annotations

import os
import sys

from .. import workers
from ..imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_GENERATORS = ("random", "numpy.random")


def install() -> None:
    for module in _GENERATORS:
        when_imported(module, _seed)
    workers.after_fork.append(_seed_fork)
    workers.before_task.append(_seed_task)


def _seed(generator: Any) -> None:
    task = workers.running_task()
    generator.seed(_seed_of(task.numbers if task else ()))


def _seed_task() -> None:
    """Its draws must not depend on the tasks that its worker has run before."""
    if os.environ.get("PORTER_AUTOMATIC") != "0":
        for module in sys.modules.keys() & _GENERATORS:
            _seed(sys.modules[module])


def _seed_fork(numbers: tuple[int, ...]) -> None:
    """Python has seeded `random` from entropy."""
    if "random" in sys.modules:
        sys.modules["random"].seed(_seed_of(numbers))


def _seed_of(numbers: tuple[int, ...]) -> int:
    from zlib import crc32

    from .. import ranks

    rank = ranks.declared().number
    return crc32(repr((rank, numbers)).encode()) if numbers else rank
