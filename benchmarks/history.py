"""Scores the verdict on whole runs: float32 against float16, healthy and with a late fault.

The targets: every healthy run passes, and every fault is named within two steps, with its kind.
"""

from __future__ import annotations

import argparse
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import porter
from benchmarks.dumping import ONE_THREAD
from benchmarks.measure import ENVS, HERE
from porter.processes import available_cores

SCRIPTS = HERE.resolve() / "scripts" / "history"
WITHIN = 2


class Cell(NamedTuple):
    style: str
    net: str
    runtime: str
    """An environment of `tests/environments`, or tf2new for this one."""

    def __str__(self) -> str:
        return "-".join(self)

    @property
    def command(self) -> list[str]:
        python = sys.executable if self.runtime == "tf2new" else ENVS / self.runtime / "bin/python"
        script = "mindspore_styles.py" if self.runtime == "ms" else "tensorflow_styles.py"
        return [str(python), script, self.style, self.net]


class Case(NamedTuple):
    name: str
    shared: dict[str, str]
    """The variables of both runs."""
    kind: str | None = None
    step: int = 0
    """In a run with one optimizer. `plan.py` has these steps."""


CELLS = (
    Cell("fit", "cnn", "tf2new"),
    Cell("fit", "mlp", "tf215"),
    Cell("fit", "cnn", "tf26"),
    Cell("fit", "mlp", "tf115"),
    Cell("eager", "mlp", "tf26"),
    Cell("tape", "mlp", "tf215"),
    Cell("function", "cnn", "tf2new"),
    Cell("function", "gan", "tf215"),
    Cell("session", "cnn", "tf115"),
    Cell("session", "mlp", "tf215"),
    Cell("estimator", "mlp", "tf115"),
    Cell("model", "cnn", "ms"),
    Cell("graph", "mlp", "ms"),
    Cell("pynative", "mlp", "ms"),
    Cell("jit", "cnn", "ms"),
)
CASES = (
    Case("healthy", {}),
    Case("decay", {}, "learning_rate", 200),
    Case("shuffle", {}, "data_order", 40),
    Case("overflow", {"OUTLIER": "1"}, "overflow", 263),
)


def record(cell: Cell, folder: Path, variables: dict[str, str], reuse: bool) -> Path:
    if not (reuse and folder.exists()):
        shutil.rmtree(folder, ignore_errors=True)
        env = ONE_THREAD | variables
        porter.record(folder, cell.command, full=True, portable=True, cwd=SCRIPTS, env=env)
    return folder


def score(cell: Cell, case: Case, folder: Path, seed: int, reuse: bool) -> tuple[bool, str]:
    """Whether the verdict is right, and what it says."""
    shared = case.shared | {"SEED": str(seed)}
    reference = folder / "-".join(["reference", *case.shared]).lower()
    ported = shared | {"HALF": "1", "FAULT": case.name}
    try:
        comparison = porter.compare(
            record(cell, reference, shared, reuse or not (case.shared or case is CASES[0])),
            record(cell, folder / case.name, ported, reuse),
        )
    except porter.PorterError as error:
        return False, str(error)
    first, history = comparison.first_divergence, comparison.history
    if first is None:
        gaps = [it.mean_gap or 0 for it in history.curves if it.judged] if history else []
        is_right = bool(gaps) and comparison.passed and not case.kind
        return is_right, f"passes, with a mean gap of {max(gaps, default=0):.2%}"
    step = case.step * (2 if cell.net == "gan" else 1)
    is_right = first.kind == case.kind and abs((first.step or 0) - step) <= WITHIN
    return is_right, f"{first.kind} at step {first.step}: {first.name}: {first.reason}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.history", description=__doc__)
    parser.add_argument("-k", default="", metavar="REGEX", help="only the runs with such a name")
    parser.add_argument("--seed", type=int, default=0, help="of the data")
    parser.add_argument("--jobs", type=int, default=available_cores())
    parser.add_argument("--keep", type=Path, help="where to leave the recordings")
    parser.add_argument("--reuse", action="store_true", help="judge the recordings in --keep")
    options = parser.parse_args()

    def score_cell(cell: Cell) -> list[tuple[Case, bool]]:
        scores = []
        for case in (it for it in CASES if re.search(options.k, f"{cell}-{it.name}")):
            is_right, said = score(cell, case, folder / str(cell), options.seed, options.reuse)
            print(f"  {'right' if is_right else 'WRONG'}  {cell}-{case.name}: {said}", flush=True)
            scores.append((case, is_right))
        return scores

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        folder = Path(options.keep or scratch).resolve()
        scores = [it for each in pool.map(score_cell, CELLS) for it in each]
    for case in CASES:
        own = [is_right for it, is_right in scores if it is case]
        print(f"{case.name}: {sum(own)} of {len(own)} right")
    return 0 if scores and all(is_right for _, is_right in scores) else 1


if __name__ == "__main__":
    sys.exit(main())
