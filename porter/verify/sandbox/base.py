"""What every sandbox can do."""

import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from porter.runtime.autoload import children
from porter.verify.sandbox.python_path import command_keeping

CLOCK_TICK_SECONDS = 0.01
"""Files that change within this time may get the same time stamp."""


class Sandbox:
    """This class itself protects nothing, and is what `--in-place` uses."""

    def __init__(self, cwd: Path, env: Mapping[str, str], scratch: Path) -> None:
        self.cwd = cwd
        self.env = env
        self.scratch = scratch
        self.layers: dict[Path, Path] = {}
        """For each protected folder, the folder that receives the files written below it."""
        self.ready_ns = 0
        """A file in a layer that has not changed since this time was not written by the run."""

    def start(self, command: Sequence[str], output: IO[bytes]) -> subprocess.Popen[bytes]:
        command = command_keeping(self.env[children.FOLDER], command)
        return spawn(command, self.cwd, self.env, output)

    def mark_ready(self) -> None:
        """What the layers hold by now is porter's own work."""
        time.sleep(CLOCK_TICK_SECONDS)
        stamp = self.scratch / "ready"
        stamp.touch()
        self.ready_ns = stamp.stat().st_ctime_ns

    def refresh(self) -> None:
        """Let the run see the files that others have created. Called a few times a second."""

    def rename_paths_in(self, log: Path) -> None:
        """Make a finished log name the user's own files."""

    def close(self) -> None:
        """Release what the sandbox holds, apart from its files in `scratch`."""


def spawn(
    command: Sequence[str], cwd: Path, env: Mapping[str, str], output: IO[bytes]
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
