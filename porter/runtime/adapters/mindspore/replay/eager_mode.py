"""Runs a script in PyNative mode on this machine, whatever mode and device it asks for."""

from __future__ import annotations

import os
from typing import Any, Callable

import mindspore as ms
from mindspore import context, nn, ops
from mindspore.train import amp

from ....patching import changing, patch, patch_function, replaced
from .primitives import kinds_of


def force() -> None:
    settings = type(context._context())
    patch(settings, "set_mode", changing(mode=lambda _: ms.PYNATIVE_MODE))
    patch(settings, "set_device_target", changing(target=_device))
    settings.setters.update(mode=settings.set_mode, device_target=settings.set_device_target)
    if hasattr(ms, "set_device"):
        patch_function(ms.set_device, _set_device)
    ms.context._context().set_mode(ms.PYNATIVE_MODE)
    if ms.get_context("device_target") == "Ascend":
        ms.context._context().set_device_target("CPU")
    patch(nn.Cell, "recompute", lambda *_, **__: None)
    if hasattr(ms, "recompute"):
        patch_function(ms.recompute, lambda _, block, *args, **kwargs: block(*args, **kwargs))
    patch_function(amp.build_train_network, _build_with_loss_scale)
    for kind in kinds_of(ops.Primitive):
        if kind.__name__.startswith("NPU") and "FloatStatus" in kind.__name__:
            kind.__call__ = _no_overflow


def _device(target: str) -> str:
    """`porter replay` hides the GPUs, unless it is told to use them."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return "GPU" if target == "GPU" and not is_hidden else "CPU"


def _set_device(
    set_device: Callable[..., None], device_target: str, device_id: int | None = None
) -> None:
    target = _device(device_target)
    set_device(target, device_id if target == device_target else None)


def _build_with_loss_scale(build: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """It refuses a dynamic loss scale on a CPU, for lack of the ops that are replaced below."""
    get = context.get_context
    with replaced(context, "get_context", lambda key: key == "enable_ge" or get(key)):
        return build(*args, **kwargs)


def _no_overflow(_primitive: Any, *status: Any) -> Any:
    return ops.zeros((8,), status[0].dtype if status else ms.float32)
