"""What recording adds to a MindSpore step, dumped or not. Exits 1 if a target is missed."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from pathlib import Path

from benchmarks.dumping import meets_targets

SCRIPT = Path(__file__).parent / "scripts" / "mindspore_steps.py"
STYLES = ("graph", "pynative", "jit")
ENVS = Path(os.environ.get("PORTER_TEST_ENVS") or Path.home() / ".cache" / "porter" / "envs")


def main() -> int:
    program = "python -m benchmarks.dumping_mindspore"
    parser = argparse.ArgumentParser(prog=program, description=__doc__)
    parser.add_argument(
        "python",
        nargs="?",
        default=str(ENVS / "ms" / "bin" / "python"),
        help="one with MindSpore; by default, the one that `make test-runtimes` builds",
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--style", action="append", choices=STYLES, help="by default, each")
    options = parser.parse_args()
    python = shutil.which(options.python)
    if not python:
        parser.error(f"{options.python} is not a program")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    python = str(Path(python).absolute())

    print(f"A recorded training against a plain one, median of {options.rounds}", flush=True)
    styles = options.style or STYLES
    met = [meets_targets(python, style, options.rounds, SCRIPT) for style in styles]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
