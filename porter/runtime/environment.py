"""What around a script can change its results: library versions, threads and kernels."""

from __future__ import annotations

import os
import platform
from contextlib import suppress

from .adapter import adapters, version_of

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def versions() -> dict[str, str]:
    """Of Python, and of the packages that the script has imported."""
    found = {"python": platform.python_version(), **version_of("numpy")}
    for adapter in adapters():
        found.update(adapter.versions())
    return found


def threads() -> dict[str, int]:
    counts = {"cpus": processors(), **counts_in(*THREAD_VARIABLES)}
    for adapter in adapters():
        counts.update(adapter.threads())
    return counts


def processors() -> int:
    """The usable ones, which size every pool by default."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def counts_in(*variables: str) -> dict[str, int]:
    counts = {}
    for name in variables:
        with suppress(KeyError, ValueError):
            counts[name] = int(os.environ[name])
    return counts


def deterministic_kernels() -> list[str]:
    return [name for adapter in adapters() for name in adapter.deterministic_kernels()]
