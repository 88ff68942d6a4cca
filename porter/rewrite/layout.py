"""How a script is laid out: indentation, line ends, comments, and where new lines may go."""

from __future__ import annotations

import ast
import io
import re
import tokenize
from bisect import bisect_right
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from porter.rewrite.outline import Block, Gap, Outline
from porter.source.document import PAGE_BREAK, Script

NEWLINE = re.compile(r"\r\n|\r|\n")
_SPACE = rf"(?:[ \t\f]|\\(?:{NEWLINE.pattern}))"
_SEMICOLON = re.compile(rf"{_SPACE}*;{_SPACE}*")
_REST_OF_LINE = re.compile(rf"(?:{_SPACE}|;)*(?:#[^\r\n]*)?")
_MARGIN = re.compile(r"(?:[ \t]*\f)*([ \t]*)")
_FIRST_LINES = re.compile(r"#!|\s*#.*(coding[:=]|-\*-|\bvim?:)")
_LICENCE = re.compile(r"copyright|licen[cs]e|spdx-|\bauthors?\b|©|版权|作者", re.IGNORECASE)
_PRAGMA = re.compile(r"\s*#\s*(porter|noqa|type|pylint|fmt|isort|ruff|pyright)\b")


class Lexed(NamedTuple):
    """A fragment's comments, and which of its lines (from 0) begin inside a string."""

    comments: list[str]
    string_lines: set[int]


def lex(fragment: str) -> Lexed:
    found = Lexed([], set())
    opened: list[int] = []
    # In brackets, the fragment's indentation means nothing to the tokenizer.
    source = io.StringIO(f"({fragment}\n)", newline=None)
    for token in tokenize.generate_tokens(source.readline):
        kind = tokenize.tok_name[token.type]
        if kind == "COMMENT":
            found.comments.append(token.string)
        if kind.endswith(("STRING", "STRING_START")):
            opened.append(token.start[0])
        if kind.endswith(("STRING", "STRING_END")):
            found.string_lines.update(range(opened.pop(), token.end[0]))
    return found


def widen(indent: str, extra: str) -> str:
    """Add indentation: tabs in front and spaces behind, so that no two levels become ambiguous."""
    return "\t" * extra.count("\t") + indent + " " * extra.count(" ")


