"""What a replay costs: a step's CPU time against a plain step's, and memory against the recording.

Each net is recorded on the simulated device in float16. Exits 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path

import porter
from benchmarks.dumping import ONE_THREAD, plain
from benchmarks.measure import Command, judge, measure
from benchmarks.replay_cases import SCRIPTS, SETS, Cell

TIME_TARGET, MEMORY_TARGET = 10.0, 2.0
RECORDED_STEPS = "0-3"
PLAIN_STEPS = 12
# The steps before these trace and compile the graphs, which is paid once.
TIMED = range(4, PLAIN_STEPS)


def peak_bytes(command: list[str], folder: Path, **variables: str | Path) -> int:
    """Run the training as a job launcher does, so that the peak is not that of `porter` itself."""
    job = {"PYTHONPATH": folder, "PORTER_STEPS": RECORDED_STEPS, "PORTER_STOP": "1"}
    settings = (f"{name}={value}" for name, value in {**ONE_THREAD, **job, **variables}.items())
    return measure(Command("", ["env", *settings, *command]), SCRIPTS).peak_bytes


def meets_targets(cell: Cell, batch_size: int, folder: Path) -> bool:
    python, script, *arguments = cell.command()
    command = [python, str(SCRIPTS / script), *arguments, str(PLAIN_STEPS), str(batch_size)]
    recording, work = folder / f"{cell}.recorded", folder / f"{cell}.replayed"
    usual = plain(command).typical(TIMED)
    recorded = peak_bytes(
        command, folder, PORTER_DUMP_DIR=recording, SIMULATED_DEVICE="float16-casts"
    )
    replayed = peak_bytes(command, folder, PORTER_DUMP_DIR=work, PORTER_REPLAY=recording)
    steps = [json.loads(file.read_text()) for file in sorted(work.glob("replayed/*.json"))]
    print(f"{cell}, against {usual * 1000:.1f} ms")
    reasons = [step["unavailable"] for step in steps if step["unavailable"]]
    if reasons or not steps:
        print(f"  not replayed: {reasons[0] if reasons else 'no step has a result'}: MISSED")
        return False
    is_fast = judge([step["seconds"] / usual for step in steps], TIME_TARGET)
    is_small = replayed <= MEMORY_TARGET * recorded
    print(
        f"  peak memory ratio {replayed / recorded:.2f} against {recorded / 2**20:.0f} MiB, "
        f"target {MEMORY_TARGET:g}: {'met' if is_small else 'MISSED'}",
        flush=True,
    )
    return is_fast and is_small


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay_cost", description=__doc__)
    parser.add_argument("--set", choices=SETS, default="tune", help="of nets")
    parser.add_argument(
        "-k", default="", metavar="TEXT", help="only the cells with it in their name"
    )
    parser.add_argument("--batch-size", type=int, default=256)
    options = parser.parse_args()
    cells = [cell for cell in SETS[options.set] if options.k in str(cell)]
    if not cells:
        parser.error(f"-k matches none of {', '.join(map(str, SETS[options.set]))}")

    print(f"A replayed step against a plain one, median of steps {RECORDED_STEPS}", flush=True)
    met = []
    for cell in cells:
        with tempfile.TemporaryDirectory() as scratch:
            porter.copy_runtime(scratch)
            met.append(meets_targets(cell, options.batch_size, Path(scratch)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
