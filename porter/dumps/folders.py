"""Walks the folders of a dump, and reads ranks and steps from their names."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from porter.dumps.model import RankStep
from porter.dumps.names import RANK_FOLDER, STEP_FOLDER, natural_order, parse_folders
from porter.dumps.traces import TRACE_ARRAYS, TRACE_FILE

_COUNT = re.compile(r"[0-9]{1,9}")
"""A step or a device, but not a date and time."""


class Folder(NamedTuple):
    path: Path
    parts: tuple[str, ...]
    """The way to it from the path that the user named."""
    files: list[str]

    @property
    def device(self) -> int | None:
        """Ascend writes to `{time}/{device}/{model name}/{model id}/{step}`."""
        if len(self.parts) < 4 or any(map(RANK_FOLDER.fullmatch, self.parts)):
            return None
        device, _, model, step = self.parts[-4:]
        return int(device) if all(map(_COUNT.fullmatch, (device, model, step))) else None

    @property
    def scope(self) -> tuple[str, ...]:
        """The parts that tell neither a rank nor a step."""
        parts = self.parts[:-1] if self._ends_in_step else self.parts
        return tuple(p for p in parts if not (RANK_FOLDER.fullmatch(p) or STEP_FOLDER.fullmatch(p)))

    def place(self, first_device: int) -> RankStep:
        rank, step = parse_folders(self.parts)
        device = self.device
        return RankStep(
            rank if device is None else device - first_device,
            int(self.parts[-1]) if self._ends_in_step else step,
        )

    @property
    def _ends_in_step(self) -> bool:
        numbered = bool(self.parts and _COUNT.fullmatch(self.parts[-1]))
        return numbered and parse_folders(self.parts).step is None


def walk(root: Path) -> Iterator[Folder]:
    """Each folder with its files, in a fixed order. Links are followed, hidden names are not."""
    pending: list[tuple[Path, tuple[str, ...], frozenset[str]]] = [(root, (), frozenset())]
    while pending:
        path, parts, above = pending.pop()
        real = os.path.realpath(path)
        if real in above:
            continue
        files: list[str] = []
        folders: list[str] = []
        with os.scandir(path) as entries:
            for entry in entries:
                if not entry.name.startswith("."):
                    (folders if _is_folder(entry) else files).append(entry.name)
        if TRACE_FILE in files:  # A step of a recording, whose trace only `replay` reads.
            files = [name for name in files if name not in (TRACE_FILE, TRACE_ARRAYS)]
        yield Folder(path, parts, sorted(files))
        folders = sorted(sorted(folders), key=natural_order)  # `a01` and `a1` tie in that order.
        pending += [(path / name, (*parts, name), above | {real}) for name in reversed(folders)]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself. As a file, it fails only its own row.
        return False
