"""A comparison as CSV, a row for each tensor, that a spreadsheet opens without rewriting it."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from porter.compare.reports.wording import printable
from porter.compare.results import METRIC_NAMES, Comparison

_BOM = codecs.BOM_UTF8.decode()
"""Without it, Excel reads the file in the system's code page and garbles Chinese."""

Columns = Sequence[tuple[str | None, Sequence[str]]]
"""The attribute of a tensor's result that holds each group of fields, or None for its own."""

_FILE = ("dtype", "shape", "path")
_COLUMNS: Columns = (
    (None, ("name", "output", "occurrence", "direction", "step", "rank")),
    (None, ("role", "status", "reason", "kind", "origin", "note", "tolerance")),
    ("metrics", METRIC_NAMES),
    ("reference", _FILE),
    ("candidate", _FILE),
    ("source", ("file", "line")),
    (None, ("cause", "update_error")),
)

_STARTS_AS_TEXT = re.compile(r"[^\W\d]|\.{0,2}/|\[|$")
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    "|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?"
)
_WORD_WITH_A_VALUE = re.compile(rf"(true|false) *|({_MONTH})[-/., ]*\d[-/.,: \d]*", re.IGNORECASE)
_SEMICOLON_BEFORE_FORMULA = re.compile(r';(?=[\s"]*[-=+@])')
"""Where lists are separated by semicolons, Excel starts a new cell at each one."""


def render(comparison: Comparison) -> str:
    return table(comparison.tensors, _COLUMNS)


def table(tensors: Iterable[object], columns: Columns) -> str:
    text = io.StringIO(newline="")
    writer = csv.writer(text)
    writer.writerow(
        name if holder in (None, "metrics") else f"{holder}_{name}"
        for holder, names in columns
        for name in names
    )
    for tensor in tensors:
        records = ((getattr(tensor, it) if it else tensor, names) for it, names in columns)
        writer.writerow(_cell(it and getattr(it, name)) for it, names in records for name in names)
    return _BOM + text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, tuple):
        return str(list(value))  # Not "(3)", which is how accountants write -3.
    return _text(value) if isinstance(value, str) else value


@lru_cache(maxsize=1024)
def _text(value: str) -> str:
    """Put an apostrophe before whatever a spreadsheet might run, or take for a number or date."""
    text = _SEMICOLON_BEFORE_FORMULA.sub(r"\\x3b", printable(value))
    is_safe = _STARTS_AS_TEXT.match(text) and not _WORD_WITH_A_VALUE.fullmatch(text)
    return text if is_safe else f"'{text}"
