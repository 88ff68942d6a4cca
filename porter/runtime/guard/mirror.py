"""A copy-on-write mirror of the file system, kept in an ordinary folder.

`/a/b` is mirrored at `ROOT/a/b`. Each entry of the mirror starts as a placeholder: a symbolic link
to the user's file or folder. Before a write, the folders on the way are expanded into real folders
of placeholders, and the file itself is copied. Deleting or renaming an entry moves only its
placeholder. So the mirror is always a whole tree, which native code can read without any help.

This module calls `posix` and `_io` directly, because the guard replaces the functions of `os`.
"""

from __future__ import annotations

import _io
import errno
import fcntl
import os
import posix
import stat
import zlib
from contextlib import contextmanager, suppress
from typing import Iterable, Iterator

PLACEHOLDER = "/."
"""Starts the target of a placeholder, which tells it from a link of the user's."""
SHARED = "//."
"""Starts the target of a link to a file that the run itself has made outside the mirror."""
MAX_LINKS = 40


class Mirror:
    """Any number of threads and processes can use one mirror at the same time."""

    def __init__(self, folder: str, shared: Iterable[str]) -> None:
        """`folder` exists, and has no links in its path. `shared` folders are not mirrored."""
        self.folder = folder
        self.root = f"{folder}/root"
        self._shared = {folder, *shared}
        with self.locked():
            if not _lstat(self.root):
                posix.mkdir(f"{folder}/listings")
                self._expand(self.root, "")

    def name(self, path: str) -> str:
        """The absolute path by which the user knows a path, which may lie in the mirror."""
        if not path.startswith("/"):
            path = f"{posix.getcwd()}/{path}"
        return path[len(self.root) :] or "/" if f"{path}/".startswith(f"{self.root}/") else path

    def read(self, path: str, follow: bool = True) -> str:
        """Where a path's content is now: in the mirror, or still in the user's file."""
        location = self._walk(path, follow, changing=False)
        return origin(location) or location

    def entry(self, path: str) -> str:
        """Where to create, delete or rename a path."""
        location = self._walk(path, False, changing=True)
        self._own_folder(location)
        return location

    def write(self, path: str, follow: bool = True, keep: bool = True) -> str:
        """Where to change a file, or to add files to a folder. Unless `keep`, a copy is empty."""
        location = self._walk(path, follow, changing=True)
        self._own_folder(location)
        with self.locked():
            original = origin(location)
            if original and stat.S_ISREG(_mode(original)):  # A device or a pipe stays shared.
                self._copy(original, location, keep)
        return location

    def detach(self, path: str) -> None:
        """Copy all of a file or folder that is about to leave the mirror."""
        location = self.write(path, False)
        if self.holds(location) and _target(location) == "" and stat.S_ISDIR(_mode(location)):
            for name in posix.listdir(location):
                self.detach(f"{location}/{name}")

    def written(self, text: str) -> str | None:
        """Where a file is, if `text` is its absolute path and the run has created or changed it."""
        if not text.startswith("/") or "\0" in text:
            return None
        location = self.read(text)
        status = _lstat(location) if self.holds(location) else None
        if not status or not stat.S_ISREG(status.st_mode):
            return None
        old = _lstat(text)
        is_same = old and (old.st_size, old.st_mtime_ns) == (status.st_size, status.st_mtime_ns)
        return None if is_same else location

    def holds(self, location: str) -> bool:
        return location.startswith(f"{self.root}/")

    def share(self, name: str) -> None:
        """From now on, read and write this new file or folder of the run's where it really is."""
        location = self._walk(name, False, changing=True)
        if self.holds(location):
            with self.locked():
                draft = self._draft()
                posix.symlink(SHARED + name, draft)
                posix.rename(draft, location)

    def record_of(self, kind: str, name: str) -> str:
        """The file in which the mirror keeps one kind of fact about one of the user's folders."""
        key = os.fsencode(name)
        return f"{self.folder}/listings/{kind}-{zlib.crc32(key):x}-{zlib.crc32(key[::-1]):x}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = posix.open(f"{self.folder}/lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # A child forked meanwhile holds the descriptor too.
            posix.close(lock)

    def _walk(self, path: str, follow: bool, changing: bool) -> str:
        """Resolve a path as the kernel would. To be `changing` it, expand the folders above it."""
        parts = self.name(path).split("/")[::-1]
        name, links = "", 0
        while parts:
            part = parts.pop()
            if part in ("", ".", ".."):
                name = name.rpartition("/")[0] if part == ".." else name
                continue
            child = f"{name}/{part}"
            location, last = self.root + child, not any(parts)
            if child in self._shared:
                inner = "/".join([child, *reversed(parts)])
                if not self.holds(f"{inner}/"):
                    return inner
                parts, name = self.name(inner).split("/")[::-1], ""
                continue
            target = self._link_at(child)
            if target is None:  # Nothing is there, which the caller's own call will report.
                return "/".join([location, *reversed(parts)])
            if target.startswith(f"{SHARED}/"):
                return "/".join([target[len(SHARED) :], *reversed(parts)])
            if target.startswith(f"{PLACEHOLDER}/"):
                if not (last or changing or ".." in parts):
                    return "/".join([target[len(PLACEHOLDER) :], *reversed(parts)])
                if not last:
                    self._own_folder(location)
            elif target and (follow or parts):
                links += 1
                if links > MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                if target.startswith("/"):
                    name, target = "", self.name(target)
                parts += reversed(target.split("/"))
                continue
            name = child
        return self.root + name

    def _link_at(self, name: str) -> str | None:
        """The target of a link in the mirror, "" for any other entry, and None for no entry."""
        target = _target(self.root + name)
        if target is None and _lstat(name):
            with self.locked():  # Someone else may be half way through expanding it.
                self._adopt(name)
                return _target(self.root + name)
        return target

    def _adopt(self, name: str) -> None:
        """Add a file that has appeared in the user's folder since that folder was expanded."""
        folder, _, base = name.rpartition("/")
        listing = self.record_of("names", folder)
        with suppress(OSError), _io.open(listing, "r+b") as names:
            if b"/%s/" % os.fsencode(base) not in names.read():
                self._place(name, self.root + name)
                names.write(os.fsencode(base) + b"/")

    def _own_folder(self, location: str) -> None:
        if origin(location) and stat.S_ISDIR(_mode(location)):
            with self.locked():
                original = origin(location)
                if original:
                    self._expand(location, original)

    def _expand(self, location: str, original: str) -> None:
        draft = self._draft()
        posix.mkdir(draft)
        names = []
        with suppress(PermissionError):  # Each entry is then adopted when it is first used.
            names = posix.listdir(f"{original}/")
        for name in names:
            if f"{original}/{name}" != self.folder:
                self._place(f"{original}/{name}", f"{draft}/{name}")
        with _io.open(self.record_of("names", original), "wb") as listing:
            listing.write(os.fsencode("/".join(["", *names, ""])))
        _copy_status(posix.stat(f"{original}/"), draft, stat.S_IRWXU)
        with suppress(FileNotFoundError):
            posix.unlink(location)
        posix.rename(draft, location)

    def _place(self, original: str, location: str) -> None:
        """Make a placeholder, or a copy of the user's own link that leads into the mirror."""
        target = _target(original) or PLACEHOLDER + original
        inside = target.startswith("/") and target != PLACEHOLDER + original
        posix.symlink(self.root + target if inside else target, location)

    def _copy(self, original: str, location: str, keep: bool) -> None:
        draft = self._draft()
        with _io.open(draft, "xb") as copy:
            if keep:
                with _io.open(original, "rb") as source:
                    copy.writelines(iter(lambda: source.read(1 << 20), b""))
        _copy_status(posix.stat(original), draft)
        posix.rename(draft, location)

    def _draft(self) -> str:
        return f"{self.folder}/draft-{posix.urandom(8).hex()}"


def origin(location: str) -> str | None:
    """The user's file or folder, if `location` is a placeholder."""
    target = _target(location) or ""
    return target[len(PLACEHOLDER) :] if target.startswith(f"{PLACEHOLDER}/") else None


def _target(path: str) -> str | None:
    try:
        return posix.readlink(path)
    except OSError as error:
        return "" if error.errno == errno.EINVAL else None


def _lstat(path: str) -> os.stat_result | None:
    try:
        return posix.lstat(path)
    except OSError:
        return None


def _mode(path: str) -> int:
    try:
        return posix.stat(path).st_mode
    except OSError:
        return 0


def _copy_status(status: os.stat_result, path: str, more: int = 0) -> None:
    posix.chmod(path, stat.S_IMODE(status.st_mode) | more)
    posix.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
