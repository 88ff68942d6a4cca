"""Lends a private generator to those modules of MindSpore that draw from Python's or NumPy's."""

from __future__ import annotations

import random
import threading
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any, Iterator

import numpy as np

from ....patching import replaced
from ....portable.host import Draws

_lock = threading.RLock()


class _NumPy:
    def __init__(self, draws: Draws) -> None:
        self.random = draws.state

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)


@contextmanager
def lent(draws: Draws, *modules: ModuleType) -> Iterator[None]:
    """For a while, `random` and `np.random` in these modules depend on `draws` alone."""
    stand_ins = {"random": random.Random(draws.seed()), "np": _NumPy(draws)}
    with _lock, ExitStack() as restore:
        for module in modules:
            for name in stand_ins.keys() & vars(module).keys():
                restore.enter_context(replaced(module, name, stand_ins[name]))
        yield
