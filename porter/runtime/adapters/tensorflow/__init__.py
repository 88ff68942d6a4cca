"""TensorFlow itself: what the adapters for Keras, sessions and tapes share."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

from ... import environment
from ...adapter import Adapter
from ...patching import when_imported
from ...releases import Release
from . import autograph, kernels, tfdbg


class TensorFlowAdapter(Adapter):
    packages = ("tensorflow", "tensorflow_core", "tensorflow_estimator")
    companions = ("tf_slim",)
    source_lines = staticmethod(autograph.source_lines)
    is_generated = staticmethod(autograph.is_generated)
    deterministic_kernels = staticmethod(kernels.deterministic)

    def install(self) -> None:
        kernels.prepare()
        tfdbg.prepare()

    def install_portable(self) -> None:
        when_imported("tensorflow", _install_portable)

    def versions(self) -> dict[str, str]:
        return environment.version_of("tensorflow")

    def threads(self) -> dict[str, int]:
        counts = environment.counts_in("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")
        with suppress(KeyError):
            # Creating the context would break a later `enable_eager_execution()` on 1.15.
            context = sys.modules["tensorflow.python.eager.context"]._context
            for pool in ("intra", "inter"):
                chosen = context and getattr(context, f"{pool}_op_parallelism_threads")
                given = max(counts.get(f"TF_NUM_{pool.upper()}OP_THREADS", 0), 0)
                counts[f"{pool}_op"] = chosen or given or environment.processors()
        return counts


def _install_portable(tf: Any) -> None:
    from . import portable

    release = Release("TensorFlow", tf.__version__)
    release.require_portable(first=(1, 15), last_major=2)
    with release.as_expected():
        portable.install(tf)


ADAPTER = TensorFlowAdapter()
