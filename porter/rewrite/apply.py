"""Making the fixes of one round in one file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from porter.rewrite.edits import Edit, Overwrite
from porter.rewrite.notebooks import edit_notebook
from porter.rewrite.text import TOO_DEEP, CannotRewrite, TextEdit, splice
from porter.source.decoding import encode
from porter.source.document import Document, Script
from porter.source.errors import SourceError
from porter.source.parsing import parse


class Rewritten(NamedTuple):
    """The new document, if it differs, and the edits that lead to it.

    Fixes are known by their index. One that is neither applied nor failed waits for the next round.
    """

    document: Document | None
    changes: list[TextEdit]
    applied: list[int]
    failed: dict[int, str]


def rewrite(script: Script, fixes: Sequence[Sequence[Edit]]) -> Rewritten:
    """Make each fix whole or not at all. One that overlaps an earlier one waits."""
    # These bring in libcst.
    from porter.rewrite.conflicts import FixSelection
    from porter.rewrite.transformer import text_edits

    def attempt(selection: FixSelection, numbers: list[int]) -> Rewritten:
        try:
            changes = text_edits(selection.index, selection.changes(numbers)) if numbers else []
            if document := _edited(script, changes):
                parse(document)
        except RecursionError as error:
            raise CannotRewrite(TOO_DEEP) from error
        except SourceError as error:
            fault = error.message.removeprefix("Syntax error: ")
            raise CannotRewrite(f"the result would not compile: {fault}") from error
        return Rewritten(document, changes, numbers, selection.failed)

    failed: dict[int, str] = {}
    while True:
        selection = FixSelection(script, fixes, failed)
        try:
            return attempt(selection, list(selection.chosen))
        except CannotRewrite:
            failed = selection.failed | _culprits(partial(attempt, selection), [*selection.chosen])


def overwrite(document: Document, fixes: Sequence[Sequence[Overwrite]]) -> Rewritten:
    """What `rewrite` does, for text that is not Python code."""
    changes: list[TextEdit] = []
    taken: set[int] = set()
    applied: list[int] = []
    for index, fix in enumerate(fixes):
        edits = [
            TextEdit(document.offset(*at.span[:2]), document.offset(*at.span[2:]), text)
            for at, text in fix
        ]
        touched = {offset for edit in edits for offset in range(edit.start, edit.end + 1)}
        if taken.isdisjoint(touched):
            applied.append(index)
            changes += edits
            taken |= touched
    return Rewritten(_edited(document, changes), changes, applied, {})


def _edited(old: Document, changes: Sequence[TextEdit]) -> Document | None:
    if (text := splice(old.text, changes)) == old.text:
        return None
    new = (
        edit_notebook(old, changes)
        if old.notebook
        else Document(old.path, text, old.encoding, old.bom)
    )
    try:
        encode(new)
    except UnicodeEncodeError as error:
        culprit = error.object[error.start : error.end]
        message = f"the file's encoding, {old.encoding}, cannot hold {culprit!r}"
        raise CannotRewrite(message) from error
    return new


def _culprits(attempt: Callable[[list[int]], object], fixes: list[int]) -> dict[int, str]:
    """Find by halving the fixes that cannot be made on top of the sound ones before them."""
    sound: list[int] = []
    culprits = {}
    pending = [fixes]
    while pending:
        group = pending.pop()
        try:
            attempt(sound + group)
        except CannotRewrite as error:
            if len(group) == 1:
                culprits[group[0]] = str(error)
            else:
                pending += group[len(group) // 2 :], group[: len(group) // 2]
        else:
            sound += group
    return culprits
