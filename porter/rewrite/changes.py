"""Edits once they are resolved: tied to nodes of the script's tree, with their names spelled."""

import ast
from typing import NamedTuple

from porter.rewrite.templates import Template
from porter.rewrite.tree_index import Gap

REMOVED = Template("pass")
"""As the replacement of a statement, it is left out unless the block or the line needs it."""


class Insertion(NamedTuple):
    """Statements for a gap. They keep to the statement before it if `after`, else to the next."""

    gap: Gap
    code: Template
    after: bool
    order: int
    paragraph: bool
    is_import: bool = False


class Enclosure(NamedTuple):
    """A `with` or an `if` with a lone `pass`, for the statement after `gap`."""

    gap: Gap
    code: Template


class Replacement(NamedTuple):
    node: ast.expr | ast.stmt
    code: Template


class NewArgument(NamedTuple):
    node: ast.Call
    keyword: str
    code: Template


class OldArgument(NamedTuple):
    """A keyword argument that gets `name`, or that is taken out if there is none."""

    node: ast.Call
    keyword: str
    name: str | None


class NewParameter(NamedTuple):
    node: ast.FunctionDef
    name: str


NodeChange = Replacement | NewArgument | OldArgument | NewParameter
Change = Insertion | Enclosure | NodeChange


def changed_node(change: Change) -> ast.AST:
    return change.node if isinstance(change, NodeChange) else change.gap.block.owner
