"""Reads the manifest and the index that the runtime writes for each rank of a recording."""

from __future__ import annotations

import json
import linecache
import os
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar

from porter.dumps import history
from porter.dumps.migrations import from_version_1
from porter.dumps.model import (
    Attributes,
    Course,
    Dropout,
    Key,
    Op,
    RandomOp,
    RankStep,
    Source,
    Tensor,
    numbered,
)
from porter.dumps.names import parse_folders
from porter.errors import PorterError

FILE_NAME = "manifest.json"
INDEX_NAME = "tensors.jsonl"
VERSION = 2

T = TypeVar("T")


class Resumption(NamedTuple):
    """The checkpoint that a training style saw a run start from."""

    step: int | None
    path: str


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """One rank of a recording that ran to its end."""

    version: int
    rank: int
    steps: frozenset[int]
    requested_steps: frozenset[int]
    course: Course
    backend: str
    folder: Path
    project: str
    """The folder on this machine, if there is one, that its source paths start from."""
    command: tuple[str, ...]
    """The training command, if porter ran it."""
    notes: tuple[str, ...]
    tensors: tuple[Tensor, ...]
    full: bool
    portable: bool
    live_random_ops: tuple[RandomOp, ...]
    filter: tuple[str, ...]
    frameworks: Mapping[str, object]
    threads: Mapping[str, object]
    resumed: Resumption | None

    @property
    def steps_run(self) -> int:
        return self.course.steps_run


def read_manifest(path: Path, rank: int) -> Manifest:
    """Read a manifest, refusing one that is damaged, of another version, or unfinished."""
    try:
        fields, index = _load(path)
        entries = sorted(index, key=lambda entry: _field(entry, "order", int))
        resumed = _optional(fields, "resumed", dict)
        return Manifest(
            version=fields["version"],
            rank=rank,
            steps=frozenset(map(int, _field(fields, "steps", list))),
            requested_steps=frozenset(_numbers(fields, "requested_steps") or ()),
            folder=path.parent,
            project=_optional(fields, "project", str) or "",
            command=_texts(fields, "command"),
            course=_course(fields, path.parent, rank),
            backend=PurePosixPath(_optional(fields, "backend", str) or "porter").name,
            notes=_texts(fields, "notes"),
            tensors=numbered(_tensor(entry, path.parent, rank) for entry in entries),
            full=bool(_optional(fields, "full", bool)),
            portable=bool(_optional(fields, "portable", bool)),
            live_random_ops=tuple(map(_op, _optional(fields, "live_random_ops", list) or ())),
            filter=_texts(fields, "filter"),
            frameworks=_optional(fields, "frameworks", dict) or {},
            threads=_optional(fields, "threads", dict) or {},
            resumed=_resumption(resumed) if resumed else None,
        )
    except FileNotFoundError as error:
        raise PorterError(f"the recording is incomplete: {error.filename} is missing") from None
    except OSError as error:
        raise PorterError(f"cannot read {error.filename or path}: {error.strerror}") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise PorterError(f"{path} is damaged: {error}") from error


def read_states(folder: Path) -> dict[int, tuple[str, str | None]]:
    """The status and error of each rank that has one so far, in a recording in any state."""
    states = {}
    for path in sorted(folder.glob(f"rank_*/{FILE_NAME}")):
        with suppress(OSError, ValueError, RecursionError):
            fields = json.loads(path.read_bytes())
            state = _field(fields, "status", str), _optional(fields, "error", str)
            states[parse_folders([path.parent.name]).rank] = state
    return states


def read_planned_steps(folder: Path) -> int | None:
    """Those of a rank that may still be running."""
    with suppress(OSError, ValueError, RecursionError):
        return _optional(json.loads((folder / FILE_NAME).read_bytes()), "planned_steps", int)
    return None


def add_command(folder: Path, command: Sequence[str]) -> None:
    """Note in the manifests of a finished recording which command made it."""
    for path in folder.glob(f"rank_*/{FILE_NAME}"):
        draft = path.with_name(".manifest.command")
        with suppress(OSError, ValueError, TypeError):  # The recording is whole without it.
            fields = json.loads(path.read_bytes()) | {"command": command}
            draft.write_text(json.dumps(fields, indent=1) + "\n")
            draft.replace(path)


def _load(path: Path) -> tuple[Any, list[Any]]:
    """The manifest's fields and the entries of the index, with sources as paths of this machine."""
    data = path.read_bytes()
    fields = json.loads(data)
    _check_usable(fields, path)
    if fields["version"] == 1:
        return from_version_1(fields), _field(fields, "tensors", list)
    count = _field(fields, "tensor_count", int)
    lines = path.with_name(INDEX_NAME).read_bytes().splitlines() if count else []
    if len(lines) != count:
        raise ValueError(f"it counts {count} tensors, but {INDEX_NAME} lists {len(lines)}")
    index = b"[" + b",".join(lines) + b"]"
    project = _project_here(_optional(fields, "project", str) or "", json.loads(index))

    def locate(item: dict[str, Any]) -> dict[str, Any]:
        if "line" in item and isinstance(item.get("file"), str):
            item["file"] = os.path.join(project, item["file"])
        return item

    fields = json.loads(data, object_hook=locate) | {"project": project}
    return fields, json.loads(index, object_hook=locate)


