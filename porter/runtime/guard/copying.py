"""Copies a working folder into the mirror ahead of time.

A program that is not Python writes straight through a placeholder, so only a copy protects a file
from it. The limits keep the start short, however large the folder is.
"""

from __future__ import annotations

import os
import posix
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Iterator

from .mirror import Mirror

MAX_FOLDER_ENTRIES = 1_000
"""A folder with more is taken for a dataset."""
MAX_ENTRIES = 5_000
MAX_COUNTED_ENTRIES = 50_000
"""For each depth: how many may be listed to learn which folders are small."""
MAX_FILE_BYTES = 64 << 20
MAX_BYTES = 512 << 20
LOG_SUFFIXES = (".log", ".out", ".err")
"""Launch scripts redirect into these, so they are copied at any size."""
_NOT_WRITTEN = {".git", "__pycache__", "node_modules"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


def copy_ahead(mirror: Mirror, folder: str) -> str:
    """Copy what the limits allow, the upper and the small first. Gives the folder's new place."""
    top = mirror.write(folder)
    if mirror.holds(top) and _is_first_visit(mirror, top):
        _copy_files(mirror, _expand_folders(mirror, top))
    return top


def _is_first_visit(mirror: Mirror, location: str) -> bool:
    try:
        posix.mkdir(mirror.record_of("copied", location))
    except FileExistsError:
        return False
    return True


def _expand_folders(mirror: Mirror, top: str) -> list[str]:
    """Gives the files of the folders that it has expanded, those in upper folders first."""
    files: list[str] = []
    level, seen, room = [top], {top}, MAX_ENTRIES
    while level and room > 0:
        below = []
        for folder in level:
            with suppress(OSError), posix.scandir(folder) as entries:
                for entry in islice(entries, MAX_ENTRIES):
                    with suppress(OSError):
                        if entry.is_file():
                            files.append(entry.path)
                        elif entry.is_dir() and entry.name not in _NOT_WRITTEN:
                            below.append(entry.path)
        level = []
        for size, path in sorted(_with_sizes(below)):
            if size <= min(MAX_FOLDER_ENTRIES, room):
                location = mirror.write(path)  # A link of the user's may lead anywhere.
                if mirror.holds(location) and location not in seen:
                    seen.add(location)
                    level.append(location)
                    room -= size + 1
    return files


def _with_sizes(folders: list[str]) -> Iterator[tuple[int, str]]:
    """Folders with few siblings are counted first, since a dataset has one for each class."""
    siblings = Counter(map(os.path.dirname, folders))
    counted = 0
    for folder in sorted(folders, key=lambda path: (siblings[os.path.dirname(path)], path)):
        size = _count_entries(folder)
        yield size, folder
        counted += size
        if counted > MAX_COUNTED_ENTRIES:
            break


def _count_entries(folder: str) -> int:
    """Stops just past the limit, which is also the count of a folder that is not worth copying."""
    too_many = MAX_FOLDER_ENTRIES + 1
    with suppress(OSError), posix.scandir(folder) as entries:
        names = {entry.name for entry in islice(entries, too_many)}
        return too_many if names & _ENVIRONMENT_MARKS else len(names)
    return too_many


def _copy_files(mirror: Mirror, files: list[str]) -> None:
    room = MAX_BYTES
    for file in files:
        with suppress(FileNotFoundError, PermissionError):
            size = 0 if file.endswith(LOG_SUFFIXES) else os.stat(file).st_size
            if size <= min(MAX_FILE_BYTES, room):
                mirror.write(file)
                room -= size
