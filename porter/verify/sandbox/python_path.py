"""Keeps the runtime on PYTHONPATH where a command or a launch script sets that variable anew."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from porter.runtime.autoload.children import keeping_runtime
from porter.runtime.guard.shell import is_script, is_shell
from porter.runtime.guard.unprotected import SYSTEM

MAX_ENTRIES = 200
"""Of each folder. One with more holds data."""
MAX_FOLDERS = 200


def command_keeping(lent: str, command: Sequence[str]) -> list[str]:
    """For `env PYTHONPATH=src python` and `sh -c 'PYTHONPATH=src python'`."""
    has_shell = any(map(is_shell, command))
    return [
        word.replace("=", f"={lent}{os.pathsep}", 1)
        if word.startswith("PYTHONPATH=") and not (has_shell and " " in word)
        else (keeping_runtime(word) if has_shell else word)
        for word in command
    ]


def rewrite_scripts(command: Sequence[str], cwd: Path) -> bool:
    """Change the launch scripts in place, so call this only inside an overlay. True if any did."""
    named = [cwd / word for word in command if is_script(os.path.join(cwd, word))]
    changed = False
    for path in {*named, *_scripts_below([*(it.parent for it in named), cwd])}:
        with suppress(OSError):
            code = os.fsdecode(path.read_bytes())
            is_overlaid = not any(map(path.resolve().is_relative_to, SYSTEM))
            if is_overlaid and keeping_runtime(code) != code:
                path.write_bytes(os.fsencode(keeping_runtime(code)))
                changed = True
    return changed


def _scripts_below(folders: Sequence[Path]) -> Iterator[Path]:
    pending = deque(folders)
    for _ in range(MAX_FOLDERS):
        with suppress(IndexError, OSError), os.scandir(pending.popleft()) as entries:
            for entry in islice(entries, MAX_ENTRIES):
                if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                    pending.append(Path(entry))
                elif entry.name == "Makefile" or is_script(entry.path):
                    yield Path(entry)
