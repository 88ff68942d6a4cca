"""Knowing a finding again after its file has changed.

Baselines store fingerprints, so a change to `Fingerprint.of` needs a new version of their format.
"""

from __future__ import annotations

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from porter.lint.findings import Finding

_TEXT_LENGTH = 160
_GIST_LENGTH = 100
"""Shorter, since two spellings of a long call are not cut at the same place."""
_NUMBER = r"(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(?![\w.])"
_TOKEN = r"""(?P<string>"[^"\r\n]*"|'[^'\r\n]*')|#[^\r\n]*|(?P<word>\w+)|(?P<sign>[^\s\\])"""


class Fingerprint(NamedTuple):
    code: str
    text: str
    """The reported code, without its layout."""
    line: str = ""
    """A checksum of the line on which it starts."""
    above: str = ""
    """A checksum of the line of code above that."""

    @classmethod
    def of(cls, finding: Finding) -> Fingerprint:
        if not finding._reported_text:
            return cls(finding.code, "")
        text = _without_layout(finding._reported_text)[:_TEXT_LENGTH]
        return cls(
            finding.code, text, _checksum(finding.source_line), _checksum(finding._line_above)
        )


_LIKENESSES: tuple[Callable[[Fingerprint], object], ...] = (
    lambda fingerprint: fingerprint,
    lambda fingerprint: (fingerprint.code, fingerprint.text, fingerprint.line),
    lambda fingerprint: (fingerprint.code, fingerprint.text, fingerprint.above),
    lambda fingerprint: (fingerprint.code, fingerprint.text),
    lambda fingerprint: (fingerprint.code, _gist(fingerprint.text)),
    # The same call in the same place, with other arguments.
    lambda fingerprint: (fingerprint.code, fingerprint.text.partition("(")[0], fingerprint.above),
)
"""Closest first, so that of several equal calls it is the new one that is left over."""


def recognise(old: Sequence[Fingerprint], new: Sequence[Fingerprint]) -> set[int]:
    """The indexes in `new` of the marks that are in `old`. Each old mark stands for one."""
    unclaimed = dict(enumerate(old))
    known: set[int] = set()
    for likeness in _LIKENESSES:
        if len(known) == len(new):
            break
        alike = defaultdict(list)
        for place, fingerprint in unclaimed.items():
            alike[likeness(fingerprint)].append(place)
        for index, fingerprint in enumerate(new):
            if index not in known and (places := alike.get(likeness(fingerprint))):
                del unclaimed[places.pop()]
                known.add(index)
    return known


def _gist(text: str) -> str:
    """Without what a formatter respells: numbers, strings' prefixes and escapes, parentheses."""
    text = re.sub(_NUMBER, lambda number: repr(float(number[0])), text.lower())
    return re.sub(r"(?<![\w'])[fu](?=')|['\\()\s]", "", text)[:_GIST_LENGTH]


def _checksum(line: str) -> str:
    return f"{zlib.crc32(_without_layout(line).encode(errors='replace')):08x}"


def _without_layout(code: str) -> str:
    """Without what a formatter changes: spaces, comments, last commas and the kind of quote."""
    return re.sub(r",(?=[)\]}])", "", "".join(_tokens(code)))


def _tokens(code: str) -> Iterator[str]:
    """Of a statement that opens a block, only those of its header."""
    depth, last = 0, None
    for token in re.finditer(_TOKEN, code):
        if token.lastgroup:
            if last == token.lastgroup == "word":
                yield " "
            yield token[0].replace('"', "'")
            last = token.lastgroup
            depth += (token[0] in "([{") - (token[0] in ")]}")
            if token[0] == ":" and not depth and re.match(r"\s*[#\r\n]", code[token.end() :]):
                return
