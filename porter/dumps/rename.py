"""Repairs names that break the vendor's rule, `{op_name}.{output_index}.{timestamp}.npy`."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from porter.dumps.layouts import open_dump
from porter.dumps.model import Tensor
from porter.dumps.names import CLOCK_DIGITS, LONGEST_FILE_NAME, clean, parse_together
from porter.dumps.sidecars import full_names, read_lines
from porter.errors import PorterError

_REPAIRABLE = ("plain", "tensordump", "tensorflow")
_NUMBERED = re.compile(r"([0-9]{1,9})(?:\.([0-9]+))?\.npy")
_UNTIMED = re.compile(r"(.+)\.([0-9]{1,3})\.npy")
_TENSOR = re.compile(r"(.+):([0-9]{1,9})")
_PRINT = re.compile(r"(?:pt|print_tensor)\s+(\S+)\s(?:.*\s)?(?:-w|--write_path)\s+(\S+)")
_LISTED = re.compile(r"\[.*\].*\s(\S+)|(\S+)")
"""A row of tfdbg's `lt`, or a name by itself."""


class Renaming(NamedTuple):
    source: Path
    target: Path
    obstacle: str | None = None
    """Why it must be left as it is."""


def plan(path: Path, tensor_list: Path | None = None, first: int | None = None) -> list[Renaming]:
    """What to rename under `path`, by the files' own names or by tfdbg's list of tensors."""
    dump = open_dump(path)
    if dump.recorded:
        raise PorterError(f"{path} is a porter recording, whose manifests refer to its files")
    folders: dict[Path, list[Tensor]] = {}
    for tensor in dump.tensors:
        if tensor.scheme in _REPAIRABLE and tensor.path.suffix.lower() == ".npy":
            folders.setdefault(tensor.path.parent, []).append(tensor)
    lines = read_lines(tensor_list) if tensor_list else None
    moves = []
    for folder, tensors in folders.items():
        files = [tensor.path.name for tensor in tensors]
        names = (
            _by_own_name(folder, files) if lines is None else _by_list(folder, files, lines, first)
        )
        moves += [Renaming(folder / old, folder / new) for old, new in names if old != new]
    claims = Counter(move.target for move in moves)
    return [move._replace(obstacle=_obstacle(move.target, claims[move.target])) for move in moves]


def apply(move: Renaming) -> Renaming:
    """Rename a file unless something is in the way, even if it appeared since the plan."""
    if move.obstacle:
        return move
    try:
        try:
            os.link(move.source, move.target, follow_symlinks=False)
        except (OSError, NotImplementedError):  # It exists, or the file system has no hard links.
            if os.path.lexists(move.target):
                return move._replace(obstacle="that name is taken")
            move.source.rename(move.target)
        else:
            move.source.unlink()
    except OSError as error:
        return move._replace(obstacle=error.strerror)
    return move


def _obstacle(target: Path, claims: int) -> str | None:
    if len(os.fsencode(target.name)) > LONGEST_FILE_NAME:
        return "that name is too long for a file"
    if os.path.lexists(target):
        return "that name is taken"
    return f"{claims} files would get that name" if claims > 1 else None


def _by_own_name(folder: Path, files: list[str]) -> Iterator[tuple[str, str]]:
    if all(map(_NUMBERED.fullmatch, files)):
        raise PorterError(f"the files in {folder} are only numbered: give their --tensor-list")
    start = min(_modified(folder / file) for file in files)
    full = full_names(folder, files)
    for old, unabridged, file in zip(files, full, parse_together(full), strict=True):
        if file is None or old != unabridged:
            continue
        name, output, time = file.name, file.output, file.time
        if file.scheme == "tensordump":
            time = start + (time or 0)
        elif time is None and (indexed := _UNTIMED.fullmatch(old)):
            name, output = indexed[1], int(indexed[2])
        yield old, _vendor_name(name, output, _modified(folder / old) if time is None else time)


def _by_list(
    folder: Path, files: list[str], lines: Sequence[str], first: int | None
) -> Iterator[tuple[str, str]]:
    numbered = {file: match for file in files if (match := _NUMBERED.fullmatch(file))}
    commands = (match for line in lines if (match := _PRINT.fullmatch(line)))
    names = {os.path.basename(command[2]): command[1] for command in commands}
    if not names and numbered:
        by_number = _numbering(lines, {int(match[1]) for match in numbered.values()}, first)
        names = {file: by_number[int(match[1])] for file, match in numbered.items()}
    for file in files:
        if file in names:
            tensor = _TENSOR.fullmatch(names[file])
            name, output = (tensor[1], int(tensor[2])) if tensor else (names[file], 0)
            stamp = re.search(r"\.([0-9]{10,20})\.npy$", file)
            time = int(stamp[1]) if stamp else _modified(folder / file)
            yield file, _vendor_name(name, output, time)


def _numbering(lines: Sequence[str], numbers: set[int], first: int | None) -> Mapping[int, str]:
    """Which tensor each number stands for. Scripts count tensors from 0 or 1, or count lines."""
    rows = ((number, _LISTED.fullmatch(line)) for number, line in enumerate(lines, 1))
    by_line = {number: row[1] or row[2] for number, row in rows if row}
    if not by_line:
        raise PorterError("the tensor list names no tensors: save it with `lt > FILE` in tfdbg")
    starts = (0, 1) if first is None else (first,)
    ways = [dict(enumerate(by_line.values(), start)) for start in starts]
    if first is None and by_line not in ways:
        ways.append(by_line)
    possible = [way for way in ways if numbers <= way.keys()]
    found = f"the files are numbered {min(numbers)} to {max(numbers)}"
    if not possible:
        raise PorterError(f"{found}, which does not fit a list of {len(by_line)} tensors")
    if len(possible) > 1:
        raise PorterError(
            f"{found}, which fits a list of {len(by_line)} tensors in several ways: "
            "give the number of its first tensor with --first"
        )
    return possible[0]


def _vendor_name(name: str, output: int, time: int) -> str:
    return f"{clean(name)}.{output}.{time:0{CLOCK_DIGITS}}.npy"


def _modified(path: Path) -> int:
    return max(0, path.lstat().st_mtime_ns // 1000)
