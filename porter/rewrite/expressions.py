"""Replacing an expression, or wrapping it."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from porter.rewrite.layout import Layout, lex, widen
from porter.rewrite.pieces import Piece, Rank
from porter.rewrite.precedence import needs_parentheses, parse_expression
from porter.rewrite.templates import Filled
from porter.rewrite.text import CannotRewrite

_SPACE_AND_COMMENTS = re.compile(r"(?:\s|#[^\r\n]*)*")
REMOVED = Filled("", (), ())
"""In the place of a statement's value, it takes out the statement."""


class Substitution(NamedTuple):
    """New code for an expression or a statement. A wrap leaves the old text open to other edits."""

    node: ast.expr | ast.stmt
    code: Filled

    @property
    def wraps(self) -> bool:
        return len(self.code.it) == 1


def is_bare_generator(node: ast.expr, parent: ast.AST) -> bool:
    """Whether `node` is a generator that borrows the parentheses of its call."""
    return (
        isinstance(node, ast.GeneratorExp)
        and isinstance(parent, ast.Call)
        and (node.end_lineno, node.end_col_offset) == (parent.end_lineno, parent.end_col_offset)
    )


def extent(layout: Layout, node: ast.expr) -> tuple[int, int]:
    """Where an expression's own text lies."""
    start, end = layout.start(node), layout.end(node)
    if is_bare_generator(node, layout.outline.parents[node]):
        lead = _SPACE_AND_COMMENTS.match(layout.text, start + 1)
        assert lead
        start, inner = lead.end(), layout.text[lead.end() : end - 1]
        for comment in reversed(lex(inner).comments):
            inner = inner.rstrip().removesuffix(comment.rstrip())
        end = start + len(inner.rstrip())
    return start, end


def source_of(layout: Layout, node: ast.expr) -> str:
    """An expression's text. Before Python 3.12, positions inside an f-string can be wrong."""
    text = layout.text[slice(*extent(layout, node))]
    if any(isinstance(outer, ast.JoinedStr) for outer in layout.outline.ancestors(node)):
        found = parse_expression(text)
        if found is None or ast.dump(found) != ast.dump(node):
            raise CannotRewrite("the expression cannot be located inside its f-string")
    return text


def substitute(layout: Layout, change: Substitution, extra: str) -> Iterator[Piece]:
    """`extra` is the indentation that the expression's statement gains from other edits."""
    node, code = change
    if code == REMOVED:
        yield _removal(layout, layout.outline.statement_of(node), extra)
        return
    if isinstance(node, ast.stmt):
        yield Piece(layout.start(node), layout.end(node), Rank.REPLACE, code.expression())
        return
    start, end = extent(layout, node)
    old = layout.text[start:end]
    block = layout.outline.before[layout.outline.statement_of(node)].block
    indent = widen(layout.line_indent(layout.line_at(start)), extra)
    style = indent, layout.unit(block), layout.newline(start)
    new = code.expression(*style)
    opening, closing = _guards(layout, node, new, start, end) if parse_expression(new) else ("", "")
    if change.wraps:
        before, after = code.around(old, *style)
        depth = sum(1 for _ in layout.outline.ancestors(node))
        yield Piece(start, start, Rank.OPEN, opening + before, depth)
        yield Piece(end, end, Rank.CLOSE, after + closing, -depth)
    else:
        yield Piece(start, end, Rank.REPLACE, opening + new + closing)
        if "#" in old and (lost := Counter(lex(old).comments) - Counter(lex(new).comments)):
            yield _comments_above(layout, node, list(lost.elements()), extra)


def _removal(layout: Layout, statement: ast.stmt, extra: str) -> Piece:
    """Drop a statement's lines, or leave `pass` where other code needs them."""
    start, end = layout.start(statement), layout.end(statement)
    first, last = layout.line_at(start), layout.line_at(end - 1)
    rest = layout.text[end : layout.line_starts[last + 1]]
    gap = layout.outline.before[statement]
    if extra or len(gap.block.body) == 1 or layout.joint(gap) or rest.strip()[:1] not in ("", "#"):
        return Piece(start, end, Rank.REPLACE, "pass")
    if rest.strip():
        return Piece(start, end + rest.index("#"), Rank.REPLACE, "")
    return Piece(layout.line_starts[first], end + len(rest), Rank.REPLACE, "")


def _guards(layout: Layout, node: ast.expr, new: str, start: int, end: int) -> tuple[str, str]:
    """What must stand around `new` to keep it apart from its neighbours."""
    text, parent = layout.text, layout.outline.parents[node]
    if needs_parentheses(new, node, parent):
        left, right = text[max(start - 200, 0) : start].rstrip(), text[end : end + 200].lstrip()
        is_argument = isinstance(parent, ast.Call) and node is not parent.func
        commented = "#" in left.rpartition("\n")[2]
        if is_argument or commented or not (left.endswith("(") and right.startswith(")")):
            return "(", ")"
    return _space(text[start - 1 : start], new[0]), _space(new[-1], text[end : end + 1])


def _space(left: str, right: str) -> str:
    return " " if re.fullmatch(r"\w\w", left + right) else ""


def _comments_above(layout: Layout, node: ast.expr, comments: list[str], extra: str) -> Piece:
    """Keep the comments of replaced text, above the line on which its statement begins."""
    gap = layout.outline.before[layout.outline.statement_of(node)]
    while layout.joint(gap):
        holder = gap.previous or gap.block.statement
        assert holder
        gap = layout.outline.before[holder]
    assert gap.following
    line = layout.line_at(layout.start(gap.following))
    offset = layout.line_starts[line]
    indent, newline = widen(layout.line_indent(line), extra), layout.newline(offset)
    text = "".join(indent + comment + newline for comment in comments)
    return Piece(offset, offset, Rank.COMMENTS, text)
