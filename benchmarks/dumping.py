"""What recording adds to a step: a dump, or its row of the history. Exits 1 on a missed target."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import porter
from benchmarks.measure import judge

SCRIPT = Path(__file__).parent / "scripts" / "timed_steps.py"
STYLES = ("keras", "keras-session", "tape", "tape-function", "session", "estimator")
STEPS = 50
# The steps before these trace and compile the graphs, which is paid once.
OTHER, DUMPED = range(10, 40), range(40, STEPS)
KINDS = {"a dumped step": (DUMPED, 4.0), "any other step": (OTHER, 1.3)}
# With one thread, none spins while it waits, so CPU time is work.
ONE_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}


class Run(NamedTuple):
    seconds: list[float]
    """The CPU time of each step."""
    peak_memory: int

    @classmethod
    def read(cls, output: str) -> Run:
        return cls(**json.loads(output.partition("TIMES")[2].splitlines()[0]))

    def typical(self, steps: range) -> float:
        return statistics.median(self.seconds[step] for step in steps)


def plain(command: list[str]) -> Run:
    result = subprocess.run(command, env=os.environ | ONE_THREAD, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return Run.read(result.stdout)


def recorded(command: list[str]) -> Run:
    steps = [0, *DUMPED]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "dumps")
        porter.record(folder, command, steps=steps, full=True, cwd=SCRIPT.parent, env=ONE_THREAD)
        manifest = json.loads((folder / "rank_0" / "manifest.json").read_text())
        if (manifest["steps"], manifest["steps_run"]) != (steps, STEPS):
            sys.exit(f"steps {manifest['steps']} of {manifest['steps_run']} were dumped")
        if manifest["history_error"]:
            sys.exit(f"the history lacks values: {manifest['history_error']}")
        return Run.read((folder / "training.log").read_text())


def meets_targets(python: str, style: str, rounds: int, script: Path) -> bool:
    command, pairs = [python, str(script), style, str(STEPS)], []
    for _ in range(rounds):
        baseline = plain(command)
        if not baseline.seconds:
            print(f"{style}: not in this TensorFlow")
            return True
        pairs.append((recorded(command), baseline))
    met = True
    for kind, (steps, target) in KINDS.items():
        usual = statistics.median(theirs.typical(steps) for _, theirs in pairs)
        print(f"{style}, {kind}, against {usual * 1000:.1f} ms")
        met &= judge([ours.typical(steps) / run.typical(steps) for ours, run in pairs], target)
    memory = statistics.median(ours.peak_memory / theirs.peak_memory for ours, theirs in pairs)
    print(f"{style}, peak memory ratio {memory:.2f}", flush=True)
    return met


def main(name: str, script: Path, styles: tuple[str, ...], usual_python: str) -> int:
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{name}", description=__doc__)
    parser.add_argument("python", nargs="?", default=usual_python, help="one with the framework")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--style", action="append", choices=styles, help="by default, each")
    options = parser.parse_args()
    python = shutil.which(options.python)
    if not python:
        parser.error(f"{options.python} is not a program")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    python = str(Path(python).absolute())

    print(f"A recorded training against a plain one, median of {options.rounds}", flush=True)
    met = [
        meets_targets(python, style, options.rounds, script) for style in options.style or styles
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main("dumping", SCRIPT, STYLES, sys.executable))
