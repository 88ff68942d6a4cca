"""Switches on TensorFlow's deterministic kernels, as far as that changes nothing else.

`enable_op_determinism()` is left alone. It raises on an unseeded random op and on a kernel with no
deterministic twin, and it runs parallel maps in series, which hides races that normal runs have.
"""

from __future__ import annotations

import functools
import os
import sys
from contextlib import suppress
from typing import Any, Callable

from ... import recording
from ...patching import patch, patch_function, when_imported

CUDNN = "TF_CUDNN_DETERMINISTIC"

_switched: set[str] = set()


@functools.lru_cache(maxsize=None)
def prepare() -> None:
    when_imported("tensorflow", _prepare_tensorflow)
    when_imported("npu_device", _prepare_npu_device)


def deterministic() -> list[str]:
    """What is on, for the manifest: "ascend", "cudnn", and "ops" if the script asked for it."""
    found = set(_switched)
    with suppress(KeyError, AttributeError):
        if sys.modules["tensorflow.python.framework.config"].is_op_determinism_enabled():
            found.add("ops")
    with suppress(KeyError, AttributeError):
        # Only devices that are open already: to list them would come before the script's choice.
        devices = sys.modules["tensorflow.python.eager.context"].context_safe()._context_devices
        if any(":GPU:" in name for name in devices or ()) and _cudnn_is_deterministic():
            found.add("cudnn")
    return sorted(found)


def note_threads(session: Any) -> None:
    """Record the thread counts that a session's config has chosen."""
    for pool in ("intra_op", "inter_op"):
        count = getattr(session._config, f"{pool}_parallelism_threads", 0)  # It may have none.
        if count:
            recording.current().threads[pool] = count


def is_npu_open() -> bool:
    """Whether `npu_device` has read its options, which it does only once."""
    return bool(getattr(sys.modules.get("npu_device.npu_device"), "_npu_device_instances", None))


def _cudnn_is_deterministic() -> bool:
    return os.environ.get(CUDNN, "").lower() in ("1", "true")


def _prepare_tensorflow(tf: Any) -> None:
    os.environ.setdefault(CUDNN, "1")  # read at the first convolution, and only on a GPU
    with suppress(AttributeError):
        patch(tf.compat.v1.Session.__base__, "__init__", _open_session)


def _open_session(
    initialize: Callable[..., None],
    session: Any,
    target: str = "",
    graph: Any = None,
    config: Any = None,
) -> None:
    if hasattr(config, "graph_options"):
        config = type(config).FromString(config.SerializeToString())
        for optimizer in config.graph_options.rewrite_options.custom_optimizers:
            if optimizer.name == "NpuOptimizer":
                _choose_for_ascend(optimizer.parameter_map)
    initialize(session, target, graph, config)
    if not target and _cudnn_is_deterministic():
        with suppress(Exception):
            if any(device.device_type == "GPU" for device in session.list_devices()):
                _switched.add("cudnn")


def _choose_for_ascend(parameters: Any) -> None:
    if "deterministic" not in parameters:  # a script that says 0 has its way
        parameters["deterministic"].i = 1
    if parameters["deterministic"].i:
        _switched.add("ascend")


def _prepare_npu_device(npu_device: Any) -> None:
    def open_device(open_: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with suppress(AttributeError, ValueError):  # early releases lack the option
            npu_device.global_options().deterministic = 1
            _switched.add("ascend")
        return open_(*args, **kwargs)

    if not is_npu_open():
        patch_function(npu_device.open, open_device)
