"""A file's text, and positions in it."""

from __future__ import annotations

import ast
import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

NOTEBOOK_SUFFIX = ".ipynb"
PAGE_BREAK = "\f"
"""On a line of its own, it ends each cell of a notebook."""

LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Span(NamedTuple):
    """A range in `ast`'s units: lines count from 1, columns count UTF-8 bytes from 0."""

    line: int
    column: int
    end_line: int
    end_column: int

    @classmethod
    def of(cls, node: ast.expr | ast.stmt | ast.keyword) -> Span:
        return cls(node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0)


class Line(NamedTuple):
    """A line as its author sees it. In a notebook, `number` counts from the top of `cell`."""

    cell: int | None
    number: int
    text: str

    def __str__(self) -> str:
        return f"line {self.number}" + (f" of cell {self.cell}" if self.cell else "")


class Cell(NamedTuple):
    """A Python cell. `number` counts cells of every kind from 1."""

    number: int
    source: str
    start: int
    """Where the cell starts in the script's text."""
    line: int
    code: str
    """Its part of that text: `source` with the magics masked, and with a last line end."""


class Notebook(NamedTuple):
    json: str
    cells: list[Cell]

    def cell_at(self, line: int) -> Cell | None:
        """The cell that holds a line of the script."""
        count = bisect_right(self.cells, line, key=lambda cell: cell.line)
        return self.cells[count - 1] if count else None


@dataclass(eq=False, repr=False)
class Document:
    """The text of one file, with its own line ends and without its byte order mark.

    The text of a notebook is the code of its cells, and `notebook` holds the rest.
    """

    path: Path
    text: str
    encoding: str = "utf-8"
    bom: bytes = b""
    notebook: Notebook | None = None
    _shown: dict[int, Line] = field(default_factory=dict, init=False)

    @property
    def stored(self) -> str:
        """The text that the file holds."""
        return self.notebook.json if self.notebook else self.text

    def bare(self) -> Document:
        """A copy that keeps no syntax tree alive."""
        return Document(self.path, self.text, self.encoding, self.bom, self.notebook)

    def line(self, number: int) -> Line:
        if number not in self._shown:  # So that the findings on a long line share one copy of it.
            self._shown[number] = self._line(number)
        return self._shown[number]

    def _line(self, number: int) -> Line:
        text = self.lines[number - 1].rstrip("\r\n") if 0 < number <= len(self.lines) else ""
        if not (cell := self.notebook and self.notebook.cell_at(number)):
            return Line(None, number, text)
        start = self.line_starts[min(number, len(self.lines)) - 1] - cell.start
        return Line(cell.number, number - cell.line + 1, cell.source[start : start + len(text)])

    @cached_property
    def lines(self) -> list[str]:
        """The lines with their ends, split where Python's tokenizer splits them."""
        return LINE.findall(self.text)

    def characters(self, line: int, column: int) -> int:
        """Convert one of `ast`'s byte columns to a count of characters."""
        text = self.lines[line - 1] if line <= len(self.lines) else ""
        return column if text.isascii() else len(text.encode()[:column].decode(errors="ignore"))

    def offset(self, line: int, column: int) -> int:
        """The index in `text` of one of `ast`'s positions."""
        return self.line_starts[line - 1] + self.characters(line, column)

    def span(self, start: int, end: int) -> Span:
        """The place of `text[start:end]`."""
        return Span(*self._position(start), *self._position(end))

    def _position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self.line_starts, offset, hi=max(1, len(self.lines)))
        return line, len(self.text[self.line_starts[line - 1] : offset].encode())

    def segment(self, span: Span) -> str:
        return self.text[self.offset(*span[:2]) : self.offset(*span[2:])]

    @cached_property
    def line_starts(self) -> list[int]:
        """The index in `text` of each line, and of the end."""
        return [0, *accumulate(map(len, self.lines))]


class Script(Document):
    """A Python document that parsed."""

    def __init__(self, document: Document, tree: ast.Module) -> None:
        super().__init__(
            document.path, document.text, document.encoding, document.bom, document.notebook
        )
        self.tree = tree
