"""Writes the trace of a recorded step, and reads it back.

`trace.json` holds the structure. An array lies in `trace.bin`, unless a file of this step or of the
one before holds the same bytes.
"""

from __future__ import annotations

import functools
import json
import mmap
import operator
import weakref
from collections import defaultdict
from pathlib import Path
from typing import Any, BinaryIO, Callable, Dict, Hashable, List, NamedTuple, Sequence

from .. import arrays
from ..lazy_modules import np
from ..project import ProjectPaths
from ..sources import Source
from .trace import Backward, Call, Capture, Change, Trace, Value, walk

STRUCTURE = "trace.json"
ARRAYS = "trace.bin"
_ALIGNMENT = 64
_SAMPLES = 32
_MAX_LOOKALIKES = 4
_FIELDS = ("kind", "name", "op", "attributes", "half", "is_product", "replica")
_VALUES = ("inputs", "outputs", "weights")


class Place(NamedTuple):
    """Where the elements of an array lie."""

    file: str
    """From the rank's folder."""
    offset: int | None
    """None for a `.npy` file."""


_Index = Dict[Hashable, List[Place]]


class TraceWriter:
    def __init__(self, folder: Path, project: ProjectPaths, spend: Callable[[int], None]) -> None:
        self._folder = folder
        self._project = project
        self._spend = spend
        self._earlier: _Index = {}
        self._index: _Index = defaultdict(list)
        self._held: dict[Place, Any] = {}
        """The arrays of this step."""
        self._layouts: weakref.WeakKeyDictionary[Trace, tuple[list[Value], str]]
        self._layouts = weakref.WeakKeyDictionary()

    def offer(self, array: Any, file: str) -> None:
        """Note an array that the step's dumps hold."""
        self._add(array, Place(file, None))

    def write(self, step: str, trace: Capture | str | int | None) -> None:
        """`trace` may be the reason why there is none, or the rank whose trace covers this one."""
        if isinstance(trace, Capture):
            text = self._store(step, trace)
        else:
            text = json.dumps({"within" if isinstance(trace, int) else "unavailable": trace})
        if trace is not None:
            (self._folder / step / STRUCTURE).write_text(text)
        release()
        self._earlier, self._index, self._held = self._index, defaultdict(list), {}

    def _store(self, step: str, capture: Capture) -> str:
        if capture.trace not in self._layouts:
            values = capture.trace.values()
            layout = json.dumps(_layout(capture.trace, values, self._project), default=str)
            self._layouts[capture.trace] = values, layout
        values, layout = self._layouts[capture.trace]
        name = f"{step}/{ARRAYS}"
        with open(self._folder / name, "xb") as file:
            places = [self._place(capture.array(it), name, file) for it in values]
            batches = [[self._place(it, name, file) for it in batch] for batch in capture.batches]
        return f'{layout[:-1]}, "arrays": {json.dumps(places)}, "batches": {json.dumps(batches)}}}'

    def _place(self, value: Any, name: str, file: BinaryIO) -> list[Any] | None:
        if value is None:
            return None
        array = arrays.storable(value).array
        key = _fingerprint(array)
        known = (*self._index.get(key, ()), *self._earlier.get(key, ()))
        place = next((it for it in known[:_MAX_LOOKALIKES] if self._holds(it, array)), None)
        if place is None:
            self._spend(array.nbytes)
            file.write(bytes(-file.tell() % _ALIGNMENT))
            place = Place(name, file.tell())
            file.write(array.ravel().data if array.size else b"")
        if place not in self._held:
            self._add(array, place)
        return [*place, array.dtype.str, array.shape]

    def _add(self, array: Any, place: Place) -> None:
        self._index[_fingerprint(array)].append(place)
        self._held[place] = array

    def _holds(self, place: Place, array: Any) -> bool:
        other = self._held.get(place)
        if other is None:
            other = _load(self._folder, place, array.dtype.str, array.shape)
        if other.__array_interface__ == array.__array_interface__:
            return True
        bits = f"u{array.itemsize}" if array.itemsize in (1, 2, 4, 8) else "u1"
        return bool(np.array_equal(other.ravel().view(bits), array.ravel().view(bits)))


