"""Whether a run saw every program that a file is part of.

A finding in a module comes from a script that imports it. So that no finding appeared proves
nothing, if a script that was not checked may import the module.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from porter.lint.checker import Checker
from porter.source.discovery import PYTHON_SUFFIXES, folders_up_to_root
from porter.source.errors import SourceError

_IMPORT = r"(?:\bfrom[\s\\]+(\w*)[\w.]*[\s\\]+)?\bimport\b(?:\s*\([^)]*\)|(?:\\\r?\n|.)*)"


class Completeness:
    """Goes by the words in import statements, which is quick and errs towards doubt."""

    def __init__(self, checker: Checker, checked: Collection[Path]) -> None:
        """`checked` are the files that were read in full: a script also as a program."""
        self._checker = checker
        self._checked = checked
        self._searches: dict[Path, tuple[set[Path], Iterator[Path]]] = {}

    def is_complete(self, file: Path) -> bool:
        if file not in self._checked:
            return False
        if file.suffix != ".py":
            return True
        root = folders_up_to_root(file)[-1]
        doubted, search = self._searches.setdefault(root, (set(), self._in_doubt(root)))
        while file not in doubted and (found := next(search, None)):
            doubted.add(found)
        return file not in doubted

    def _in_doubt(self, root: Path) -> Iterator[Path]:
        """The modules that an unchecked script may import, itself or through others."""
        files = self._checker.finder.find([root], PYTHON_SUFFIXES).files
        pending = [file for file in files if file not in self._checked]
        local = {None, "", *(name for file in files for name in (*file.parent.parts, file.stem))}
        by_name = defaultdict(list)
        for file in filter(self._checked.__contains__, files):
            by_name[file.parent.name if file.stem == "__init__" else file.stem].append(file)
        while pending and by_name:
            for name in self._imported_by(pending.pop(), local):
                for module in by_name.pop(name, ()):
                    pending.append(module)
                    yield module

    def _imported_by(self, file: Path, local: Collection[str | None]) -> set[str]:
        with contextlib.suppress(SourceError):
            text = self._checker.workspace.document(file).text
            if "import_module" not in text and "__import__" not in text:
                text = " ".join(it[0] for it in re.finditer(_IMPORT, text) if it[1] in local)
            return set(re.findall(r"\w+", text))
        return set()
