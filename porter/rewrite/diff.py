"""The smallest text edits between a stretch of a script and what libcst printed for it."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from porter.rewrite.text import TextEdit
from porter.source.document import LINE

_NEWLINE = re.compile(r"\r\n?|\n")
_MARGIN = re.compile(r"(?<![^\r\n])[ \t\f]*\f(?![ \t\f]*[\r\n])")
IGNORED = re.compile(rf"\r\n?|{_MARGIN.pattern}")
"""What libcst does not keep: the kind of a line end, and form feeds before the indentation."""

_TOKEN = re.compile(rf"(?:\r\n?|\n)(?:{_MARGIN.pattern})?|{_MARGIN.pattern}|\w+|[ \t]+|.")


def normalized(text: str) -> str:
    return IGNORED.sub(lambda match: "\n" if match[0].startswith("\r") else "", text)


def line_end(text: str, offset: int) -> str:
    """The line end just before or after `offset`, or else the text's first."""
    start = offset - 2 if text.endswith("\r\n", 0, offset) else offset - 1
    match = _NEWLINE.search(text, start) or _NEWLINE.search(text)
    return match[0] if match else "\n"


def differences(text: str, start: int, end: int, new: str) -> Iterator[TextEdit]:
    """Turn `text[start:end]` into `new`, whose lines are made to end as their neighbours do."""
    if text[start:end] == new:
        return
    for lines in _unmatched(LINE, text, TextEdit(start, end, new)):
        is_replacement = lines.start < lines.end and lines.replacement
        for edit in _unmatched(_TOKEN, text, lines) if is_replacement else [lines]:
            newline = line_end(text, edit.start)
            yield edit._replace(replacement=edit.replacement.replace("\n", newline))


def _unmatched(unit: re.Pattern[str], text: str, edit: TextEdit) -> Iterator[TextEdit]:
    """Split an edit at the units that it would write back as they were."""
    matches = unit.finditer(text, edit.start, edit.end)
    old = [match for match in matches if not _MARGIN.fullmatch(text, *match.span())]
    new = unit.findall(edit.replacement)
    offsets = [*(match.start() for match in old), edit.end]
    keys = [normalized(match[0]) or match[0] for match in old]
    matcher = SequenceMatcher(lambda each: each == "\n", keys, new)
    for tag, first, stop, new_first, new_stop in matcher.get_opcodes():
        if tag != "equal":
            yield TextEdit(offsets[first], offsets[stop], "".join(new[new_first:new_stop]))
