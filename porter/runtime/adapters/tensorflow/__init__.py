"""TensorFlow itself: what the adapters for Keras, sessions and tapes share."""

from __future__ import annotations

from typing import Any

from ...adapter import Adapter, PathParameters
from ...imports import when_imported
from . import (
    ascend_options,
    ascend_shutdown,
    autograph,
    hccl,
    internals,
    kernels,
    path_parameters,
    private_names,
    tfdbg,
)
from .history import graphs
from .tracing import hooks, replicas


class TensorFlowAdapter(Adapter):
    packages = ("tensorflow", "tensorflow_core", "tensorflow_estimator")
    companions = ("tf_slim",)
    generated_files = ("__autograph_generated_file",)
    source_lines = staticmethod(autograph.source_lines)
    threads = staticmethod(kernels.threads)
    deterministic_kernels = staticmethod(kernels.deterministic)

    def install(self) -> None:
        when_imported("tensorflow", _install)
        for part in (ascend_options, ascend_shutdown, hccl):
            part.install()

    def install_portable(self) -> None:
        when_imported("tensorflow", _install_portable)

    def path_parameters(self) -> PathParameters:
        return path_parameters.FUNCTIONS


def _install(module: Any) -> None:
    release = internals.release()
    release.require(private_names.for_recording(release.number))
    kernels.install()
    tfdbg.install(module)
    hooks.install()
    graphs.install()
    replicas.install()


def _install_portable(module: Any) -> None:
    from .portable import data, dropout_rates, eager, live_ops, noise, queues, weights

    release = internals.release()
    release.require_portable((1, 15), 2, private_names.for_portable_mode(release.number))
    with release.as_expected():
        # `weights` comes after `live_ops`, which then sees its feeds.
        for part in (live_ops, weights, eager, noise, dropout_rates, data, queues):
            part.install()


ADAPTER = TensorFlowAdapter()
