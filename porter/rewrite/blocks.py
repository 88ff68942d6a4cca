"""Inserting, enclosing and removing the statements of a block, among its comments."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any, NamedTuple

import libcst as cst

from porter.analysis.syntax import Definition, Import
from porter.rewrite.changes import REMOVED, Change, Enclosure, Insertion, Replacement
from porter.rewrite.indentation import Indentation, deepened
from porter.rewrite.tree_index import Block, Gap, TreeIndex
from porter.source.document import PAGE_BREAK

Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement
Lines = Sequence[cst.EmptyLine]
"""Comments and blank lines."""
Item = Statement | cst.EmptyLine | int
"""A number asks for at least that many blank lines, unless it is at the edge of a block."""

_FIRST_LINES = re.compile(r"#!|#.*(coding[:=]|-\*-|\bvim?:)")
_LICENCE = re.compile(r"copyright|licen[cs]e|spdx-|\bauthors?\b|©|版权|作者", re.IGNORECASE)
_PRAGMA = re.compile(r"#\s*(porter|noqa|type|pylint|fmt|isort|ruff|pyright)\b")


class _Row(NamedTuple):
    """A logical line or a compound statement, and the lines above it. None is a block's end."""

    gap: Gap
    above: Lines
    statement: Statement | None


class BlockEditor:
    """Edits the blocks of a fragment, which it must be given from the inside out."""

    def __init__(self, index: TreeIndex, changes: Iterable[Change]) -> None:
        self.gaps: dict[cst.CSTNode, Gap] = {}
        """The gap before each simple or compound statement. The caller fills it in."""
        self._unit = Indentation(index).unit
        self._insertions: dict[Gap, list[Insertion]] = defaultdict(list)
        self._enclosures: dict[Gap, list[Enclosure]] = defaultdict(list)
        self._removed: set[Gap] = set()
        self._spacing: dict[int | None, int] = {}
        """The blank lines that are due after a block, by its last line."""
        self._line_starts: dict[Block, set[int]] = defaultdict(set)
        for change in changes:
            if isinstance(change, Insertion):
                self._insertions[change.gap].append(change)
                self._line_starts[change.gap.block].add(change.gap.position)
            elif isinstance(change, Enclosure):
                self._enclosures[change.gap].append(change)
                self._line_starts[change.gap.block].update(
                    [change.gap.position, change.gap.position + 1]
                )
            elif isinstance(change, Replacement) and change.code is REMOVED:
                self._removed.add(index.before[index.statement_of(change.node)])

    def edited(self, node: cst.CSTNode) -> cst.CSTNode:
        """`node`, with the changes to its block if it has one.

        A block on the line of its header gets lines of its own if statements are added to it, and
        an `elif` becomes an `if` under an `else`.
        """
        match node:
            case cst.Module():
                suite = self._suite(self._rows(node.body, node.header), node.footer)
                return node.with_changes(header=(), body=suite.body, footer=suite.footer)
            case cst.IndentedBlock():
                suite = self._suite(self._rows(node.body), node.footer)
                return node.with_changes(body=suite.body, footer=suite.footer)
            case cst.SimpleStatementSuite(body) if self._line_starts[self.gaps[body[0]].block]:
                line = cst.SimpleStatementLine(body, (), node.trailing_whitespace)
                return self._suite(self._rows([line]), ())
            case cst.If(orelse=cst.If() as inner) if self._line_starts[self.gaps[inner].block]:
                gap = self.gaps[inner]
                trailing, loose, attached = _parted(inner.leading_lines, gap)
                row = _Row(gap, attached, deepened(inner, self._unit(gap.block)))
                clause = cst.Else(self._suite([row], ()), leading_lines=[*trailing, *loose])
                return node.with_changes(orelse=clause)
        return node

    def _rows(self, statements: Iterable[Any], header: Lines = ()) -> Iterator[_Row]:
        """Lines are broken at each semicolon where other statements are to go."""
        for line in statements:
            above, header = [*header, *line.leading_lines], ()
            if not isinstance(line, cst.SimpleStatementLine):
                yield _Row(self.gaps[line], above, line)
                continue
            gaps = [self.gaps[each] for each in line.body]
            starts = self._line_starts[gaps[0].block]
            first = 0
            for stop in (n for n, gap in enumerate(gaps) if n and gap.position in starts):
                last = line.body[stop - 1].with_changes(semicolon=cst.MaybeSentinel.DEFAULT)
                part = cst.SimpleStatementLine([*line.body[first : stop - 1], last])
                yield _Row(gaps[first], above, part)
                first, above = stop, []
            yield _Row(gaps[first], above, line.with_changes(body=line.body[first:]))

    def _suite(self, rows: Iterable[_Row], footer: Lines) -> cst.IndentedBlock:
        rows = list(rows)
        block = rows[0].gap.block
        unit = self._unit(block)
        items: list[Item] = []
        opened: list[Enclosure] = []
        start = 0
        for gap, above, statement in [*rows, _Row(Gap(block, len(block.body)), footer, None)]:
            trailing, loose, attached = _parted(above, gap)
            after, before = _sides(self._insertions[gap], _is_bare(gap, loose))
            items += (
                self._spacing.get(gap.previous.end_lineno if gap.previous else None, 0),
                *trailing,
            )
            for enclosure in reversed(opened):
                suite, spacing = _assembled(items[start:], unit)
                header = enclosure.code.statements(unit).body[0]
                items[start:] = header.with_changes(body=deepened(suite, unit)), spacing
            kept = self._unless_removed(gap, statement)
            # The blank lines on the two sides of a removed statement do not add up.
            spaced = [len(loose)] if statement and not kept and _is_bare(gap, loose) else loose
            items += *_new_items(after, block, unit), *spaced, *_new_items(before, block, unit)
            opened, start = self._enclosures[gap], len(items)
            items += *attached, *kept
        suite, self._spacing[block.body[-1].end_lineno] = _assembled(items, unit)
        return suite

    def _unless_removed(self, gap: Gap, statement: Statement | None) -> list[Item]:
        """A removed statement is a `pass` by now. Its line goes, if nothing else needs it."""
        match statement:
            case cst.SimpleStatementLine([_]) if gap in self._removed and len(gap.block.body) > 1:
                comment = statement.trailing_whitespace.comment
                return [cst.EmptyLine(comment=comment)] if comment else []
        return [statement] if statement else []


