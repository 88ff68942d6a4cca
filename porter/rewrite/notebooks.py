"""From edits of a notebook's code to edits of its JSON."""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from porter.rewrite.text import CannotRewrite, TextEdit, offset_map, splice
from porter.source.document import Cell, Document
from porter.source.magics import margin
from porter.source.notebook import as_script

_STRING = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)"')
_ESCAPE = re.compile(r"(?i)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.")
_PUNCTUATION = re.compile(r"[\s,:]*")


def edit_notebook(script: Document, edits: Sequence[TextEdit]) -> Document:
    """The notebook with `edits` made in its cells, if it then reads as the edited code does."""
    assert script.notebook
    stored, cells = script.notebook
    by_cell = defaultdict(list)
    for edit in edits:
        cell = cells[bisect_right(cells, edit.start, key=lambda cell: cell.start) - 1]
        by_cell[cell].append(_within(cell, edit))

    starts = [start for start, _ in _items(stored, _member(stored, 0, "cells")[0])]
    changes = []
    for cell, own in by_cell.items():
        start, end = _member(stored, starts[cell.number - 1], "source")
        source = _respelled(stored[start:end], cell, own, escape=stored.isascii())
        changes.append(TextEdit(start, end, source))

    result = as_script(Document(script.path, splice(stored, changes), script.encoding, script.bom))
    if _code(result.text) != _code(splice(script.text, edits)):
        raise CannotRewrite("it would change what a magic command does")
    return result


def _within(cell: Cell, edit: TextEdit) -> TextEdit:
    start, end, new = edit.start - cell.start, edit.end - cell.start, edit.replacement
    if end > len(cell.code):
        raise CannotRewrite("it would span two cells")
    for shown, written in zip(cell.code[start:end], cell.source[start:end], strict=False):
        if shown not in (written, "\f"):
            raise CannotRewrite("it would change a magic command")
    if indent := margin(cell.source):
        starts_line = cell.code[start - 1 : start] in ("", "\r", "\n")
        ends_in_line = cell.code[end - 1 : end] not in ("", "\r", "\n")
        new = re.sub(r"(?<=[\r\n])(?=[^\r\n])", indent, new)
        new = indent * (starts_line and bool(new[:1].strip("\r\n"))) + new
        new += indent * (ends_in_line and new.endswith(("\r", "\n")))
    return TextEdit(start, end, new)


def _code(text: str) -> list[str]:
    lines = re.split(r"[\r\n]", text.replace("\f", ""))
    return [line.rstrip() for line in lines if line.strip()]


def _respelled(old: str, cell: Cell, edits: Sequence[TextEdit], escape: bool) -> str:
    """A cell's `source` in JSON after `edits`, as a string or a list, with the escapes it had."""
    strings = list(_STRING.finditer(old))
    newline = json.dumps(cell.code[len(cell.source) :])[1:-1]  # What the cell lacks at its end.
    spelled = "".join(string[1] for string in strings) + newline
    escapes, extra = [], 0
    for match in _ESCAPE.finditer(spelled):
        escapes.append(TextEdit(match.start() - extra, match.start() - extra + 1, match[0]))
        extra += len(match[0]) - 1
    in_json = offset_map(escapes)

    def moved(edit: TextEdit) -> TextEdit:
        new = json.dumps(edit.replacement, ensure_ascii=escape)[1:-1]
        return TextEdit(in_json(edit.start), in_json(edit.end), new)

    spelled = splice(spelled, [moved(edit) for edit in edits])
    if json.loads(f'"{spelled}"').endswith(cell.code[len(cell.source) :]):
        spelled = spelled.removesuffix(newline)
    if old.startswith('"'):
        return f'"{spelled}"'
    breaks = (match.end() for match in _ESCAPE.finditer(spelled) if match[0] == r"\n")
    lines = (spelled[start:end] for start, end in pairwise([0, *breaks, None]))
    opening, closing = old[: strings[0].start()], old[strings[-1].end() :]
    comma = old[strings[0].end() : strings[1].start()] if strings[1:] else f",{opening[1:]}"
    return opening + comma.join(f'"{line}"' for line in lines if line) + closing


def _member(text: str, start: int, key: str) -> tuple[int, int]:
    """Where the value of `key` lies in the object at `start`. Of two, the last counts."""
    items = list(_items(text, text.index("{", start)))
    pairs = zip(items[::2], items[1::2], strict=True)
    return {json.loads(text[slice(*name)]): value for name, value in pairs}[key]


def _items(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Where the values of the array at `start` lie, or the keys and values of the object."""
    decoder = json.JSONDecoder()
    end = start + 1
    while (gap := _PUNCTUATION.match(text, end)) and text[gap.end()] not in "]}":
        _, end = decoder.raw_decode(text, gap.end())
        yield gap.end(), end
