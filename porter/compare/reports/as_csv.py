"""A comparison as CSV, a row for each tensor, that a spreadsheet opens without rewriting it."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache

from porter.compare.reports.as_json import field_names
from porter.compare.reports.wording import printable
from porter.compare.results import Comparison, Metrics, TensorResult

_BOM = codecs.BOM_UTF8.decode()
"""Without it, Excel reads the file in the system's code page and garbles Chinese."""

_IDENTITY = ("name", "output", "occurrence", "direction", "step", "rank")
_VERDICT = ("role", "status", "reason", "kind", "origin", "note", "tolerance")
_DETAILS = ("cause", "update_error")
_METRICS = field_names(Metrics)
_SIDES = ("reference", "candidate")
_FILE = ("dtype", "shape", "path")
COLUMNS = (
    *_IDENTITY,
    *_VERDICT,
    *_METRICS,
    *(f"{side}_{name}" for side in _SIDES for name in _FILE),
    "source_file",
    "source_line",
    *_DETAILS,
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
    text = io.StringIO(newline="")
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows(map(_cell, _values(tensor)) for tensor in comparison.tensors)
    return _BOM + text.getvalue()


def _values(tensor: TensorResult) -> Iterator[object]:
    for record, names in (
        (tensor, _IDENTITY + _VERDICT),
        (tensor.metrics, _METRICS),
        (tensor.reference, _FILE),
        (tensor.candidate, _FILE),
        (tensor.source, ("file", "line")),
        (tensor, _DETAILS),
    ):
        for name in names:
            yield None if record is None else getattr(record, name)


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
