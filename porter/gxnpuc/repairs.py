"""Slips of the keyboard that stop YAML from parsing, and what was meant."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from porter.rewrite.text import TextEdit

_TAB_WIDTH = 4
_SLIP = r"""(?mx)
    (?<!\S)\#[^\r\n]*                                       # Tabs are allowed in a comment,
  | (?<![^\s\[{,])(?:"(?:\\.|[^"\\\r\n])*"|'[^'\r\n]*')     # in quotes,
  | [ ][|>][-+\d]*[ ]*(?:\r?\n(?:[ ][^\r\n]*)?(?![^\r\n]))+  # and in a block of text.
  | ^(?P<margin>[ \t\xa0\u3000]+)
  | (?P<gap>[ \t\xa0\u3000]+)
  | (?P<colon>\uff1a[ ]?|(?<=[A-Z\d]):(?=[^\s\d\\/])|:(?=\[))
"""


def repairs(text: str) -> Iterator[TextEdit]:
    for match in re.finditer(_SLIP, text):
        if match["colon"]:
            yield TextEdit(*match.span(), ": ")
        elif match.lastgroup and match[0].strip(" "):
            meant = match[0].replace("\xa0", " ").replace("\u3000", "  ")
            width = _TAB_WIDTH if match["margin"] else 1
            yield TextEdit(*match.span(), meant.expandtabs(width))


def offset_before(edits: Sequence[TextEdit], offset: int) -> int:
    """Where an offset in the repaired text was before `edits`."""
    for start, end, replacement in edits:
        if offset <= start:
            break
        offset = max(start, offset + end - start - len(replacement))
    return offset
