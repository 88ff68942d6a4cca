"""What recording adds to a MindSpore step, dumped or not. Exits 1 if a target is missed."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from benchmarks.dumping import main

SCRIPT = Path(__file__).parent / "scripts" / "mindspore_steps.py"
STYLES = ("graph", "pynative", "jit")
ENVS = Path(os.environ.get("PORTER_TEST_ENVS") or Path.home() / ".cache" / "porter" / "envs")

if __name__ == "__main__":
    sys.exit(main("dumping_mindspore", SCRIPT, STYLES, str(ENVS / "ms" / "bin" / "python")))
