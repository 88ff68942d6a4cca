"""Reads the header of a raw Ascend dump file, which holds the tensors of one op.

The file is an 8-byte length, a protobuf `DumpData` message of that length, and then the bytes of
each input and each output. Only a dozen fields matter here, so the wire format is read directly.
"""

from __future__ import annotations

import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from porter.dumps.model import Direction, RawStorage

MAX_HEADER = 4 << 20
MAX_TENSORS = 1 << 14
MAX_AXES = 32

DTYPES = {
    0: "undefined", 1: "float32", 2: "float16", 3: "int8", 4: "uint8", 5: "int16", 6: "uint16",
    7: "int32", 8: "int64", 9: "uint32", 10: "uint64", 11: "bool", 12: "float64", 13: "string",
    16: "complex64", 17: "complex128", 23: "resource", 27: "bfloat16", 28: "int4", 29: "uint1",
    33: "hifloat8", 34: "float8_e5m2", 35: "float8_e4m3fn",
}  # fmt: skip
FORMATS = {
    0: "NCHW", 1: "NHWC", 2: "ND", 3: "NC1HWC0", 4: "FRACTAL_Z", 12: "NC1HWC0_C04", 16: "HWCN",
    27: "NDHWC", 29: "FRACTAL_NZ", 30: "NCDHW", 32: "NDC1HWC0", 33: "FRACTAL_Z_3D", 40: "RESERVED",
}  # fmt: skip

_LENGTH_BYTES = 8
_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_DTYPE, _FORMAT, _SHAPE = 1, 2, 3
_ORIGIN_NAME, _ORIGIN_OUTPUT, _ORIGIN_FORMAT = 1, 2, 4


class _Side(NamedTuple):
    """Field numbers: of these tensors in `DumpData`, and of what differs between the sides."""

    direction: Direction
    field: int
    size: int
    original_shape: int
    sub_format: int
    original_op: int | None


_SIDES = (_Side("input", 4, 5, 6, 7, None), _Side("output", 3, 6, 7, 8, 4))
"""In the order of their payloads."""


class DamagedError(Exception):
    """A raw file's header cannot be read."""


class RawTensor(NamedTuple):
    """One input or output of the op."""

    direction: Direction
    number: int
    stored: RawStorage
    origin: tuple[str, int] | None
    """The op and output that it stands for in the framework's graph."""


def read_tensors(path: Path) -> list[RawTensor]:
    """The tensors that a file's header lists. Their payloads are checked when they are opened."""
    header = _read_header(path)
    offset = _LENGTH_BYTES + len(header)
    slots = []
    for side in _SIDES:
        messages = (value for number, value in _fields(header) if number == side.field)
        for index, message in enumerate(messages):
            if index == MAX_TENSORS:
                raise DamagedError(f"its header lists over {MAX_TENSORS} {side.direction}s")
            slot = _slot(_Message(message), side, index, offset)
            offset += slot.stored.size
            if slot.stored.size or slot.stored.dtype != "undefined":  # Else an omitted option.
                slots.append(slot)
    if not slots:
        raise DamagedError("its header lists no inputs or outputs")
    return slots


def _read_header(path: Path) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise DamagedError("it is not a regular file")
        with path.open("rb") as file:
            prefix = file.read(_LENGTH_BYTES)
            length = int.from_bytes(prefix, "little")
            if length > MAX_HEADER:
                raise DamagedError(f"it is not a raw Ascend dump: no header has {length} bytes")
            header = file.read(length)
    except OSError as error:
        raise DamagedError(error.strerror) from error
    if len(prefix) + len(header) < _LENGTH_BYTES + length:
        raise DamagedError("it is truncated within its header")
    return header


def _slot(message: _Message, side: _Side, index: int, offset: int) -> RawTensor:
    dtype = message.number(_DTYPE)
    origin = _Message(message.data(side.original_op) if side.original_op else b"")
    name = origin.data(_ORIGIN_NAME).decode(errors="replace")
    stored = RawStorage(
        offset=offset,
        size=message.number(side.size),
        dtype=DTYPES.get(dtype, f"number {dtype}"),
        shape=_shape(message.data(_SHAPE)),
        format=_format(message.number(_FORMAT)),
        original_shape=_shape(message.data(side.original_shape)) or None,
        original_format=_format(origin.number(_ORIGIN_FORMAT)) if origin.values else None,
        groups=message.number(side.sub_format) or 1,
    )
    return RawTensor(
        side.direction, index, stored, (name, origin.number(_ORIGIN_OUTPUT)) if name else None
    )


def _format(number: int) -> str:
    return FORMATS.get(number, f"number {number}")


def _shape(message: bytes) -> tuple[int, ...]:
    lengths = []
    for length in _repeated_numbers(message, field=1):
        lengths.append(length)
        if len(lengths) > MAX_AXES:
            raise DamagedError(f"its header has a shape of over {MAX_AXES} axes")
    return tuple(lengths)


class _Message:
    """The low-numbered single fields of a message. An absent one is zero or empty."""

    def __init__(self, message: int | bytes) -> None:
        if isinstance(message, int):
            raise DamagedError("its header has a number in place of a tensor")
        self.values = {number: value for number, value in _fields(message) if number < 16}

    def number(self, field: int) -> int:
        if not isinstance(value := self.values.get(field, 0), int):
            raise DamagedError("its header has bytes in place of a number")
        return value

    def data(self, field: int) -> bytes:
        if isinstance(value := self.values.get(field, b""), int):
            raise DamagedError("its header has a number in place of bytes")
        return value


def _repeated_numbers(message: bytes, field: int) -> Iterator[int]:
    """Protobuf lets a writer pack these into one value, or not."""
    for number, value in _fields(message):
        if number != field:
            continue
        if isinstance(value, int):
            yield value
            continue
        position = 0
        while position < len(value):
            item, position = _varint(value, position)
            yield item


def _fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    position = 0
    while position < len(message):
        tag, position = _varint(message, position)
        number, kind = divmod(tag, 8)
        if not number or kind not in (_VARINT, _FIXED64, _BYTES, _FIXED32):
            raise DamagedError("its header is not a protobuf message")
        if kind in (_FIXED64, _FIXED32):
            value = 8 if kind == _FIXED64 else 4
        else:
            value, position = _varint(message, position)
        if kind == _VARINT:
            yield number, value
            continue
        if value > len(message) - position:
            raise DamagedError("a field overruns its header")
        yield number, message[position : position + value]
        position += value


def _varint(message: bytes, start: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise DamagedError("a number in its header never ends")
