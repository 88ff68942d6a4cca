"""What decides the last bits of TensorFlow's results: deterministic kernels, and thread counts.

`enable_op_determinism()` is left alone. It raises on an unseeded random op and on a kernel with no
deterministic twin, and it runs parallel maps in series, which hides races that normal runs have.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Any, Callable

from ... import environment, recording
from ...patching import changing, patch
from . import ascend_options, ascend_shutdown, internals

CUDNN = "TF_CUDNN_DETERMINISTIC"

_session_devices: set[str] = set()


def install() -> None:
    os.environ.setdefault(CUDNN, "1")  # read at the first convolution, and only on a GPU
    patch(internals.session_class(), "__init__", changing(config=ascend_options.for_session))
    patch(internals.session_class(), "__init__", _note_session)


def deterministic() -> list[str]:
    """What is on, for the manifest: "ascend", "cudnn", and "ops" if the script asked for it."""
    # The manifest is also saved to say that a private name is missing, so none is relied on here.
    # Only devices that are open already: to list them would come before the script's choice.
    devices = [*_session_devices, *(getattr(_context(), "_context_devices", None) or ())]
    is_allowed = os.environ.get(CUDNN, "").lower() in ("1", "true")
    config = sys.modules.get("tensorflow.python.framework.config")
    is_on = {
        "ascend": ascend_options.is_deterministic,
        "cudnn": is_allowed and any(":GPU:" in name for name in devices),
        "ops": getattr(config, "is_op_determinism_enabled", bool)(),
    }
    return [name for name in is_on if is_on[name]]


def threads() -> dict[str, int]:
    counts = environment.counts_in("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")
    for pool in ("intra", "inter") if "tensorflow" in sys.modules else ():
        chosen = _context() and getattr(_context(), f"{pool}_op_parallelism_threads")
        given = max(counts.get(f"TF_NUM_{pool.upper()}OP_THREADS", 0), 0)
        counts[f"{pool}_op"] = chosen or given or environment.processors()
    return counts


def note_threads(session: Any) -> None:
    """Record the thread counts that a session's config has chosen."""
    for pool in ("intra_op", "inter_op"):
        count = session._config and getattr(session._config, f"{pool}_parallelism_threads")
        if count:
            recording.current().threads[pool] = count


def _context() -> Any:
    """The eager context, if any. Creating it would break a later `enable_eager_execution()`."""
    return getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)


def _note_session(initialize: Callable[..., None], session: Any, *args: Any, **kwargs: Any) -> None:
    initialize(session, *args, **kwargs)
    ascend_shutdown.note_session(session)
    if not session.sess_str:  # It has no remote target.
        with suppress(Exception):
            _session_devices.update(device.name for device in session.list_devices())
