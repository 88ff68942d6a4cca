"""From a rule's edits to changes: their nodes are found and checked, and their names spelled."""

import ast
import keyword
import re
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from porter.rewrite import edits
from porter.rewrite.changes import (
    REMOVED,
    Change,
    Enclosure,
    Insertion,
    NewArgument,
    NewParameter,
    OldArgument,
    Replacement,
)
from porter.rewrite.edits import Code, Edit
from porter.rewrite.nodes import meaning
from porter.rewrite.scopes import UseSite
from porter.rewrite.spelling import NameSpeller
from porter.rewrite.templates import HOLE, Template, is_expression
from porter.rewrite.text import CannotRewrite
from porter.rewrite.tree_index import Gap, TreeIndex
from porter.source.document import Span

_Statement = TypeVar("_Statement", bound=ast.stmt)
_ArgumentEdit = edits.SetArgument | edits.RenameArgument | edits.RemoveArgument


class ResolvedEdit(NamedTuple):
    """An edit's changes, with the imports that they need, and the fresh names that they use."""

    changes: list[Change]
    fresh: dict[str, str]


class EditResolver:
    def __init__(self, index: TreeIndex, all_edits: Iterable[Edit]) -> None:
        self._index = index
        self.speller = NameSpeller(index)
        templates = {part.template for edit in all_edits for part in edit if isinstance(part, Code)}
        self.taken = set(re.findall(r"\w+", HOLE.sub("", " ".join(templates))))
        """The words that cannot be fresh names: those in templates, and those of chosen fixes."""

    def resolve(self, edit: Edit, fresh: dict[str, str]) -> ResolvedEdit:
        """`fresh` holds the fresh names of the edit's fix, and gains any that it adds."""
        resolved = ResolvedEdit([], {})

        def spell(hole: str, site: UseSite) -> str:
            if not hole.startswith("fresh:"):
                spelling, insertion = self.speller.spell(hole, site)
                resolved.changes.extend([insertion] if insertion else [])
                return spelling
            if hole not in fresh:
                taken = self.taken.union(fresh.values())
                fresh[hole] = self.speller.fresh(hole.removeprefix("fresh:"), taken)
            return resolved.fresh.setdefault(hole, fresh[hole])

        def template(code: Code, site: UseSite, has_it: bool = False) -> Template:
            result = Template.of(code, lambda hole: spell(hole, site), has_it)
            if site.node and not is_expression(result.source):
                raise CannotRewrite("the new code is not an expression")
            return result

        def replacement(node: ast.expr, code: Code) -> Replacement:
            return Replacement(node, template(code, self._site(node), has_it=True))

        change: Change
        match edit:
            case edits.Insert():
                gap, after = self._gap(edit)
                code = template(edit.code, UseSite(gap))
                change = Insertion(gap, code, after, edit.order, edit.paragraph)
            case edits.Enclose():
                gap = self._index.before[self._index.statement(edit.at.span)]
                if gap.position < gap.block.prologue:
                    raise CannotRewrite("a docstring or a __future__ import cannot be enclosed")
                header = f"{edit.keyword} {edit.context.template}:\n    pass"
                code = template(edit.context._replace(template=header), UseSite(gap))
                change = Enclosure(gap, code)
            case edits.Replace():
                change = replacement(self._index.expression(edit.at.span), edit.code)
            case edits.Assign():
                statement = self._statement(edit, ast.Expr)
                assignment = edit.target._replace(template=edit.target.template + " = ${it}")
                code = template(assignment, UseSite(self._index.before[statement]), has_it=True)
                resolved.changes.append(Replacement(statement, code))
                change = replacement(statement.value, edit.value)
            case edits.Remove():
                removed = self._statement(edit, ast.Expr, ast.Assign, ast.If)
                if self._index.is_elif(self._index.before[removed].block):
                    raise CannotRewrite("an `elif` cannot be taken out")
                change = Replacement(removed, REMOVED)
            case edits.ReplaceImport():
                old = self._statement(edit, ast.Import, ast.ImportFrom)
                change = Replacement(old, template(edit.code, UseSite(self._index.before[old])))
            case edits.AddParameter():
                change = NewParameter(self._function(edit), edit.name)
            case edits.SetArgument():
                call = self._call(edit)
                if value := _passed(call, edit.keyword, edit.position):
                    change = replacement(value, edit.code)
                else:
                    change = NewArgument(call, edit.keyword, template(edit.code, self._site(call)))
            case edits.RenameArgument() | edits.RemoveArgument():
                call = self._call(edit)
                if not _passed(call, edit.keyword, None):
                    line = call.lineno
                    raise CannotRewrite(f"the call at line {line} has no argument {edit.keyword!r}")
                change = OldArgument(call, edit.keyword, getattr(edit, "name", None))
        resolved.changes.append(change)
        return resolved

    def _site(self, node: ast.expr) -> UseSite:
        index = self._index
        # Before Python 3.12, positions inside an f-string can be wrong.
        if any(isinstance(outer, ast.JoinedStr) for outer in index.holders(index.parents[node])):
            source = index.script.segment(Span.of(node))
            if meaning(f"({source}\n)") != meaning(ast.unparse(node)):
                raise CannotRewrite("the expression cannot be located inside its f-string")
        return UseSite(index.before[index.statement_of(node)], node)

    def _gap(self, edit: edits.Insert) -> tuple[Gap, bool]:
        block, position = self._index.before[self._index.statement(edit.at.span)]
        if position < block.prologue:
            return Gap(block, block.prologue), True
        return Gap(block, position + edit.after), edit.after

    def _statement(self, edit: Edit, *kinds: type[_Statement]) -> _Statement:
        statement = self._index.statement(edit.at.span)
        if not isinstance(statement, kinds):
            raise CannotRewrite(f"the statement at line {statement.lineno} is of another kind")
        return statement

    def _function(self, edit: edits.AddParameter) -> ast.FunctionDef:
        function = self._statement(edit, ast.FunctionDef)
        signature = function.args
        if not signature.args or signature.vararg or signature.kwonlyargs or signature.kwarg:
            raise CannotRewrite(f"the function at line {function.lineno} has no plain parameters")
        return function

    def _call(self, edit: _ArgumentEdit) -> ast.Call:
        call = self._index.expression(edit.at.span)
        if not isinstance(call, ast.Call):
            raise CannotRewrite(f"there is no call at line {call.lineno}")
        if not edit.keyword.isidentifier() or keyword.iskeyword(edit.keyword):
            raise CannotRewrite(f"{edit.keyword!r} cannot name an argument")
        self._site(call)
        return call


def _passed(call: ast.Call, name: str, position: int | None) -> ast.expr | None:
    """The value that a call certainly passes for a parameter."""
    for argument in call.keywords:
        if argument.arg == name:
            return argument.value
    if position is None or position >= len(call.args):
        return None
    unpacked = any(isinstance(value, ast.Starred) for value in call.args[: position + 1])
    return None if unpacked else call.args[position]
