"""Tensors on the host, and as files that plain NumPy can load."""

from __future__ import annotations

import functools
import io
from typing import Any, Callable, Iterable, NamedTuple

from .lazy_modules import np


class Stored(NamedTuple):
    """A value that is on the host already, for an adapter that has a writer of its own."""

    array: Any
    dtype: str
    """The tensor's own, which the array may only stand in for."""
    write: Callable[[str, Any], bool] | None = None
    """Writes the array to a path, or tells that it cannot."""


def storable(value: Any) -> Stored:
    """A value as an array of one of NumPy's own types, and its true dtype."""
    if callable(value):
        value = value()
    if isinstance(value, Stored):
        return value
    array = np.asarray(value)
    if array.dtype.kind in "OS":
        return Stored(array.astype(bytes), "string")
    if array.dtype.type.__module__ != "numpy":
        return Stored(array.astype(np.float32), array.dtype.name)  # exact for bfloat16 and float8
    return Stored(array, _name_of(array.dtype))


def dense(values: Any, indices: Any, shape: Iterable[int]) -> Any:
    """A gradient as a whole array. `indices` are the rows of a sparse one, and otherwise None."""
    if indices is None:
        return values
    whole = np.zeros(tuple(shape), values.dtype)
    with np.errstate(all="ignore"):  # An overflow is a result like any other.
        np.add.at(whole, indices, values)
    return whole


def unscaled(value: Any, scale: Any) -> Stored:
    """A value divided by a loss scale, which may be None.

    A half type cannot hold the result, which is why it was scaled, so float32 stands in for it.
    """
    stored = storable(value)
    if scale is None or scale == 1:
        return stored
    wide = np.promote_types(stored.array.dtype, np.float32)
    with np.errstate(all="ignore"):
        quotient = np.divide(stored.array, scale, dtype=wide)
    return stored._replace(array=np.asarray(quotient))


def write(path: str, array: Any) -> None:
    """As `numpy.save` would, which is slower and can miss a short write."""
    with open(path, "xb") as file:
        file.write(_header(array.dtype.str, array.shape))
        file.write(array.ravel().data)


@functools.lru_cache(maxsize=4096)
def _header(dtype: str, shape: tuple[int, ...]) -> bytes:
    stream, fields = io.BytesIO(), {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


@functools.lru_cache(maxsize=None)
def _name_of(dtype: Any) -> str:
    return str(dtype.name)  # NumPy works it out anew each time.
