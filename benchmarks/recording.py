"""Whether a late dumped step costs more than an early one. Exits 1 if the target is missed."""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
import time
from unittest.mock import patch

import numpy as np

from benchmarks.measure import judge
from porter.runtime import settings
from porter.runtime.labels import Label
from porter.runtime.recording import Recording
from porter.runtime.sources import caller
from porter.runtime.step import Step

STEPS, TENSORS, ROUNDS = 150, 100, 3
TARGET = 1.25


def step_times(folder: str) -> list[float]:
    with patch.dict(os.environ, PORTER_DUMP_DIR=folder, PORTER_STEPS=f"0-{STEPS}"):
        record = Recording(settings.read())
    label, value, times = Label("dense", "output", source=caller()), np.ones(64), []
    for _ in range(STEPS):
        start = time.process_time()
        step = Step()
        for _ in range(TENSORS):
            step.tap(label._replace(name=f"dense_{len(step.taps)}"), value)
        record.end_step(step)
        times.append(time.process_time() - start)
    return times


def main() -> int:
    print(f"The last ten of {STEPS} dumped steps against the first ten, {TENSORS} tensors each")
    ratios = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            times = step_times(folder)
        ratios.append(statistics.median(times[-10:]) / statistics.median(times[:10]))
    return 0 if judge(ratios, TARGET) else 1


if __name__ == "__main__":
    sys.exit(main())
