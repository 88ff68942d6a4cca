"""Huawei's adapter for TensorFlow 2, which reads its options once, when the device is opened.

It imports TensorFlow itself. Having a folder of its own, it is seen even if it is imported first.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Callable

from ... import recording, settings
from ...adapter import Adapter
from ...imports import when_imported
from ...patching import patch_function
from ..tensorflow import ascend_options


class NpuDeviceAdapter(Adapter):
    def install(self) -> None:
        when_imported("npu_device", _install)


def _install(module: Any) -> None:
    def open_device(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if not ascend_options.is_npu_open():
            with suppress(AttributeError, ValueError):  # Early releases lack the option.
                module.global_options().deterministic = 1
                ascend_options.is_deterministic = True
            for key, value in ascend_options.dump_options().items():
                setattr(module.global_options().dump_config, key, value)
        return original(*args, **kwargs)

    if ascend_options.is_npu_open() and settings.read().backend == "ascend":
        recording.current().fail(
            "the ascend back end cannot set the dump options, because npu_device reads them "
            "when it is opened: run the script with `porter record`, or call porter_runtime "
            "before npu_device.open()"
        )
    if ascend_options.is_npu_open():
        recording.current().note(
            "The NPU was opened before start() or add_dump_callback(), so porter could not switch "
            "on its deterministic kernels. Make that call before npu_device.open()."
        )
    patch_function(module.open, open_device)


ADAPTER = NpuDeviceAdapter()
