"""Parsing, printing and searching libcst's trees."""

import ast
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import libcst as cst

from porter.rewrite.text import CannotRewrite
from porter.source.parsing import parse_quietly

Node = TypeVar("Node", bound=cst.CSTNode)

_BACKSLASH_LINES = re.compile(r"(?m)^([ \t]*)(?:\\\n([ \t]*))+")
"""libcst cannot parse a statement that starts with these. The first indented line counts."""


def parse_module(source: str) -> cst.Module:
    """Parse with libcst. The tree may print with other white space, but it means the same."""
    joined = _BACKSLASH_LINES.sub(lambda match: match[1] or match[2], source)
    if joined != source and meaning(joined) == meaning(source):
        source = joined
    try:
        # libcst loses some blank lines at the end of a module, but none above a statement.
        module = cst.parse_module(source + "pass\n")
    except (cst.ParserSyntaxError, cst.CSTValidationError) as error:
        raise CannotRewrite("libcst cannot parse the code") from error
    module = module.with_changes(body=module.body[:-1], footer=module.body[-1].leading_lines)
    if module.code != source and meaning(module.code) != meaning(source):
        raise CannotRewrite("libcst would change the meaning of the code")
    return module


def parse_expression(source: str) -> cst.BaseExpression:
    """Parse what is an expression when in parentheses, such as a bare generator."""
    line = cst.ensure_type(parse_module(f"({source}\n)\n").body[0], cst.SimpleStatementLine)
    node = cst.ensure_type(line.body[0], cst.Expr).value
    return node.with_changes(lpar=node.lpar[1:], rpar=node.rpar[:-1])


def source_of(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def meaning(source: str) -> str | None:
    """A text that is equal for equivalent code, or None if `source` does not parse."""
    try:
        return ast.dump(parse_quietly(source))
    except (SyntaxError, ValueError):
        return None


def parenthesized(node: cst.BaseExpression, before: str, after: str) -> cst.BaseExpression:
    """`node`, in parentheses if it would mean something else between `before` and `after`."""
    source = source_of(node)
    is_primary = isinstance(node, cst.Name | cst.Attribute | cst.Call | cst.Subscript)
    if is_primary and "\n" not in source and not source.startswith("{"):
        return node
    if meaning(f"{before}{source}{after}") == meaning(f"{before}({source}){after}"):
        return node
    return node.with_changes(
        lpar=[cst.LeftParen(), *node.lpar], rpar=[*node.rpar, cst.RightParen()]
    )


def comments(node: cst.CSTNode) -> Iterator[str]:
    if isinstance(node, cst.Comment):
        yield node.value
    for child in node.children:
        yield from comments(child)


def map_nodes(tree: Node, change: Callable[[cst.CSTNode], cst.CSTNode]) -> Node:
    """A copy of `tree`, with `change` applied to each node after its children."""

    class Mapper(cst.CSTTransformer):
        def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> Any:
            return change(updated_node)

    return tree.visit(Mapper())  # type: ignore[return-value]
