"""Runs the reproducers in the given folders, also with the recorded result as the expected one."""

import runpy
import shutil
import sys
from pathlib import Path

import tensorflow  # noqa: F401  It is imported once for all of them.


def status(folder):
    try:
        runpy.run_path(str(folder / "reproduce.py"), run_name="__main__")
    except SystemExit as end:
        return end.code


for folder in map(Path, sys.argv[1:]):
    assert status(folder) == 0, folder
    shutil.copy(folder / "recorded.npy", folder / "expected.npy")
    assert status(folder) == 1, folder
