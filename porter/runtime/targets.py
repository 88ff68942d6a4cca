"""Decides whether all training is dumped, or only the targets that the script names.

A script may name a target only after other training has run, which would by then have been dumped
and stopped. So the user's modules that are loaded are also searched for such calls.
"""

from __future__ import annotations

import ast
import functools
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Iterator

from . import journal, settings
from .script_paths import absolute
from .sources import is_installed, is_runtime

_AUTOMATIC = "PORTER_AUTOMATIC"
"""With 0, only named targets are dumped. A script hands its choice on to its children in it."""
_TAKE_TARGETS = ("add_dump_hook", "add_dump_callback")

_takes_all: bool | None = False
"""None until it is known whether a script that has not called the runtime is going to."""
_asked_for_all = False


def all_training() -> bool:
    """Whether training that no hook has named is dumped."""
    global _takes_all
    if _takes_all is None:
        if any(_choices()):
            take_named()
        else:
            _takes_all = True
    return bool(_takes_all)


def take_all() -> None:
    global _takes_all, _asked_for_all
    _takes_all = _asked_for_all = True
    os.environ.pop(_AUTOMATIC, None)


def take_named() -> None:
    """This does not undo `take_all`: a library of the script's may still have older hooks."""
    global _takes_all
    if settings.enabled() and not _asked_for_all:
        _takes_all = False
        os.environ[_AUTOMATIC] = "0"
        journal.write("named")


def find_unasked() -> bool:
    """Take all training, though no hook asks for it. False if the script is to start instead."""
    global _takes_all
    if _asked_for_all:
        return True
    if os.environ.get(_AUTOMATIC) == "0" or "start" in _choices():
        journal.write("named")
        return False
    _takes_all = None
    return True


def _choices() -> Iterator[str]:
    """The functions with which the user's modules choose what is dumped."""
    # Plain getattr would wake lazy modules.
    spaces = (object.__getattribute__(it, "__dict__") for it in _modules())
    files = {names.get("__file__") for names in spaces}
    calls = {call for file in files if isinstance(file, str) for call in _calls_in(file)}
    return iter(() if "all" in calls else calls)


def _modules() -> list[object]:
    return [module for module in list(sys.modules.values()) if issubclass(type(module), type(sys))]


@functools.lru_cache(maxsize=None)
def _calls_in(file: str) -> frozenset[str]:
    if file.endswith(".py") and not (is_installed(file) or is_runtime(file)):
        with suppress(OSError, SyntaxError, ValueError):
            code = Path(absolute(file)).read_bytes()
            if b"porter_runtime" in code:
                return frozenset(_runtime_calls(ast.parse(code)))
    return frozenset()


def _runtime_calls(module: ast.Module) -> Iterator[str]:
    packages, functions = set(), {}
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            packages |= {it.asname or it.name for it in node.names if it.name == __package__}
        elif isinstance(node, ast.ImportFrom) and node.module == __package__:
            functions.update({it.asname or it.name: it.name for it in node.names})
    for call in (node for node in ast.walk(module) if isinstance(node, ast.Call)):
        name = functions.get(getattr(call.func, "id", ""))
        if isinstance(call.func, ast.Attribute) and getattr(call.func.value, "id", "") in packages:
            name = call.func.attr
        if name in _TAKE_TARGETS:
            yield name if call.args or call.keywords else "all"
        elif name in ("start", "DumpCallback"):
            yield name
