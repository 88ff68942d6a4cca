"""Which files to read."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from porter.encoding import as_text
from porter.errors import PorterError
from porter.source.document import NOTEBOOK_SUFFIX
from porter.source.errors import describe
from porter.source.patterns import Patterns

PYTHON_SUFFIXES = (".py", NOTEBOOK_SUFFIX)
SKIPPED_FOLDERS = frozenset(
    {
        *(".git", ".hg", ".svn", ".eggs", ".nox", ".tox", ".venv", ".direnv", ".ipynb_checkpoints"),
        *(".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__", "__pypackages__"),
        *("__MACOSX", "dist-packages", "node_modules", "site-packages", "venv"),
    }
)
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_REPOSITORY_MARKS = (".git", ".hg")
_PROJECT_MARKS = (".porter.yaml", "pyproject.toml", "setup.py", "setup.cfg")


class Found(NamedTuple):
    """Real paths. A folder among `files` is one that could not be listed."""

    files: list[Path]
    named: list[Path]


class _Folder(NamedTuple):
    gitignores: tuple[Patterns, ...]
    ignored: bool
    excluded: bool


class FileFinder:
    """Finds files. `excludes(folder)` gives the `exclude` setting that holds in a folder."""

    def __init__(self, excludes: Callable[[Path], Patterns | None]) -> None:
        self._excludes = excludes
        self._folders: dict[Path, _Folder] = {}

    def find(self, paths: Iterable[str | os.PathLike[str]], suffixes: tuple[str, ...]) -> Found:
        files: set[Path] = set()
        named: set[Path] = set()
        for given in paths:
            try:
                os.stat(given)
            except OSError as error:
                raise PorterError(f"Cannot check {os.fspath(given)}: {describe(error)}") from None
            path = Path(given)
            if path.is_dir():
                files.update(self._walk(real(path), suffixes))
            elif not path.is_file():
                raise PorterError(f"Cannot check {path}: it is neither a file nor a folder")
            elif path.name.endswith(suffixes) or _is_script_without_suffix(path):
                named.update(self._admit(real(path.parent) / path.name))
        return Found(sorted(files | named), sorted(named))

    def imagine(self, path: Path, suffixes: tuple[str, ...]) -> Found:
        """What `find` would give for a real path, if it held a script."""
        is_wanted = (path.name.endswith(suffixes) or not path.suffix) and not self.is_excluded(path)
        return Found([path], [path]) if is_wanted else Found([], [])

    def is_excluded(self, path: Path, is_folder: bool = False) -> bool:
        """Whether a `.gitignore` or an `exclude` setting covers `path` or a folder above it."""
        return self._is_ignored(path, is_folder) or self._is_set_aside(path, is_folder)

    def scripts_in(self, folder: Path) -> list[Path]:
        paths = (folder / name for name in names_in(folder) if name.endswith(PYTHON_SUFFIXES))
        return sorted(file for path in paths for file in self._admit(path))

    def _admit(self, path: Path) -> Iterator[Path]:
        if _may_be_a_file(path) and not self.is_excluded(path):
            if not os.path.islink(path):
                yield path
            elif not self.is_excluded(target := real(path)):
                yield target

    def _walk(self, top: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
        """Links to folders are not followed: they lead to data sets, and round in loops."""
        folders = [top]
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(folder) as scan:
                    entries = list(scan)
            except OSError:
                yield folder
                continue
            if folder != top and any(entry.name in _ENVIRONMENT_MARKS for entry in entries):
                continue
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    path = folder / entry.name
                    if entry.name not in SKIPPED_FOLDERS and not self.is_excluded(path, True):
                        folders.append(path)
                elif entry.name.endswith(suffixes) and not entry.name.startswith("._"):
                    yield from self._admit(folder / entry.name)

    def _is_ignored(self, path: Path, is_folder: bool) -> bool:
        parent = self._folder(path.parent)
        verdicts = (patterns.verdict(path, is_folder) for patterns in parent.gitignores)
        return parent.ignored or next((v for v in verdicts if v is not None), False)

    def _is_set_aside(self, path: Path, is_folder: bool) -> bool:
        parent = self._folder(path.parent)
        if parent.excluded or parent.ignored:  # The settings in such a folder are not read.
            return parent.excluded
        patterns = self._excludes(path.parent)
        return bool(patterns and patterns.verdict(path, is_folder))

    def _folder(self, folder: Path) -> _Folder:
        if folder not in self._folders:
            is_top = folder == folder.parent
            own = _gitignore(folder, ".gitignore")
            excluded = not is_top and self._is_set_aside(folder, True)
            if is_top or is_repository(folder):
                state = _Folder(own + _gitignore(folder, ".git/info/exclude"), False, excluded)
            else:
                inherited = self._folder(folder.parent).gitignores
                state = _Folder(own + inherited, self._is_ignored(folder, True), excluded)
            self._folders[folder] = state
        return self._folders[folder]


def real(path: Path) -> Path:
    """The one name by which porter knows a file. Unlike `Path.resolve`, it survives link loops."""
    return Path(os.path.realpath(path))


def is_repository(folder: Path) -> bool:
    return _holds(folder, _REPOSITORY_MARKS)


def repository_root(folder: Path) -> Path | None:
    return next(filter(is_repository, (folder, *folder.parents)), None)


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def folders_up_to_root(path: Path) -> list[Path]:
    """The folder of `path` and those above it, as far as the root of its project."""
    folders = list(path.parents)
    for marks in (_REPOSITORY_MARKS, _PROJECT_MARKS):
        for index, folder in enumerate(folders):
            if _holds(folder, marks):
                return folders[: index + 1]
    here = real(Path())
    count = folders.index(here) + 1 if here in folders[:-1] else 1
    while count < len(folders) and _may_be_a_project(folders[count]):
        count += 1
    return folders[:count]


def _may_be_a_file(path: Path) -> bool:
    try:
        return stat.S_ISREG(os.stat(path).st_mode)
    except OSError as error:
        return isinstance(error, PermissionError)  # So that it is reported as unreadable.


def _may_be_a_project(folder: Path) -> bool:
    """Scripts in a home folder, or in a shared one such as /tmp, belong to no project."""
    if not any(name.endswith(".py") for name in names_in(folder)):
        return False
    is_shared = os.stat(folder).st_mode & stat.S_ISVTX or folder == Path(os.path.expanduser("~"))
    return not is_shared


def _holds(folder: Path, names: Iterable[str]) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in names)


def _gitignore(folder: Path, name: str) -> tuple[Patterns, ...]:
    try:
        text = (folder / name).read_text("utf-8-sig", "surrogateescape")
    except OSError:
        return ()
    return (Patterns(folder, text.split("\n")),)


def _is_script_without_suffix(path: Path) -> bool:
    if path.suffix:
        return False
    try:
        with path.open("rb") as file:
            head = as_text(file.read(2**14))
    except OSError:
        return True  # So that it is reported as unreadable.
    if head.startswith("#!"):
        return "python" in head.partition("\n")[0]
    an_import = r"(?m)^(import [\w.]+( as \w+|, .*)?|from [\w.]+ import .*)\s*(#.*)?$"
    return re.search(an_import, head) is not None
