"""Tensors as files that plain NumPy can load."""

from __future__ import annotations

import os
from typing import Any, Callable, NamedTuple


class Stored(NamedTuple):
    """A value that is on the host already, for an adapter that has a writer of its own."""

    array: Any
    dtype: str
    """The tensor's own, which the array may only stand in for."""
    write: Callable[[str, Any], bool] | None = None
    """Writes the array to a path, or tells that it cannot."""


def storable(value: Any) -> Stored:
    """A value as an array of one of NumPy's own types, and its true dtype."""
    import numpy as np

    if callable(value):
        value = value()
    if isinstance(value, Stored):
        return value
    array = np.asarray(value)
    if array.dtype.kind in "OS":
        return Stored(array.astype(bytes), "string")
    if array.dtype.type.__module__ != "numpy":
        return Stored(array.astype(np.float32), array.dtype.name)  # exact for bfloat16 and float8
    return Stored(array, array.dtype.name)


def dense_gradient(shape: Any, values: Any, indices: Any = None, scale: Any = None) -> Any:
    """Make a gradient dense and unscaled. On the host, only the dumped steps pay for it."""
    import numpy as np

    with np.errstate(all="ignore"):  # overflow is data here
        if indices is not None:
            rows, values = values, np.zeros(shape.as_list(), values.dtype)
            np.add.at(values, indices, rows)
        if scale is not None:
            values = (values / scale).astype(values.dtype)
    return values


def write(path: str, array: Any) -> None:
    import numpy as np

    with open(path, "xb") as file:
        np.save(file, array, allow_pickle=False)
        end = file.tell()
    if os.path.getsize(path) != end or end < array.nbytes:
        raise OSError(f"{os.path.basename(path)} was cut short")  # NumPy can miss a short write
