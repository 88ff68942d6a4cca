"""Tensor names that the vendor's tools accept."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from typing import Any, Iterator

# The rule allows 255 characters, but so do file systems, and a file name holds more than the name.
MAX_LENGTH = 220


class Names:
    """Hands out the names of one step. The same requests in the same order get the same names."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def claim(self, wanted: str) -> str:
        name, repeat = _legal(wanted), 1
        while name.lower() in self._taken:  # some file systems ignore case
            repeat += 1
            name = _legal(f"{wanted}-{repeat}")
        self._taken.add(name.lower())
        return name


def join(*parts: str) -> str:
    return "_".join(filter(None, parts))


def leaves(path: str, structure: Any) -> Iterator[tuple[str, Any]]:
    """The values in nested dicts and lists, each with a name made of the keys that lead to it."""
    if isinstance(structure, Mapping):
        for key in sorted(structure, key=str):
            yield from leaves(f"{path}_{key}", structure[key])
    elif isinstance(structure, (tuple, list)):
        for index, item in enumerate(structure):
            yield from leaves(f"{path}_{index}" if len(structure) > 1 else path, item)
    else:
        yield path, structure


def _legal(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", text) or "_"
    if len(name) <= MAX_LENGTH:
        return name
    digest = hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:10]
    keep = (MAX_LENGTH - len(digest)) // 2 - 1
    return f"{name[:keep]}-{digest}-{name[-keep:]}"
