"""The sandbox that needs no privileges: a mirror, and a guard in each Python process."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from porter.runtime.guard import open_mirror
from porter.runtime.guard.copying import copy_ahead
from porter.runtime.guard.subprocesses import mirrored_paths
from porter.verify.sandbox.base import Sandbox, spawn


class MirrorSandbox(Sandbox):
    def __init__(self, cwd: Path, env: Mapping[str, str], scratch: Path) -> None:
        folder = scratch / "mirror"
        lent, *own = env["PYTHONPATH"].split(os.pathsep)
        search_path = [lent, f"{lent}/porter_runtime/guard/autoload", *own]
        env = {**env, "PORTER_MIRROR": str(folder), "PYTHONPATH": os.pathsep.join(search_path)}
        super().__init__(cwd, env, scratch)
        self._mirror = open_mirror(env, str(cwd))
        self._project = _project_of(cwd)
        self._start = Path(copy_ahead(self._mirror, str(cwd)))
        copy_ahead(self._mirror, str(self._project))  # A launch script often begins with `cd ..`.
        self.layers = {Path("/"): Path(self._mirror.root)}
        stamp = folder / "ready"
        stamp.touch()
        self.ready_ns = stamp.stat().st_ctime_ns

    def start(self, command: Sequence[str], output: IO[bytes]) -> subprocess.Popen[bytes]:
        env = {
            name: value if name.startswith("PORTER_") else self._mirrored(value)
            for name, value in self.env.items()
        }
        env["PWD"] = str(self._start)
        return spawn([*map(self._mirrored, command)], self._start, env, output)

    def rename_paths_in(self, log: Path) -> None:
        root = os.fsencode(f"{self._mirror.root}/")
        renamed = log.with_name(f".{log.name}")
        with suppress(OSError):  # On a full disk, the log stays as it is.
            with log.open("rb") as source, renamed.open("wb") as copy:
                copy.writelines(line.replace(root, b"/") for line in source)
            renamed.replace(log)
        renamed.unlink(missing_ok=True)

    def _mirrored(self, text: str) -> str:
        return mirrored_paths(self._mirror, str(self._project), text)


def _project_of(folder: Path) -> Path:
    """The git repository that holds a folder, or else the folder itself."""
    above = (folder, *folder.parents)
    return next((path for path in above if os.path.exists(path / ".git")), folder)
