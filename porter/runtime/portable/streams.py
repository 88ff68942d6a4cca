"""Keeps a framework's draws out of the script's `random` and `np.random` streams.

Frameworks draw from both and reseed them, each version in its own way. Here the functions of the
two modules look at who calls them, and serve a framework from a private generator.
"""

from __future__ import annotations

import functools
import random
import sys
import threading
from types import FrameType
from typing import Any, ContextManager

import numpy as np

from .. import workers
from ..adapter import adapters
from ..patching import replaced
from .host_random import KeyedRng

_PACKAGES = {name for adapter in adapters() for name in (*adapter.packages, *adapter.companions)}
# With these a script seeds its own streams, as in `keras.utils.set_random_seed(1)`.
_SEEDERS = ("set_random_seed", "set_seed")


class Streams:
    """Private generators that stand for those of `random` and `np.random`."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.restart()

    def restart(self) -> None:
        seed = self._seed
        self.generators = {random: random.Random(seed), np.random: np.random.RandomState(seed)}

    def serving(self) -> ContextManager[None]:
        """Serve every caller in this thread from them for a while, unless others already do."""
        return replaced(_thread, "streams", getattr(_thread, "streams", self))


_thread = threading.local()
_for_frameworks = Streams(0)


def serving_frameworks(draws: KeyedRng) -> ContextManager[None]:
    """For a while, what frameworks draw in this thread depends on `draws` alone."""
    streams = Streams(draws.seed())
    streams.generators[np.random] = draws.state
    return replaced(_thread, "for_frameworks", streams)


def separate() -> None:
    workers.before_task.append(_for_frameworks.restart)
    for module, generator in _for_frameworks.generators.items():
        for name in module.__all__:
            if hasattr(generator, name):
                setattr(module, name, _Switch(module, name))


class _Switch:
    """Stands for a bound method of a global generator, and like it is not bound again."""

    def __init__(self, module: Any, name: str) -> None:
        self._shared = getattr(module, name)
        self._module = module
        self._name = name
        functools.update_wrapper(self, self._shared, updated=())
        self.__module__ = module.__name__
        self.autograph_info__ = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        streams = getattr(_thread, "streams", None)
        if not streams and not _is_framework(sys._getframe(1)):
            return self._shared(*args, **kwargs)
        if self._name == "seed" and all(value is None for value in (*args, *kwargs.values())):
            return None  # it would seed from entropy
        streams = streams or getattr(_thread, "for_frameworks", _for_frameworks)
        return getattr(streams.generators[self._module], self._name)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._shared, name)

    def __reduce__(self) -> str:
        return self._name


def _is_framework(frame: FrameType | None) -> bool:
    """Whether a framework is calling for its own ends, and not on behalf of its caller."""
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] not in _PACKAGES:
            return False
        if ".autograph." not in module and frame.f_code.co_name not in _SEEDERS:
            return True
        frame = frame.f_back
    return False
