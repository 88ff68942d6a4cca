"""The sandbox that the kernel keeps: an overlay on every writable file system.

It needs the right to mount. One thread enters a mount namespace of its own and starts the command
from there, so the rest of this process, and of the machine, never sees the mounts.
"""

import ctypes
import os
import stat
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO

import psutil

from porter.runtime.guard.unprotected import SYSTEM
from porter.verify.sandbox.base import Sandbox
from porter.verify.sandbox.python_path import rewrite_scripts

REFRESH_SECONDS = 1
_NEW_MOUNT_NAMESPACE = 0x20000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _SLAVE = 0x1, 0x20, 0x1000, 0x4000, 0x80000
# Folders can be renamed, and a changed file is whole in the upper layer.
_OPTIONS = "lowerdir=lower,upperdir=upper,workdir=work,redirect_dir=on,index=off,metacopy=off"

_libc = ctypes.CDLL(None, use_errno=True)


class OverlaySandbox(Sandbox):
    """Raises `OSError` where it cannot be set up."""

    def __init__(self, cwd: Path, env: Mapping[str, str], scratch: Path) -> None:
        super().__init__(cwd, {**env, "PORTER_OVERLAID": "1"}, scratch)
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._store: int | None = None
        self._refreshed = time.monotonic()
        try:
            self._thread.submit(self._enter).result()
        except BaseException:
            self.close()
            raise

    def start(self, command: Sequence[str], output: IO[bytes]) -> subprocess.Popen[bytes]:
        if self._thread.submit(rewrite_scripts, command, self.cwd).result():
            self.mark_ready()
        return self._thread.submit(super().start, command, output).result()

    def refresh(self) -> None:
        """An overlay remembers that a name was missing until it is mounted again."""
        if time.monotonic() - self._refreshed > REFRESH_SECONDS:
            self._refreshed = time.monotonic()
            for point in self.layers:
                with suppress(OSError):
                    self._thread.submit(_mount, None, point, flags=_REMOUNT).result()

    def close(self) -> None:
        self._thread.shutdown()
        if self._store is not None:
            os.close(self._store)

    def _enter(self) -> None:
        mounts = _mount_points()
        _check(_libc.unshare(_NEW_MOUNT_NAMESPACE))
        _mount(None, Path("/"), flags=_SLAVE | _RECURSIVE)  # No mount below leaves this namespace.
        root, store = self.scratch / "root", self.scratch / "layers"
        root.mkdir()
        store.mkdir()
        home = max(point for point in mounts if self.cwd.is_relative_to(point))
        try:
            _overlay(Path("/"), root, store / "trial")
        except OSError:  # A container's own file system cannot hold an upper layer.
            _mount("tmpfs", store, "tmpfs")
        self._store = os.open(store, os.O_RDONLY)
        for number, point in enumerate(mounts):
            target = root / point.relative_to("/")
            if point != home and any(map(point.is_relative_to, SYSTEM)):
                if str(point) in SYSTEM:
                    _mount(point, target, flags=_BIND | _RECURSIVE)
                continue
            try:
                _overlay(point, target, store / str(number))
                self.layers[point] = Path(f"/proc/self/fd/{self._store}/{number}/upper")
            except OSError:
                if point in (home, Path("/")):
                    raise
                _bind_read_only(point, target)
        for socket in _sockets(mounts):
            with suppress(OSError):
                _mount(socket, root / socket.relative_to("/"), flags=_BIND)
        for name in ("PORTER_SCRATCH", "PORTER_DUMP_DIR", "PORTER_OUTPUT"):
            folder = Path(self.env[name]).resolve()
            _mount(folder, root / folder.relative_to("/"), flags=_BIND)
        os.chroot(root)
        os.chdir("/")


def _overlay(lower: Path, target: Path, layer: Path) -> None:
    """The layers get relative names, since the options cannot hold every character of a path."""
    status = lower.stat()
    layer.mkdir()
    os.chdir(layer)
    os.symlink(lower, "lower")
    os.mkdir("work")
    os.mkdir("upper")
    os.chown("upper", status.st_uid, status.st_gid)
    os.chmod("upper", stat.S_IMODE(status.st_mode))
    try:  # From Linux 5.10, an overlay can spare the disk all its syncs.
        _mount("overlay", target, "overlay", options=f"{_OPTIONS},volatile")
    except OSError:
        _mount("overlay", target, "overlay", options=_OPTIONS)


def _bind_read_only(point: Path, target: Path) -> None:
    """For a single file, or a file system that cannot be overlaid. One out of reach is left out."""
    try:
        _mount(point, target, flags=_BIND)
    except OSError:
        return
    _mount(None, target, flags=_BIND | _REMOUNT | _READ_ONLY)


def _mount_points() -> list[Path]:
    """Each comes after those above it."""
    return sorted({Path("/"), *(Path(it.mountpoint) for it in psutil.disk_partitions(all=True))})


def _sockets(mounts: Sequence[Path]) -> Iterator[Path]:
    """No connection passes through an overlay. A host's sockets come in mounts of their own."""
    # psutil would leave out a socket whose path holds a space.
    rows = (row.split(maxsplit=7) for row in Path("/proc/net/unix").read_bytes().splitlines())
    paths = {Path(os.fsdecode(row[7])) for row in rows if row[7:] and row[7].startswith(b"/")}
    for point in mounts:
        with suppress(OSError), os.scandir(point) as entries:
            paths.update(Path(e) for e in islice(entries, 100) if not (e.is_dir() or e.is_file()))
    for path in paths:
        with suppress(OSError):
            if path.is_socket():
                yield path.resolve()


def _mount(
    source: Path | str | None, target: Path, kind: str = "", flags: int = 0, options: str = ""
) -> None:
    name = source and os.fsencode(source)
    data = options.encode() or None
    _check(_libc.mount(name, bytes(target), kind.encode(), ctypes.c_ulong(flags), data))


def _check(status: int) -> None:
    if status:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
