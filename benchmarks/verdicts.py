"""Scores the default verdict on recorded runs whose faults are known.

A healthy run must pass. A faulty one must fail, name first the tensor in which its fault was
planted, and get no advice that would let it pass. The target is that no fault passes in float32,
and no healthy run fails there.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path

import porter
from benchmarks.measure import ENVS, HERE
from porter.processes import available_cores

MODELS = ("cnn", "deep", "attention")
POLICIES = ("float32", "mixed_float16", "mixed_bfloat16")
FAULTS = {
    "epsilon": "norm",
    "activation": "act",
    "padding": "pad",
    "element": "mix",
    "labels": "batch_y",
    "tiny_values": "tiny",
    "no_gradient": "grad_mix_*",
    "short_gradient": "grad_mix_*",
    "learning_rate": "weight_*",
    "momentum": "weight_*",
    "clipping": "weight_*",
}
"""Each with a pattern for the tensors that may be named first."""
COLUMNS = ("healthy", "passed", "faults", "caught", "placed", "advised")


def record(python: str | Path, folder: Path, seed: int, runs: Sequence[str]) -> None:
    script = HERE / "scripts" / "labelled_runs.py"
    env = {**os.environ, "PYTHONPATH": str(folder.parent)}
    workers = min(len(runs), available_cores())

    def record_share(worker: int) -> None:
        command = [str(python), str(script), str(folder), str(seed), *runs[worker::workers]]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr[-3000:])

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(record_share, range(workers)))


def reference_of(run: str) -> str:
    return "-".join([*run.split("-")[:2], "float32", "none"])


def score(folder: Path, runs: Sequence[str]) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    for run in runs:
        _, _, policy, fault = run.split("-")
        result = porter.compare(folder / "reference" / reference_of(run), folder / "ported" / run)
        first = result.first_divergence
        if fault in FAULTS:
            is_right = bool(first and fnmatchcase(first.name, FAULTS[fault]))
            marks = {
                "faults": True,
                "caught": first,
                "placed": is_right,
                "advised": result.suggested_tolerance,
            }
        else:
            is_right = result.passed
            marks = {"healthy": True, "passed": is_right}
        counts.update((policy, column) for column, mark in marks.items() if mark)
        if not is_right:
            print(
                f"  wrong: {run}: "
                + (f"{first.name}, step {first.step}: {first.reason}" if first else "passes")
            )
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=3, help="of the data")
    parser.add_argument(
        "--reference", default=ENVS / "tf215/bin/python", help="a Python with Keras 2.15"
    )
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the recordings")
    options = parser.parse_args()
    runs = [
        "-".join(parts)
        for parts in product(MODELS, ("sgd", "adam"), POLICIES, ("none", *FAULTS))
        if parts[3] != "padding" or parts[0] == "cnn"
    ]
    print(f"Verdicts on {len(runs)} runs", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        porter.copy_runtime(folder)
        record(
            options.reference,
            folder / "reference",
            options.seed,
            sorted(set(map(reference_of, runs))),
        )
        record(sys.executable, folder / "ported", options.seed, runs)
        counts = score(folder, runs)
    for policy in POLICIES:
        print(f"  {policy:15}", *(f"{column} {counts[policy, column]:<4}" for column in COLUMNS))
    healthy, passed, faults, caught, _, advised = (counts["float32", it] for it in COLUMNS)
    met = (passed, caught, advised) == (healthy, faults, 0)
    print(f"  target, every verdict right in float32: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
