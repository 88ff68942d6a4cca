"""From the edits of a fix to changes tied to the tree, and from those to text edits."""

from __future__ import annotations

import ast
import keyword
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from porter.rewrite.calls import Argument, add_arguments, passed, renamed, without
from porter.rewrite.edits import (
    AddParameter,
    Assign,
    Code,
    Edit,
    Enclose,
    Insert,
    Remove,
    RemoveArgument,
    RenameArgument,
    Replace,
    ReplaceImport,
    SetArgument,
)
from porter.rewrite.expressions import REMOVED, Substitution, source_of, substitute
from porter.rewrite.layout import Layout
from porter.rewrite.names import Names
from porter.rewrite.outline import Gap, Outline
from porter.rewrite.pieces import Piece, Rank, assemble
from porter.rewrite.precedence import parse_expression
from porter.rewrite.scopes import Place
from porter.rewrite.statements import Addition, Enclosure, Statements
from porter.rewrite.templates import HOLE, Filled, fill
from porter.rewrite.text import CannotRewrite, TextEdit
from porter.source.document import Script


class Parameter(NamedTuple):
    """A new parameter, and where it goes in the text."""

    offset: int
    name: str


Change = Addition | Enclosure | Substitution | Argument | Parameter
_Kind = TypeVar("_Kind", bound=Change)
_Statement = TypeVar("_Statement", bound=ast.stmt)


class Step(NamedTuple):
    """One edit, worked out: its change, the imports it needs and the fresh names it uses."""

    change: Change
    imports: tuple[Addition, ...]
    fresh: dict[str, str]


