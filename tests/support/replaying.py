"""Records and replays many scenarios in one process of a framework. See `replays`.

A scenario is a function that trains for two steps or more. Its one argument is the variant to
record, such as a fault, and is None in the replay.
"""

import os
import sys
import traceback
from pathlib import Path

import porter_runtime


def main(scenarios):
    out, *names = sys.argv[1:]
    for name in names:
        scenario, _, variant = name.partition("+")
        folder = Path(out, name)
        replay = {
            "PORTER_REPLAY": folder / "recording",
            "PORTER_REPRODUCER": folder / "reproducers",
        }
        try:
            run(scenarios[scenario], variant or None, PORTER_DUMP_DIR=folder / "recording")
            run(scenarios[scenario], None, PORTER_DUMP_DIR=folder / "run", **replay)
        except Exception:
            folder.mkdir(exist_ok=True)
            (folder / "error.txt").write_text(traceback.format_exc())


def run(scenario, variant, **variables):
    os.environ.setdefault("PORTER_STEPS", "0,1")
    os.environ.update({name: str(value) for name, value in variables.items()})
    porter_runtime.add_dump_callback()
    recording = porter_runtime.recording.current()
    try:
        scenario(variant)
    finally:  # A process normally has one recording.
        recording._close()
        recording.pid = None
        porter_runtime.adapters.tf_tape.roster.made.clear()
        for name in variables:
            del os.environ[name]
