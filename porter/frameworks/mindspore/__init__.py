"""MindSpore."""

from __future__ import annotations

from collections.abc import Iterable

from porter.analysis.framework import Framework, Training
from porter.analysis.trace import Trace
from porter.frameworks.mindspore import training


class MindSpore(Framework):
    name = "MindSpore"
    packages = frozenset({"mindspore"})

    def find_training(self, trace: Trace) -> Iterable[Training]:
        return training.find_training(trace)
