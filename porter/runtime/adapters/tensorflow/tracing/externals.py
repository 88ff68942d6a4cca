"""Says what an eager tensor is that no op of the step has made: data, or a part of the program.

Data that is taken for a constant would put the script's own batch into a check.
"""

from __future__ import annotations

from typing import Any

from ....lazy_modules import np, tf
from . import kinds
from .graphs import MAX_CONSTANT
from .scopes import Scope

# The arguments of ops that say how to compute, and are no data.
_SETTINGS = {"axis", "dim", "dimension", "reduction_indices", "perm", "paddings", "shift"}


def role_of(tensor: Any, kind: str, index: int, owner: Scope | None, is_old: bool) -> str:
    """For an input of an op. `is_old` if the tensor was there before the step began."""
    shape = tensor._shape_tuple()
    is_large = np.prod(shape) > MAX_CONSTANT
    if owner and owner.kind == "backward":  # It fills in zeros and ones where it has no gradient.
        return "input" if is_large and not _is_uniform(tensor) else "constant"
    if is_large or (shape and not tensor.dtype.is_integer):
        return "input"
    if owner and owner.kind == "update" and tensor.dtype.is_floating:
        return "number"  # A learning rate may come from Python.
    if owner:
        return "input" if _is_argument(tensor, owner) else "constant"
    if kind.startswith("__"):
        return "input"
    if tensor.dtype.is_floating:
        return "input" if is_old else "number"
    return "number" if _argument_name(kind, index) in _SETTINGS else "input"


def _is_uniform(tensor: Any) -> bool:
    if tensor.dtype in (tf.resource, tf.variant):
        return False
    array = tensor._numpy()
    return bool((array == array.flat[0]).all())


def _is_argument(tensor: Any, owner: Scope) -> bool:
    """Whether a layer was given this tensor, or the array that it has made it of."""
    return any(
        it is tensor
        or (isinstance(it, np.ndarray) and it.ndim and it.shape == tensor._shape_tuple())
        for it in owner.arguments
    )


def _argument_name(kind: str, index: int) -> str:
    arguments = kinds.definition_of(kind).input_arg
    return str(arguments[min(index, len(arguments) - 1)].name)
