"""The settings of the device that decide whether a run repeats itself."""

from __future__ import annotations

import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import mindspore as ms
from mindspore.communication import GlobalComm, get_group_size

from ...recording import Recording

compiler_api = sys.modules[ms.jit.__module__]  # Releases keep it in different places.

_switched_on = False
_threads_set_early = False
_threads: dict[str, int] = {}


def synchronize() -> None:
    """Wait for all that was launched: even on a CPU, a call returns before its graph has run."""
    compiler_api._pynative_executor.sync()


def parser() -> Any:
    """The class that reads each function that is compiled."""
    newer = sys.modules.get("mindspore.graph._parse.parser")
    return (newer or import_module("mindspore._extends.parse.parser")).Parser


def ask_for_determinism() -> None:
    """Switch on deterministic kernels, and leave the script its one call of `set_deterministic`."""
    global _switched_on
    if not _script_chose() and ms.get_context("deterministic") != "ON":
        with suppress(RuntimeError, ValueError):
            ms.context._context().set_deterministic("ON")  # `set_context` warns that it is old.
            _switched_on = True


def note_thread_count() -> None:
    """MindSpore does not tell what `threads_num` was given, so listen for it."""
    global _threads_set_early
    with suppress(AttributeError):  # before MindSpore 2.5
        config = ms._c_expression.RuntimeConf
        _threads_set_early = config.get_instance().is_op_threads_num_configured()
        original = config.set_op_threads_num

        def set_count(instance: object, count: int) -> None:
            original(instance, count)
            _threads["op_threads"] = count

        config.set_op_threads_num = set_count


def describe(record: Recording) -> None:
    """Put in the manifest how the device is set, once the script has had its say."""
    device = ms.get_context("device_target")
    if ms.get_context("deterministic") != "ON":
        record.note(f"Deterministic kernels are off on the {device}, as the script has it.")
    elif _switched_on and not _script_chose():
        record.note(f"Deterministic kernels were switched on, where the {device} has them.")
    if record.settings.backend != "porter":
        record.note(f"The {record.settings.backend} back end is TensorFlow's, and was not used.")
    if _is_data_parallel():
        record.replicate("data_parallel")
    if _threads_set_early:
        record.note("The script set threads_num before start(), so that count is not listed.")
    record.threads.update(_threads)
    for name in ("runtime_num_threads", "inter_op_parallel_num"):
        with suppress(ValueError, TypeError):
            record.threads[name] = int(ms.get_context(name))


def _is_data_parallel() -> bool:
    """Whether each of several ranks holds all the weights, and is meant to keep them equal."""
    setting = ms.get_auto_parallel_context
    if setting("parallel_mode") != "data_parallel" or setting("enable_parallel_optimizer"):
        return False
    return bool(GlobalComm.INITED and get_group_size() > 1)


def _script_chose() -> bool:
    with suppress(AttributeError):  # before MindSpore 2.5
        return bool(ms._c_expression.DeviceManagerConf.get_instance().is_deterministic_configured())
    return False