def _parted(lines: Lines, gap: Gap) -> tuple[Lines, Lines, Lines]:
    """A gap's lines: the comments indented under the statement before it, the lines that belong to
    neither statement, and the comments directly above the next."""
    start = 0
    for number, line in enumerate(lines if gap.previous else (), 1):
        if line.comment and line.indent and line.whitespace.value:
            start = number
        elif line.comment or _ends_cell(line):
            break
    stop = len(lines)
    while gap.following and stop > start and lines[stop - 1].comment:
        stop -= 1
    if not gap.block.statement and gap.position <= gap.block.prologue:
        comments = [line.comment.value if line.comment else "" for line in lines]
        opens_file = stop == 0 and not gap.previous and isinstance(gap.following, Import)
        stop = _end_of_file_header(comments, stop, opens_file)
    return lines[:start], lines[start:stop], lines[stop:]


def _end_of_file_header(comments: Sequence[str], first: int, opens_file: bool) -> int:
    """A licence, a shebang, a coding line or the comment above a file's first import says nothing
    about the statement below it."""
    if opens_file or any(map(_LICENCE.search, comments[first:])):
        first = len(comments) - len(list(takewhile(_PRAGMA.match, reversed(comments[first:]))))
    return max([first, *(n for n, text in enumerate(comments[:2], 1) if _FIRST_LINES.match(text))])


def _is_bare(gap: Gap, lines: Lines) -> bool:
    """Whether a gap holds only blank lines, which the statement before it has no claim on."""
    is_blank = not any(line.comment or _ends_cell(line) for line in lines)
    return is_blank and not isinstance(gap.previous, Definition | None)


def _sides(insertions: Sequence[Insertion], is_bare: bool) -> tuple[list[Insertion], ...]:
    """What follows the statement before a gap, and what leads up to the one after it."""
    others = sorted((each for each in insertions if not each.is_import), key=lambda e: e.order)
    after = [each for each in others if each.after]
    before = [each for each in others if not each.after]
    # Paragraphs that meet in the gap are one paragraph.
    tail = list(takewhile(lambda each: each.paragraph, reversed(after)))
    head = list(takewhile(lambda each: each.paragraph, before))
    if tail or (head and is_bare):
        merged = [each for each in others if each in tail or each in head]
        after, before = after[: len(after) - len(tail)] + merged, before[len(head) :]
    imports = sorted(
        (each for each in insertions if each.is_import),
        key=lambda e: (e.order, e.code.source.startswith("from "), e.code),
    )
    if after:
        return imports + after, before
    return [it for it in imports if it.after], [it for it in imports if not it.after] + before


def _new_items(insertions: Sequence[Insertion], block: Block, unit: str) -> Iterator[Item]:
    """Paragraphs have a blank line on each side, and functions at the top level have two."""
    for (spacing, _), group in groupby(insertions, _paragraph_of):
        yield int(spacing)
        for insertion in group:
            code = insertion.code.statements(unit)
            around = 2 if isinstance(code.body[0], cst.FunctionDef) and not block.statement else 0
            yield around
            yield from code.header
            for statement in code.body:
                yield from statement.leading_lines
                yield statement
            yield from code.footer
            yield around
        yield int(spacing)


def _paragraph_of(insertion: Insertion) -> tuple[bool, int | None]:
    """Imports stand apart from other code, and those of the standard library from the rest."""
    return insertion.paragraph, insertion.order if insertion.is_import else None


def _assembled(items: Iterable[Item], unit: str) -> tuple[cst.IndentedBlock, int]:
    """A block of the items, and the number of blank lines that are due after it."""
    statements: list[Statement] = []
    lines: list[cst.EmptyLine] = []
    spacing = 0
    for item in items:
        if isinstance(item, int):
            spacing = max(spacing, item)
            continue
        if not isinstance(item, cst.EmptyLine) or item.comment:
            blanks = list(takewhile(lambda line: not line.comment, reversed(lines)))
            if (statements or len(blanks) < len(lines)) and not any(map(_ends_cell, blanks)):
                lines += [cst.EmptyLine(indent=False)] * (spacing - len(blanks))
            spacing = 0
        if isinstance(item, cst.EmptyLine):
            lines.append(item)
        else:
            statements.append(item.with_changes(leading_lines=lines))
            lines = []
    return cst.IndentedBlock(statements, indent=unit, footer=lines), spacing


def _ends_cell(line: cst.EmptyLine) -> bool:
    return line.whitespace.value == PAGE_BREAK
