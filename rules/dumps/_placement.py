"""What porter's hook is attached to in each training style, and where that can be done."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis import syntax
from porter.analysis.framework import Training
from porter.analysis.insertion import InsertionPoint
from porter.analysis.trace import Call, Callback, Entry, Loop, Site, With
from porter.analysis.values import Instance, Value
from porter.lint.editing import after, before, text

_STEPWISE = ("tape", "mindspore-loop")
"""Styles in which the call that trains is only the end of a step."""


class Target(NamedTuple):
    """The object to hook, with its expression in the call `site` if it is written there."""

    value: Value
    site: Call
    node: ast.expr | None


def target_of(training: Training) -> Target | None:
    call = training.call
    if training.style == "mindspore-loop":
        cells = [scope.by for scope in call.within(Callback) if _is_cell(scope.by)]
        call = next((cell for cell in reversed(cells) if isinstance(cell, Call)), call)
    func = call.callee_node
    if call.receiver:
        written = func.value if isinstance(func, ast.Attribute) and func.attr == call.name else None
        return Target(call.receiver, call, func if call.name == "__call__" else written)
    keyword = "estimator" if training.style == "estimator" else "train_op"
    value = call.argument(keyword, 0) if call.name != "gan_train" else None
    return Target(value, call, call.argument_node(keyword, 0)) if value else None


def place_for(training: Training, target: Target) -> tuple[InsertionPoint, str] | None:
    """Where the hook goes, and the target's name there."""
    for site in _candidates(training):
        if name := _name_at(site, target):
            return before(site), name
    maker = target.value
    if isinstance(maker, Call) and not _compiled(maker):
        match maker.statement:
            case ast.Assign(targets=[held, *_], value=maker.node) if syntax.is_reference(held):
                return after(maker), text(maker, held)
    return None


def can_be_named(training: Training, target: Target) -> bool:
    """Whether a target that is made in the training call can be given a line of its own."""
    is_whole_statement = getattr(target.site.statement, "value", None) is target.site.node
    return is_whole_statement and training.style in ("keras", "estimator", "mindspore-model")


def _candidates(training: Training) -> Iterator[Site]:
    """Statements that lead to the step, best first: before its loop, in plain Python code."""
    call = training.call
    chain: list[Site] = [call]
    while chain[-1].scope:
        chain.append(chain[-1].scope)
    start = max((chain.index(scope) for scope in _compiled(call)), default=0)
    if training.style == "session" and not any(_own_loops(call)):
        yield from _outer_loops(chain[start:])
    if training.style in _STEPWISE:
        loops = (i for i, site in enumerate(chain) if i > start and isinstance(site, Loop))
        start = next(loops, len(chain) - 1)
    steps = [
        site
        for site in chain[start:]
        if isinstance(site, Loop | Entry | Callback) or site is call
        if isinstance(site.node, ast.stmt) or syntax.is_always_evaluated(site.node, site.statement)
    ]
    near = [site for site in steps if site.frame is chain[start].frame]
    yield from reversed(near)
    if training.style in _STEPWISE or not near:
        yield from (site for site in steps if site not in near)


def _own_loops(call: Call) -> Iterator[Loop]:
    return (loop for loop in call.within(Loop) if loop.frame is call.frame)


def _outer_loops(chain: list[Site]) -> Iterator[Site]:
    """The loops of the nearest caller that has any, the outermost first."""
    loops = [site for site in chain if isinstance(site, Loop) and isinstance(site.node, ast.stmt)]
    return (loop for loop in reversed(loops) if loop.frame is loops[0].frame)


def _name_at(site: Site, target: Target) -> str | None:
    node, call = target.node, target.site
    if node and syntax.is_reference(node) and site.statement is call.statement:
        return text(call, node)
    spellings = (
        text(user, held)
        for user, held in _mentions(target)
        if isinstance(held, ast.Name) and user.script is site.script
        if user.frame.holder(held.id) and site.reads_like(user, held)
    )
    return site.spell(target.value) or next(spellings, None)


def _mentions(target: Target) -> Iterator[tuple[Site, ast.expr]]:
    """How the target is written in the call, and in calls of the overrides that lead to it."""
    if target.node:
        yield target.site, target.node
    for entry in target.site.within(Entry):
        match entry.node:
            case ast.Call(func=ast.Attribute(value=held, attr=target.site.name)):
                yield entry, held
            case _:
                return


def _compiled(site: Site) -> list[Site]:
    """The scopes around `site` in which a hook would be traced, or would run in mid-step."""
    tapes = (w for w in site.within(With) if w.manager.type == "tensorflow.GradientTape")
    traced = (scope for scope in site.within(Callback) if _is_traced(scope.by))
    return [*tapes, *traced]


def _is_traced(by: Value) -> bool:
    api = getattr(by, "api", "")
    is_framework = api.startswith(("tensorflow.", "mindspore.", "keras."))
    return _is_cell(by) or (is_framework and "deprecat" not in api)


def _is_cell(by: Value) -> bool:
    return isinstance(by, Call) and by.name == "__call__" and isinstance(by.receiver, Instance)
