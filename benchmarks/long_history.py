"""Whether 100,000 steps take bounded memory and linear time. Exits 1 if a target is missed."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from benchmarks.dumping import ONE_THREAD
from benchmarks.history import SCRIPTS
from benchmarks.measure import PORTER, Command, Usage, judge, measure, show

SHORT, LONG = 10_000, 100_000
MEMORY_TARGET = 1.5


def usages(folder: Path, steps: int) -> dict[str, Usage]:
    def record(side: str, half: int) -> Command:
        variables = [f"{key}={value}" for key, value in {**ONE_THREAD, "HALF": half}.items()]
        training = [sys.executable, SCRIPTS / "many_steps.py", str(steps)]
        argv = ["env", *variables, PORTER, "record", f"{side}-{steps}", "--full", "--", *training]
        return Command("record", argv)  # type: ignore[arg-type]

    page = folder / f"{steps}.html"
    sides = f"reference-{steps}", f"candidate-{steps}"
    compare = Command("compare", [PORTER, "compare", *sides, "--report", page])
    commands = record("reference", 0), record("candidate", 1), compare
    found = {it.label: measure(it, folder) for it in commands}
    history = folder / sides[0] / "rank_0" / "history.jsonl"
    print(f"{steps:,} steps: a history of {history.stat().st_size / 1e6:.1f} MB", end="")
    print(f", and a page of {page.stat().st_size / 1e3:.0f} kB")
    for command in commands[1:]:
        show(command, [found[command.label]])
    return found


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        short, long = (usages(Path(folder), steps) for steps in (SHORT, LONG))
    met = True
    for label, usage in long.items():
        memory = usage.peak_bytes / short[label].peak_bytes
        print(f"{label}, {LONG:,} steps against {SHORT:,}")
        print(f"  peak memory ratio {memory:.2f}, target {MEMORY_TARGET}")
        met &= judge([usage.cpu_seconds / short[label].cpu_seconds], LONG / SHORT * 1.1)
        met &= memory <= MEMORY_TARGET
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
