"""MindSpore's tensors on the host, and on disk."""

from __future__ import annotations

import functools
import numbers
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import mindspore as ms
import numpy as np

from ... import recording
from ...arrays import Stored
from .device import synchronize
from .reductions import REDUCED

WAIT_SECONDS = 10.0
_MAX_DUMP_BYTES = 1 << 16
"""The op's file has to be read back, which for a larger tensor would cost more than its step."""
_tensor_dump_works = True


class Reduction(NamedTuple):
    """What `reductions.reduced` has made of a tensor in Python."""

    results: Any


def stored(array: Any, dtype: str | None = None) -> Stored:
    return Stored(array, dtype or array.dtype.name, _write)


def fetch(tensor: Any) -> Stored:
    """A copy that later updates in place leave alone."""
    if isinstance(tensor, Stored):
        return tensor
    if isinstance(tensor, Reduction):
        return Stored(tensor.results.asnumpy(), REDUCED)
    if tensor.dtype == ms.bfloat16:  # `asnumpy` cannot give it under NumPy 2
        return stored(np.array(tensor.astype(ms.float32).asnumpy()), "bfloat16")
    return stored(np.array(tensor.asnumpy()))


def number(value: Any) -> float | None:
    """A Python number or a tensor of one element as a float, and anything else as None."""
    if isinstance(value, ms.Tensor):
        value = fetch(value).array.item() if value.size == 1 else None
    return float(value) if isinstance(value, numbers.Real) else None


def _write(path: str, array: Any) -> bool:
    """Put a complete file at `path` with the vendor's op, or tell that the caller has to.

    The vendor supports the op on Ascend alone.
    """
    global _tensor_dump_works
    is_suitable = 0 < array.nbytes <= _MAX_DUMP_BYTES and array.dtype.kind in "biuf"
    if not (_tensor_dump_works and is_suitable and ms.get_context("device_target") == "Ascend"):
        return False
    with suppress(AttributeError, RuntimeError, TypeError, ValueError):
        file = _dump(array)
        if file:
            file.chmod(0o644)  # The op lets only the owner read it.
            shutil.move(str(file), path)
            return True
    _tensor_dump_works = False
    recording.current().note("ops.TensorDump did not work here, so NumPy wrote the files.")
    return False


def _dump(array: Any) -> Path | None:
    """The op chooses its own file names, and reports no failure."""
    ms.ops.TensorDump()(str(_staging() / "tensor"), ms.Tensor(array))
    synchronize()
    deadline = time.monotonic() + WAIT_SECONDS  # Ascend writes asynchronously
    while time.monotonic() < deadline:
        for file in _staging().glob("*.npy"):
            with suppress(OSError, ValueError, EOFError):
                found = np.load(file)
                if (found.dtype, found.shape) == (array.dtype, array.shape):
                    return file if found.tobytes() == array.tobytes() else None
        time.sleep(0.005)
    return None


@functools.lru_cache(maxsize=None)
def _staging() -> Path:
    return recording.current().scratch()
