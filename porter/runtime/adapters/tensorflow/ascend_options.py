"""The options that a recorded run gives to Huawei's adapter for sessions.

Iteration offload is off, deterministic kernels are on, and the `ascend` back end asks for dumps.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import sys
from typing import Any, Callable

from ... import recording, settings
from ...imports import when_imported
from ...patching import bind, changing, patch, patch_function

# TensorFlow 1.15's adapter, and its copy in that of TensorFlow 2.
ROOTS = ("npu_bridge", "npu_device.compat.v1")
PACKAGES = tuple(f"{root}.estimator.npu" for root in ROOTS)
MAX_STEP_RANGES = 100

FEWER_STEPS = (
    "A loop that counts calls of the session as iterations_per_loop steps each ran fewer steps "
    "than it does with offload."
)

is_deterministic = False


def install() -> None:
    for package in PACKAGES:
        for name, kind in (("npu_config", "NPURunConfig"), ("npu_hook", "SetIterationsVarHook")):
            when_imported(f"{package}.{name}", functools.partial(_patch_constructor, kind))
        when_imported(f"{package}.util", _patch_util)
        when_imported(f"{package}.npu_config", _patch_run_config)


def is_npu_open() -> bool:
    """Whether `npu_device` has read its options, which it does only once."""
    return bool(getattr(sys.modules.get("npu_device.npu_device"), "_npu_device_instances", None))


def is_for_npu(config: Any) -> bool:
    return bool(_parameter_maps(config))


def for_session(config: Any) -> Any:
    """The config to open a session with. The script's own is left as it is."""
    global is_deterministic
    if _parameter_maps(config):
        config = type(config).FromString(config.SerializeToString())
    for parameters in _parameter_maps(config):
        if "deterministic" not in parameters:  # A script may switch it off.
            parameters["deterministic"].i = 1
        is_deterministic |= bool(parameters["deterministic"].i)
        if "iterations_per_loop" in parameters:
            parameters["iterations_per_loop"].i = _single(parameters["iterations_per_loop"].i)
        for key, value in dump_options().items():
            if isinstance(value, bool):
                parameters[key].b = value
            else:
                parameters[key].s = value.encode()
    return config


def check_session(session: Any) -> None:
    """Say what could not be changed for a session that is about to train."""
    record, maps = recording.current(), _parameter_maps(session._config)
    for parameters in maps:
        count = parameters["iterations_per_loop"].i if "iterations_per_loop" in parameters else 1
        if count > 1:
            record.note(
                "A session was opened before the recording began, so its iterations_per_loop "
                f"stayed {count}. "
                "Each call was counted as a step; on an NPU it gives the last step of its loop."
            )
    path = dump_options().get("dump_path")
    if path and not any("dump_path" in p and p["dump_path"].s.decode() == path for p in maps):
        record.fail(
            "the ascend back end needs a session that is opened during the recording, with an "
            "NpuOptimizer entry in its config: port the script, or use the default back end"
        )


def step_ranges(steps: frozenset[int]) -> list[str]:
    """Steps as the parts of the adapter's `dump_step`, such as 0-1 and 9."""
    parts = []
    for _, group in itertools.groupby(enumerate(sorted(steps)), lambda pair: pair[1] - pair[0]):
        first, *others = (step for _, step in group)
        parts.append(f"{first}-{others[-1]}" if others else str(first))
    return parts


def _parameter_maps(config: Any) -> list[Any]:
    if not hasattr(config, "graph_options"):
        return []
    entries = config.graph_options.rewrite_options.custom_optimizers
    return [entry.parameter_map for entry in entries if entry.name == "NpuOptimizer"]


def _single(count: Any) -> Any:
    """1 in the place of a valid count. The adapter's own checks deal with the rest."""
    if not isinstance(count, int) or count <= 1:
        return count
    recording.current().note(f"Iteration offload was off: iterations_per_loop was 1, not {count}.")
    return 1


def _single_in_loop(count: Any) -> Any:
    single = _single(count)
    if single is not count:
        recording.current().note(FEWER_STEPS)
    return single


def _patch_constructor(kind: str, module: Any) -> None:
    patch(getattr(module, kind), "__init__", changing(iterations_per_loop=_single))


def _patch_util(module: Any) -> None:
    around = changing(iterations_per_loop=_single_in_loop)
    patch_function(module.set_iteration_per_loop, around)
    if hasattr(module, "IterationPerLoop"):
        patch(module.IterationPerLoop, "load_iteration_per_loop_var", around)


def _patch_run_config(module: Any) -> None:
    """NPUEstimator writes `deterministic` even if the script has left it at its default of 0."""

    def create(initialize: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        is_known = "deterministic" in inspect.signature(initialize).parameters
        if is_known and "deterministic" not in bind(initialize, *args, **kwargs):
            kwargs["deterministic"] = 1
        initialize(*args, **kwargs)

    patch(module.NPURunConfig, "__init__", create)


def dump_options() -> dict[str, Any]:
    """What the `ascend` back end asks of the adapter. With any other, nothing."""
    if settings.read().backend != "ascend":
        return {}
    record = recording.current()
    parts, folder = step_ranges(record.settings.steps), record.folder / "ascend"
    if len(parts) > MAX_STEP_RANGES:
        record.fail(
            f"the Ascend adapter dumps at most {MAX_STEP_RANGES} ranges of steps, not {len(parts)}"
        )
    try:
        folder.mkdir(exist_ok=True)  # The adapter does not create it.
    except OSError as error:
        record.fail(f"cannot create {folder}: {error}")
    record.note("The Ascend adapter was asked to dump each op's results into the folder `ascend`.")
    return {
        "enable_dump": True,
        "enable_dump_debug": False,  # The two exclude each other.
        "dump_path": str(folder),
        "dump_step": "|".join(parts),
        "dump_mode": "output",
        "dump_data": "tensor",
    }
