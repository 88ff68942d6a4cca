"""What the frames of the stack tell about the code that is running."""

from __future__ import annotations

import itertools
import re
from types import FrameType
from typing import Iterator

from ... import sources
from ...adapter import is_framework

_INITIALIZERS = re.compile(r"\.(initializers|init_ops)")


def since_the_script() -> Iterator[FrameType]:
    """The frames of frameworks and of this runtime, up to the script's innermost one."""
    return itertools.takewhile(lambda frame: sources.is_library(module_of(frame)), sources.frames())


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def layer_called_in(frame: FrameType) -> object:
    """The Keras layer whose `__call__` runs in this frame, or None."""
    owner = frame.f_locals.get("self") if frame.f_code.co_name == "__call__" else None
    return owner if hasattr(type(owner), "add_weight") else None


def layer_source() -> sources.Source | None:
    """The line that created the built-in layer that is running, if the script's own code is not."""
    layers = (layer for layer in map(layer_called_in, since_the_script()) if layer is not None)
    return next(filter(None, map(sources.source_of, layers)), None)


def is_preparing_fit() -> bool:
    """Whether a Keras that trains in a session is building the step of `fit`."""
    return any(frame.f_code.co_name == "_make_train_function" for frame in sources.frames())


def is_initializing() -> bool:
    """Whether an initializer, or the constructor of a variable, is running."""
    return any(
        _INITIALIZERS.search(module_of(frame)) or frame.f_code.co_name == "_init_from_args"
        for frame in sources.frames()
        if is_framework(module_of(frame))
    )
