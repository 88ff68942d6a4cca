"""Reads the history of a recording: a row for each step that a rank ran."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from porter.dumps.model import History, Source
from porter.dumps.names import RANK_FOLDER, parse_folders
from porter.dumps.paths import StrPath, named_path
from porter.errors import PorterError

FILE_NAME = "history.jsonl"
_TAIL_BYTES = 1 << 16
_DESCRIPTIONS = ("layout", "layers", "loss_at", "optimizer_at", "batch_sketch", "overflow")


class Part(NamedTuple):
    """A layer, the loss or the optimizer."""

    name: str
    role: str
    op: str | None
    source: Source | None
    stack: tuple[Source, ...]


class Layout(NamedTuple):
    layers: tuple[Part, ...] = ()
    loss: Part | None = None
    optimizer: Part | None = None


@dataclass(frozen=True, kw_only=True)
class Overflow:
    """The first tensor of a step that has left the range of its type."""

    step: int
    rank: int
    name: str
    role: str
    kind: Literal["overflow", "saturation", "nan"]
    """Whether it holds an infinity, stops at the largest float16, or holds only NaNs."""
    count: int | None
    """How many elements of an output or a gradient are not finite."""
    harmful: bool
    """Whether the loss or the weights are no longer finite after this step."""
    source: Source | None
    stack: tuple[Source, ...] = ()
    runs: tuple[Literal["reference", "candidate"], ...] = ()
    """In a comparison, the runs that have it."""
    dumped: Path | None = None
    """The folder with the tensors of that step, if they were dumped."""


class Row(NamedTuple):
    """None stands for what porter could not see."""

    step: int
    skipped: bool
    layout: Layout
    optimizer: int | None
    loss: float | None
    learning_rates: tuple[float, ...]
    loss_scale: float | None
    gradient_norm: float | None
    update_norm: float | None
    batch_peak: float | None
    batch_checksum: int | None
    weights_checksum: int | None
    batch_sketch: tuple[tuple[float, float], ...]
    peaks: tuple[float, ...]
    overflow: Overflow | None


def find(folder: Path, rank: int, project: str) -> History | None:
    """`folder` is the rank's."""
    path = folder / FILE_NAME
    return History(path, rank, project) if path.is_file() else None


def find_all(recording: Path) -> list[History]:
    """Those of a recording or of one rank, also of one that was killed or is still going."""
    is_rank = RANK_FOLDER.fullmatch(recording.resolve().name)
    found = []
    for folder in [recording.resolve()] if is_rank else recording.glob("rank_*"):
        try:
            project = str(json.loads((folder / "manifest.json").read_bytes())["project"])
        except (OSError, ValueError, LookupError, TypeError):
            project = ""
        found.append(find(folder, parse_folders([folder.name]).rank, project))
    return sorted(filter(None, found), key=lambda it: it.rank)


def read_history(recording: StrPath) -> Iterator[dict[str, Any]]:
    """Each step of each rank as a flat dict, which `pandas.DataFrame` takes.

    Each layer has the keys `peak:NAME` and `non_finite:NAME`. The run need not have finished.

    Raises:
        PorterError: The folder holds no history, or a damaged one.
    """
    folder = named_path(recording, "recording")
    histories = find_all(folder)
    if not histories:
        raise PorterError(f"{folder} holds no history: make one with `porter record`")
    return (_flat(row, fields, it.rank) for it in histories for row, fields in _read(it))


def rows(history: History) -> Iterator[Row]:
    return (row for row, _ in _read(history))


def first_overflow(histories: list[History]) -> Overflow | None:
    """Of ranks that overflow in one step, the one in which it arises earliest."""
    found = (next(filter(None, (row.overflow for row in rows(it))), None) for it in histories)
    return min(filter(None, found), key=onset_of, default=None)


def onset_of(overflow: Overflow) -> tuple[int, bool, int]:
    """An all-reduce hands an overflow to the gradients and weights of every rank."""
    return overflow.step, overflow.role in ("gradient", "weight"), overflow.rank


def last_fields(history: History) -> Mapping[str, Any]:
    """Those of the last whole row, without reading the others."""
    try:
        with history.path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            return dict(json.loads(file.read().split(b"\n")[-2]))
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _read(history: History) -> Iterator[tuple[Row, Any]]:
    layouts: dict[int, Layout] = {}
    number = 0
    try:
        with history.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if line.endswith(b"\n"):  # A kill may have cut the last one short.
                    fields = json.loads(line)
                    if fields["step"] != number - 1:
                        raise ValueError(f"it has step {fields['step']!r}, and not {number - 1}")
                    yield _row(fields, layouts, history), fields
    except OSError as error:
        raise PorterError(f"cannot read {history.path}: {error.strerror}") from error
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise PorterError(f"{history.path} is damaged at line {number}: {cause}") from error


def _row(fields: Any, layouts: dict[int, Layout], history: History) -> Row:
    def number(key: str) -> float | None:
        return None if fields.get(key) is None else float(fields[key])

    if "layers" in fields:
        loss, optimizer = (
            fields[it] and _part(fields[it], history) for it in ("loss_at", "optimizer_at")
        )
        layers = tuple(_part(it, history) for it in fields["layers"])
        layouts[fields["layout"]] = Layout(layers, loss, optimizer)
    rates = fields.get("learning_rates") or [fields.get("learning_rate")]
    return Row(
        step=fields["step"],
        skipped=bool(fields["skipped"]),
        layout=layouts[fields["layout"]] if "layout" in fields else Layout(),
        optimizer=fields.get("optimizer"),
        loss=number("loss"),
        learning_rates=tuple(float(it) for it in rates if it is not None),
        loss_scale=number("loss_scale"),
        gradient_norm=number("gradient_norm"),
        update_norm=number("update_norm"),
        batch_peak=number("batch_peak"),
        batch_checksum=fields.get("batch_checksum"),
        weights_checksum=fields.get("weights_checksum"),
        batch_sketch=tuple((float(a), float(b)) for a, b in fields.get("batch_sketch", ())),
        peaks=tuple(map(float, fields.get("peaks", ()))),
        overflow=_overflow(fields, history) if "overflow" in fields else None,
    )


def _part(entry: Any, history: History) -> Part:
    def line(it: Any) -> Source:
        return Source(file=os.path.join(history.project, it["file"]), line=int(it["line"]))

    source = line(entry["source"]) if entry["source"] else None
    stack = tuple(map(line, entry.get("stack", ())))
    return Part(str(entry["name"]), str(entry["role"]), entry["op"], source, stack)


def _overflow(fields: Any, history: History) -> Overflow:
    entry, folder = fields["overflow"], history.path.with_name(f"step_{fields['step']}")
    part = _part(entry, history)
    return Overflow(
        step=fields["step"],
        rank=history.rank,
        name=part.name,
        role=part.role,
        kind=entry["kind"],
        count=entry["count"],
        harmful=bool(entry["harmful"]),
        source=part.source,
        stack=part.stack,
        dumped=folder if folder.is_dir() else None,
    )


def _flat(row: Row, fields: Any, rank: int) -> dict[str, Any]:
    left_out = (*_DESCRIPTIONS, "peaks", "non_finite")
    names = [it.name for it in row.layout.layers]
    counts = fields.get("non_finite") or [0] * len(names)
    return {
        "rank": rank,
        **{key: value for key, value in fields.items() if key not in left_out},
        "overflow": row.overflow and row.overflow.name,
        **{f"peak:{name}": peak for name, peak in zip(names, row.peaks, strict=False)},
        **{f"non_finite:{name}": count for name, count in zip(names, counts, strict=False)},
    }
