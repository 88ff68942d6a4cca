"""The files of one run: as they are on disk, or as `fix` means to leave them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from porter.source.decoding import decode, read
from porter.source.discovery import real
from porter.source.document import Document, Script
from porter.source.errors import SourceError
from porter.source.parsing import parse

CACHED_CHARACTERS = 2_000_000
"""A syntax tree takes about forty times the memory of its text."""


class Workspace:
    """Reads and parses files by their real paths, and keeps the most recently used."""

    def __init__(
        self,
        pending: dict[Path, Document] | None = None,
        supplied: Mapping[Path, bytes] | None = None,
    ) -> None:
        self._pending = pending or {}
        self.supplied = supplied or {}
        """Content that stands for a file, which need not exist."""
        self._alive: WeakValueDictionary[Path, Script] = WeakValueDictionary()
        self._open: WeakValueDictionary[Path, Document] = WeakValueDictionary()
        self._recent: dict[Path, Script] = {}
        self._recent_characters = 0
        self._held: set[Script] | None = None
        self._errors: dict[Path, tuple[Any, ...]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspace, (self._pending, self.supplied)

    def document(self, path: Path) -> Document:
        """Raises `SourceError`. A file is not read again while its document is in use."""
        if document := self._pending.get(path) or self._alive.get(path) or self._open.get(path):
            return document
        document = decode(path, self.supplied[path]) if path in self.supplied else read(path)
        self._open[path] = document
        return document

    def script(self, path: Path) -> Script:
        """Raises `SourceError`. While a script is in use, its path gives the same object."""
        if path in self._errors:
            raise SourceError(*self._errors[path])
        try:
            script = self._alive.get(path) or self._parse(self.document(path))
        except SourceError as error:
            self._errors[path] = error.args
            raise
        self._forget(path)
        self._alive[path] = self._recent[path] = script
        self._recent_characters += _weight(script)
        if self._held is None:
            self._trim()
        else:
            self._held.add(script)
        return script

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Keep all that is read meanwhile, or each pass over a large program would parse it."""
        self._held = set()
        try:
            yield
        finally:
            self._held = None
            self._trim()

    def load(self, path: Path) -> Script | None:
        """The script at any absolute path, or None if it is missing or broken."""
        if path not in self._alive and path not in self.supplied:
            if not os.path.isfile(path):
                return None
            path = real(path)
        try:
            return self.script(path)
        except SourceError:
            return None

    def put(self, document: Document) -> None:
        """From now on, read `document` in place of its file."""
        path = document.path
        self._pending[path] = document.bare()
        if (script := self._alive.get(path)) and script.text != document.text:
            self._forget(path)
            del self._alive[path]
        self._errors.pop(path, None)

    def _parse(self, document: Document) -> Script:
        if len(document.text) > CACHED_CHARACTERS // 2:  # Parsing it takes all the room there is.
            self._recent.clear()
            self._recent_characters = 0
        return parse(document)

    def _trim(self) -> None:
        while self._recent_characters > CACHED_CHARACTERS:
            self._forget(next(iter(self._recent)))

    def _forget(self, path: Path) -> None:
        if script := self._recent.pop(path, None):
            self._recent_characters -= _weight(script)


def _weight(script: Script) -> int:
    """A notebook also holds its outputs, though no tree is made of them."""
    return len(script.text) + (len(script.stored) // 20 if script.notebook else 0)
