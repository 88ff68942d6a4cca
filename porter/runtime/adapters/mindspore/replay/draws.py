"""The primitives whose results a replay cannot compute: random ones, and collectives."""

from __future__ import annotations

import re
from typing import Any, Sequence

import numpy as np

from .. import random_ops, values

_DROPOUT = re.compile(r"(Func)?Dropout([23][Dd])?(Ext|DoMask(Ext)?)?")
_COLLECTIVE = re.compile(
    r"(Inner|Dist)?(Comm)?(AllReduce|AllGather|ReduceScatter|Broadcast|All[tT]oAll|Receive)V?"
)
_DISTRIBUTIONS = {
    "StandardNormal": "normal",
    "Randn": "normal",
    "RandnLike": "normal",
    "UniformReal": "uniform",
    "RandExt": "uniform",
    "RandLikeExt": "uniform",
}


def is_dropout(op: str) -> bool:
    return bool(_DROPOUT.fullmatch(op))


def is_collective(op: str) -> bool:
    return bool(_COLLECTIVE.fullmatch(op))


def is_given(op: str) -> bool:
    """A mask that is made ahead is seen where it is applied."""
    is_random = random_ops.is_random(op) and "GenMask" not in op
    return is_random or is_dropout(op) or is_collective(op)


def name_of(op: str) -> str:
    return "mask" if is_dropout(op) else _DISTRIBUTIONS.get(op, op)


def mask_shape(op: str, shape: Sequence[int]) -> tuple[int, ...]:
    """A dropout of channels draws one number for each."""
    found = re.search(r"[23]", op)
    plain = int(found[0]) if found else 0
    return (*shape[: len(shape) - plain], *[1] * plain)


def described(op: str, inputs: Sequence[Any], outputs: Sequence[Any]) -> tuple[Any, ...]:
    """The kind, the op, the inputs and the outputs of a recorded call."""
    if is_collective(op):
        return "collective", op, inputs, outputs
    if is_dropout(op):
        outputs = [values.stored(_mask(op, *(values.fetch(it).array for it in outputs[:2])))]
    return "draw", name_of(op), (), outputs[:1]


def _mask(op: str, output: Any, mask: Any = None) -> Any:
    """Ascend packs a mask into bits. Without one, the output shows it, except at zeros."""
    kept = output != 0
    if mask is not None and mask.size == output.size and mask.shape == output.shape:
        kept = mask != 0
    elif mask is not None and mask.dtype == np.uint8 and mask.size * 8 >= output.size:
        bits = np.unpackbits(mask.reshape(-1), bitorder="little")[: output.size]
        unpacked = bits.reshape(output.shape) != 0
        kept = kept if (kept & ~unpacked).any() else unpacked
    shape = mask_shape(op, output.shape)
    axes = tuple(axis for axis, size in enumerate(shape) if size != output.shape[axis])
    return np.asarray(kept.any(axes, keepdims=True))
