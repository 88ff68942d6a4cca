"""Sees that Huawei's adapters average the gradients of several ranks, which are then replicas."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ... import ranks, recording
from ...imports import when_imported
from ...patching import bind, patch_function
from .ascend_options import ROOTS
from .tracing import exchanges, hooks

# Each of the distributed optimizers and their wrappers calls one of these for its gradients.
_REDUCTIONS = {
    "npu_device.distribute.hccl": ["all_reduce"],
    **{
        f"{root}.estimator.npu.npu_optimizer": ["allreduce", "reduce", "npu_allreduce"]
        for root in ROOTS
    },
}
_WORLD = "hccl_world_group"


def install() -> None:
    for module, names in _REDUCTIONS.items():
        when_imported(module, functools.partial(_patch, names))


def _patch(names: list[str], module: Any) -> None:
    for name in names:
        if hasattr(module, name):
            patch_function(getattr(module, name), _reduce)


def _reduce(reduce: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    count = ranks.declared().size
    if count > 1:
        recording.current().replicate("HCCL")
    received, given = reduce(*args, **kwargs), bind(reduce, *args, **kwargs)
    if count > 1 and args:
        factor = _factor(reduce.__name__, given, count)
        hooks.note_exchanges(exchanges.over_ranks(args[0], received, count, factor))
    return received


def _factor(name: str, given: dict[str, Any], count: int) -> float | None:
    """That of the sum over all ranks, if each of them gets it."""
    reduction = given.get("reduction", "mean" if given.get("average", True) else "sum")
    is_for_all = name != "reduce" and given.get("group", _WORLD) == _WORLD
    return {"mean": 1 / count, "sum": 1.0}.get(reduction) if is_for_all else None
