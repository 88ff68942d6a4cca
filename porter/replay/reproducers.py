"""The user's folder for reproducers. The run writes them elsewhere, since it is in a sandbox."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from porter.dumps.paths import StrPath, named_path
from porter.errors import PorterError
from porter.replay.results import ReplayedTensor


def check_free(directory: StrPath) -> Path:
    """The absolute path of a folder that is empty, or can be made. Nothing is written yet."""
    folder = named_path(directory, "folder for reproducers")
    target = folder.absolute()
    nearest = next(it for it in (target, *target.parents) if os.path.lexists(it))
    if not nearest.is_dir():
        raise PorterError(f"cannot write reproducers to {folder}: {nearest} is not a folder")
    if not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        raise PorterError(f"cannot write reproducers to {folder}: {nearest} is not writable")
    if nearest == target and any(target.iterdir()):
        raise PorterError(
            f"{folder} is not empty, and porter overwrites nothing: name a new folder for the "
            "reproducers, or remove that one"
        )
    return target


def deliver(tensors: Iterable[ReplayedTensor], written: Path, target: Path) -> list[ReplayedTensor]:
    """Move what the run has written to `target`, and give the tensors its new paths."""
    if written.is_dir():
        check_free(target)  # The run may have taken long.
        target.mkdir(parents=True, exist_ok=True)
        for path in written.iterdir():
            shutil.move(path, target / path.name)
    return [
        replace(it, reproducer=target / it.reproducer.relative_to(written)) if it.reproducer else it
        for it in tensors
    ]
