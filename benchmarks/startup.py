"""What the runtime costs a process that never trains: python -m benchmarks.startup [PYTHON]."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import porter
from benchmarks.measure import Command, compare

ALLOWED_SECONDS = 0.02
SPIN = (
    f"import time\nend = time.process_time() + {ALLOWED_SECONDS}\n"
    "while time.process_time() < end: pass"
)
PROGRAMS = {
    "An empty program": "",
    "A launcher's imports": "import concurrent.futures.process, multiprocessing.pool, subprocess",
}


def main() -> int:
    python = sys.argv[1] if sys.argv[1:] else sys.executable
    met = True
    with tempfile.TemporaryDirectory() as folder:
        lent = porter.copy_runtime(Path(folder, "lent")).parent
        Path(folder, "project").mkdir()
        env = ["env", f"PYTHONPATH={lent}", f"PORTER_DUMP_DIR={folder}/dumps"]
        env += [f"PORTER_JOURNAL={folder}/dumps/journal"]
        Path(folder, "dumps").mkdir()
        for title, code in PROGRAMS.items():
            run = [python, "-c", code]
            met &= compare(
                f"{title} under the runtime, against the same and 20 ms of work",
                Command("runtime", [*env, *run]),
                Command("plain and 20 ms", ["env", python, "-c", f"{code}\n{SPIN}"]),
                target=1,
                rounds=21,
                cwd=Path(folder, "project"),
                others=[
                    Command("plain", ["env", *run]),
                    Command("with the mirror", [*env, f"PORTER_MIRROR={folder}/mirror", *run]),
                ],
            )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
