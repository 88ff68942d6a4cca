"""TensorFlow 1 and 2, with Keras, Estimators and the libraries built on them."""

from __future__ import annotations

from collections.abc import Iterable

from porter.analysis.framework import Framework, Training, Version
from porter.analysis.trace import Trace
from porter.frameworks.tensorflow import training, versions


class TensorFlow(Framework):
    name = "TensorFlow"
    packages = training.PACKAGES
    mode_switches = "tensorflow.{enable,disable}_{eager_execution,v2_behavior}"

    def find_training(self, trace: Trace) -> Iterable[Training]:
        return training.find_training(trace)

    def infer_version(self, trace: Trace) -> Version | None:
        return versions.infer_version(trace)
