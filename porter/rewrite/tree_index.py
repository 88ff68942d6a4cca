"""A script's structure: what lies at a span, what holds it, and the gaps between statements."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from porter.analysis.syntax import Definition
from porter.rewrite.text import CannotRewrite
from porter.source.document import Script, Span


@dataclass(eq=False)
class Block:
    """Sibling statements. `statement` is the compound statement that they belong to."""

    body: list[ast.stmt]
    owner: ast.AST
    statement: ast.stmt | None

    @cached_property
    def prologue(self) -> int:
        """How many statements must stay first: a docstring and `__future__` imports."""
        if not isinstance(self.owner, ast.Module | Definition):
            return 0
        count = int(ast.get_docstring(self.owner, clean=False) is not None)
        for statement in self.body[count:]:
            if not (isinstance(statement, ast.ImportFrom) and statement.module == "__future__"):
                break
            count += 1
        return count


class Gap(NamedTuple):
    """The place before `block.body[position]`, or after the block's last statement."""

    block: Block
    position: int

    @property
    def previous(self) -> ast.stmt | None:
        return self.block.body[self.position - 1] if self.position else None

    @property
    def following(self) -> ast.stmt | None:
        return self.block.body[self.position] if self.position < len(self.block.body) else None

    def next(self) -> Gap:
        return Gap(self.block, self.position + 1)


class TreeIndex:
    """An index of a module's tree, made in one walk."""

    def __init__(self, script: Script) -> None:
        self.script = script
        tree = script.tree
        self.module = Block(tree.body, tree, None)
        self.blocks: dict[ast.stmt, list[Block]] = defaultdict(list)
        self.parents: dict[ast.AST, ast.AST] = {}
        self.before = {node: Gap(self.module, index) for index, node in enumerate(tree.body)}
        self._expressions: dict[Span, ast.expr] = {}
        self._statements: dict[Span, ast.stmt] = {}
        self.nodes: list[ast.AST] = [tree]
        for node in self.nodes:
            if isinstance(node, ast.expr):
                self._expressions.setdefault(Span.of(node), node)
            elif isinstance(node, ast.stmt):
                self._statements[Span.of(node)] = node
                self._add_blocks(node, node)
            elif isinstance(node, ast.ExceptHandler | ast.match_case):
                self._add_blocks(node, self.statement_of(node))
            for child in ast.iter_child_nodes(node):
                if child._fields or isinstance(child, ast.stmt):
                    self.parents[child] = node
                    self.nodes.append(child)

    def expression(self, span: Span) -> ast.expr:
        if span not in self._expressions:
            raise CannotRewrite(f"there is no expression at line {span.line}")
        return self._expressions[span]

    def statement(self, span: Span) -> ast.stmt:
        """The statement at `span`, or the one that holds the expression there."""
        if span not in self._statements and span not in self._expressions:
            raise CannotRewrite(f"there is no statement at line {span.line}")
        return self._statements.get(span) or self.statement_of(self._expressions[span])

    def statement_of(self, node: ast.AST) -> ast.stmt:
        while not isinstance(node, ast.stmt):
            node = self.parents[node]
        return node

    def holders(self, node: ast.AST) -> Iterator[ast.AST]:
        """`node`, then each node that holds it."""
        yield node
        while node in self.parents:
            node = self.parents[node]
            yield node

    def outward(self, gap: Gap) -> Iterator[Gap]:
        """`gap`, then the gap before each statement that holds it, up to the module's."""
        yield gap
        while gap.block.statement:
            gap = self.before[gap.block.statement]
            yield gap

    def scopes(self, gap: Gap) -> Iterator[ast.Module | Definition]:
        """The functions, the classes and the module around `gap`, from the inside out."""
        owners = (each.block.owner for each in self.outward(gap))
        return (owner for owner in owners if isinstance(owner, ast.Module | Definition))

    def scope_of(self, statement: ast.stmt) -> ast.Module | Definition:
        return next(self.scopes(self.before[statement]))

    def start(self, node: ast.expr | ast.stmt) -> int:
        """The offset of a node in the script's text. A definition starts at its first `@`."""
        if decorators := getattr(node, "decorator_list", None):
            line = decorators[0].lineno - 1
            while not self.script.lines[line].lstrip().startswith("@"):
                line -= 1
            return self.script.text.index("@", self.script.line_starts[line])
        return self.script.offset(node.lineno, node.col_offset)

    def end(self, node: ast.expr | ast.stmt) -> int:
        return self.script.offset(*Span.of(node)[2:])

    def is_elif(self, block: Block) -> bool:
        first = block.body[0]
        return isinstance(first, ast.If) and self.script.text.startswith("elif", self.start(first))

    def _add_blocks(self, owner: ast.AST, statement: ast.stmt) -> None:
        for field in ("body", "orelse", "finalbody"):
            if body := getattr(owner, field, None):
                block = Block(body, owner, statement)
                self.blocks[statement].append(block)
                self.before.update((node, Gap(block, index)) for index, node in enumerate(body))
