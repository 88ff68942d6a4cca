"""Sends `open` and the functions of `os` through the mirror.

`shutil`, `pathlib`, `glob`, NumPy and most other libraries reach the disk through these.
"""

from __future__ import annotations

import functools
import io
import os
import posix
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, Callable, ContextManager, Iterator

from ..imports import when_imported
from ..patching import patch
from .copying import copy_ahead
from .mirror import Mirror, origin

Locate = Callable[[str, bool], str]
"""Takes a path and whether to follow a link at its end, and gives the path to use instead."""

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


def redirect(mirror: Mirror) -> None:
    replacements = {
        getattr(os, name): _Builtin(getattr(os, name), function)
        for name, function in _os_functions(mirror).items()
        if hasattr(os, name)
    }
    replacements[io.open] = _Builtin(io.open, functools.partial(_open, io.open))
    for name in ("fd", "follow_symlinks", "effective_ids", "dir_fd"):
        supported = getattr(os, f"supports_{name}")
        supported.update([new for old, new in replacements.items() if old in supported])
    _rebind({id(old): new for old, new in replacements.items()})
    # A descriptor of a folder goes on naming the user's folder after that has been expanded.
    when_imported("shutil", _avoid_descriptors)
    when_imported("tempfile", functools.partial(_share_temporary_files, mirror))
    _redirect_imports(mirror)


def _os_functions(mirror: Mirror) -> dict[str, Callable[..., Any]]:
    def entry(path: str, follow: bool) -> str:
        return mirror.entry(path)

    def itself(path: str, follow: bool) -> str:
        return mirror.read(path, False)

    def own_link(path: str, follow: bool) -> str:
        return mirror.write(path, False)

    def new_entry(path: str, follow: bool) -> str:
        """If it exists, the call fails, and a large folder must not be expanded for that."""
        return mirror.read(path, False) if os.path.lexists(path) else mirror.entry(path)

    def in_mirror(path: str, follow: bool) -> str:
        return mirror.root + mirror.name(path) if path.startswith("/") else path

    def enter(path: str, follow: bool) -> str:
        return copy_ahead(mirror, path) if os.path.isdir(path) else mirror.read(path)

    def quickly(name: str, carefully: Callable[..., Any]) -> Callable[..., Any]:
        """Data loaders read many files, and the kernel can follow placeholders by itself."""

        def call(path: Any, *args: Any, **keywords: Any) -> Any:
            writes = args and args[0] & (_WRITING | os.O_NOFOLLOW)
            if type(path) is str and not (keywords or writes or ".." in path):
                with suppress(OSError):
                    return getattr(posix, name)(in_mirror(path, True), *args)
            return carefully(path, *args, **keywords)

        return call

    def open_descriptor(path: Any, flags: int, mode: int = 0o777, **keywords: Any) -> int:
        def locate(text: str, follow: bool) -> str:
            follow = not flags & (os.O_NOFOLLOW | os.O_EXCL)
            if flags & os.O_EXCL and flags & os.O_CREAT:
                return new_entry(text, follow)
            if flags & _WRITING:
                return mirror.write(text, follow, keep=not flags & os.O_TRUNC)
            return mirror.read(text, follow)

        return int(_located("open", path=locate)(path, flags, mode, **keywords))

    def scan(path: Any = None) -> Any:
        if isinstance(path, int):
            return _Scan(posix.scandir(path), "")
        path = "." if path is None else os.fspath(path)
        entries = _located("scandir", path=mirror.read)(path)
        is_real = mirror.read(os.fsdecode(path)) == path and not mirror.holds(f"{path}/")
        return entries if is_real else _Scan(entries, path)

    def move(name: str, src: Any, dst: Any, **keywords: Any) -> None:
        if not keywords and not mirror.holds(mirror.entry(os.fsdecode(dst))):
            mirror.detach(os.fsdecode(src))
        _located(name, src=entry, dst=entry)(src, dst, **keywords)

    def list_folder(path: Any = None) -> Any:
        return _located("listdir", path=mirror.read)("." if path is None else path)

    groups: list[tuple[str, dict[str, Locate]]] = [
        ("stat access statvfs getxattr listxattr", {"path": mirror.read}),
        ("lstat readlink", {"path": itself}),
        ("chmod chown utime truncate setxattr removexattr", {"path": mirror.write}),
        ("lchown", {"path": own_link}),
        ("mkdir mkfifo mknod", {"path": new_entry}),
        ("remove unlink rmdir", {"path": entry}),
        ("link", {"src": mirror.write, "dst": new_entry}),
        ("symlink", {"src": in_mirror, "dst": new_entry}),
        ("chdir", {"path": enter}),
    ]
    functions = {name: _located(name, **paths) for names, paths in groups for name in names.split()}
    functions.update(stat=quickly("stat", functions["stat"]), open=quickly("open", open_descriptor))
    functions.update({name: functools.partial(move, name) for name in ("rename", "replace")})
    return {**functions, "scandir": scan, "listdir": list_folder}