class Planner:
    def __init__(self, script: Script, edits: Iterable[Edit]) -> None:
        self.outline = Outline(script.tree)
        self._layout = Layout(script, self.outline)
        self._encoding = script.encoding
        templates = {part.template for edit in edits for part in edit if isinstance(part, Code)}
        self.template_words = set(re.findall(r"\w+", HOLE.sub("", " ".join(templates))))

    @cached_property
    def _names(self) -> Names:
        return Names(self.outline)

    def step(self, edit: Edit, fresh: dict[str, str], taken: set[str]) -> Step:
        """Work out an edit. `fresh` holds its fix's fresh names, and gains any that it adds."""
        imports: list[Addition] = []
        used: dict[str, str] = {}

        def filled(code: Code, place: Place, it: str | None = None) -> Filled:
            def spell(hole: str) -> str:
                if hole.startswith("fresh:"):
                    if hole not in fresh:
                        fresh[hole] = self._names.fresh(hole.removeprefix("fresh:"), taken)
                        taken.add(fresh[hole])
                    return used.setdefault(hole, fresh[hole])
                spelling, addition = self._names.spell(hole, place)
                imports.extend([addition] if addition else [])
                return spelling

            result = fill(code, spell, it)
            self._check_encoding(result.expression())
            if place.node and not parse_expression(result.source):
                raise CannotRewrite("the new code is not an expression")
            return result

        def substitution(node: ast.expr, code: Code) -> Substitution:
            old = source_of(self._layout, node)
            return Substitution(node, filled(code, self._place(node), old))

        change: Change
        match edit:
            case Insert():
                gap, after = self._gap(edit)
                change = Addition(
                    gap, filled(edit.code, Place(gap)), after, edit.order, edit.paragraph
                )
            case Enclose():
                gap, stop = self._range(edit)
                opening = f"{edit.keyword} {edit.context.template}:\n    pass"
                header = edit.context._replace(template=opening)
                change = Enclosure(*gap, stop, filled(header, Place(gap)))
            case Replace():
                change = substitution(self.outline.expression(edit.at.span), edit.code)
            case Assign():
                node = self._statement(edit, ast.Expr).value
                place = Place(self.outline.before[self.outline.statement_of(node)])
                target = filled(edit.target, place).expression()
                template = f"${{{len(edit.value.quoted)}}} = {edit.value.template}"
                code = Code(template, (*edit.value.quoted, target))
                change = Substitution(node, filled(code, place, source_of(self._layout, node)))
            case Remove():
                old = self._statement(edit, ast.Expr, ast.Assign, ast.If)
                change = Substitution(old, REMOVED)
            case ReplaceImport():
                statement = self._statement(edit, ast.Import, ast.ImportFrom)
                place = Place(self.outline.before[statement])
                change = Substitution(statement, filled(edit.code, place))
            case AddParameter():
                change = Parameter(self._end_of_parameters(edit), edit.name)
            case SetArgument():
                call = self._call(edit)
                if value := passed(call, edit.keyword, edit.position):
                    change = substitution(value, edit.code)
                else:
                    change = Argument(call, edit.keyword, filled(edit.code, self._place(call)))
            case RenameArgument():
                call = self._call(edit)
                source = renamed(self._layout, call, edit.keyword, edit.name)
                change = substitution(call, Code("${0}", (source,)))
            case RemoveArgument():
                call = self._call(edit)
                source = without(self._layout, call, edit.keyword)
                change = substitution(call, Code("${0}", (source,)))
        return Step(change, tuple(imports), used)

    def render(self, steps: Sequence[Step]) -> list[TextEdit]:
        """The text edits for steps that do not conflict. Equal changes are made once."""
        layout, statement_of = self._layout, self.outline.statement_of
        imports = [addition for step in steps for addition in step.imports]
        needed = self._names.imports.needed(imports) if imports else ()
        statements = Statements(
            layout, needed, _changes(steps, Addition), _changes(steps, Enclosure)
        )
        pieces: list[Piece] = []
        for change in _changes(steps, Substitution):
            pieces += substitute(layout, change, statements.extra(statement_of(change.node)))
        by_call = defaultdict(list)
        for argument in _changes(steps, Argument):
            by_call[argument.call].append(argument)
        for call, arguments in by_call.items():
            pieces += add_arguments(layout, arguments, statements.extra(statement_of(call)))
        for offset, name in _changes(steps, Parameter):
            pieces.append(Piece(offset, offset, Rank.CLOSE, f", {name}=None"))
        return assemble(layout.text, [*pieces, *statements.pieces(pieces)])

    def _place(self, node: ast.expr) -> Place:
        return Place(self.outline.before[self.outline.statement_of(node)], node)

    def _gap(self, edit: Insert) -> tuple[Gap, bool]:
        block, position = self.outline.before[self.outline.statement(edit.at.span)]
        if position < block.prologue:
            return Gap(block, block.prologue), True
        return Gap(block, position + edit.after), edit.after

    def _range(self, edit: Enclose) -> tuple[Gap, int]:
        first = self.outline.before[self.outline.statement(edit.at.span)]
        last = self.outline.before[self.outline.statement(edit.last or edit.at.span)]
        if last.block is not first.block or last.position < first.position:
            raise CannotRewrite("the statements to enclose do not follow each other in one block")
        if first.position < first.block.prologue:
            raise CannotRewrite("a docstring or a __future__ import cannot be enclosed")
        return first, last.position + 1

    def _statement(self, edit: Edit, *kinds: type[_Statement]) -> _Statement:
        statement = self.outline.statement(edit.at.span)
        if not isinstance(statement, kinds):
            raise CannotRewrite(f"the statement at line {statement.lineno} is of another kind")
        return statement

    def _end_of_parameters(self, edit: AddParameter) -> int:
        signature = self._statement(edit, ast.FunctionDef).args
        if not signature.args or signature.vararg or signature.kwonlyargs or signature.kwarg:
            raise CannotRewrite(f"the function at line {edit.at.span.line} has no plain parameters")
        return self._layout.end((signature.defaults or signature.args)[-1])

    def _call(self, edit: SetArgument | RenameArgument | RemoveArgument) -> ast.Call:
        call = self.outline.expression(edit.at.span)
        if not isinstance(call, ast.Call):
            raise CannotRewrite(f"there is no call at line {call.lineno}")
        if not edit.keyword.isidentifier() or keyword.iskeyword(edit.keyword):
            raise CannotRewrite(f"{edit.keyword!r} cannot name an argument")
        self._check_encoding(edit.keyword)
        source_of(self._layout, call)
        return call

    def _check_encoding(self, text: str) -> None:
        try:
            text.encode(self._encoding)
        except UnicodeEncodeError as error:
            culprit = text[error.start : error.end]
            raise CannotRewrite(
                f"the file's encoding, {self._encoding}, cannot hold {culprit!r}"
            ) from error


def _changes(steps: Sequence[Step], kind: type[_Kind]) -> list[_Kind]:
    return list(dict.fromkeys(step.change for step in steps if isinstance(step.change, kind)))
