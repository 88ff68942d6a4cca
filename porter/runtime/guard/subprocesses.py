"""Starts other programs inside the mirror, with the guard and the stand-ins within their reach."""

from __future__ import annotations

import os
import re
from typing import Any, Callable, Mapping, Sequence

from ..imports import when_imported
from ..patching import bind, changing, patch
from .copying import copy_ahead
from .mirror import Mirror
from .program_shims import search_paths
from .shell import guarded_code, guarded_word, is_shell
from .unprotected import OWN_FOLDERS


def mirrored_paths(mirror: Mirror, folder: str, text: str) -> str:
    """`text`, with each absolute path into `folder` changed to the same path in the mirror."""
    if folder == "/":
        return text
    start = rf"(?<![^\s=:,;'\"<>(])(?={re.escape(folder)}(?![^/\s:,;'\"<>)]))"
    return re.sub(start, lambda _: mirror.root, text)


def guarded_command(mirror: Mirror, folder: str, command: Sequence[str]) -> list[str]:
    words = [mirrored_paths(mirror, folder, word) for word in command]
    for index, word in enumerate(words):
        if index > 1 and is_shell(words[index - 2]) and re.fullmatch(r"-\w*c", words[index - 1]):
            words[index] = guarded_code(mirror, word)
        else:
            words[index] = guarded_word(mirror, mirror.written(word) or word)
    return words


def guarded_variables(mirror: Mirror, env: Mapping[str, str]) -> dict[str, str]:
    given = {"PATH": os.defpath, "PYTHONPATH": "", **env}
    return {name: _guarded_value(mirror, name, value) for name, value in given.items()}


def _guarded_value(mirror: Mirror, name: str, value: str) -> str:
    first = search_paths(mirror).get(name, "")
    return value if value.startswith(first) else os.pathsep.join(filter(None, [first, value]))


def redirect(mirror: Mirror, folder: str) -> None:
    """`folder` is the user's working folder."""
    own = {name: os.environ[name] for name in OWN_FOLDERS if name in os.environ}

    def code(given: Any) -> str:
        return guarded_code(mirror, mirrored_paths(mirror, folder, os.fsdecode(given)))

    def working_folder(given: Any) -> Any:
        return copy_ahead(mirror, os.fsdecode(given)) if given and os.path.isdir(given) else given

    def variables(given: Any) -> Any:
        if given is None:
            return None
        decoded = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
        return guarded_variables(mirror, {**own, **decoded})

    def start(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        def command(given: Any) -> Any:
            is_one = isinstance(given, (str, bytes, os.PathLike))
            words = [*map(os.fsdecode, [given] if is_one else given)]
            if bind(original, *args, **keywords).get("shell"):
                words[:1] = map(code, words[:1])
            else:
                words = guarded_command(mirror, folder, words)
            return words[0] if is_one else words

        around = changing(args=command, cwd=working_folder, env=variables)
        return around(original, *args, **keywords)

    def export(original: Callable[..., Any], name: Any, value: Any) -> None:
        original(name, _guarded_value(mirror, os.fsdecode(name), os.fsdecode(value)))

    when_imported("subprocess", lambda module: patch(module.Popen, "__init__", start))
    patch(os, "system", changing(command=code))
    patch(os, "putenv", export)
    os.environ["PATH"] = _guarded_value(mirror, "PATH", os.environ.get("PATH", os.defpath))
