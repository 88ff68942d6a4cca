"""The lines of a training script around the one that made a tensor."""

import os
import textwrap
import tokenize
from collections.abc import Iterable
from typing import NamedTuple

from porter.compare.reports.wording import printable
from porter.dumps.model import Source

CONTEXT = 2
LONGEST_LINE = 200
LARGEST_FILE = 4 << 20


class Excerpt(NamedTuple):
    first_line: int
    lines: list[str]


def read_excerpts(sources: Iterable[Source]) -> dict[Source, Excerpt | None]:
    """None for a line that this machine does not have."""
    distinct = dict.fromkeys(sources)
    scripts = {file: _lines(file) for file in {source.file for source in distinct}}
    return {source: _around(source.line, scripts[source.file]) for source in distinct}


def _around(line: int, lines: list[str]) -> Excerpt | None:
    if not 1 <= line <= len(lines):
        return None
    first = max(1, line - CONTEXT)
    shown = map(_shown, lines[first - 1 : line + CONTEXT])
    return Excerpt(first, textwrap.dedent("\n".join(shown)).split("\n"))


def _shown(line: str) -> str:
    text = line.rstrip().expandtabs(4)
    return printable(text if len(text) <= LONGEST_LINE else f"{text[:LONGEST_LINE]}…")


def _lines(file: str) -> list[str]:
    """Only scripts are read: a recording from elsewhere must not pull any file into a page."""
    try:
        real = os.path.realpath(file)
        if not (real.endswith(".py") and os.path.isfile(real)):
            return []
        with open(real, "rb") as script:
            data = script.read(LARGEST_FILE)
        raw_lines = data.splitlines()
        encoding, _ = tokenize.detect_encoding(iter(raw_lines).__next__)
        return [line.decode(encoding, "surrogateescape") for line in raw_lines]
    except (OSError, SyntaxError, ValueError, LookupError):
        return []
