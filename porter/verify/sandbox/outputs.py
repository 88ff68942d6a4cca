"""Takes the files that a run wrote out of its sandbox."""

import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from porter.runtime.guard.unprotected import download_caches
from porter.verify.sandbox.base import Sandbox

_TEMPORARY = re.compile(r"(tmp|pymp-|__autograph_generated_file)[a-z0-9_]{8}(\..*)?")

logger = logging.getLogger(__name__)


def collect(sandbox: Sandbox, output: Path, *, fill_caches: bool) -> None:
    """Files of the working folder go to `output/cwd`, and others to `output/root`.

    With `fill_caches`, a new file in a download cache goes where the run put it.
    """
    caches = download_caches(sandbox.env, str(sandbox.cwd)) if fill_caches else []
    for name, stored in _written(sandbox):
        if any(map(name.is_relative_to, caches)) and not os.path.lexists(name):
            target = name
        elif stored.is_symlink():
            continue
        elif name.is_relative_to(sandbox.cwd):
            target = output / "cwd" / name.relative_to(sandbox.cwd)
        else:
            target = output / "root" / name.relative_to("/")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(stored, target)
        except OSError as error:
            logger.warning("The run's %s could not be kept: %s", name, error.strerror)


def _written(sandbox: Sandbox) -> Iterator[tuple[Path, Path]]:
    """Each new or changed file, and each relative link: its name, and where it is stored."""
    temporary = Path(sandbox.env.get("TMPDIR") or tempfile.gettempdir()).resolve()
    folders = list(sandbox.layers.items())
    while folders:
        folder, layer = folders.pop()
        try:
            entries = list(os.scandir(layer))
        except PermissionError:
            continue
        for entry in entries:
            name = folder / entry.name
            if entry.name == "__pycache__" or (folder == temporary and _is_temporary(name)):
                continue
            if entry.is_symlink():
                if not os.readlink(entry).startswith("/"):
                    yield name, Path(entry)
            elif entry.is_dir():
                folders.append((name, Path(entry)))
            elif entry.is_file() and _has_changed(entry.stat(), name, sandbox.ready_ns):
                yield name, Path(entry)


def _is_temporary(name: Path) -> bool:
    return bool(_TEMPORARY.fullmatch(name.name)) and not os.path.lexists(name)


def _has_changed(status: os.stat_result, name: Path, ready_ns: int) -> bool:
    if status.st_ctime_ns < ready_ns:
        return False
    try:
        original = name.stat()
    except OSError:
        return True
    return (status.st_size, status.st_mtime_ns) != (original.st_size, original.st_mtime_ns)
