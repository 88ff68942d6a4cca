"""Finding the program's own modules on disk."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from porter.analysis.names import never_local

_MOST_PARENTS = 6


class Located(NamedTuple):
    """A module's file, a package's folder and `__init__.py`, or a folder alone."""

    file: str | None
    folder: str | None


class Finder:
    def __init__(self, source_roots: Iterable[os.PathLike[str]]) -> None:
        self._source_roots = [os.fspath(root) for root in source_roots]
        self._listings: dict[str, frozenset[str]] = {}
        self._top_levels: dict[tuple[str, ...], Located | None] = {}

    def search_path(self, script: os.PathLike[str]) -> list[str]:
        """Where a script's imports are sought.

        Its parent folders come last, up to the repository's root, since a script deep in a package
        is usually run with one of them on `PYTHONPATH`.
        """
        folders = [os.path.dirname(script)]
        while len(folders) <= _MOST_PARENTS and ".git" not in self._listing(folders[-1]):
            folders.append(os.path.dirname(folders[-1]))
        return list(dict.fromkeys([folders[0], *self._source_roots, *folders[1:]]))

    def top_level(self, dotted: str, search_path: list[str]) -> Located | None:
        """The first part of an absolute import, unless it comes from outside the program."""
        name, _, rest = dotted.partition(".")
        key = name, rest.partition(".")[0], *search_path
        if key not in self._top_levels:
            self._top_levels[key] = self._search(*key)
        return self._top_levels[key]

    def _search(self, name: str, below: str, *search_path: str) -> Located | None:
        if name in never_local():
            return None
        if name in sys.stdlib_module_names:
            shadow = self.inside(search_path[0], name)
            return shadow if shadow and shadow.file else None
        found = [located for folder in search_path if (located := self.inside(folder, name))]
        ranked = sorted(found, key=lambda f: (not self._holds(f, below), not f.file))
        return ranked[0] if ranked else None

    def inside(self, folder: str, name: str) -> Located | None:
        listing = self._listing(folder)
        if name not in listing and f"{name}.py" not in listing:
            return None
        path = os.path.join(folder, name)
        if name in listing and "__init__.py" in self._listing(path):
            return Located(os.path.join(path, "__init__.py"), path)
        if f"{name}.py" in listing:
            return Located(f"{path}.py", None)
        return Located(None, path) if self._listing(path) else None

    def relative(self, importer: os.PathLike[str], level: int) -> Located:
        folder = os.fspath(importer)
        for _ in range(level):
            folder = os.path.dirname(folder)
        has_file = "__init__.py" in self._listing(folder)
        return Located(os.path.join(folder, "__init__.py") if has_file else None, folder)

    def files(
        self, node: ast.Import | ast.ImportFrom, importer: os.PathLike[str], search_path: list[str]
    ) -> Iterator[str]:
        """The local files that one import statement runs."""
        for alias in node.names:
            module = node.module if isinstance(node, ast.ImportFrom) else None
            dotted = f"{module}.{alias.name}" if module else alias.name
            parts = dotted.split(".")
            found: Located | None
            if isinstance(node, ast.ImportFrom) and node.level:
                found = self.relative(importer, node.level)
            else:
                found = self.top_level(dotted, [*search_path, os.path.dirname(importer)])
                del parts[0]
            while found:
                if found.file:
                    yield found.file
                found = self.inside(found.folder, parts.pop(0)) if found.folder and parts else None

    def _holds(self, located: Located, name: str) -> bool:
        return not name or not located.folder or self.inside(located.folder, name) is not None

    def _listing(self, folder: str) -> frozenset[str]:
        if folder not in self._listings:
            try:
                self._listings[folder] = frozenset(os.listdir(folder))
            except (OSError, ValueError):
                self._listings[folder] = frozenset()
        return self._listings[folder]
