"""Finding the program's own modules on disk."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from porter.analysis.api_tables import listed

_MOST_PARENTS = 6


class Located(NamedTuple):
    """A module's file, a package's folder and `__init__.py`, or a folder alone."""

    file: str | None
    folder: str | None


class Finder:
    def __init__(self, source_roots: Iterable[os.PathLike[str]]) -> None:
        self._source_roots = [os.fspath(root) for root in source_roots]
        self._listings: dict[str, frozenset[str]] = {}
        # functools.cache would make reference cycles, and the collector seldom runs.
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

    def modules(
        self, parts: list[str], level: int, importer: os.PathLike[str], search_path: list[str]
    ) -> Iterator[Located]:
        """What each part of an imported name stands for, as long as that is the program's own.

        A relative import, whose `level` is its number of dots, starts with the package.
        """
        found: Located | None
        if level:
            found = self._relative(importer, level)
        else:
            name, *parts = parts
            below = parts[0] if parts else ""
            key = (name, below, *search_path, os.path.dirname(importer))
            if key not in self._top_levels:
                self._top_levels[key] = self._search(*key)
            found = self._top_levels[key]
        while found:
            yield found
            found = self.inside(found.folder, parts[0]) if found.folder and parts else None
            parts = parts[1:]

    def _listing(self, folder: str) -> frozenset[str]:
        if folder not in self._listings:
            self._listings[folder] = _list_folder(folder)
        return self._listings[folder]

    def _search(self, name: str, below: str, *search_path: str) -> Located | None:
        """Where an absolute import starts. A package that holds `below` is preferred."""
        if name in listed("never-local"):
            return None
        if name in sys.stdlib_module_names:
            shadow = self.inside(search_path[0], name)
            return shadow if shadow and shadow.file else None
        found = [located for folder in search_path if (located := self.inside(folder, name))]
        return min(found, key=lambda f: (not self._holds(f, below), not f.file), default=None)

    def inside(self, folder: str, name: str) -> Located | None:
        listing = self._listing(folder)
        path = os.path.join(folder, name)
        contents = self._listing(path) if name in listing else ()
        if "__init__.py" in contents:
            return Located(os.path.join(path, "__init__.py"), path)
        if f"{name}.py" in listing:
            return Located(f"{path}.py", None)
        return Located(None, path) if contents else None

    def _relative(self, importer: os.PathLike[str], level: int) -> Located:
        folder = os.fspath(importer)
        for _ in range(level):
            folder = os.path.dirname(folder)
        has_file = "__init__.py" in self._listing(folder)
        return Located(os.path.join(folder, "__init__.py") if has_file else None, folder)

    def files(
        self, node: ast.Import | ast.ImportFrom, importer: os.PathLike[str], search_path: list[str]
    ) -> Iterator[str]:
        """The local files that one import statement runs."""
        module, level = (node.module, node.level) if isinstance(node, ast.ImportFrom) else (None, 0)
        for alias in node.names:
            parts = (f"{module}.{alias.name}" if module else alias.name).split(".")
            yield from (m.file for m in self.modules(parts, level, importer, search_path) if m.file)

    def _holds(self, located: Located, name: str) -> bool:
        return not name or not located.folder or self.inside(located.folder, name) is not None


def _list_folder(folder: str) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))
    except (OSError, ValueError):
        return frozenset()
