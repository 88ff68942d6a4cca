"""Reduces outputs and gradients for the history, before they leave an accelerator.

MindSpore compiles `reduced` along with the script's code, so it keeps to graph syntax.
"""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import ops

from . import kinds

#: Stands in the place of a dtype, for an array that holds the results of `statistics.gradient`.
REDUCED = "reduced"
_KINDS = (kinds.OUTPUT, kinds.GRADIENT, kinds.RAW_GRADIENT, kinds.MANUAL_GRADIENT)


def is_on_accelerator() -> bool:
    return bool(ms.get_context("device_target") != "CPU")


def applies(kind: str, dtype: Any, shape: Any) -> bool:
    """NumPy is faster than a CPU's ops. A single number may be a loss, and is kept as it is."""
    is_array = shape is None or any(size != 1 for size in shape)
    is_float = dtype in (ms.float16, ms.float32, ms.bfloat16)
    return (
        kind in _KINDS and is_float and is_array and 0 not in (shape or ()) and is_on_accelerator()
    )


def reduced(tensor: Any) -> Any:
    x = ops.cast(ops.stop_gradient(tensor), ms.float32)
    peak = ops.select(ops.isnan(x), ops.zeros_like(x), ops.abs(x)).max()
    count = ops.cast(ops.logical_not(ops.isfinite(x)), ms.float32).sum()
    return ops.stack([peak, count, ops.sqrt((x * x).sum())])
