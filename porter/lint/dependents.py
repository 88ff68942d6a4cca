"""Finding the scripts that import a module, so that naming it checks their programs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

from porter.errors import PorterError
from porter.lint.checker import Checker
from porter.source.discovery import folders_up_to_root, names_in, real
from porter.source.errors import SourceError

_IMPORT = r"\bfrom[\s\\]+(\.|\w+)[\w.]*[\s\\]+import\b|\bimport\b((?:\\\r?\n|[\w., \t])+)"


def dependents(checker: Checker, modules: Collection[Path], known: Collection[Path]) -> list[Path]:
    """Scripts beside or above `modules`, and entry points, that import one and are not `known`."""
    folders: set[Path] = set()
    candidates: set[Path] = set()
    for module in {module.parent: module for module in modules}.values():
        folders.update(folders_up_to_root(module))
        entry_points = checker.configuration.of(module).settings.entry_points
        candidates.update(path for path in entry_points if not checker.finder.is_excluded(path))
    candidates.update(path for folder in folders for path in checker.finder.scripts_in(folder))

    @cache
    def local_names(folder: Path) -> set[str]:
        roots = checker.configuration.of(folder / "_").settings.source_roots
        places = {folder, *folders, *roots}
        names = {name.removesuffix(".py") for place in places for name in names_in(place)}
        return {".", *names, *(place.name for place in places)}

    def imports_a_module(path: Path) -> bool:
        # Parsing every neighbour would cost more than the check itself.
        text = checker.workspace.document(path).text
        is_plain = "sys.path" not in text and "import_module" not in text
        if is_plain and local_names(path.parent).isdisjoint(_imported(text)):
            return False
        checker.requested.clear()
        with checker.workspace.holding():
            imported = checker.project(path).imports(checker.workspace.script(path))
        return any(module in modules for module in (*map(real, imported), *checker.requested))

    found = []
    for path in sorted(candidates.difference(known)):
        try:
            if imports_a_module(path):
                found.append(path)
        except SourceError:
            continue
        except PorterError:
            raise
        except Exception:  # Checking the script meets the same failure, and reports it.
            found.append(path)
    return found


def _imported(text: str) -> Iterator[str]:
    """At least the first name in each import statement."""
    for package, names in re.findall(_IMPORT, text):
        yield from [package] if package else re.findall(r"\w+", names)