class Recorded(NamedTuple):
    """A trace as it was read. Its sources have the recording's paths."""

    trace: Trace
    checksums: dict[tuple[str, int], int | None]
    """Of the text of each line."""
    folder: Path
    places: dict[Value, list[Any]]
    batches: Sequence[Sequence[list[Any]]] = ()
    """The places of their arrays."""

    def array(self, value: Value) -> Any:
        return self.at(self.places[value])

    def at(self, place: list[Any]) -> Any:
        file, offset, dtype, shape = place
        return _load(self.folder, Place(file, offset), dtype, shape)

    def shape(self, value: Value) -> tuple[int, ...]:
        return tuple(self.places[value][3])


def read(folder: Path, step: int) -> Recorded | None:
    """None if that step of that rank has no trace of its own."""
    path = folder / f"step_{step}" / STRUCTURE
    found = json.loads(path.read_text()) if path.exists() else {}
    if "calls" not in found:
        return None
    values = [
        Value(role, dtype, None if shape is None else tuple(shape), name)
        for role, dtype, shape, name in found["values"]
    ]
    stacks = [[Source(file, line) for file, line, _ in stack] for stack in found["sources"]]
    sources = [stack[0]._replace(callers=tuple(stack[1:])) if stack else None for stack in stacks]

    def call_of(entry: dict[str, Any]) -> Call:
        own = {key: [values[number] for number in entry[key]] for key in _VALUES}
        fields = {**{key: entry[key] for key in _FIELDS}, **own}
        children = list(map(call_of, entry["children"]))
        return Call(source=sources[entry["source"]], children=children, **fields)

    trace = Trace(list(map(call_of, found["calls"])), flags=found.get("flags", {}))
    trace.has_gaps = found.get("has_gaps", False)
    calls = list(walk(trace.calls))
    for entry in found["backward"]:
        gradients = {values[of]: values[gradient] for of, gradient in entry["gradients"]}
        shares = {(calls[by], values[of]): values[share] for by, of, share in entry["shares"]}
        trace.backward.append(Backward([values[n] for n in entry["losses"]], gradients, shares))
    trace.changes = [Change(values[a], values[b], calls[by]) for a, b, by in found["changes"]]
    checksums = {(file, line): crc for stack in found["sources"] for file, line, crc in stack}
    places = {value: place for value, place in zip(values, found["arrays"]) if place}
    return Recorded(trace, checksums, folder, places, found.get("batches", ()))


def _layout(trace: Trace, values: list[Value], project: ProjectPaths) -> dict[str, Any]:
    number = {value: n for n, value in enumerate(values)}
    calls = {call: n for n, call in enumerate(walk(trace.calls))}
    sources = {source: n for n, source in enumerate(dict.fromkeys(call.source for call in calls))}

    def entry(call: Call) -> dict[str, Any]:
        return {
            **{key: getattr(call, key) for key in _FIELDS},
            **{key: [number[value] for value in getattr(call, key)] for key in _VALUES},
            "source": sources[call.source],
            "children": list(map(entry, call.children)),
        }

    def backward(it: Backward) -> dict[str, Any]:
        return {
            "losses": [number[loss] for loss in it.losses],
            "gradients": [[number[v], number[g]] for v, g in it.gradients.items() if v in number],
            "shares": [[calls[by], number[v], number[g]] for (by, v), g in it.shares.items()],
        }

    return {
        "values": [[it.role, it.dtype, it.shape, it.name] for it in values],
        "sources": [project.lines(source) for source in sources],
        "calls": list(map(entry, trace.calls)),
        "flags": trace.flags,
        "has_gaps": trace.has_gaps,
        "backward": list(map(backward, trace.backward)),
        "changes": [[number[it.before], number[it.after], calls[it.call]] for it in trace.changes],
    }


def _fingerprint(array: Any) -> Hashable:
    sample = array.flat[:: array.size // _SAMPLES | 1]
    return array.dtype.str, array.size, sample.tobytes()


def _load(folder: Path, place: Place, dtype: str, shape: Any) -> Any:
    """A view of the file. Raises `ValueError` if that is too short."""
    count = functools.reduce(operator.mul, shape, 1)
    if not count:
        return np.zeros(shape, dtype)
    data = _mapped(f"{folder}/{place.file}")
    offset = 10 + int.from_bytes(data[8:10], "little") if place.offset is None else place.offset
    return np.frombuffer(data, dtype, count, offset).reshape(shape)


@functools.lru_cache(maxsize=64)  # Each keeps a file open.
def _mapped(path: str) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def release() -> None:
    """Unmap the files of a step that is done with."""
    _mapped.cache_clear()
