"""Starts other programs inside the mirror, since only Python processes load the guard."""

from __future__ import annotations

import os
import re
from typing import Any

from ..patching import changing, patch, when_imported
from .copying import copy_ahead
from .mirror import Mirror


def mirrored_paths(mirror: Mirror, folder: str, text: str) -> str:
    """`text`, with each absolute path into `folder` changed to the same path in the mirror."""
    if folder == "/":
        return text
    start = rf"(?<![^\s=:,;'\"<>(])(?={re.escape(folder)}(?![^/\s:,;'\"<>)]))"
    return re.sub(start, lambda _: mirror.root, text)


def redirect(mirror: Mirror, folder: str) -> None:
    """`folder` is the user's working folder."""

    def command(given: Any) -> Any:
        if isinstance(given, (str, os.PathLike)):
            return mirrored_paths(mirror, folder, os.fsdecode(given))
        return [*map(command, given)] if isinstance(given, (list, tuple)) else given

    def working_folder(given: Any) -> Any:
        return copy_ahead(mirror, os.fsdecode(given)) if given and os.path.isdir(given) else given

    around = changing(args=command, cwd=working_folder)
    when_imported("subprocess", lambda module: patch(module.Popen, "__init__", around))
    patch(os, "system", changing(command=command))
