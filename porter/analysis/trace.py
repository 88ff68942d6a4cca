"""The record of a program's run: each use of an outside API, in order, with how it was reached."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable, Iterator
from dataclasses import InitVar, dataclass
from functools import cached_property
from typing import Any, TypeVar

from porter.analysis import syntax
from porter.analysis.values import Flags, Frame, Function, Instance, Member, Symbol, Value
from porter.source.document import Script
from porter.tables import Row, Table, api_set

S = TypeVar("S", bound="Site")
_LONGEST_SPELLING = 3


class Cursor:
    """Where the interpreter stands."""

    statement: ast.stmt
    frame: Frame
    scope: Site | None
    events: list[Site]
    clock: int
    """The number of bindings so far. Many can lie between two events."""


@dataclass(eq=False, repr=False)
class Site:
    """A place in the source, at one moment of the run."""

    cursor: InitVar[Cursor]
    node: ast.expr | ast.stmt

    def __post_init__(self, cursor: Cursor) -> None:
        self.statement = cursor.statement
        self.frame = cursor.frame
        self.scope = cursor.scope
        self.index = len(cursor.events)
        self.clock = cursor.clock

    @property
    def script(self) -> Script:
        return self.frame.script

    @property
    def is_bare(self) -> bool:
        """Whether this is a statement of its own, so that its value is dropped."""
        return isinstance(self.statement, ast.Expr) and self.statement.value is self.node

    @property
    def blocks(self) -> list[tuple[list[ast.stmt], int]]:
        """The blocks from the site's function or module down to its statement, as `syntax.path`."""
        function = self.frame.function
        return syntax.path(function.node if function else self.script.tree, self.statement)

    def within(self, kind: type[S]) -> Iterator[S]:
        """The enclosing scopes of one kind, from the innermost out and through the callers."""
        scope = self.scope
        while scope:
            if isinstance(scope, kind):
                yield scope
            scope = scope.scope

    def is_inside(self, scope: Site) -> bool:
        return scope in self.within(type(scope))

    def is_called_back_by(self, caller: Value) -> bool:
        """Whether this is in a function that `caller` was given and runs."""
        return any(scope.by is caller for scope in self.within(Callback))

    def spell(self, value: Value) -> str | None:
        """Source text that gives `value` here, if a variable or a flag holds it."""
        level: dict[str, Value] = {}
        frame: Frame | None = self.frame
        while frame:
            for name, held in frame.names_at(self.clock).items():
                if self.frame.holder(name) is frame:
                    level[name] = held
            frame = frame.parent
        for _ in range(_LONGEST_SPELLING):
            if found := next((text for text, held in level.items() if held is value), None):
                return found
            level = {
                f"{text}.{attribute}": item
                for text, held in level.items()
                if isinstance(held, Flags | Instance)
                for attribute, item in held.names_at(self.clock).items()
                if attribute.isidentifier() and not attribute.startswith("__")
            }
        return None

    def reads_like(self, other: Site, node: ast.expr) -> bool:
        """Whether an expression at `other` would mean the same if it stood here."""
        names = {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}
        is_pure = all(
            isinstance(child.func, ast.Name) and child.func.id in ("int", "min", "max")
            for child in ast.walk(node)
            if isinstance(child, ast.Call)
        )
        return is_pure and all(self._value_of(name) is other._value_of(name) for name in names)

    def _value_of(self, name: str) -> object:
        frame = self.frame.holder(name)
        if frame is None:
            return None if hasattr(builtins, name) else self.frame.module
        return frame.names_at(self.clock).get(name, self)


class Fork:
    """A choice among several paths."""

    def __init__(self, arms: int, test: Value | None = None) -> None:
        self.test = test
        self.open = set(range(arms))
        """The arms that do not end the process. In an `if`, arm 0 is taken when `test` holds."""


@dataclass(eq=False, repr=False)
class Branch(Site):
    fork: Fork
    arm: int


@dataclass(eq=False, repr=False)
class Loop(Site):
    over: Value | None


@dataclass(eq=False, repr=False)
class With(Site):
    manager: Value


@dataclass(eq=False, repr=False)
class Entry(Site):
    """The caller's side of a call of `function`, or of an import when that is None."""

    function: Function | None


class Callback(Site):
    """Code that a framework runs: `by` is the call or the decorator that it was given to."""

    def __init__(self, cursor: Cursor, node: ast.expr | ast.stmt, by: Value) -> None:
        super().__init__(cursor, node)
        self.by = by
        self.api: str = getattr(by, "api", "")


class Handover(Callback):
    """A method of an object that was given to a framework, which may or may not call it."""


