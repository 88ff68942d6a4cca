"""From a rule's `Code` to libcst's nodes."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import libcst as cst

from porter.rewrite.diff import normalized
from porter.rewrite.edits import Code
from porter.rewrite.indentation import hanging, indented_by, pinned
from porter.rewrite.nodes import map_nodes, meaning, parenthesized, parse_expression, parse_module
from porter.rewrite.text import CannotRewrite
from porter.source.parsing import parse_quietly

HOLE = re.compile(r"\$\{([^{}]*)\}")
_SLOT = re.compile(r"_porter_slot_(it|\d+)_(\d+)_")
"""A name that stands for the old expression or a quoted one, numbered by its hole's offset."""


class Template(NamedTuple):
    """Code with its names spelled out, and with a slot for each of the user's expressions."""

    source: str
    quoted: tuple[str, ...] = ()

    @classmethod
    def of(cls, code: Code, spell: Callable[[str], str], has_it: bool) -> Template:
        """Ask `spell` for the dotted and the fresh names."""
        quoted = tuple(map(normalized, code.quoted))

        def fill(match: re.Match[str]) -> str:
            hole = match[1]
            is_quoted = hole.isdigit() and int(hole) < len(quoted)
            if is_quoted and not is_expression(quoted[int(hole)]):
                return quoted[int(hole)]
            if is_quoted or (hole == "it" and has_it):
                return f"_porter_slot_{hole}_{match.start()}_"
            if hole != "it" and all(map(str.isidentifier, hole.removeprefix("fresh:").split("."))):
                return spell(hole)
            raise CannotRewrite(f"nothing fills the hole {match[0]}")

        source = HOLE.sub(fill, normalized(textwrap.dedent(code.template).strip()))
        names = _names(source)
        # Where no expression can stand, as in a string or after a dot, quoted text is just text.
        source = _SLOT.sub(
            lambda slot: slot[0] if slot[0] in names else quoted[int(slot[1])], source
        )
        return cls(source, quoted)

    @property
    def wraps(self) -> bool:
        """Whether the old expression is kept, once. Other changes may then be made inside it."""
        return self.source.count("_porter_slot_it_") == 1

    def expression(self, indent: str, it: cst.BaseExpression | None = None) -> cst.BaseExpression:
        """`indent` is added to the template's lines after the first."""
        tree = hanging(parse_expression(self.source), indent)
        return map_nodes(tree, lambda node: self._filled(node, it))

    def statements(self, unit: str, it: cst.BaseExpression | None = None) -> cst.Module:
        """`unit` is one level of indentation."""
        tree = _parse_statements(self.source, unit)
        return map_nodes(tree, lambda node: self._filled(node, it)) if it or self.quoted else tree

    def _filled(self, node: cst.CSTNode, it: cst.BaseExpression | None) -> cst.CSTNode:
        if not isinstance(node, cst.Name) or not (slot := _SLOT.fullmatch(node.value)):
            return node
        if not it or slot[1] != "it":
            it = pinned(parse_expression(self.quoted[int(slot[1])].strip()))
        before, _, after = self.source.partition(slot[0])
        value = parenthesized(it, before, after)
        return value.with_changes(lpar=[*node.lpar, *value.lpar], rpar=[*value.rpar, *node.rpar])


def is_expression(source: str) -> bool:
    return bool(source.strip() and meaning(f"({source}\n)"))


@lru_cache(maxsize=256)
def _parse_statements(source: str, unit: str) -> cst.Module:
    return indented_by(parse_module(source + "\n"), unit)


def _names(source: str) -> set[str]:
    try:
        tree = parse_quietly(source)
    except (SyntaxError, ValueError) as error:
        raise CannotRewrite(f"the new code does not compile: {error.args[0]}") from error
    if not tree.body:
        raise CannotRewrite("the new code is empty")
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
