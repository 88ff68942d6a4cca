"""The memory report that gxnpuc prints after compiling."""

import re
from dataclasses import dataclass

from porter.errors import PorterError

_HEADING = "Memory allocation info:"
_AREA = re.compile(r"^(Mem\d+)\((.*)\): *(\d+) *$", re.MULTILINE)
_TOTAL = re.compile(r"^Total (NPU|Memory) Size.*: *(\d+) *$", re.MULTILINE)
_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,15})?) *(?:([KMG])(?:i?B)?|B)?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Area:
    name: str
    """Such as `Mem6`."""
    holds: str
    """In gxnpuc's words, such as `weights`."""
    size: int


@dataclass(frozen=True)
class Memory:
    """Sizes are in bytes. Cores differ in the areas that they have."""

    areas: tuple[Area, ...]
    npu_size: int | None
    """All but the inputs and outputs. LEO does not give it."""
    total_size: int


def read_report(output: str) -> Memory:
    report = output.rpartition(_HEADING)[2]
    areas = tuple(Area(name, holds, int(size)) for name, holds, size in _AREA.findall(report))
    totals = {name: int(size) for name, size in _TOTAL.findall(report)}
    if not areas or "Memory" not in totals:
        raise PorterError("gxnpuc printed no memory report that porter can read; see --verbose")
    return Memory(areas, totals.get("NPU"), totals["Memory"])


def parse_size(text: str) -> int:
    """Bytes, from `20000`, `208K` or `1.5MiB`. As for any memory, a K is 1,024."""
    match = _SIZE.fullmatch(text.strip())
    if not match or ("." in match[1] and not match[2]):
        raise ValueError(f"{text!r} is not a size such as 20000, 208K or 1.5M")
    return int(float(match[1]) * (1 << 10 * " KMG".index((match[2] or " ").upper())))
