"""Writes each tensor as a `.npy` file, and appends its entry to the index."""

from __future__ import annotations

import functools
import json
import math
import numbers
import os
import shutil
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any, Mapping, Sequence

from . import arrays
from .project import ProjectPaths
from .replay.storage import TraceWriter
from .replay.trace import Capture
from .settings import Settings
from .sources import caller
from .step import NamedTap

INDEX = "tensors.jsonl"
MIN_LINKED_BYTES = 1 << 16


class DumpWriter:
    def __init__(self, folder: Path, settings: Settings, project: ProjectPaths) -> None:
        self.count = 0
        """The number of entries in the index."""
        self._folder = folder
        self._settings = settings
        self._locate = functools.lru_cache(maxsize=None)(project.locate)
        self._timestamp = 0
        self._bytes = 0
        self._next_order = (-1, 0)
        self._written: dict[int, tuple[weakref.ref[Any], str]] = {}
        """The large arrays of the step by their ids, each with its file."""
        self._traces = TraceWriter(folder, project, self._spend)

    def write(
        self, number: int, taps: Sequence[NamedTap], trace: Capture | str | int | None = None
    ) -> None:
        """See `TraceWriter.write` for `trace`."""
        is_final = any(named.tap.label.role == "final_weight" for named in taps)
        folder = self._folder / ("final" if is_final else f"step_{number}")
        wanted = [named for named in taps if self._settings.wants_tensor(named.name)]
        last, count = self._next_order
        first = count if last == number else 0
        folder.mkdir()
        self._written.clear()
        try:
            entries = [
                {**self._describe(named), "step": number, "order": n, **self._store(named, folder)}
                for n, named in enumerate(wanted, first)
            ]
            self._traces.write(folder.name, trace)
            self._append(entries)
        except OSError:
            # Half a step is of no use, and a full disk needs the room to say what happened.
            shutil.rmtree(folder)
            raise
        self._next_order = number, first + len(entries)

    def _store(self, named: NamedTap, folder: Path) -> dict[str, Any]:
        self._timestamp = max(self._timestamp + 1, time.time_ns() // 1000)
        file = f"{named.name}.{named.tap.label.output}.{self._timestamp}.npy"
        array, dtype, write = arrays.storable(named.tap.value)
        self._spend(array.nbytes)
        path = f"{folder}{os.sep}{file}"
        if not (write and write(path, array)):
            self._write_once(path, array)
        if self._settings.traces:
            self._traces.offer(array, f"{folder.name}/{file}")
        return {"dtype": dtype, "shape": list(array.shape), "file": f"{folder.name}/{file}"}

    def _write_once(self, path: str, array: Any) -> None:
        """Writing is most of what a dumped step costs, so an array's second name is a hard link."""
        earlier, first = self._written.get(id(array), (None, ""))
        if earlier and earlier() is array:
            with suppress(OSError):  # Some file systems have no links.
                os.link(first, path)
                return
        arrays.write(path, array)
        if array.nbytes >= MIN_LINKED_BYTES:
            self._written[id(array)] = weakref.ref(array), path

    def _spend(self, size: int) -> None:
        self._bytes += size
        limit = self._settings.max_bytes
        if limit is not None and self._bytes > limit:
            raise OSError(
                f"the dumps would pass their limit of {limit:,} bytes. Dump fewer steps or "
                "tensors, or raise the limit (--max-size, PORTER_MAX_BYTES)"
            )

    def _append(self, entries: Sequence[Mapping[str, Any]]) -> None:
        with open(self._folder / INDEX, "ab") as index:
            index.write("".join(json.dumps(entry) + "\n" for entry in entries).encode())
        self.count += len(entries)

    def _describe(self, named: NamedTap) -> dict[str, Any]:
        label, locate = named.tap.label, self._locate
        between = label.between and [
            {"op": op, **locate(source), "attributes": _plain(attributes)}
            for op, source, attributes in label.between
        ]
        return {
            "name": named.name,
            "output": label.output,
            "role": label.role,
            "op": label.op,
            **locate(label.source or (caller() if label.role in ("batch", "loss") else None)),
            "attributes": _plain(label.attributes),
            "inputs": named.inputs,
            "weights": named.weights,
            "weight": named.weight,
            "between": between,
            "half": label.half,
        }


def _plain(attributes: Mapping[str, Any] | None) -> dict[str, Any]:
    values = ((key, _value(value)) for key, value in (attributes or {}).items())
    return {key: value for key, value in values if value is not None}


def _value(value: Any) -> Any:
    if isinstance(value, (bool, str)):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(f"{float(value):.7g}") if math.isfinite(value) else str(value)
    if isinstance(value, (list, tuple)) and all(isinstance(it, numbers.Integral) for it in value):
        return list(map(int, value))
    return None
