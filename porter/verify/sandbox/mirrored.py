"""The sandbox that needs no privileges: a mirror, and a guard in each Python process."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from porter.runtime.autoload import children
from porter.runtime.guard import open_mirror
from porter.runtime.guard.copying import copy_ahead
from porter.runtime.guard.program_shims import provide, search_paths
from porter.runtime.guard.shell import guarded_code, is_script
from porter.runtime.guard.subprocesses import guarded_command, guarded_variables, mirrored_paths
from porter.verify.sandbox.base import Sandbox, spawn


class MirrorSandbox(Sandbox):
    def __init__(self, cwd: Path, env: Mapping[str, str], scratch: Path) -> None:
        folder = scratch / "mirror"
        lent, _, own = env["PYTHONPATH"].partition(os.pathsep)
        super().__init__(cwd, {**env, "PORTER_MIRROR": str(folder), "PYTHONPATH": own}, scratch)
        self._mirror = open_mirror(self.env, str(cwd))
        provide(self._mirror, lent)
        self.env = {**self.env, children.FOLDER: search_paths(self._mirror)["PYTHONPATH"]}
        self._project = _project_of(cwd)
        self._start = Path(copy_ahead(self._mirror, str(cwd)))
        copy_ahead(self._mirror, str(self._project))  # A launch script often begins with `cd ..`.
        for path in self._project.glob(".git/*"):  # Even `git diff` writes the index anew.
            if path.is_file():
                self._mirror.write(str(path))
        self.layers = {Path("/"): Path(self._mirror.root)}

    def start(self, command: Sequence[str], output: IO[bytes]) -> subprocess.Popen[bytes]:
        env = {
            name: value if name.startswith("PORTER_") else self._mirrored(value)
            for name, value in self.env.items()
        }
        env["PWD"] = str(self._start)
        self._guard_scripts(command)
        self.mark_ready()
        words = guarded_command(self._mirror, str(self._project), command)
        return spawn(words, self._start, guarded_variables(self._mirror, env), output)

    def _guard_scripts(self, command: Sequence[str]) -> None:
        """Change the copy of each shell script, and copy those that the command names."""
        for named in filter(is_script, (os.path.join(self.cwd, word) for word in command)):
            self._mirror.write(named)
        walk = os.walk(self._mirror.root)
        copies = (os.path.join(folder, name) for folder, _, names in walk for name in names)
        for path in map(Path, copies):
            if not path.is_symlink() and is_script(str(path)):
                code = guarded_code(self._mirror, os.fsdecode(path.read_bytes()))
                mode = path.stat().st_mode
                path.unlink()  # It may be read-only.
                path.write_bytes(os.fsencode(code))
                path.chmod(mode)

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
