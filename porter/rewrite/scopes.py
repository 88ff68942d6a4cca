"""What the names of a script certainly mean at a site."""

import ast
import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from porter.analysis.syntax import Comprehension, Definition, dotted_name
from porter.rewrite import conventions
from porter.rewrite.bindings import STAR, Binding, Bindings
from porter.rewrite.tree_index import Gap, TreeIndex
from porter.source.document import Span

Meanings = frozenset[str]
"""Dotted names, of which a name stands for one, depending on the path taken."""
Known = Mapping[str, Meanings]
"""The names that are bound to something imported on every path."""

_MOST_MEANINGS = 4
_EXITS = ("exit", "quit", "sys.exit", "os._exit")


class UseSite(NamedTuple):
    """A gap, or an expression in the statement that follows it."""

    gap: Gap
    node: ast.expr | None = None


class Scopes:
    """Follows imports and aliases through each scope that is asked about, once."""

    def __init__(self, index: TreeIndex) -> None:
        self._index = index
        self.bindings = Bindings(index)
        self._known: dict[Gap, Known] = {}

    def known(self, site: UseSite) -> Known:
        known = self._at(site.gap)
        if site.node and (statement := site.gap.following):
            scope = self._index.scope_of(statement)
            bound = self.bindings.by_statement[statement]
            inner = list(self._inner_scopes(site.node))
            if any(isinstance(each, ast.Lambda | ast.GeneratorExp) for each in inner):
                known = self._during(known, statement, and_after=True)
            elif not isinstance(statement, ast.Assign) or len(bound) > 1:
                known = self._during(known, statement)
            if inner and isinstance(scope, ast.ClassDef):
                inner.append(scope)
            for each in inner:
                known = _without(known, self.bindings.in_scope[each])
        return _weaken(known, self.bindings.escaping, lambda _: True)

    def enclosing(self, site: UseSite) -> Iterator[ast.AST]:
        """The scopes around a site, from the inside out."""
        if site.node:
            yield from self._inner_scopes(site.node)
        yield from self._index.scopes(site.gap)

    def _inner_scopes(self, node: ast.expr) -> Iterator[ast.AST]:
        ancestors = self._index.holders(self._index.parents[node])
        return (each for each in ancestors if isinstance(each, ast.Lambda | Comprehension))

    def _at(self, gap: Gap) -> Known:
        if gap not in self._known:
            scope = next(self._index.scopes(gap))
            self._run(scope.body, self._on_entry(scope))
        return self._known[gap]

    def _on_entry(self, scope: ast.Module | Definition) -> Known:
        if isinstance(scope, ast.Module):
            return {}
        outermost: ast.stmt = scope
        while isinstance(outer := self._index.scope_of(outermost), ast.ClassDef):
            outermost = outer
        known = self._at(self._index.before[outermost])
        if isinstance(scope, ast.ClassDef) and isinstance(outer, ast.Module):
            return known
        local = self.bindings.in_scope[scope].keys() - self.bindings.declared[scope]
        return _without(self._during(known, outermost, and_after=True), local)

    def _run(self, body: Sequence[ast.stmt], known: Known) -> Known | None:
        """Record what is known in each gap. Return None if the block's end is never reached."""
        ends = True
        for statement in body:
            gap = self._index.before[statement]
            self._known[gap] = known
            after = self._step(statement, known)
            ends = ends and after is not None
            self._known[gap.next()] = known = known if after is None else after
        return known if ends else None

    def _step(self, statement: ast.stmt, known: Known) -> Known | None:
        if isinstance(statement, ast.For | ast.AsyncFor | ast.While):
            known = self._during(known, statement)
            self._run(statement.body, known)
            self._run(statement.orelse, known)
            return known
        known = _bind(known, self.bindings.by_statement[statement])
        match statement:
            case ast.If():
                return _join(self._run(statement.body, known), self._run(statement.orelse, known))
            case ast.With() | ast.AsyncWith():
                after = self._run(statement.body, known)
                swallows = any("suppress" in ast.dump(item) for item in statement.items)
                return self._during(known, statement) if swallows else after
            case ast.Match():
                return _join(known, *(self._run(case.body, known) for case in statement.cases))
            case ast.Return() | ast.Raise() | ast.Break() | ast.Continue():
                return None
            case ast.Expr(value=ast.Call(func=called)) if dotted_name(called) in _EXITS:
                return None
        return self._try(statement, known) if hasattr(statement, "handlers") else known

    def _try(self, statement: ast.stmt, known: Known) -> Known | None:
        parts = vars(statement)  # `try` and `try*` share their fields, and no base class.
        interrupted = self._during(known, statement)
        body = self._run(parts["body"], known)
        orelse = self._run(parts["orelse"], interrupted if body is None else body)
        handled = [self._run(handler.body, interrupted) for handler in parts["handlers"]]
        after = _join(None if body is None else orelse, *handled)
        final = self._run(parts["finalbody"], interrupted)
        if after is None or final is None:
            return None
        for each in parts["finalbody"]:
            after = self._during(after, each)
        return {**final, **after}

    def _during(self, known: Known, statement: ast.stmt, and_after: bool = False) -> Known:
        """What holds at every point of a statement, however often it runs.

        With `and_after`: what still holds whenever a function that it makes is called.
        """
        first, last = statement.lineno, math.inf if and_after else Span.of(statement).end_line
        bindings = self.bindings.in_scope[self._index.scope_of(statement)]
        return _weaken(known, bindings, lambda each: first <= each.statement.lineno <= last)


def _bind(known: Known, bindings: Sequence[Binding]) -> Known:
    changes = {binding.name: _meanings(binding.value, known) for binding in bindings}
    if STAR in changes:
        return _after_star(known)
    if not any(meanings or name in known for name, meanings in changes.items()):
        return known
    return {name: meanings for name, meanings in {**known, **changes}.items() if meanings}


def _weaken(
    known: Known, bindings: Mapping[str, Sequence[Binding]], may_run: Callable[[Binding], bool]
) -> Known:
    """Allow for bindings that may or may not have run, in any order."""
    if any(map(may_run, bindings.get(STAR, ()))):
        known = _after_star(known)
    rivals = [each for name in known for each in bindings.get(name, ()) if may_run(each)]
    while rivals:
        weaker = dict(known)
        for name, value, _ in rivals:
            meanings = _meanings(value, known)
            if meanings and 0 < len(weaker.get(name, ())) <= _MOST_MEANINGS:
                weaker[name] |= meanings
            else:
                weaker.pop(name, None)
        if weaker == known:
            break
        known = weaker
    return known


def _meanings(value: str | ast.expr | None, known: Known) -> Meanings:
    if isinstance(value, str):
        return frozenset([conventions.canonical(value)])
    root, dot, rest = dotted_name(value).partition(".")
    return frozenset(conventions.canonical(base + dot + rest) for base in known.get(root, ()))


def _join(*arms: Known | None) -> Known | None:
    reached = [arm for arm in arms if arm is not None]
    if not reached:
        return None
    first, *others = reached
    for other in others:
        if other is not first:
            first = {name: first[name] | other[name] for name in first if name in other}
    return first


def _without(known: Known, names: Container[str]) -> Known:
    return {name: meanings for name, meanings in known.items() if name not in names}


def _after_star(known: Known) -> Known:
    """A star import may rebind anything, but a conventional name only to its usual meanings."""
    usual = {name: frozenset(each) for name, each in conventions.table("usual").items()}
    return {name: usual[name] for name in known if name in usual and known[name] <= usual[name]}
