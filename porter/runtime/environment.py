"""What around a script can change its results: library versions and thread counts."""

from __future__ import annotations

import os
import platform
import sys
from contextlib import suppress

PACKAGES = ("tensorflow", "mindspore", "numpy")
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)


def versions() -> dict[str, str]:
    """Of Python, and of the packages that the script has imported."""
    found = {name: getattr(sys.modules.get(name), "__version__", None) for name in PACKAGES}
    known = {name: str(version) for name, version in found.items() if version}
    return {"python": platform.python_version(), **known}


def threads() -> dict[str, int]:
    """The usable processors, which size every pool by default, the counts set, and TensorFlow's."""
    affinity = getattr(os, "sched_getaffinity", None)
    counts = {"cpus": len(affinity(0)) if affinity else os.cpu_count() or 1}
    for name in THREAD_VARIABLES:
        with suppress(KeyError, ValueError):
            counts[name] = int(os.environ[name])
    with suppress(KeyError, AttributeError):
        # Creating the context would break a later `enable_eager_execution()` on TensorFlow 1.15.
        context = sys.modules["tensorflow.python.eager.context"]._context
        for pool in ("intra", "inter"):
            chosen = context and getattr(context, f"{pool}_op_parallelism_threads")
            given = max(counts.get(f"TF_NUM_{pool.upper()}OP_THREADS", 0), 0)
            counts[f"{pool}_op"] = chosen or given or counts["cpus"]
    return counts