def _project_here(project: str, index: list[Any]) -> str:
    """The recorded project, or else a checkout around this process that has the recorded lines."""
    if os.path.isdir(project):
        return project
    lines = {(_source(entry), _optional(entry, "line_crc", int)) for entry in index}
    own = [(it, crc) for it, crc in lines if it and crc and not os.path.isabs(it.file)]

    def has_line(root: Path, source: Source, crc: int) -> bool:
        with suppress(SyntaxError, UnicodeError):
            text = linecache.getline(str(root / source.file), source.line).strip()
            return zlib.crc32(text.encode("utf-8", "replace")) == crc
        return False

    roots = (Path.cwd(), *Path.cwd().parents) if own else ()
    return next((str(it) for it in roots if all(has_line(it, *line) for line in own)), project)


def _check_usable(fields: Any, path: Path) -> None:
    version = _field(fields, "version", object)
    if version not in range(1, VERSION + 1):
        raise PorterError(
            f"{path} has version {version!r}, and this porter reads up to version {VERSION}: "
            "compare with the porter that recorded it"
        )
    status = _field(fields, "status", str)
    if status != "finished":
        cause = fields.get("error") or (
            "the run was killed or is still going" if status == "running" else f"the run {status}"
        )
        raise PorterError(f"the recording in {path.parent} is incomplete: {cause}")


def _course(fields: Any, folder: Path, rank: int) -> Course:
    skipped, dropouts = _numbers(fields, "skipped_steps"), _optional(fields, "dropouts", list)
    process = _optional(fields, "process", dict)
    undumped = _optional(fields, "undumped_optimizers", list) or ()
    shuffles = _optional(fields, "shuffles", list) or ()
    return Course(
        rank=rank,
        steps_run=_field(fields, "steps_run", int),
        stopped=_field(fields, "stopped", bool),
        planned_steps=_optional(fields, "planned_steps", int),
        epoch_starts=_numbers(fields, "epoch_starts"),
        skipped_steps=None if skipped is None else frozenset(skipped),
        idle_optimizers=tuple(map(_source, _optional(fields, "idle_optimizers", list) or ())),
        undumped_optimizers=tuple((_source(it), _field(it, "step", int)) for it in undumped),
        dropouts=None if dropouts is None else tuple(map(_dropout, dropouts)),
        shuffles=tuple((_field(it, "reshuffles", bool), _source(it)) for it in shuffles),
        replicated_by=_optional(fields, "replicated_by", str),
        process=(_optional(process, "job", str), _numbers(process, "order")) if process else None,
        history=history.find(folder, rank, _optional(fields, "project", str) or ""),
        history_error=_optional(fields, "history_error", str),
        overflow_step=_optional(fields, "overflow_step", int),
    )


def _dropout(entry: Any) -> Dropout:
    rate, step = _field(entry, "rate", float), _field(entry, "step", int)
    return Dropout(rate, step, _source(entry), _stack(entry))


def _tensor(entry: Any, folder: Path, rank: int) -> Tensor:
    file = PurePosixPath(_field(entry, "file", str))
    if file.is_absolute() or ".." in file.parts:
        raise ValueError(f"{file} lies outside the recording")
    place = RankStep(rank, _field(entry, "step", int))
    between = _optional(entry, "between", list)
    return Tensor(
        key=Key(place, _field(entry, "name", str), _field(entry, "output", int)),
        path=folder / file,
        dtype=_optional(entry, "dtype", str),
        role=_optional(entry, "role", str),
        source=_source(entry),
        op=_optional(entry, "op", str),
        inputs=_texts(entry, "inputs"),
        weight=_optional(entry, "weight", str),
        shape=_numbers(entry, "shape"),
        stack=_stack(entry),
        line_crc=_optional(entry, "line_crc", int),
        attributes=_optional(entry, "attributes", dict),
        weights=_texts(entry, "weights"),
        between=None if between is None else tuple(map(_undumped, between)),
        half=_optional(entry, "half", str),
    )


def _undumped(entry: Any) -> tuple[Op, Attributes]:
    op = Op(op=_field(entry, "op", str), source=_source(entry))
    return op, _optional(entry, "attributes", dict) or {}


def _source(entry: Any) -> Source | None:
    source = _optional(entry, "source", dict)
    return _line(source) if source else None


def _stack(entry: Any) -> tuple[Source, ...]:
    return tuple(map(_line, _optional(entry, "stack", list) or ()))


def _line(entry: Any) -> Source:
    return Source(file=_field(entry, "file", str), line=_field(entry, "line", int))


def _op(entry: Any) -> RandomOp:
    op, name = _field(entry, "op", str), _field(entry, "name", str)
    return RandomOp(op=op, name=name, source=_source(entry))


def _resumption(entry: Any) -> Resumption:
    return Resumption(_optional(entry, "step", int), _field(entry, "path", str))


def _numbers(fields: Any, name: str) -> tuple[int, ...] | None:
    numbers = _optional(fields, name, list)
    return None if numbers is None else tuple(map(int, numbers))


def _texts(fields: Any, name: str) -> tuple[str, ...]:
    return tuple(map(str, _optional(fields, name, list) or ()))


def _field(fields: Any, name: str, kind: type[T]) -> T:
    value = _optional(fields, name, kind)
    if value is None:
        raise ValueError(f'"{name}" is missing')
    return value


def _optional(fields: Any, name: str, kind: type[T]) -> T | None:
    if not isinstance(fields, dict):
        raise ValueError(f'expected an object with "{name}"')
    value = fields.get(name)
    if value is None or isinstance(value, kind):
        return value
    raise ValueError(f'"{name}" should be {kind.__name__}, not {type(value).__name__}')
