"""TensorFlow itself: what the adapters for Keras, sessions and tapes share."""

from __future__ import annotations

from typing import Any

from ... import environment
from ...adapter import Adapter, PathParameters
from ...patching import when_imported
from . import ascend_options, autograph, internals, kernels, path_parameters, private_names, tfdbg


class TensorFlowAdapter(Adapter):
    packages = ("tensorflow", "tensorflow_core", "tensorflow_estimator")
    companions = ("tf_slim",)
    source_lines = staticmethod(autograph.source_lines)
    is_generated = staticmethod(autograph.is_generated)
    threads = staticmethod(kernels.threads)
    deterministic_kernels = staticmethod(kernels.deterministic)

    def install(self) -> None:
        when_imported("tensorflow", _install)
        ascend_options.install()

    def install_portable(self) -> None:
        when_imported("tensorflow", _install_portable)

    def path_parameters(self) -> PathParameters:
        return path_parameters.FUNCTIONS

    def versions(self) -> dict[str, str]:
        return environment.version_of("tensorflow")


def _install(tf: Any) -> None:
    release = internals.release()
    release.require(private_names.for_recording(release.number))
    kernels.install()
    tfdbg.install(tf)


def _install_portable(tf: Any) -> None:
    from .portable import data, dropout_rates, eager, live_ops, noise, queues, weights

    release = internals.release()
    release.require_portable((1, 15), 2, private_names.for_portable_mode(release.number))
    with release.as_expected():
        # `weights` comes after `live_ops`, which then sees its feeds.
        for part in (live_ops, weights, eager, noise, dropout_rates, data, queues):
            part.install(tf)


ADAPTER = TensorFlowAdapter()