class Layout:
    """Answers in offsets into the text, and in lines that count from 0."""

    def __init__(self, script: Script, outline: Outline) -> None:
        self.script = script
        self.outline = outline
        self.text = script.text
        self.lines = script.lines
        self.line_starts = script.line_starts

    def start(self, node: ast.expr | ast.stmt | ast.keyword) -> int:
        if decorators := getattr(node, "decorator_list", None):
            line = decorators[0].lineno - 1
            while not self.lines[line].lstrip().startswith("@"):
                line -= 1
            return self.margin(line)[1]
        return self.script.offset(node.lineno, node.col_offset)

    def end(self, node: ast.expr | ast.stmt | ast.keyword | ast.arg) -> int:
        return self.script.offset(node.end_lineno or 0, node.end_col_offset or 0)

    def line_at(self, offset: int) -> int:
        return min(bisect_right(self.line_starts, offset), len(self.lines)) - 1

    def margin(self, line: int) -> tuple[int, int]:
        """Where a line's indentation lies. A form feed restarts it."""
        match = _MARGIN.match(self.text, self.line_starts[line])
        assert match
        return match.span(1)

    def line_indent(self, line: int) -> str:
        return self.text[slice(*self.margin(line))]

    def newline(self, offset: int) -> str:
        """The line end in use around `offset`."""
        line = self.line_at(offset)
        match = NEWLINE.search(self.lines[line][-2:]) or NEWLINE.search(self.lines[line - 1][-2:])
        return match[0] if match else "\n"

    def is_blank(self, line: int) -> bool:
        """Whether a line is empty or lies outside the file."""
        return not 0 <= line < len(self.lines) or self.lines[line].isspace()

    def ends_cell(self, line: int) -> bool:
        return bool(self.script.notebook) and self.lines[line].rstrip("\r\n") == PAGE_BREAK

    def is_elif(self, block: Block) -> bool:
        first = block.body[0]
        return isinstance(first, ast.If) and self.text.startswith("elif", self.start(first))

    def joint(self, gap: Gap) -> tuple[int, int] | None:
        """What ties the next statement to the line before it: a `;`, or the space after a `:`."""
        if not gap.following:
            return None
        end = start = self.start(gap.following)
        if gap.previous:
            start = self.end(gap.previous)
            return (start, end) if _SEMICOLON.fullmatch(self.text, start, end) else None
        line = self.line_at(end)
        head = self.text[self.line_starts[line] : end]
        while not head.strip() and line and self._is_continued(line - 1):
            line -= 1
            head = self.lines[line].rstrip("\\\r\n")
        start = self.line_starts[line] + len(head.rstrip())
        return (start, end) if head.strip() else None

    def indent(self, block: Block) -> str:
        """A block's indentation; for a one-line suite, what it gets on a line of its own."""
        if not block.statement:
            return ""
        if not self.joint(Gap(block, 0)):
            return self.line_indent(self.line_at(self.start(block.body[0])))
        return widen(self._header_indent(block), self.unit(block))

    def unit(self, block: Block) -> str:
        """One level of indentation: that of the nearest indented block, else the file's."""
        steps = (self._step(gap.block) for gap in self.outline.outward(Gap(block, 0)))
        return next(filter(None, steps), None) or self._usual_unit

    def below(self, statement: ast.stmt) -> int:
        """The offset past a statement's last line and the comments indented under it."""
        return self._past(statement, self.outline.before[statement].block)

    def _past(self, statement: ast.stmt, level: Block) -> int:
        rest = _REST_OF_LINE.match(self.text, self.end(statement))
        assert rest
        last = self.line_at(rest.end())
        depth = _width(self.indent(level))
        for line in range(last + 1, len(self.lines)):
            if self._is_comment(line) and _width(self.line_indent(line)) > depth:
                last = line
            elif not self.is_blank(line) or self.ends_cell(line):
                break
        return self.line_starts[last + 1]

    def above(self, gap: Gap) -> int:
        """The offset of the first comment line attached to the statement after `gap`."""
        assert gap.following
        own = first = self.line_at(self.start(gap.following))
        floor = self._first_free_line(gap)
        while first > floor and self._is_comment(first - 1):
            first -= 1
        if gap.block is self.outline.module and gap.position <= gap.block.prologue:
            first = self._past_file_header(first, own)
        return self.line_starts[first]

    def _first_free_line(self, gap: Gap) -> int:
        previous, owner = gap.previous, gap.block.owner
        if isinstance(owner, ast.If) and self.is_elif(gap.block):
            previous = owner.body[-1]
        if previous:
            return self.line_at(self._past(previous, gap.block) - 1) + 1
        parts = ast.iter_child_nodes(owner)
        clauses = ast.stmt | ast.ExceptHandler | ast.match_case
        header = (
            node for part in parts if not isinstance(part, clauses) for node in ast.walk(part)
        )
        return max((getattr(node, "end_lineno", 0) for node in header), default=0)

    def _past_file_header(self, first: int, statement: int) -> int:
        if any(map(_LICENCE.search, self.lines[first:statement])):
            while statement > first and _PRAGMA.match(self.lines[statement - 1]):
                statement -= 1
            first = statement
        for line in range(first, min(2, statement)):
            if _FIRST_LINES.match(self.lines[line]):
                first = line + 1
        return first

    def _header_indent(self, block: Block) -> str:
        assert block.statement
        owner = block.owner
        line = owner.pattern.lineno if isinstance(owner, ast.match_case) else block.statement.lineno
        return self.line_indent(line - 1)

    def _step(self, block: Block) -> str:
        if not block.statement or self.joint(Gap(block, 0)):
            return ""
        outer, inner = self._header_indent(block), self.indent(block)
        return inner[len(outer) :] if inner.startswith(outer) else ""

    @cached_property
    def _usual_unit(self) -> str:
        blocks = (gap.block for gap in self.outline.before.values() if gap.position == 0)
        steps = Counter(filter(None, map(self._step, blocks)))
        return steps.most_common(1)[0][0] if steps else "    "

    def _is_comment(self, line: int) -> bool:
        return self.lines[line].lstrip().startswith("#")

    def _is_continued(self, line: int) -> bool:
        return self.lines[line].rstrip("\r\n").endswith("\\") and "#" not in self.lines[line]


def _width(indent: str) -> int:
    return len(indent.expandtabs())
