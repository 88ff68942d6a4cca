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

from .adapter import adapters, framework_packages, is_framework
from .script_paths import absolute

_OWN_FOLDER = os.path.dirname(os.path.abspath(__file__)) + os.sep
_LIBRARIES = tuple(sysconfig.get_path(key) + os.sep for key in ("stdlib", "purelib", "platlib"))
_INSTALLED_PACKAGE = re.compile(r".*-packages[/\\](\w+)[/\\]")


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
    own = [source for source in stack if not is_installed(source.file)]
    return own[0]._replace(callers=tuple(own[1:])) if own else next(iter(stack), None)


@functools.lru_cache(maxsize=None)
def _outside_frameworks(file: str) -> str | None:
    installed = _INSTALLED_PACKAGE.search(file)
    is_hidden = _is_hidden(file) or (installed and is_framework(installed[1]))
    return None if is_hidden or file.startswith(_framework_folders()) else absolute(file)


def _framework_folders() -> tuple[str, ...]:
    """Of those that are loaded. A framework may also lie in a folder on `PYTHONPATH`."""
    loaded = (getattr(sys.modules.get(name), "__dict__", {}) for name in framework_packages())
    files = filter(None, (module.get("__file__") for module in loaded))
    return tuple(os.path.dirname(it) + os.sep for it in files if it.endswith("__init__.py"))


@functools.lru_cache(maxsize=None)
def _is_hidden(file: str) -> bool:
    is_generated = any(part in file for adapter in adapters() for part in adapter.generated_files)
    return is_generated or file.startswith("<frozen") or is_runtime(file)


def is_installed(file: str) -> bool:
    return file.startswith(_LIBRARIES)


def is_runtime(file: str) -> bool:
    return os.path.abspath(file).startswith(_OWN_FOLDER)


def is_library(module: object) -> bool:
    """Whether a module, given by its name, is part of a framework or of this runtime."""
    return is_framework(module) or str(module).startswith(f"{__package__}.")


def source_of(created: object) -> Source | None:
    return _sources.get(created)


def frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def _callers(created: object) -> Iterator[Source]:
    stack = [(frame, frame.f_code.co_filename, frame.f_lineno) for frame in frames()]
    for adapter in adapters():
        stack = list(adapter.source_lines(stack))
    for frame, file, line in stack:
        is_creating = frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is created
        if not (is_framework(frame.f_globals.get("__name__")) or is_creating or _is_hidden(file)):
            yield Source(absolute(file), line)
