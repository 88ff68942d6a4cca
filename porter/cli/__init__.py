"""The `porter` command: arguments and presentation only."""

import gc
import io
import sys

from porter.cli.group import porter

__all__ = ["main"]


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        porter(prog_name="porter")
    finally:
        gc.freeze()  # Else Python collects on the way out, which adds a quarter to a short check.