def _located(name: str, **parameters: Locate) -> Callable[..., Any]:
    """A function of `posix` whose first parameters are paths, and are located in these ways."""

    def call(*given: Any, **keywords: Any) -> Any:
        args = list(given)
        originals = {}
        for index, (parameter, locate) in enumerate(parameters.items()):
            if index == len(args) and parameter in keywords:
                args.append(keywords.pop(parameter))
            path = args[index] if index < len(args) else None
            if not isinstance(path, (str, bytes, os.PathLike)) or not os.fspath(path):
                continue
            path = os.fspath(path)
            text = os.fsdecode(path)
            if (name, parameter) != ("symlink", "src"):
                folder = keywords.get(f"{parameter}_dir_fd", keywords.get("dir_fd"))
                if folder is not None:
                    text = os.path.join(posix.readlink(f"/proc/self/fd/{folder}"), text)
            location = locate(text, keywords.get("follow_symlinks", True))
            args[index] = os.fsencode(location) if isinstance(path, bytes) else location
            originals[args[index]] = path
        try:
            return getattr(posix, name)(*args, **keywords)
        except OSError as error:
            for field in ("filename", "filename2"):
                if getattr(error, field) in originals:
                    setattr(error, field, originals[getattr(error, field)])
            raise

    return call


def _open(original: Callable[..., Any], file: Any, *args: Any, **keywords: Any) -> Any:
    """Through an opener, so that the file's `name` stays the one that the script gave."""
    if len(args) < 7 and keywords.get("opener") is None:
        keywords["opener"] = lambda path, flags: os.open(path, flags, 0o666)
    return original(file, *args, **keywords)


class _Builtin:
    """Stands for a built-in function. Like one, it is not bound as a class attribute."""

    def __init__(self, original: Callable[..., Any], function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original, updated=())
        self.__module__ = "builtins" if original is io.open else "os"
        self._function = function
        self.autograph_info__ = None

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self._function(*args, **keywords)

    def __reduce__(self) -> str:
        return str(vars(self)["__name__"])


class _Scan(Iterator["_Entry"], ContextManager["_Scan"]):
    """What `os.scandir` gives for a folder that is read from another place than its name."""

    def __init__(self, entries: Any, folder: Any) -> None:
        self._entries = entries
        self._folder = folder
        self.close = entries.close

    def __next__(self) -> _Entry:
        return _Entry(next(self._entries), self._folder)

    def __exit__(self, *error: object) -> None:
        self.close()


class _Entry:
    """An `os.DirEntry` that shows a placeholder as the file or folder that it stands for."""

    def __init__(self, entry: os.DirEntry[Any], folder: Any) -> None:
        self._entry = entry
        self._placeholder = entry.is_symlink() and bool(origin(os.fsdecode(entry.path)))
        self.name = entry.name
        self.path = os.path.join(folder, entry.name)

    def __fspath__(self) -> Any:
        return self.path

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._entry.is_dir(follow_symlinks=follow_symlinks or self._placeholder)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._entry.is_file(follow_symlinks=follow_symlinks or self._placeholder)

    def is_symlink(self) -> bool:
        return self._entry.is_symlink() and not self._placeholder

    def is_junction(self) -> bool:
        return False

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return self._entry.stat(follow_symlinks=follow_symlinks or self._placeholder)


def _rebind(replacements: dict[int, _Builtin]) -> None:
    """Replace the functions in each module that has them, such as one that a .pth file loaded."""
    owners: list[Any] = [
        module
        for name, module in sys.modules.items()
        if type(module) is ModuleType and name not in ("posix", "_io")
    ]
    owners.append(getattr(sys.modules.get("pathlib"), "_NormalAccessor", os))  # Up to Python 3.10.
    for owner in owners:
        for name, value in list(vars(owner).items()):
            if id(value) in replacements:
                setattr(owner, name, replacements[id(value)])


def _redirect_imports(mirror: Mirror) -> None:
    """The import system reads without `os`, and a script may import code that it has written."""
    for_folders = sys.path_hooks[-1]

    def finder(folder: str) -> Any:
        location = mirror.read(folder) if folder.startswith("/") else folder
        if mirror.holds(folder) or not mirror.holds(location):
            raise ImportError(folder)
        return for_folders(location)

    def read(original: Callable[..., Any], loader: Any, path: Any) -> Any:
        return original(loader, mirror.written(os.fsdecode(path)) or path)

    sys.path_hooks.insert(0, finder)
    patch(SourceFileLoader, "get_data", read)
    patch(SourceFileLoader, "path_stats", read)


def _avoid_descriptors(shutil: Any) -> None:
    shutil._use_fd_functions = False
    shutil._rmtree_impl = shutil._rmtree_unsafe  # From Python 3.13.


def _share_temporary_files(mirror: Mirror, tempfile: Any) -> None:
    """A temporary file is new, and its name often goes to native code: make it a real one."""

    class Os:
        """The `os` that `tempfile` sees."""

        def __getattr__(self, name: str) -> Any:
            return getattr(os, name)

        def open(self, path: Any, flags: int, mode: int = 0o777) -> Any:
            return self._create("open", path, flags, mode)

        def mkdir(self, path: Any, mode: int) -> None:
            self._create("mkdir", path, mode)

        def _create(self, function: str, path: Any, *args: int) -> Any:
            name = os.fsdecode(path)
            folder = tempfile.tempdir
            is_new = function == "mkdir" or args[0] & os.O_EXCL
            if (
                not is_new
                or os.path.dirname(name) != folder
                or mirror.holds(folder)  # TMPDIR is in the working folder.
                or not posix.access(folder, os.W_OK)
            ):
                return getattr(os, function)(path, *args)
            real = mirror.name(mirror.entry(name))
            created = getattr(posix, function)(real, *args)
            mirror.share(real)
            return created

    tempfile._os = Os()
