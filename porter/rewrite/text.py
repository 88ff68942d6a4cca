"""Plain text edits: the layer under every kind of document."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import NamedTuple

TOO_DEEP = "the code is nested too deeply"


class CannotRewrite(Exception):
    """An edit cannot be made. The message is the reason that the user reads."""


class TextEdit(NamedTuple):
    """Put `replacement` in the place of `text[start:end]`."""

    start: int
    end: int
    replacement: str


def splice(text: str, edits: Iterable[TextEdit]) -> str:
    """Make edits that do not overlap. Insertions at one offset keep their order."""
    parts: list[str] = []
    done = 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        if start < done:
            raise CannotRewrite("two edits overlap")
        parts += text[done:start], replacement
        done = end
    return "".join([*parts, text[done:]])


def offset_map(edits: Iterable[TextEdit]) -> Callable[[int], int]:
    """From an offset in a text to the same place after `edits`."""
    edits = sorted(edits)
    ends = [edit.end for edit in edits]
    shifts = [0, *accumulate(len(new) - (end - start) for start, end, new in edits)]
    return lambda offset: offset + shifts[bisect_right(ends, offset)]
