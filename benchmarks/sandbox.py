"""What it costs to protect the user's files: python -m benchmarks.sandbox [--images N]."""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import PORTER, Command, compare

CLASSES = 1_000
ONE_STEP = """\
from porter_runtime import recording
from porter_runtime.labels import Label
from porter_runtime.step import Step
step = Step()
step.tap(Label("loss", "loss"), 1.0)
recording.current().end_step(step)
"""


def make_dataset(folder: Path, images: int, classes: int) -> None:
    for label in range(classes):
        (folder / str(label)).mkdir(parents=True)
        for number in range(images // classes):
            (folder / str(label) / f"{number}.jpg").touch()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1_000_000)
    images = parser.parse_args().images
    verify: list[str | Path] = [PORTER, "verify", "--steps", "0"]
    command = ["--", sys.executable, "-c", ONE_STEP]
    default = Command("default", [*verify, *command])
    mirror = Command("mirror", ["env", "PORTER_NO_OVERLAY=1", *verify, *command])
    in_place = Command("--in-place", [*verify, "--in-place", *command])
    met = True
    for layout, classes in (("one folder", 1), (f"{CLASSES:,} folders", CLASSES)):
        with tempfile.TemporaryDirectory() as folder:
            make_dataset(Path(folder, "images"), images, classes)
            title = f"`verify` of one empty step beside {images:,} images in {layout}"
            met &= compare(
                title, mirror, in_place, target=5, rounds=5, cwd=Path(folder), others=[default]
            )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
