"""The user's project, to which the source paths of a recording are relative."""

from __future__ import annotations

import functools
import linecache
import os
import zlib
from pathlib import Path
from typing import Any

from .sources import Source


class ProjectPaths:
    """The repository in which the training started, or else its working folder."""

    def __init__(self, mirror: str) -> None:
        self._copy = f"{mirror}/root/" if mirror else ""
        here = Path(self.unmirrored(os.getcwd() + os.sep))
        self.folder = next((it for it in (here, *here.parents) if (it / ".git").exists()), here)
        self._prefix = os.path.join(self.folder, "")

    def unmirrored(self, text: str) -> str:
        """Text that names the user's own files in place of the write guard's copies."""
        return text.replace(self._copy, "/") if self._copy else text

    def locate(self, source: Source | None) -> dict[str, Any]:
        """A line and its call stack, as the format holds them."""
        if source is None:
            return {"source": None}
        here, *stack = (self._line(each) for each in (source, *source.callers))
        return {"source": here, "stack": stack, "line_crc": checksum(source.file, source.line)}

    def lines(self, source: Source | None) -> list[tuple[str, int, int | None]]:
        """The same as a list, innermost first: each file, line and checksum of the line's text."""
        stack = (source, *source.callers) if source else ()
        return [(self._line(it)["file"], it.line, checksum(it.file, it.line)) for it in stack]

    def _line(self, source: Source) -> dict[str, Any]:
        file = self.unmirrored(source.file)
        if file.startswith(self._prefix):
            file = file[len(self._prefix) :].replace(os.sep, "/")
        return {"file": file, "line": source.line}


@functools.lru_cache(maxsize=None)
def checksum(file: str, line: int) -> int | None:
    """Identifies a line by its text, which stays the same when a port adds lines above it."""
    try:
        text = linecache.getline(file, line).strip()
    except (SyntaxError, UnicodeError):  # Python runs files whose comments it cannot decode.
        return None
    return zlib.crc32(text.encode("utf-8", "replace")) if text else None
