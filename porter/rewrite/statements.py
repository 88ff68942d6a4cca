"""Inserting statements, and putting statements under a `with`."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from porter.rewrite.layout import Layout, lex, widen
from porter.rewrite.outline import Block, Definition, Gap
from porter.rewrite.pieces import Piece, Rank
from porter.rewrite.templates import Filled

_CLAUSE = re.compile(r"\s*(else|elif|except|finally)\b")


class Addition(NamedTuple):
    """Statements for a gap. They keep to the statement before it if `after`, else to the next."""

    gap: Gap
    code: Filled
    after: bool
    order: int
    paragraph: bool


class Enclosure(NamedTuple):
    """A `with` or an `if`, whose body is a lone `pass`, to put around `block.body[first:stop]`."""

    block: Block
    first: int
    stop: int
    code: Filled

    def crosses(self, other: Enclosure) -> bool:
        left, right = sorted([(self.first, self.stop), (other.first, other.stop)])
        return left[0] < right[0] < left[1] < right[1]


class _Lines(NamedTuple):
    """New lines. Neighbours with the same `paragraph` are not set off from each other."""

    text: str
    paragraph: Gap | None = None
    opens_block: bool = False
    is_definition: bool = False
    """Whether this is a function at the top level, which has two blank lines on each side."""


class Statements:
    """Lays out all the new statements of a file, which affect each other's indentation."""

    def __init__(
        self,
        layout: Layout,
        imports: Iterable[Addition],
        additions: Iterable[Addition],
        enclosures: Iterable[Enclosure],
    ) -> None:
        self._layout = layout
        self._imports = _by_gap(imports)
        self._additions = _by_gap(additions)
        self._enclosures = sorted(enclosures, key=lambda each: each.first - each.stop)
        self._headers: dict[Gap, list[Enclosure]] = defaultdict(list)
        self._enclosed: dict[Gap, int] = defaultdict(int)
        gaps = [*self._imports, *self._additions]
        for enclosure in self._enclosures:
            block, first, stop, _ = enclosure
            self._headers[Gap(block, first)].append(enclosure)
            gaps += Gap(block, first), Gap(block, stop)
            for position in range(first, stop):
                self._enclosed[Gap(block, position)] += 1
        self._gaps = dict.fromkeys([*gaps, *(Gap(gap.block, 0) for gap in gaps)])
        self._elifs = dict.fromkeys(gap.block for gap in gaps if layout.is_elif(gap.block))

    def extra(self, statement: ast.stmt | None) -> str:
        """The indentation that a statement gains."""
        if statement is None:
            return ""
        outline = self._layout.outline
        return "".join(
            self._layout.unit(gap.block) * levels
            for gap in outline.outward(outline.before[statement])
            if (levels := self._enclosed.get(gap, 0) + (gap.block in self._elifs))
        )

    def pieces(self, replaced: Iterable[Piece]) -> Iterator[Piece]:
        """`replaced` are the pieces made for expressions, whose lines are already indented."""
        layout = self._layout
        breaks = []
        ends: dict[int, list[_Lines]] = defaultdict(list)
        starts: dict[int, list[_Lines]] = defaultdict(list)
        for gap in sorted(self._gaps, key=self._depth, reverse=True):
            joint = layout.joint(gap)
            after, before = self._sides(gap)
            if after and gap.previous:
                offset = joint[1] if joint else layout.below(gap.previous)
                ends[offset] += self._lines(gap, after, offset)
            if gap.following:
                offset = joint[1] if joint else layout.above(gap)
                starts[offset] += self._opening_lines(gap, before, offset)
            if gap.following and joint:
                indent = widen(layout.indent(gap.block), self.extra(gap.following))
                breaks.append(Piece(*joint, Rank.BREAK, layout.newline(joint[0])))
                yield Piece(joint[1], joint[1], Rank.INDENT, indent)
        for offset in {*ends, *starts}:
            if lines := ends[offset] + starts[offset]:
                yield Piece(offset, offset, Rank.LINES, self._join(lines, offset))
        for block in self._elifs:
            start = layout.start(block.body[0])
            yield Piece(start, start + len("elif"), Rank.REPLACE, "if")
        yield from breaks
        yield from self._shifts([*replaced, *breaks])

    def _depth(self, gap: Gap) -> int:
        return sum(1 for _ in self._layout.outline.outward(gap))

    def _sides(self, gap: Gap) -> tuple[list[Addition], list[Addition]]:
        """What follows the statement before a gap, and what leads up to the one after it."""
        additions = sorted(self._additions.get(gap, ()), key=lambda each: each.order)
        after = [each for each in additions if each.after]
        before = [each for each in additions if not each.after]
        # Paragraphs that meet in the gap are one paragraph.
        tail = list(takewhile(lambda each: each.paragraph, reversed(after)))
        head = list(takewhile(lambda each: each.paragraph, before))
        if tail or (head and self._is_bare(gap)):
            merged = [each for each in additions if each in tail or each in head]
            after, before = after[: len(after) - len(tail)] + merged, before[len(head) :]
        imports = sorted(self._imports.get(gap, ()), key=lambda each: (each.order, each.code))
        if after or any(each.after for each in imports):
            return imports + after, before
        return after, imports + before

    def _is_bare(self, gap: Gap) -> bool:
        """Whether a gap holds only blank lines, which the statement before it has no claim on."""
        layout = self._layout
        if not gap.previous or isinstance(gap.previous, Definition) or layout.joint(gap):
            return False
        start, end = layout.below(gap.previous), layout.above(gap)
        lines = range(layout.line_at(start), layout.line_at(end))
        return not layout.text[start:end].strip() and not any(map(layout.ends_cell, lines))

    def _indent(self, gap: Gap, headers: int = 0) -> str:
        """The indentation of new lines in a gap, under `headers` of the `with`s that open there."""
        block = gap.block
        levels = self._enclosed.get(gap, 0) - len(self._headers.get(gap, ())) + headers
        levels += block in self._elifs
        extra = self.extra(block.statement) + self._layout.unit(block) * levels
        return widen(self._layout.indent(block), extra)

    def _lines(self, gap: Gap, additions: Sequence[Addition], offset: int) -> Iterator[_Lines]:
        style = self._indent(gap), self._layout.unit(gap.block), self._layout.newline(offset - 1)
        for each in additions:
            lines = _Lines(each.code.statements(*style), gap if each.paragraph else None)
            if lines.text.startswith("def "):
                lines = lines._replace(paragraph=Gap(gap.block, -2), is_definition=True)
            if each.paragraph and each in self._imports.get(gap, ()):
                lines = lines._replace(paragraph=Gap(gap.block, -1))
            yield lines

    def _opening_lines(self, gap: Gap, before: Sequence[Addition], offset: int) -> Iterator[_Lines]:
        layout = self._layout
        newline = layout.newline(offset)
        if gap.position == 0 and gap.block in self._elifs:
            indent = widen(layout.indent(gap.block), self.extra(gap.block.statement))
            yield _Lines(f"{indent}else:{newline}", opens_block=True)
        elif gap.position == 0 and gap.block.statement:
            yield _Lines("", opens_block=True)
        yield from self._lines(gap, before, max(offset, 1))
        for outer, enclosure in enumerate(self._headers.get(gap, ())):
            text = enclosure.code.statements(
                self._indent(gap, outer), layout.unit(gap.block), newline
            )
            yield _Lines(text.rstrip().removesuffix("pass").rstrip() + newline, opens_block=True)

    def _join(self, lines: Sequence[_Lines], offset: int) -> str:
        """Set each paragraph off by a blank line, except at the edge of a file or a clause."""
        layout = self._layout
        newline = layout.newline(max(offset - 1, 0))
        at_end = offset == len(layout.text)
        line = len(layout.lines) if at_end else layout.line_at(offset)
        splits_line = offset != layout.line_starts[line]
        previous = _Lines("", opens_block=not splits_line and layout.is_blank(line - 1))
        text = ""
        for each in lines:
            if each.text and each.paragraph != previous.paragraph and not previous.opens_block:
                text += newline
            if each.is_definition or (each.text and previous.is_definition):
                text += "" if not text and line > 1 and layout.is_blank(line - 2) else newline
            text += each.text
            previous = each
        if previous.is_definition and not layout.is_blank(line):
            text += newline
        if previous.paragraph and not layout.is_blank(line):
            text += "" if _CLAUSE.match(layout.text, offset) else newline
        if at_end and not layout.text.endswith(("\n", "\r")):
            return newline + text.removesuffix(newline)
        return text

    def _shifts(self, replaced: Sequence[Piece]) -> Iterator[Piece]:
        """Indent the old lines that are now in a deeper block, but none inside a string."""
        layout = self._layout
        extras: dict[int, str] = defaultdict(str)
        ranges = [each[:3] for each in self._enclosures] + [(block, 0, 1) for block in self._elifs]
        for block, first, stop in ranges:
            joint, last = layout.joint(Gap(block, first)), block.body[stop - 1]
            start = joint[1] if joint else layout.above(Gap(block, first))
            end = layout.end(last) if layout.joint(Gap(block, stop)) else layout.below(last)
            top, unit = layout.line_at(start), layout.unit(block)
            in_strings = lex(layout.text[start:end]).string_lines
            for line in range(top + bool(joint), layout.line_at(end - 1) + 1):
                if line - top not in in_strings and not layout.is_blank(line):
                    extras[line] += unit
        for piece in replaced:
            for line in range(layout.line_at(piece.start) + 1, layout.line_at(piece.end) + 1):
                if layout.line_starts[line] <= piece.end:
                    extras.pop(line, None)
        for line, extra in extras.items():
            for offset, character in zip(layout.margin(line), "\t ", strict=True):
                yield Piece(offset, offset, Rank.INDENT, character * extra.count(character))


def _by_gap(additions: Iterable[Addition]) -> dict[Gap, list[Addition]]:
    grouped: dict[Gap, list[Addition]] = {}
    for addition in additions:
        grouped.setdefault(addition.gap, []).append(addition)
    return grouped
