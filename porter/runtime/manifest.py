"""The `manifest.json` of a rank's folder. The process that last wrote it owns the folder."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Mapping, NoReturn

from . import process

VERSION = 2
# Tells child processes which folder an ancestor has opened.
_OPENED = "PORTER_OPENED_FOLDER"


def is_opened_by_ancestor(folder: Path) -> bool:
    return os.environ.get(_OPENED) == str(folder)


class ManifestFile:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "manifest.json"
        self._folder = folder
        self._saved: bytes | None = None

    def claim(self) -> None:
        """Take the folder, which must be empty or an ancestor's unused recording."""
        self._folder.mkdir(parents=True, exist_ok=True)
        self._saved = self._unused() if is_opened_by_ancestor(self._folder) else None
        if self._saved is None and any(self._folder.iterdir()):
            self._refuse()
        os.environ[_OPENED] = str(self._folder)

    def is_owned(self) -> bool:
        return self._on_disk() in (self._saved, None)

    def save(self, fields: Mapping[str, Any]) -> None:
        if not self.is_owned():
            self._refuse()
        data = json.dumps({"version": VERSION, **fields}, indent=1).encode() + b"\n"
        draft = self.path.with_name(f".manifest.{os.getpid()}")
        try:
            draft.write_bytes(data)
            draft.replace(self.path)
        finally:
            with suppress(FileNotFoundError):
                draft.unlink()
        self._saved = data

    def _on_disk(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def _unused(self) -> bytes | None:
        data = self._on_disk()
        with suppress(ValueError, KeyError):
            fields = json.loads(data or b"")
            if fields["status"] == "running" and not fields["steps_run"]:
                return data
        return None

    def _refuse(self) -> NoReturn:
        process.fail(
            f"{self._folder} already holds a recording or other files, and is never "
            "overwritten: set PORTER_DUMP_DIR to a new folder, or give each process its own RANK_ID"
        )
