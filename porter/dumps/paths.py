"""The paths that a caller names."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from porter.errors import PorterError

StrPath = str | os.PathLike[str]


def named_path(given: StrPath, subject: str) -> Path:
    """Refuses what an unset shell variable gives, which `Path` would read as this folder."""
    if not os.fspath(given):
        raise PorterError(f"the path of the {subject} is empty")
    return Path(given)


def named_paths(given: StrPath | Sequence[StrPath], role: str) -> list[Path]:
    """One path, or a list of at least one."""
    paths = given if isinstance(given, list | tuple) else [given]
    if not paths:
        raise PorterError(f"the list of {role}s is empty")
    return [named_path(cast(StrPath, it), role) for it in paths]
