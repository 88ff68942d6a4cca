"""Reads `.npy` files a block at a time. Nothing is ever unpickled."""

import io
import math
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from porter.dumps import tiled_io
from porter.dumps.model import Tensor
from porter.dumps.tiled_io import Block

BLOCK = 1 << 17
"""Elements in a block: small enough for the processor's cache, large enough to hide Python."""

NUMBER_KINDS = "biufc"
TEXT_KINDS = "SU"
LONGEST_HEADER = 10_000

Header = tuple[tuple[int, ...], bool, np.dtype[Any]]
"""An array's shape, whether it is in Fortran order, and its type."""


class UnreadableError(Exception):
    """One tensor cannot be read. That fails its own row, and not the whole job."""


@dataclass(frozen=True, kw_only=True)
class StoredArray:
    """An array in a file whose header and length have been checked."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: str
    """The type in the training process, which the file may hold in another form."""
    storage: np.dtype[Any]
    fortran_order: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def holds_floats(self) -> bool:
        return self.storage.kind in "fc" or self._holds_bfloat16_bits

    @property
    def holds_text(self) -> bool:
        return self.storage.kind in TEXT_KINDS

    def blocks(self) -> Iterator[Block]:
        """The values in row-major order, flat. A block is only valid until the next is read."""
        if not self.fortran_order:
            return self.stream(range(self.size))
        lengths = tiled_io.slab_shape(self.shape, tiled_io.TILE_BYTES // self.storage.itemsize)
        slabs = (self.tile(box).ravel() for box in tiled_io.boxes(self.shape, lengths))
        return tiled_io.rechunked(slabs, BLOCK)

    def stream(self, positions: range, length: int = BLOCK) -> Iterator[Block]:
        """A run of values in the file's own order, in blocks of `length` that share a buffer."""
        buffer = np.empty(min(len(positions), length), self.storage)
        with self._reading() as read:
            for start in positions[::length]:
                block = buffer[: positions.stop - start]
                read(start, block)
                yield self._decoded(block)

    def tile(self, box: tiled_io.Box) -> Block:
        """The values in a box, in its shape."""
        strides = [
            math.prod(self.shape[:axis] if self.fortran_order else self.shape[axis + 1 :])
            for axis in range(len(self.shape))
        ]
        with self._reading() as read:
            return self._decoded(tiled_io.gather(read, box, strides, self.storage))

    def _decoded(self, block: Block) -> Block:
        """Stored values as numbers that NumPy knows. A bfloat16 is the upper half of a float32."""
        if not self._holds_bfloat16_bits:
            return block
        bits = block.view(">u2" if block.dtype.byteorder == ">" else "<u2").astype(np.uint32)
        bits <<= 16
        return bits.view(np.float32)

    @contextmanager
    def _reading(self) -> Iterator[Callable[[int, Block], None]]:
        """Fills arrays from the file. A memory map's pages would count as this process's memory."""

        def read(position: int, out: Any) -> None:
            file.seek(self.offset + position * out.itemsize)
            if file.readinto(out) < out.nbytes:
                raise UnreadableError(f"{self.path}: it shrank while it was being read")

        try:
            with open(self.path, "rb") as file:
                yield read
        except OSError as error:
            raise UnreadableError(f"{self.path}: {error.strerror}") from error

    @property
    def _holds_bfloat16_bits(self) -> bool:
        return self.dtype == "bfloat16" and self.storage.itemsize == 2


def open_npy(tensor: Tensor) -> StoredArray:
    """Check a tensor's `.npy` file without reading its values. Raises `ValueError` if it is bad."""
    header, file_size = _read_header(tensor.path)
    shape, fortran_order, storage = _parse_header(header)
    stored_type = _type_name(storage)
    expected, found = math.prod(shape) * storage.itemsize, file_size - len(header)
    if found != expected:
        fault = "truncated" if found < expected else "too long"
        raise ValueError(f"it is {fault}, with {found} bytes of data instead of {expected}")
    return StoredArray(
        path=tensor.path,
        offset=len(header),
        shape=shape,
        dtype=stored_type if storage.kind == "V" else tensor.dtype or stored_type,
        storage=storage,
        fortran_order=fortran_order,
    )


def _read_header(path: Path) -> tuple[bytes, int]:
    """All that comes before the values, and the size of the file."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # Opening a named pipe would wait for ever.
        raise ValueError("it is not a regular file")
    with open(path, "rb") as file:
        start = file.read(npy_format.MAGIC_LEN)
        if not start.startswith(npy_format.MAGIC_PREFIX) or len(start) < npy_format.MAGIC_LEN:
            raise ValueError("it is not a .npy file")
        if start[6] not in (1, 2, 3):
            raise ValueError(f"it has the unknown .npy version {start[6]}")
        length = file.read(2 if start[6] == 1 else 4)
        text = file.read(min(int.from_bytes(length, "little"), LONGEST_HEADER))
    return start + length + text, status.st_size


@lru_cache(maxsize=4096)
def _parse_header(header: bytes) -> Header:
    """The order is Fortran's only where that makes a difference."""
    read: Callable[[BinaryIO], Header] = (  # NumPy 2.2 gives these no types.
        npy_format.read_array_header_1_0 if header[6] == 1 else npy_format.read_array_header_2_0
    )
    try:
        shape, fortran_order, storage = read(io.BytesIO(header[8:]))
    except (ValueError, TypeError, IndexError, SyntaxError, TokenError):
        raise ValueError("its header is damaged, or names a type that NumPy lacks") from None
    if any(length < 0 for length in shape):
        raise ValueError(f"its header has the impossible shape {shape}")
    return shape, fortran_order and math.prod(shape) not in (0, max(shape, default=1)), storage


@lru_cache
def _type_name(storage: np.dtype[Any]) -> str:
    if storage.hasobject:
        raise ValueError("it holds pickled objects, which porter never loads")
    if storage.kind in NUMBER_KINDS:
        return storage.name
    if storage.kind in TEXT_KINDS and storage.itemsize:
        return "string"
    if storage == np.dtype("V2"):  # NumPy has no bfloat16, and saves it as two opaque bytes.
        return "bfloat16"
    raise ValueError(f"its type, {storage}, holds neither numbers nor text")
