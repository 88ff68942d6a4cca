"""Making changes on libcst's tree of a fragment, in one pass from the leaves up."""

import ast
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import libcst as cst

from porter.rewrite import arguments
from porter.rewrite.blocks import BlockEditor, Statement
from porter.rewrite.changes import (
    Change,
    NewArgument,
    NewParameter,
    NodeChange,
    OldArgument,
    Replacement,
)
from porter.rewrite.fragment import Fragment
from porter.rewrite.indentation import Indentation
from porter.rewrite.nodes import comments, parenthesized
from porter.rewrite.templates import Template
from porter.rewrite.text import TextEdit
from porter.rewrite.tree_index import TreeIndex

LINE_LENGTH = 100


def text_edits(index: TreeIndex, changes: Sequence[Change]) -> list[TextEdit]:
    """What changes that do not conflict amount to in the script's text."""
    fragment = Fragment(index, changes)
    return list(fragment.text_edits(fragment.module.visit(_Transformer(index, fragment, changes))))


class _Transformer(cst.CSTTransformer):
    def __init__(self, index: TreeIndex, fragment: Fragment, changes: Sequence[Change]) -> None:
        super().__init__()
        self._index = index
        self._indentation = Indentation(index)
        self._blocks = BlockEditor(index, changes)
        self._statements = iter(fragment.statements)
        self._ast_nodes: dict[cst.CSTNode, ast.AST] = {}
        self._changes: dict[ast.AST | None, list[NodeChange]] = defaultdict(list)
        # A replacement goes last, since it may wrap what the others have made.
        for change in sorted(changes, key=lambda change: isinstance(change, Replacement)):
            if isinstance(change, NodeChange):
                self._changes[change.node].append(change)
                if isinstance(change.node, ast.expr):
                    self._ast_nodes[fragment.expression(change.node)] = change.node
        self._lost_comments: list[list[str]] = []
        """For each open statement, the comments of code that was replaced in it."""

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, Statement):
            self._lost_comments.append([])
        if isinstance(node, cst.BaseSmallStatement | cst.BaseCompoundStatement):
            self._ast_nodes[node] = next(self._statements)
        return True

    def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> Any:
        node = self._blocks.edited(updated_node)
        ast_node = self._ast_nodes.get(original_node)
        if changes := self._changes.get(ast_node):
            old, node = node, self._changed(node, changes)
            self._lost_comments[-1] += (Counter(comments(old)) - Counter(comments(node))).elements()
        if isinstance(node, Statement) and (lost := self._lost_comments.pop()):
            lines = (cst.EmptyLine(comment=cst.Comment(text)) for text in lost)
            node = node.with_changes(leading_lines=[*node.leading_lines, *lines])
        if isinstance(ast_node, ast.stmt):
            self._blocks.gaps[node] = self._index.before[ast_node]
        return node

    def _changed(self, node: Any, changes: Sequence[NodeChange]) -> Any:
        if added := [change for change in changes if isinstance(change, NewArgument)]:
            node = self._with_arguments(node, added)
        for change in changes:
            match change:
                case OldArgument(_, keyword, str(name)):
                    node = arguments.with_keyword_renamed(node, keyword, name)
                case OldArgument(_, keyword):
                    node = arguments.without_keyword(node, keyword)
                case NewParameter(_, name):
                    node = node.with_changes(params=arguments.with_parameter(node.params, name))
                case Replacement(ast.expr() as old, code):
                    node = self._replaced(node, old, code)
                case Replacement(_, code):
                    line = code.statements("    ", getattr(node, "value", None)).body[0]
                    new = cst.ensure_type(line, cst.SimpleStatementLine).body[0]
                    node = new.with_changes(semicolon=node.semicolon)
        return node

    def _with_arguments(self, node: cst.Call, added: Sequence[NewArgument]) -> cst.Call:
        call = added[0].node
        parts: list[ast.expr | ast.keyword] = [call, *call.args, *call.keywords]
        last = max(parts, key=lambda part: part.lineno)
        indent = self._indentation.within_statement(last)
        room = LINE_LENGTH - len(self._index.script.lines[last.lineno - 1].rstrip())
        values = {each.keyword: each.code.expression(indent) for each in added}
        return arguments.with_keywords(node, values, room)

    def _replaced(self, node: cst.BaseExpression, old: ast.expr, code: Template) -> cst.CSTNode:
        """Parentheses around `node` stay in place, but for those that make a tuple or generator."""
        own = int(isinstance(node, cst.Tuple | cst.GeneratorExp) and bool(node.lpar))
        outer = len(node.lpar) - own
        it = node.with_changes(lpar=node.lpar[outer:], rpar=node.rpar[:own])
        new = code.expression(self._indentation.within_statement(old), it)
        if outer:
            lpar, rpar = [*node.lpar[:outer], *new.lpar], [*new.rpar, *node.rpar[own:]]
            return new.with_changes(lpar=lpar, rpar=rpar)
        is_bare_generator = isinstance(node, cst.GeneratorExp) and not own
        return parenthesized(new, *(("f(", ")") if is_bare_generator else self._text_around(old)))

    def _text_around(self, node: ast.expr) -> tuple[str, str]:
        """Enough of the script on each side of an expression to be parsed."""
        index, statement = self._index, self._index.statement_of(node)
        before, after = index.script.text[: index.start(node)], index.script.text[index.end(node) :]
        if not index.blocks[statement]:  # The header of a compound statement does not parse alone.
            before = before[index.start(statement) :]
            after = after[: index.end(statement) - index.end(node)]
        return before + " " * before[-1:].isalpha(), " " * after[:1].isalpha() + after
