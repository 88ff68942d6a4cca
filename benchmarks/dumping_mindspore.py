"""What recording adds to a MindSpore step, dumped or not. Exits 1 if a target is missed."""

from __future__ import annotations

import sys
from pathlib import Path

from benchmarks.dumping import main
from benchmarks.measure import ENVS

SCRIPT = Path(__file__).parent / "scripts" / "mindspore_steps.py"
STYLES = tuple(f"{it}-{net}" for net in ("conv", "dense") for it in ("graph", "pynative", "jit"))

if __name__ == "__main__":
    sys.exit(main("dumping_mindspore", SCRIPT, STYLES, str(ENVS / "ms" / "bin" / "python")))
