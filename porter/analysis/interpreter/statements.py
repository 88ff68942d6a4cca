"""Executing statements."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from porter.analysis import names, syntax
from porter.analysis.api_tables import listed
from porter.analysis.interpreter import external, modules, objects
from porter.analysis.interpreter.expressions import assign, decide, operate
from porter.analysis.interpreter.folding import without_none
from porter.analysis.interpreter.machine import Arguments, Flow, Machine
from porter.analysis.trace import Branch, Call, Fork, Loop, With
from porter.analysis.values import (
    NONE,
    UNKNOWN,
    Class,
    Computed,
    Const,
    Frame,
    Function,
    Instance,
    Member,
    Partial,
    Symbol,
    Value,
)

_BINDINGS = {
    "builtins.staticmethod": "staticmethod",
    "builtins.classmethod": "classmethod",
    "builtins.property": "property",
    "functools.cached_property": "property",
}


def _expression(m: Machine, node: ast.Expr) -> Flow | None:
    value = m.evaluate(node.value)
    if isinstance(value, Call) and value.node is node.value and not m.exhaustive:
        return Flow.RAISE if external.behaviour_of(value) == "exits" else None
    return None


def _assign(m: Machine, node: ast.Assign) -> None:
    value = m.evaluate(node.value)
    for target in node.targets:
        assign(m, target, value)


def _annotated(m: Machine, node: ast.AnnAssign) -> None:
    if node.value:
        assign(m, node.target, m.evaluate(node.value))


def _augmented(m: Machine, node: ast.AugAssign) -> None:
    left, right = m.evaluate(node.target), m.evaluate(node.value)
    if left.type == "list" and isinstance(node.op, ast.Add):
        left.absorb(*objects.items(m, right, node.value)[0])
    else:
        assign(m, node.target, operate(m, node.op, left, right, node))


def _if(m: Machine, node: ast.If) -> Flow:
    test, outcome = decide(m, node.test)
    if outcome is not None:
        return m.execute(node.body if outcome else node.orelse)
    flow = _branch(m, node, Fork(2, test), [node.body, node.orelse])
    guarded = syntax.none_test(node.test)
    if guarded and syntax.replaces_or_leaves(node.body if guarded[1] else node.orelse, guarded[0]):
        value = m.evaluate(guarded[0])
        if any(option.default is None for option in value.options):
            assign(m, guarded[0], without_none(value))
    return flow


def _branch(m: Machine, node: ast.stmt, fork: Fork, bodies: list[list[ast.stmt]]) -> Flow:
    returned = len(m.frame.returned)
    flows = m.fork(node, fork, [partial(m.execute, body) for body in bodies])
    going_on = [arm for arm, flow in enumerate(flows) if flow is Flow.NEXT]
    if len(going_on) == 1 and len(fork.open) > 1:
        m.scope = Branch(m, node, fork, going_on[0])
    elif going_on and len(m.frame.returned) > returned:
        m.scope = Branch(m, node, Fork(2), 0)
    return min(flows)


def _match(m: Machine, node: ast.Match) -> Flow:
    subject = m.evaluate(node.subject)
    for case in node.cases:
        for pattern in ast.walk(case.pattern):
            if name := getattr(pattern, "name", None):
                m.assign(name, Computed([subject]))
    last = node.cases[-1]
    is_total = isinstance(last.pattern, ast.MatchAs) and not (last.pattern.pattern or last.guard)
    bodies = [case.body for case in node.cases] + ([] if is_total else [[]])
    return _branch(m, node, Fork(len(bodies)), bodies)


def _loop(m: Machine, node: ast.For | ast.AsyncFor | ast.While) -> None:
    over = None if isinstance(node, ast.While) else m.evaluate(node.iter)
    for name in syntax.assigned_names(node.body):
        value = m.frame.names.get(name)
        if type(value) is Const:
            m.assign(name, Computed([value]))
    scope, clock = m.scope, m.clock
    if isinstance(node, ast.While):
        m.evaluate(node.test)
    elif over:
        assign(m, node.target, objects.element(m, over, node.iter))
    m.scope = Loop(m, node, over)
    m.scope.clock = clock  # Before the loop, its variable is not yet bound.
    m.execute(node.body)
    m.scope = scope
    if node.orelse:
        _branch(m, node, Fork(2), [node.orelse, []])


def _with(m: Machine, node: ast.With | ast.AsyncWith) -> Flow:
    scope, controls = m.scope, m.controls
    for item in node.items:
        manager = entered = m.evaluate(item.context_expr)
        if manager.type == "generator":
            entered = objects.element(m, manager, node)
        elif isinstance(manager, Instance) and (
            enter := objects.method(m, manager, "__enter__", node)
        ):
            entered = m.call(enter, Arguments([]), node)
        m.scope = With(m, item.context_expr, manager)
        m.controls = external.controls_under(m, manager)
        if item.optional_vars:
            assign(m, item.optional_vars, entered)
    flow = m.execute(node.body)
    m.scope, m.controls = scope, controls
    return flow


def _try(m: Machine, node: ast.Try) -> Flow:
    """The body counts as run to its end, and each handler as a path that may follow it."""
    flow = m.execute(node.body) or m.execute(node.orelse)
    for handler in node.handlers:
        if handler.name:
            m.assign(handler.name, UNKNOWN)
    if node.handlers:
        m.statement = node
        handlers = [partial(m.execute, handler.body) for handler in node.handlers]
        flow = min(m.fork(node, Fork(len(handlers) + 1), [lambda: flow, *handlers]))
    return m.execute(node.finalbody) or flow


def _return(m: Machine, node: ast.Return) -> Flow:
    value = m.evaluate(node.value) if node.value else NONE
    m.frame.returned.append(value)
    return Flow.RETURN


def _declare(m: Machine, node: ast.Global | ast.Nonlocal) -> None:
    outer = m.frame.parent if isinstance(node, ast.Nonlocal) else None
    for name in node.names:
        m.frame.declared[name] = (outer and outer.holder(name)) or m.frame.module


def _function(m: Machine, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    if node.name in listed("added-functions"):
        m.assign(node.name, names.symbol(f"porter.{node.name}"))
        return
    closure = (m.frame.is_class_body and m.frame.parent) or m.frame
    function = Function(node, closure, node)
    m.defined.append(function)
    value: Value = function
    for decorator in reversed(node.decorator_list):
        if isinstance(decorator, ast.Attribute) and decorator.attr in ("setter", "deleter"):
            return
        value = _decorate(m, decorator, value, function)
    m.assign(node.name, value)


def _decorate(m: Machine, node: ast.expr, value: Value, function: Function | None) -> Value:
    decorator = m.evaluate(node)
    if function and isinstance(decorator, Symbol) and decorator.api in _BINDINGS:
        function.binding = _BINDINGS[decorator.api]
        return value
    if isinstance(decorator, Function | Partial | Class | Instance):
        result = m.call(decorator, Arguments([value]), node)
        return result if isinstance(result, Function | Partial | Class) else value
    runs_at_once = isinstance(decorator, Member) and external.behaviour_of(decorator) == "main"
    if runs_at_once and m.frame is m.main:
        m.call(value, Arguments([], rest=UNKNOWN), node)
    return Partial(value, wrapper=decorator) if function else value


def _class(m: Machine, node: ast.ClassDef) -> None:
    bases = [option for base in node.bases for option in m.evaluate(base).options]
    cls = Class(m.journal, node, bases)
    outer, first = m.frame, len(m.defined)
    m.frame = Frame(m.journal, outer.script, (outer.is_class_body and outer.parent) or outer, None)
    m.frame.is_class_body = True
    m.execute(node.body)
    cls.names, m.frame, m.statement = m.frame.names, outer, node
    for function in m.defined[first:]:
        function.owner = function.owner or cls
    value: Value = cls
    for decorator in reversed(node.decorator_list):
        value = _decorate(m, decorator, value, None)
    m.assign(node.name, value)


def _assert(m: Machine, node: ast.Assert) -> None:
    m.evaluate(node.test)


EXECUTORS: dict[type, Callable[[Machine, Any], Flow | None]] = {
    **dict.fromkeys([ast.For, ast.AsyncFor, ast.While], _loop),
    **dict.fromkeys([ast.With, ast.AsyncWith], _with),
    **dict.fromkeys([ast.Try, getattr(ast, "TryStar", ast.Try)], _try),
    **dict.fromkeys([ast.FunctionDef, ast.AsyncFunctionDef], _function),
    **dict.fromkeys([ast.Global, ast.Nonlocal], _declare),
    **dict.fromkeys([ast.Break, ast.Continue], lambda m, node: Flow.BREAK),
    ast.AnnAssign: _annotated,
    ast.Assert: _assert,
    ast.Assign: _assign,
    ast.AugAssign: _augmented,
    ast.ClassDef: _class,
    ast.Expr: _expression,
    ast.If: _if,
    ast.Import: modules.execute_import,
    ast.ImportFrom: modules.execute_import_from,
    ast.Match: _match,
    ast.Raise: lambda m, node: Flow.RAISE,
    ast.Return: _return,
}
