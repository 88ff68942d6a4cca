"""Sees that Huawei's adapters average the gradients of several ranks, which are then replicas."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ... import ranks, recording
from ...imports import when_imported
from ...patching import patch_function
from .ascend_options import ROOTS

# Each of the distributed optimizers and their wrappers calls one of these for its gradients.
_REDUCTIONS = {
    "npu_device.distribute.hccl": ["all_reduce"],
    **{
        f"{root}.estimator.npu.npu_optimizer": ["allreduce", "reduce", "npu_allreduce"]
        for root in ROOTS
    },
}


def install() -> None:
    for module, names in _REDUCTIONS.items():
        when_imported(module, functools.partial(_patch, names))


def _patch(names: list[str], module: Any) -> None:
    for name in names:
        if hasattr(module, name):
            patch_function(getattr(module, name), _reduce)


def _reduce(reduce: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if ranks.declared().size > 1:
        recording.current().replicate("HCCL")
    return reduce(*args, **kwargs)
