"""What a rule may ask for. Edits are plain values: equal ones merge, and none needs libcst."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Literal, NamedTuple

from porter.source.document import Script, Span


class Location(NamedTuple):
    """An expression or a statement in a file."""

    path: Path
    span: Span

    @classmethod
    def of(cls, script: Script, node: ast.expr | ast.stmt) -> Location:
        return cls(script.path, Span.of(node))


class Code(NamedTuple):
    """Python source with holes, indented by four spaces a level.

    `${numpy.random.seed}` is a dotted name. It becomes the spelling that the file has for it at
    that place, and brings an import if there is none. `${fresh:rng}` is a name that the file does
    not use, the same one throughout a fix. `${0}` is `quoted[0]`, the user's own text, which is
    never scanned for holes. In `Replace`, `${it}` is the expression being replaced.
    """

    template: str
    quoted: tuple[str, ...] = ()


class Insert(NamedTuple):
    """Add statements before the statement `at`, or after it.

    Insertions at one place are sorted by `order`. A `paragraph` is set off by a blank line.
    """

    at: Location
    code: Code
    after: bool = False
    order: int = 0
    paragraph: bool = False


class Replace(NamedTuple):
    """Put another expression in the place of `at`, or around it with `${it}`."""

    at: Location
    code: Code


class SetArgument(NamedTuple):
    """Give the call `at` an argument, replacing one passed as `keyword` or at `position`."""

    at: Location
    keyword: str
    code: Code
    position: int | None = None


class RenameArgument(NamedTuple):
    """Pass the argument `keyword` of the call `at` as `name` instead."""

    at: Location
    keyword: str
    name: str


class RemoveArgument(NamedTuple):
    """Take the argument `keyword` out of the call `at`. The comments around it stay."""

    at: Location
    keyword: str


class Enclose(NamedTuple):
    """Put the statement `at` under `<keyword> <context>:`."""

    at: Location
    context: Code
    keyword: Literal["with", "if"] = "with"


class Assign(NamedTuple):
    """Turn the bare expression statement `at` into `target = value`, where `${it}` is the old."""

    at: Location
    target: Code
    value: Code = Code("${it}")


class Remove(NamedTuple):
    """Take out the expression statement, assignment or `if` `at`, to be inserted elsewhere.

    The comments inside it go with it. One at the end of its line stays.
    """

    at: Location


class ReplaceImport(NamedTuple):
    """Put another import statement in the place of the one `at`."""

    at: Location
    code: Code


class AddParameter(NamedTuple):
    """End the parameters of the function `at` with `name=None`. It has no `*` or `**`."""

    at: Location
    name: str


class Overwrite(NamedTuple):
    """Put `text` in the place of `at`, in a comment or in a document that is not Python."""

    at: Location
    text: str


Edit = (
    Assign
    | Remove
    | Insert
    | Replace
    | ReplaceImport
    | SetArgument
    | RenameArgument
    | RemoveArgument
    | AddParameter
    | Enclose
)


class Fix(NamedTuple):
    """Edits that are made together or not at all. They may lie in several files."""

    title: str
    edits: tuple[Edit, ...] | tuple[Overwrite, ...]
    safe: bool = True
