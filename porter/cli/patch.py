"""A change as a unified diff."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from pathlib import Path

import click

from porter.cli.terminal import printable
from porter.encoding import as_text
from porter.lint.results import FileChange
from porter.source.decoding import decode
from porter.source.discovery import real, repository_root
from porter.source.document import NOTEBOOK_SUFFIX

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_WINDOW = 400


def starting_folder(changes: Sequence[FileChange]) -> Path:
    """Where a patch is to be applied. No tool takes one whose paths lead up and out of there."""
    paths = [change.path for change in changes]
    here = real(Path())
    if all(here in path.parents for path in paths):
        return here
    shared = Path(os.path.commonpath([path.parent for path in paths]))
    return repository_root(shared) or shared


def patch(change: FileChange, folder: Path) -> bytes:
    """In the file's own encoding and line ends, so that `git apply` and `patch -p1` take it.

    A notebook is shown cell by cell, for people only: a patch of its JSON cannot be read.
    """
    name = os.fsencode(change.path.relative_to(folder).as_posix())
    if change.path.suffix != NOTEBOOK_SUFFIX:
        return _diff(name, change.before, change.after)
    before, after = _cells(change.path, change.before), _cells(change.path, change.after)
    return b"".join(_diff(name + b":cell %d" % n, before[n], after[n]) for n in before)


def _cells(path: Path, data: bytes) -> dict[int, bytes]:
    notebook = decode(path, data).notebook
    cells = notebook.cells if notebook else ()
    return {cell.number: cell.source.removesuffix("\n").encode() + b"\n" for cell in cells}


def _diff(name: bytes, old: bytes, new: bytes) -> bytes:
    body = b"".join(hunks(io.BytesIO(old).readlines(), io.BytesIO(new).readlines()))
    return body and b"--- %s\n+++ %s\n%s" % (_label(b"a/" + name), _label(b"b/" + name), body)


class _NearbyMatcher(SequenceMatcher[bytes]):
    """Looks close by first. Searching all of a repetitive file for each hunk takes minutes."""

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        assert ahi is not None and bhi is not None
        near = super().find_longest_match(
            alo, min(ahi, alo + _WINDOW), blo, min(bhi, blo + _WINDOW)
        )
        return near if near.size else super().find_longest_match(alo, ahi, blo, bhi)


def hunks(before: Sequence[bytes], after: Sequence[bytes]) -> Iterator[bytes]:
    for group in _NearbyMatcher(None, before, after).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield b"@@ -%s +%s @@\n" % (_span(old_start, old_end), _span(new_start, new_end))
        for tag, old_from, old_to, new_from, new_to in group:
            sign = b" " if tag == "equal" else b"-"
            yield from (_ended(sign + line) for line in before[old_from:old_to])
            if tag != "equal":
                yield from (_ended(b"+" + line) for line in after[new_from:new_to])


def _span(start: int, end: int) -> bytes:
    count = end - start
    return b"%d" % end if count == 1 else b"%d,%d" % (start + 1 if count else start, count)


def _ended(line: bytes) -> bytes:
    return line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def for_terminal(data: bytes) -> str:
    text = as_text(data)
    lines = (line.removesuffix("\r").expandtabs(4) for line in text.removesuffix("\n").split("\n"))
    return "\n".join(click.style(printable(line), _COLOURS.get(line[:1])) for line in lines)


def _label(name: bytes) -> bytes:
    quoted = re.sub(rb'[\x00-\x1f\x7f"\\]', lambda match: b"\\%03o" % match[0][0], name)
    if quoted != name:
        return b'"' + quoted + b'"'
    return name + b"\t" if b" " in name else name