@dataclass(eq=False, repr=False)
class Call(Site, Value):
    """A call of something outside the program, and its result."""

    callee: Symbol | Member
    args: list[Value]
    kwargs: dict[str, Value]
    is_open: bool
    """Whether `*` or `**` passed arguments that are not known."""

    def __post_init__(self, cursor: Cursor) -> None:
        super().__post_init__(cursor)
        self.api = self.callee.api
        self.receiver = self.callee.owner if isinstance(self.callee, Member) else None
        self.inputs = self.given = (*self.callee.inputs, *self.args, *self.kwargs.values())
        """Its receiver and arguments. `inputs` also gains what is written into the result."""
        self.attributes: dict[str, Value] = {}
        self.results: list[Value] = []
        """What the functions that it called back returned."""

    @property
    def name(self) -> str:
        return self.api.rpartition(".")[2]

    @property
    def written(self) -> str:
        """The full name of the callee before aliases are resolved. A method has none."""
        return self.callee.written if isinstance(self.callee, Symbol) else ""

    @property
    def receivers(self) -> tuple[Value, ...]:
        """Each object on which this method may be called."""
        return self.receiver.options if self.receiver else ()

    @property
    def callee_node(self) -> ast.expr | None:
        return self.node.func if isinstance(self.node, ast.Call) else None

    def argument(self, keyword: str, position: int | None = None) -> Value | None:
        """The position may also be written as in a table: `keyword@position`."""
        if "@" in keyword:
            keyword, position = parameter(keyword)
        if keyword not in self.kwargs and position is not None and position < len(self.args):
            return self.args[position]
        return self.kwargs.get(keyword)

    def argument_node(self, keyword: str, position: int | None = None) -> ast.expr | None:
        """The argument's expression, if it is written out in this call."""
        if not isinstance(self.node, ast.Call):
            return None
        if "@" in keyword:
            keyword, position = parameter(keyword)
        for written in self.node.keywords:
            if written.arg == keyword:
                return written.value
        if position is not None and position < len(self.node.args) and self.is_plain:
            return self.node.args[position]
        return None

    @property
    def label(self) -> str:
        """The callee as the script writes it, for messages."""
        func = self.callee_node
        is_short = func is not None and syntax.is_reference(func)
        return f"`{ast.unparse(func) if func and is_short else self.name}`"

    @property
    def is_plain(self) -> bool:
        """Whether every argument is written out in the call, so that it can be edited."""
        node = self.node
        return (
            isinstance(node, ast.Call)
            and not any(isinstance(arg, ast.Starred) for arg in node.args)
            and len(node.args) == len(self.args)
            and [written.arg for written in node.keywords] == list(self.kwargs)
        )


def parameter(spec: str) -> tuple[str, int | None]:
    """The two parts of `keyword` or `keyword@position`."""
    keyword, _, position = spec.partition("@")
    return keyword, int(position) if position else None


@dataclass(eq=False, repr=False)
class Store(Site):
    """An assignment to an attribute or an item of an outside object."""

    target: Member
    value: Value

    @property
    def value_node(self) -> ast.expr | None:
        """The right side, if it is assigned to this target alone."""
        match self.statement:
            case ast.Assign(targets=[self.node], value=value):
                return value
        return None


class Iteration(Site, Value):
    """A walk over a set or an outside object, and the element that it gives."""

    def __init__(self, cursor: Cursor, node: ast.expr | ast.stmt, over: Value) -> None:
        super().__init__(cursor, node)
        self.over = over
        self.inputs = (over,)


@dataclass(eq=False, repr=False)
class Import(Site):
    """An import of an outside module; `is_star` for `from module import *`."""

    module: Symbol
    is_star: bool

    @property
    def package(self) -> str:
        return self.module.written.partition(".")[0]


class Trace:
    """The events of one run of `script`, in order."""

    def __init__(
        self, script: Script, scripts: list[Script], events: list[Site], flags: dict[str, Value]
    ) -> None:
        self.flags = flags
        self.script = script
        self.scripts = scripts
        self.events = events
        self._by_kind: dict[type, list[Any]] = {}
        self._by_names: dict[str, list[Call]] = {}

    def discard(self) -> None:
        """Break the trace's cycles, which costs a fraction of leaving them to the collector."""
        emptied: dict[str, Any] = {}
        for part in (*self.events, self):
            part.__dict__ = emptied

    def of(self, kind: type[S]) -> list[S]:
        if kind not in self._by_kind:
            self._by_kind[kind] = [event for event in self.events if isinstance(event, kind)]
        return self._by_kind[kind].copy()

    def match(self, table: Table[Row]) -> list[tuple[Call, Row]]:
        """The calls that `table` knows, each with its row."""
        found = [
            (call, row)
            for api, calls in self._calls_by_api.items()
            if (row := table.get(api)) is not None
            for call in calls
        ]
        return sorted(found, key=lambda pair: pair[0].index)

    def calls(self, names: str) -> list[Call]:
        """The calls of the named APIs, written as in a table."""
        if names not in self._by_names:
            self._by_names[names] = [call for call, _ in self.match(api_set(names))]
        return self._by_names[names].copy()

    @cached_property
    def packages(self) -> set[str]:
        """The outside top-level packages that are imported."""
        return {event.package for event in self.of(Import)}

    @cached_property
    def _calls_by_api(self) -> dict[str, list[Call]]:
        calls: dict[str, list[Call]] = {}
        for call in self.of(Call):
            calls.setdefault(call.api, []).append(call)
        return calls


def visits_by_node(sites: Iterable[S]) -> list[list[S]]:
    """`sites` in one group for each place in the source. A run can pass a place many times."""
    visits: dict[ast.AST, list[S]] = {}
    for site in sites:
        visits.setdefault(site.node, []).append(site)
    return list(visits.values())
