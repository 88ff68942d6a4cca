"""What the manifest says about a tensor, apart from its value."""

from __future__ import annotations

import functools
import linecache
import math
import numbers
import zlib
from typing import Any, Mapping, NamedTuple

from .sources import Source


class Op(NamedTuple):
    """An op that ran between two dumped tensors."""

    op: str
    source: Source | None = None
    attributes: Mapping[str, Any] | None = None


class Label(NamedTuple):
    name: str
    role: str
    output: int = 0
    source: Source | None = None
    """For a weight that an optimizer has just updated, the line that made the optimizer."""
    inputs: tuple[str, ...] = ()
    weight: str | None = None
    op: str | None = None
    """The type of the op, layer or optimizer, such as "Dropout"."""
    attributes: Mapping[str, Any] | None = None
    """Its settings, such as `epsilon`. Only plain values are kept."""
    weights: tuple[str, ...] = ()
    """The `weight_…` names of the weights that the op or layer itself reads."""
    between: tuple[Op, ...] | None = None
    """The ops that ran after `inputs` and were not dumped, or None if that is not known."""
    half: str | None = None
    """The half type in which a part of the work since `inputs` was done."""


def describe(label: Label) -> dict[str, Any]:
    between = label.between and [
        {"op": op, **located(source), "attributes": _plain(attributes)}
        for op, source, attributes in label.between
    ]
    return {
        **label._asdict(),
        **located(label.source),
        "attributes": _plain(label.attributes),
        "between": between,
    }


def located(source: Source | None) -> dict[str, Any]:
    if source is None:
        return {"source": None}
    here, *stack = ({"file": file, "line": line} for file, line, _ in (source, *source.callers))
    return {"source": here, "stack": stack, "line_crc": _checksum(source.file, source.line)}


@functools.lru_cache(maxsize=None)
def _checksum(file: str, line: int) -> int | None:
    """Identifies a line by its text, which stays the same when a port adds lines above it."""
    try:
        text = linecache.getline(file, line).strip()
    except (SyntaxError, UnicodeError):  # Python runs files whose comments it cannot decode.
        return None
    return zlib.crc32(text.encode("utf-8", "replace")) if text else None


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
