"""Where the user's code created a layer, an op or an optimizer."""

from __future__ import annotations

import functools
import os
import re
import sys
import sysconfig
import weakref
from types import FrameType
from typing import Iterable, Iterator, NamedTuple

FRAMEWORKS = ("tensorflow", "tensorflow_core", "keras", "tf_keras", "mindspore")
_OWN_FOLDER = os.path.dirname(os.path.abspath(__file__)) + os.sep
_LIBRARIES = tuple(sysconfig.get_path(key) + os.sep for key in ("stdlib", "purelib", "platlib"))
_INSTALLED_FRAMEWORK = re.compile(
    rf"-packages[/\\]({'|'.join(FRAMEWORKS)}|tensorflow_estimator)[/\\]"
)


class Source(NamedTuple):
    file: str
    line: int
    callers: tuple[Source, ...] = ()
    """The user's lines that led here, innermost first."""


_sources: weakref.WeakKeyDictionary[object, Source] = weakref.WeakKeyDictionary()


def remember(created: object) -> None:
    """Note the line that is creating an object."""
    source = caller(created)
    if source:
        _sources.setdefault(created, source)


def caller(created: object = ...) -> Source | None:
    """The line that is running, outside the constructors of `created`: the script's, if any."""
    return _innermost(list(_callers(created)))


def choose(stack: Iterable[Source]) -> Source | None:
    """The same choice from a stack that was recorded earlier, innermost frame first."""
    paths = ((_outside_frameworks(frame.file), frame.line) for frame in stack)
    return _innermost([Source(path, line) for path, line in paths if path])


def _innermost(stack: list[Source]) -> Source | None:
    own = [source for source in stack if not source.file.startswith(_LIBRARIES)]
    return own[0]._replace(callers=tuple(own[1:])) if own else next(iter(stack), None)


@functools.lru_cache(maxsize=None)
def _outside_frameworks(file: str) -> str | None:
    path = os.path.abspath(file)
    hidden = (
        file.startswith("<frozen")
        or path.startswith(_OWN_FOLDER)
        or "__autograph_generated_file" in path
        or _INSTALLED_FRAMEWORK.search(path)
    )
    return None if hidden else path


def source_of(created: object) -> Source | None:
    return _sources.get(created)


def layer_called_in(frame: FrameType) -> object:
    """The Keras layer whose `__call__` runs in this frame, or None."""
    owner = frame.f_locals.get("self") if frame.f_code.co_name == "__call__" else None
    return owner if hasattr(type(owner), "add_weight") else None


def _callers(created: object) -> Iterator[Source]:
    frame: FrameType | None = sys._getframe()
    while frame:
        code = frame.f_code
        file = os.path.abspath(code.co_filename)
        hidden = (
            str(frame.f_globals.get("__name__")).partition(".")[0] in FRAMEWORKS
            or file.startswith(_OWN_FOLDER)
            or code.co_filename.startswith("<frozen")
            or "__autograph_generated_file" in file
            or (code.co_name == "__init__" and frame.f_locals.get("self") is created)
        )
        if not hidden:
            yield Source(file, frame.f_lineno)
        frame = frame.f_back
