"""Lists the tensors in files that have no manifest, from their names, folders and raw headers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from porter.dumps import manifest, sidecars
from porter.dumps.folders import Folder, walk
from porter.dumps.model import Dump, Key, RankStep, RawStorage, Tensor, numbered
from porter.dumps.names import (
    CLOCK_DIGITS,
    RANK_FOLDER,
    FileName,
    clean,
    natural_order,
    parse_file_name,
    parse_together,
)
from porter.dumps.raw_header import read_tensors
from porter.errors import PorterError

_NAMED_BY_USERS = ("plain", "tensordump")
"""Op names are unique in a graph, but these may be unique only in their folder."""


class _ListedTensor(NamedTuple):
    """A tensor that has no place in the order of execution yet."""

    place: RankStep
    path: Path
    file: FileName
    planned: int = 0
    stored: RawStorage | None = None
    fault: str | None = None


def list_file(path: Path) -> Dump:
    (full_name,) = sidecars.full_names(path.parent, [path.name])
    file = parse_file_name(full_name)
    if file is None:
        file = FileName("ascend-raw" if _is_raw(path) else "plain", path.name)
    return _assemble(path, _expand(_ListedTensor(RankStep(), path, file)), skipped=())


def list_folder(root: Path) -> Dump:
    found: list[tuple[Folder, list[tuple[str, FileName]]]] = []
    skipped: list[Path] = []
    for folder in walk(root):
        if manifest.FILE_NAME in folder.files and RANK_FOLDER.fullmatch(folder.path.name):
            recording = folder.path.parent
            raise PorterError(f"{root} has a recording inside it: name {recording} instead")
        files = []
        parsed = parse_together(sidecars.full_names(folder.path, folder.files))
        for name, file in zip(folder.files, parsed, strict=True):
            if file and (not _is_doubtful(file) or _is_raw(folder.path / name)):
                files.append((name, file))
            elif name != sidecars.MAPPING and folder.path.name != sidecars.EXECUTION_ORDER:
                skipped.append(folder.path / name)
        if len({file.time for _, file in files}) < len(files):  # Else times order them all.
            files.sort(key=lambda item: natural_order(item[0]))
        if files:
            found.append((folder, files))

    first_device = min((f.device for f, _ in found if f.device is not None), default=0)
    shared = _shared_length([folder.scope for folder, _ in found])
    entries: list[_ListedTensor] = []
    for folder, files in found:
        place, scope = folder.place(first_device), folder.scope[shared:]
        plan = sidecars.planned_order(folder.path) if files[0][1].op else {}
        for name, file in files:
            if scope and file.scheme in _NAMED_BY_USERS:
                file = file._replace(name="/".join((*scope, file.name)))
            entries += _expand(
                _ListedTensor(place, folder.path / name, file, plan.get(file.name, 0))
            )
    # The plan only breaks ties: MindSpore numbers some ops differently there than in file names.
    entries.sort(key=lambda e: (e.file.time or 0, e.planned, e.file.direction == "output"))
    return _assemble(root, entries, skipped)


def _shared_length(scopes: Sequence[tuple[str, ...]]) -> int:
    alike = (len(set(level)) == 1 for level in zip(*scopes, strict=False))
    return sum(takewhile(bool, alike))


def _is_doubtful(file: FileName) -> bool:
    """Without a time in microseconds, a raw file's name is like that of a log or a library."""
    return file.scheme == "ascend-raw" and len(str(file.time)) != CLOCK_DIGITS


def _is_raw(path: Path) -> bool:
    try:
        return bool(read_tensors(path))
    except ValueError:
        return False


def _expand(entry: _ListedTensor) -> list[_ListedTensor]:
    """An entry for each tensor in a file. A raw file holds all those of its op."""
    if entry.file.scheme != "ascend-raw":
        return [entry]
    try:
        tensors = read_tensors(entry.path)
    except ValueError as error:
        return [entry._replace(fault=str(error))]
    return [
        entry._replace(
            file=entry.file._replace(direction=it.direction, output=it.number), stored=it
        )
        for it in tensors
    ]


def _assemble(path: Path, entries: Sequence[_ListedTensor], skipped: Sequence[Path]) -> Dump:
    schemes = Counter(entry.file.scheme for entry in entries).most_common(1)
    times = {entry.file.time for entry in entries}
    return Dump(
        path=path,
        tensors=numbered(map(_tensor, _under_original_names(entries))),
        scheme=schemes[0][0] if schemes else "plain",
        ordered=None not in times and (len(times) > 1 or len({e.path for e in entries}) == 1),
        warnings=(
            *_warn_of(skipped, "skipped {}: neither .npy nor named like a raw Ascend dump"),
            *_warn_of(
                list(dict.fromkeys(entry.path for entry in entries if entry.file.partial)),
                "{}: the NPU ran the op in slices, which porter does not join",
            ),
        ),
    )


def _tensor(entry: _ListedTensor) -> Tensor:
    file, name = entry.file, clean(entry.file.name)
    return Tensor(
        key=Key(entry.place, name, file.output, 0, file.direction),
        path=entry.path,
        scheme=file.scheme,
        spelling=file.name if file.name != name else None,
        # MindSpore stores this type as float32. For the rest, the file's header knows best.
        dtype=file.dtype if file.dtype == "bfloat16" else None,
        op=file.op,
        stored=entry.stored,
        layout=file.format,
        fault=entry.fault,
    )


def _under_original_names(entries: Sequence[_ListedTensor]) -> Iterator[_ListedTensor]:
    """Name a fused op's result after the framework's tensor that its header says it stands for.

    Casts and layout changes repeat the claim of the op before them, so the first claim holds.
    """

    def claim(entry: _ListedTensor) -> tuple[str, int] | None:
        origin = entry.stored and entry.stored.origin
        return origin if origin and clean(origin[0]) != clean(entry.file.name) else None

    owners = {
        (entry.place, clean(entry.file.name), entry.file.output): entry.file.name
        for entry in entries
        if entry.file.direction == "output" and not claim(entry)
    }
    for entry in entries:
        if origin := claim(entry):
            name, output = clean(origin[0]), origin[1]
            if owners.setdefault((entry.place, name, output), entry.file.name) == entry.file.name:
                entry = entry._replace(file=entry.file._replace(name=name, output=output))
        yield entry


def _warn_of(paths: Sequence[Path], message: str) -> tuple[str, ...]:
    if not paths:
        return ()
    others = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
    return (message.format(f"{paths[0]}{others}"),)
