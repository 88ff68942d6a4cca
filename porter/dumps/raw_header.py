"""Reads the header of a raw Ascend dump file, which holds the tensors of one op.

The file is an 8-byte length, a protobuf `DumpData` message of that length, and then the bytes of
each input and each output.
"""

import stat
from pathlib import Path
from typing import Any

from porter.dumps.model import Direction, RawStorage
from porter.protos import ProtoSchema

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
_DUMP_DATA = ProtoSchema(
    {
        "DumpData": ["output 3 *Output", "input 4 *Input"],
        "Input": [
            *("data_type 1 uint64", "format 2 uint64", "shape 3 Shape"),
            *("size 5 uint64", "original_shape 6 Shape", "sub_format 7 uint64"),
        ],
        "Output": [
            *("data_type 1 uint64", "format 2 uint64", "shape 3 Shape", "original_op 4 OriginalOp"),
            *("size 6 uint64", "original_shape 7 Shape", "sub_format 8 uint64"),
        ],
        "OriginalOp": ["name 1 bytes", "output_index 2 uint64", "format 4 uint64"],
        "Shape": ["dim 1 *uint64"],
    }
)
_DIRECTIONS: tuple[Direction, ...] = ("input", "output")
"""In the order of their payloads."""


def read_tensors(path: Path) -> list[RawStorage]:
    """The tensors that a file's header lists, or `ValueError`. Their payloads are not checked."""
    header = _read_header(path)
    try:
        dump_data = _DUMP_DATA.parse("DumpData", header)
    except ValueError:
        raise ValueError("its header is not a protobuf message") from None
    offset = _LENGTH_BYTES + len(header)
    tensors = []
    for direction in _DIRECTIONS:
        messages = getattr(dump_data, direction)
        if len(messages) > MAX_TENSORS:
            raise ValueError(f"its header lists over {MAX_TENSORS} {direction}s")
        for index, message in enumerate(messages):
            if message.size or message.data_type:  # Else it is an optional input that was omitted.
                tensors.append(_tensor(message, direction, index, offset))
            offset += message.size
    if not tensors:
        raise ValueError("its header lists no inputs or outputs")
    return tensors


def _read_header(path: Path) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise ValueError("it is not a regular file")
        with path.open("rb") as file:
            prefix = file.read(_LENGTH_BYTES)
            length = int.from_bytes(prefix, "little")
            if length > MAX_HEADER:
                raise ValueError(f"it is not a raw Ascend dump: no header has {length} bytes")
            header = file.read(length)
    except OSError as error:
        raise ValueError(error.strerror) from error
    if len(prefix) + len(header) < _LENGTH_BYTES + length:
        raise ValueError("it is truncated within its header")
    return header


def _tensor(message: Any, direction: Direction, index: int, offset: int) -> RawStorage:
    op = message.original_op if direction == "output" and message.original_op.ByteSize() else None
    return RawStorage(
        direction=direction,
        number=index,
        offset=offset,
        size=message.size,
        dtype=DTYPES.get(message.data_type, f"number {message.data_type}"),
        shape=_shape(message.shape),
        format=_format(message.format),
        original_shape=_shape(message.original_shape) or None,
        original_format=_format(op.format) if op else None,
        groups=message.sub_format or 1,
        origin=(op.name.decode(errors="replace"), op.output_index) if op and op.name else None,
    )


def _format(number: int) -> str:
    return FORMATS.get(number, f"number {number}")


def _shape(message: Any) -> tuple[int, ...]:
    if len(message.dim) > MAX_AXES:
        raise ValueError(f"its header has a shape of over {MAX_AXES} axes")
    return tuple(message.dim)
