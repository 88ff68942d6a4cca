"""The indentation that a script uses, and the lines that libcst does not indent as we want."""

import ast
from collections import Counter
from functools import cached_property

import libcst as cst

from porter.rewrite.nodes import Node, map_nodes
from porter.rewrite.tree_index import Block, Gap, TreeIndex


class Indentation:
    def __init__(self, index: TreeIndex) -> None:
        self._index = index
        self._lines = index.script.lines

    def unit(self, block: Block) -> str:
        """One level of indentation: that of the nearest indented block, else the file's."""
        units = (self._own_unit(gap.block) for gap in self._index.outward(Gap(block, 0)))
        return next(filter(None, units), None) or self._usual_unit

    def within_statement(self, node: ast.expr | ast.keyword) -> str:
        """How much deeper than its statement the line lies on which `node` starts."""
        return self._between(self._index.statement_of(node).lineno, node.lineno)

    def _own_unit(self, block: Block) -> str:
        owner, line = block.owner, block.body[0].lineno
        is_inline = self._lines[line - 1][: block.body[0].col_offset].strip()
        if not block.statement or is_inline or self._lines[line - 2].rstrip().endswith("\\"):
            return ""
        header = owner.pattern if isinstance(owner, ast.match_case) else block.statement
        return self._between(header.lineno, line)

    def _between(self, outer_line: int, inner_line: int) -> str:
        lines = self._lines[outer_line - 1], self._lines[inner_line - 1]
        outer, inner = (line.removesuffix(line.lstrip()).rpartition("\f")[2] for line in lines)
        return inner[len(outer) :] if inner.startswith(outer) else ""

    @cached_property
    def _usual_unit(self) -> str:
        blocks = (block for blocks in self._index.blocks.values() for block in blocks)
        units = Counter(filter(None, map(self._own_unit, blocks)))
        return units.most_common(1)[0][0] if units else "    "


def deepened(tree: Node, unit: str) -> Node:
    """Ready code for a block that is `unit` deeper. libcst moves the lines that follow the block's
    indentation; this moves the other lines and comments, and keeps blank lines empty."""

    def change(node: cst.CSTNode) -> cst.CSTNode:
        match node:
            case cst.SimpleWhitespace(value) if "\n" in value:
                return node.with_changes(value=value.replace("\n", "\n" + unit))
            case cst.ParenthesizedWhitespace(indent=False):
                return _shifted(node, unit)
            case cst.EmptyLine(indent=False, comment=cst.Comment(), whitespace=space):
                return node.with_changes(whitespace=cst.SimpleWhitespace(unit + space.value))
        return _emptied(node)

    return map_nodes(tree, change)


def indented_by(tree: Node, unit: str) -> Node:
    """Indent each block by `unit`, and keep blank lines empty."""

    def change(node: cst.CSTNode) -> cst.CSTNode:
        is_block = isinstance(node, cst.IndentedBlock)
        return node.with_changes(indent=unit) if is_block else _emptied(node)

    return map_nodes(tree, change)


def hanging(tree: Node, indent: str) -> Node:
    """Add `indent` to the lines inside brackets."""
    return map_nodes(tree, lambda node: _shifted(node, indent))


def pinned(tree: Node) -> Node:
    """Keep each line at its column, whichever block the code is put in."""
    indented = cst.ParenthesizedWhitespace | cst.EmptyLine
    return map_nodes(
        tree, lambda node: node.with_changes(indent=False) if isinstance(node, indented) else node
    )


def _shifted(node: cst.CSTNode, indent: str) -> cst.CSTNode:
    if isinstance(node, cst.ParenthesizedWhitespace):
        return node.with_changes(last_line=cst.SimpleWhitespace(indent + node.last_line.value))
    return node


def _emptied(node: cst.CSTNode) -> cst.CSTNode:
    is_blank = isinstance(node, cst.EmptyLine) and not node.comment
    return node.with_changes(indent=False) if is_blank else node
