"""How much porter reads. Past a limit, a file is refused before it can cost much."""

import re
from itertools import islice
from pathlib import Path

from porter.source.document import NOTEBOOK_SUFFIX
from porter.source.errors import SourceError

MAX_FILE_BYTES = 8 * 2**20
MAX_TOKENS = 500_000
"""Checking takes up to a kilobyte for each, so a bound on bytes alone would allow gigabytes."""
MAX_NOTEBOOK_BYTES = 64 * 2**20
"""With its outputs. Its code is held to the limits for a script."""
MAX_NOTEBOOK_VALUES = 4_000_000

_TOKEN = r"\d[\w.]*|\w+|\r\n|[^ \t]"


def max_bytes(path: Path) -> int:
    return MAX_NOTEBOOK_BYTES if path.suffix == NOTEBOOK_SUFFIX else MAX_FILE_BYTES


def admit_file(path: Path, data: bytes) -> None:
    if len(data) > max_bytes(path):
        raise SourceError("too-complex", f"The file is larger than {max_bytes(path) >> 20} MiB")


def admit_code(text: str) -> None:
    if len(text) > MAX_FILE_BYTES:
        raise SourceError("too-complex", f"The code is larger than {MAX_FILE_BYTES >> 20} MiB")
    if len(text) > MAX_TOKENS and any(islice(re.finditer(_TOKEN, text), MAX_TOKENS, None)):
        message = f"The code has more than {MAX_TOKENS:,} words, signs and line ends"
        raise SourceError("too-complex", message)


def admit_json(text: str) -> None:
    """Every value follows one of these signs, so they can be counted before any is built."""
    if sum(map(text.count, ",[{")) > MAX_NOTEBOOK_VALUES:
        message = f"The notebook holds more than {MAX_NOTEBOOK_VALUES:,} values; clear its outputs"
        raise SourceError("too-complex", message)
