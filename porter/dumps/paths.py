"""The paths that a caller names."""

import os
from pathlib import Path

from porter.errors import PorterError

StrPath = str | os.PathLike[str]


def named_path(given: StrPath, subject: str) -> Path:
    """Refuses what an unset shell variable gives, which `Path` would read as this folder."""
    if not os.fspath(given):
        raise PorterError(f"the path of the {subject} is empty")
    return Path(given)
