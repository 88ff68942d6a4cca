"""The file that holds a baseline: JSON with one finding a line, so that it diffs well."""

import json
import os
import re
from pathlib import Path

from porter.errors import PorterError
from porter.lint.fingerprint import Fingerprint
from porter.source.document import Document
from porter.source.errors import describe
from porter.source.writing import WriteError, write_together

VERSION = 1


class BaselineFile:
    def __init__(self, path: Path, may_be_new: bool = False) -> None:
        self.path = path
        self.fingerprints: dict[Path, list[Fingerprint]] = {}
        self._data = b""
        if may_be_new and not os.path.lexists(path):
            return
        if not os.path.isfile(path):
            is_taken = os.path.lexists(path)
            missing = "no such file; `porter baseline` writes it"
            raise self._error("it is not a file, nor a link to one" if is_taken else missing)
        try:
            self._data = path.read_bytes()
        except OSError as error:
            raise self._error(describe(error)) from None
        for name, entries in self._files().items():
            file = Path(os.path.normpath(path.parent / name))
            self.fingerprints.setdefault(file, []).extend(self._fingerprints(name, entries))

    def save(self) -> None:
        old = Document(self.path, self._data.decode("latin-1"), "latin-1")
        newline = "\r\n" if "\r\n" in old.text else "\n"
        # Bytes of a name that are not UTF-8 become JSON's escapes.
        text = self._text().replace("\n", newline).encode(errors="backslashreplace")
        if text == self._data:
            return
        try:
            if not self._data:
                self.path.touch()
            write_together([(old, Document(self.path, text.decode()))])
        except (OSError, WriteError) as error:
            reason = error.reason if isinstance(error, WriteError) else describe(error)
            raise PorterError(f"Cannot write the baseline {self.path}: {reason}") from None

    def _text(self) -> str:
        def inline(value: object) -> str:
            return json.dumps(value, ensure_ascii=False)

        blocks = []
        for file in sorted(self.fingerprints, key=Path.as_posix):
            name = Path(os.path.relpath(file, self.path.parent)).as_posix()
            rows = (f"      {inline(it._asdict())}" for it in sorted(self.fingerprints[file]))
            if entries := ",\n".join(rows):
                blocks.append(f"\n    {inline(name)}: [\n{entries}\n    ]")
        return f'{{\n  "version": {VERSION},\n  "files": {{{",".join(blocks)}\n  }}\n}}\n'

    def _files(self) -> dict[str, object]:
        if not self._data.strip():
            return {}
        try:
            content = json.loads(self._data)
        except (ValueError, RecursionError) as error:
            if re.search(rb"(?m)^<{7} ", self._data):
                raise self._error("it has an unresolved merge conflict") from None
            raise self._error(f"it is not valid JSON ({error})") from None
        version = content.get("version") if isinstance(content, dict) else None
        if type(version) is int and version > VERSION:
            raise self._error(f"it has version {version}, which needs a newer porter")
        if version != VERSION or not isinstance(content.get("files"), dict):
            raise self._error(f'it is not a baseline, which has "version": {VERSION} and "files"')
        return dict(content["files"])

    def _fingerprints(self, name: str, entries: object) -> list[Fingerprint]:
        if isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries):
            fingerprints = [
                Fingerprint(*(entry.get(key) for key in Fingerprint._fields)) for entry in entries
            ]
            if all(isinstance(value, str) for fingerprint in fingerprints for value in fingerprint):
                return fingerprints
        keys = ", ".join(Fingerprint._fields)
        raise self._error(f"'{name}' must have a list of entries, each with the strings {keys}")

    def _error(self, reason: str) -> PorterError:
        return PorterError(f"Cannot read the baseline {self.path}: {reason}")
