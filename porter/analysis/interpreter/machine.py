"""The interpreter's state, and how it forks and joins."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Any

from porter.analysis.imports import Finder, Located
from porter.analysis.trace import Branch, Cursor, Fork, Site
from porter.analysis.values import Flags, Frame, Function, Module, Namespace, Value, union
from porter.source.document import Script

Loader = Callable[[Path], Script | None]
Node = ast.expr | ast.stmt
Journal = dict[tuple[Namespace, str], Value | None]

_MOST_CALLS = 20_000


class Flow(IntEnum):
    """How a block ends. A larger value leaves more behind."""

    NEXT = 0
    BREAK = 1
    RETURN = 2
    RAISE = 3


@dataclass
class Arguments:
    args: list[Value]
    kwargs: dict[str, Value] = field(default_factory=dict)
    rest: Value | None = None
    """What `*` or `**` passed that could not be told apart."""

    def values(self) -> list[Value]:
        return [*self.args, *self.kwargs.values(), *([self.rest] if self.rest else [])]


class Machine(Cursor):
    evaluators: dict[type, Callable[[Machine, Any], Value]]
    executors: dict[type, Callable[[Machine, Any], Flow | None]]

    def __init__(self, script: Script, load: Loader, finder: Finder, exhaustive: bool) -> None:
        self.load = load
        self.finder = finder
        self.exhaustive = exhaustive
        self.search_path = finder.search_path(script.path)
        self.scripts = [script]
        self.modules: dict[Located, Module] = {}

        self.journal: Journal | None = None
        self.main = self.frame = Frame(None, script, None, None)
        self.statement = ast.Pass(lineno=1, col_offset=0, end_lineno=1, end_col_offset=0)
        self.scope = None
        self.events = []
        self.clock = 0
        self.flags = Flags(None)
        self.read_mutable = False
        """Set on reading a place that code which the trace does not show may have changed."""

        self.defined: list[Function] = []
        self.entered: set[ast.AST] = set()
        self.stack: list[ast.AST] = []
        self.followed: dict[object, list[Value]] = {}
        """The results so far of each call site, which is followed only a few times."""
        self.calls_left = _MOST_CALLS
        self.controls: tuple[Value, ...] = ()
        """What the enclosing `control_dependencies` blocks make every new op wait for."""
        self.collections: dict[object, Value] = {}

    def call(self, callee: Value, arguments: Arguments, node: Node) -> Value:
        raise NotImplementedError

    def call_in(self, scope: Site, callee: Value, arguments: Arguments) -> Value:
        outer, self.scope = self.scope, scope
        result = self.call(callee, arguments, scope.node)
        self.scope = outer
        return result

    def evaluate(self, node: ast.expr) -> Value:
        return self.evaluators[type(node)](self, node)

    def execute(self, body: list[ast.stmt]) -> Flow:
        for statement in body:
            self.statement = statement
            executor = self.executors.get(type(statement))
            if executor and (flow := executor(self, statement)):
                return flow
        return Flow.NEXT

    def bind(self, space: Namespace, name: str, value: Value) -> None:
        journal, old = self.journal, space.names.get(name)
        if journal is not None and journal is not space.journal:
            journal.setdefault((space, name), old)
        space.names[name] = value
        self._remember(space, name, old)

    def _remember(self, space: Namespace, name: str, replaced: Value | None) -> None:
        self.clock += 1
        space.history.append((self.clock, name, replaced))

    def assign(self, name: str, value: Value) -> None:
        self.bind(self.frame.declared.get(name, self.frame), name, value)

    def choose(self, node: Node, fork: Fork, arms: Sequence[Callable[[], Value]]) -> list[Value]:
        """`fork` for expressions. Gives the value of each arm."""
        results: list[Value] = []

        def run(arm: Callable[[], Value]) -> Flow:
            results.append(arm())
            return Flow.NEXT

        self.fork(node, fork, [partial(run, arm) for arm in arms])
        return results

    def fork(self, node: Node, fork: Fork, arms: Sequence[Callable[[], Flow]]) -> list[Flow]:
        """Run each arm from the present state, and leave the union of their bindings."""
        outer, scope, statement = self.journal, self.scope, self.statement
        before: Journal = {}
        outcomes: list[dict[tuple[Namespace, str], Value]] = []
        flows = []
        for number, arm in enumerate(arms):
            journal = self.journal = {}
            self.scope = Branch(self, node, fork, number)
            flows.append(arm())
            self.scope, self.statement = scope, statement
            outcomes.append(outcome := {})
            for key, old in journal.items():
                space, name = key
                outcome[key] = space.names[name]
                before.setdefault(key, old)
                if old is not None:
                    self._remember(space, name, space.names[name])
                    space.names[name] = old
            if flows[-1] is Flow.RAISE:
                fork.open.discard(number)
        self.journal = outer
        ended = list(zip(outcomes, flows, strict=True))
        going_on = [outcome for outcome, flow in ended if flow < Flow.RETURN]
        returning = [outcome for outcome, flow in ended if flow < Flow.RAISE]
        for key, old in before.items():
            space, name = key
            live = going_on if space is self.frame else returning
            values = [value for outcome in live if (value := outcome.get(key, old))]
            if old is None and values:
                self._remember(space, name, space.names.pop(name))
            if values:
                self.bind(space, name, union(values))
        return flows
