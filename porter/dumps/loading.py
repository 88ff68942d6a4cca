"""Opens a tensor, and settles what its file leaves open by the same tensor in the other run.

A converted Ascend file lacks its original shape, a raw one may lack the order of its axes, and
tfdbg_ascend labels bfloat16 as float16.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from porter.dumps.device import open_raw, restorations
from porter.dumps.formats import PLAIN
from porter.dumps.model import Tensor
from porter.dumps.npy import StoredArray, UnreadableError, open_npy

RECOGNISABLE = 0.25
"""Under this relative error, a reading does not match by chance."""

_SURE = ("porter", "tensordump", "plain")


def readings(tensor: Tensor) -> list[StoredArray]:
    """The ways to read a tensor, the likeliest first. Its file is checked, but no value is read."""
    try:
        return open_raw(tensor) if tensor.scheme == "ascend-raw" else [open_npy(tensor)]
    except OSError as error:
        raise UnreadableError(f"{tensor.path}: {error.strerror}") from error
    except ValueError as error:
        raise UnreadableError(f"{tensor.path}: {error}") from error


def open_array(tensor: Tensor) -> StoredArray:
    return readings(tensor)[0]


def reconcile(
    tensors: Sequence[Tensor], opened: Sequence[list[StoredArray]]
) -> tuple[StoredArray, StoredArray]:
    """The likeliest of each tensor's `readings`, unless the two clearly match in another way."""
    first = _beside(tensors[0], opened[0], opened[1][0])
    second = _beside(tensors[1], opened[1], first[0])
    if len(first) == len(second) == 1:
        return first[0], second[0]
    # Were both sides free, they could settle on the same wrong reading.
    pairs = list(product(first, second[:1]) if len(first) > 1 else product(first[:1], second))
    errors = [_error(*pair) for pair in pairs]
    return pairs[errors.index(min(errors))] if min(errors) < RECOGNISABLE else pairs[0]


def _beside(tensor: Tensor, own: list[StoredArray], other: StoredArray) -> list[StoredArray]:
    """The ways to read a tensor that is compared with `other`."""
    array = own[0]
    if tensor.scheme in _SURE or array.holds_text or other.holds_text:
        return [array]
    if tensor.scheme == "tensorflow":
        mislabelled = array.dtype == "float16" != other.dtype and other.holds_floats
        return [array, replace(array, dtype="bfloat16")] if mislabelled else [array]
    if tensor.stored and tensor.stored.original_shape:
        return own
    format = tensor.stored.format if tensor.stored else tensor.layout
    if format in PLAIN or array.shape == other.shape or array.size < other.size:
        return [array]
    return restorations(array, format, other.shape) or [array]


def _error(first: StoredArray, second: StoredArray) -> float:
    """The relative error at the start of two arrays."""
    if first.size != second.size or not first.size:
        return math.inf
    try:
        with np.errstate(all="ignore"):
            starts = (next(array.blocks()) for array in (first, second))
            x, y = (start.astype(np.promote_types(start.dtype, np.float64)) for start in starts)
            both = np.isfinite(x) | np.isfinite(y)
            error = np.linalg.norm((x - y)[both]) / (np.linalg.norm(y[both]) or 1e-300)
    except UnreadableError:
        return math.inf
    return float(error) if np.isfinite(error) else math.inf
