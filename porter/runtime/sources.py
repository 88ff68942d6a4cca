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
_AUTOGRAPH_BLOCKS = ("if_body", "else_body", "loop_body", "if_true", "if_false")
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


def frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def _callers(created: object) -> Iterator[Source]:
    stack = list(frames())
    converted = [
        f.f_locals.get("converted_f") for f in stack if f.f_code.co_name == "converted_call"
    ]
    maps = [getattr(function, "ag_source_map", {}) for function in converted]
    in_block = False
    for frame in stack:
        code = frame.f_code
        file = os.path.abspath(code.co_filename)
        hidden = (
            str(frame.f_globals.get("__name__")).partition(".")[0] in FRAMEWORKS
            or file.startswith(_OWN_FOLDER)
            or code.co_filename.startswith("<frozen")
            or (code.co_name == "__init__" and frame.f_locals.get("self") is created)
        )
        if hidden:
            continue
        # AutoGraph runs generated code, in which each branch and loop body is a function.
        place = code.co_filename, frame.f_lineno
        origin = next((lines[place].loc for lines in maps if place in lines), None)
        if origin and not in_block:
            yield Source(os.path.abspath(origin.filename), origin.lineno)
        elif not origin and "__autograph_generated_file" not in file:
            yield Source(file, frame.f_lineno)
        in_block = bool(origin) and code.co_name.startswith(_AUTOGRAPH_BLOCKS)
