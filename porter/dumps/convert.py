"""Writes the tensors of raw Ascend files as `.npy` files."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from porter.dumps.layouts import open_dump
from porter.dumps.loading import readings
from porter.dumps.model import Tensor
from porter.dumps.names import LONGEST_FILE_NAME, clean, parse_file_name
from porter.dumps.npy import StoredArray, UnreadableError
from porter.dumps.sidecars import MAPPING, full_names
from porter.errors import PorterError


class Conversion(NamedTuple):
    error: str | None = None
    warning: str | None = None


def convert(source: Path, destination: Path) -> Iterator[Conversion]:
    """Convert one raw file, or all those under a folder, into the same folders under another."""
    folders: dict[Path, list[Tensor]] = {}
    for tensor in open_dump(source).tensors:
        if tensor.scheme == "ascend-raw":
            folders.setdefault(tensor.path.parent, []).append(tensor)
    if not folders:
        raise PorterError(f"{source} holds no raw Ascend dumps")
    root = source if source.is_dir() else source.parent
    for folder, tensors in folders.items():
        names = full_names(folder, [tensor.path.name for tensor in tensors])
        for tensor, name in zip(tensors, names, strict=True):
            yield _convert(tensor, destination / folder.relative_to(root), name)


def _convert(tensor: Tensor, folder: Path, raw_name: str) -> Conversion:
    name = _npy_name(tensor, raw_name)
    encoded = os.fsencode(name)
    target = folder / (name if len(encoded) <= LONGEST_FILE_NAME else _numbered(encoded))
    try:
        array, *others = readings(tensor)
        folder.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(target):
            return Conversion(error=f"{target} exists, and was left as it is")
        _write(array, target)
    except UnreadableError as error:
        return Conversion(error=f"cannot read {error}")
    if target.name != name:
        with (folder / MAPPING).open("ab") as mapping:
            mapping.write(b"%s,%s\n" % (target.name.encode(), encoded))
    doubt = f"{target}: the header leaves the order of its axes open, so the usual one was taken"
    return Conversion(warning=doubt if others else None)


def _npy_name(tensor: Tensor, raw_name: str) -> str:
    """The vendor's name for it, but with the op that a fused op's result stands for."""
    if (file := parse_file_name(raw_name)) and file.name != tensor.name:
        raw_name = f"{file.op}.{tensor.name}" + raw_name.removeprefix(f"{file.op}.{file.name}")
    # NumPy has no bfloat16. MindSpore's way to name it keeps the type for `compare`.
    kind = ""
    if (stored := tensor.stored) and stored.dtype == "bfloat16":
        kind = f".{'ND' if stored.original_shape else clean(stored.format)}.bfloat16"
    stem = raw_name.replace("/", "_").replace("\0", "_")
    return f"{stem}.{tensor.key.direction}.{tensor.key.output}{kind}.npy"


def _numbered(name: bytes) -> str:
    return f"{int.from_bytes(hashlib.sha256(name).digest()[:8], 'big')}.npy"


def _write(array: StoredArray, target: Path) -> None:
    dtype = np.dtype("<f4") if array.dtype == "bfloat16" else array.storage
    header = {"descr": dtype.str, "fortran_order": False, "shape": array.shape}
    file = target.open("xb")
    try:
        with file:
            npy_format.write_array_header_1_0(file, header)
            for block in array.blocks():
                file.write(block.astype(dtype, copy=False).tobytes())
    except BaseException:
        target.unlink()
        raise
