"""The training that a script's own calls of porter's runtime leave out."""

import ast
from typing import NamedTuple

from porter.analysis import paths
from porter.analysis.dataflow import ancestors
from porter.analysis.framework import Training
from porter.analysis.program import Program
from porter.analysis.trace import Branch, Call, Callback, Site
from porter.analysis.values import UNKNOWN, Instance, Value
from porter.ascend.dump_callback import HOOKS, dumps_all_training
from porter.lint.editing import text

_CALLBACK = "porter_runtime.DumpCallback"


class _Target(NamedTuple):
    """The object that a hook would name, and its expression in the call `site` if it has one."""

    value: Value
    site: Call
    node: ast.expr | None


def undumped_training(program: Program) -> list[Call]:
    """For each object whose training no hook dumps, the first call that trains it.

    A script that names its targets cannot name one of the style `other`, so it need not.
    """
    hooks = program.calls(HOOKS)
    general = list(filter(dumps_all_training, hooks))
    names_targets = len(hooks) > len(general) or bool(program.calls(_CALLBACK))
    first_calls: dict[Value, Call] = {}
    for training in program.training:
        call, target = training.call, _target_of(training)
        if any(hook.index < call.index and paths.together(hook, call) for hook in general):
            continue
        if not (names_targets and (training.style == "other" or _is_named(program, call, target))):
            first_calls.setdefault(target.value, target.site)
    return list({call.node: call for call in first_calls.values()}.values())


def _target_of(training: Training) -> _Target:
    call = training.call
    if training.style == "mindspore-loop":
        cells = (scope.by for scope in reversed(list(call.within(Callback))))
        call = next((cell for cell in cells if isinstance(cell, Call) and _is_cell(cell)), call)
    func = call.callee_node
    if call.receiver:
        written = func.value if isinstance(func, ast.Attribute) and func.attr == call.name else None
        return _Target(call.receiver, call, func if call.name == "__call__" else written)
    keyword = "estimator" if training.style == "estimator" else "train_op"
    return _Target(call.argument(keyword, 0) or call, call, call.argument_node(keyword, 0))


def _is_cell(call: Call) -> bool:
    return call.name == "__call__" and isinstance(call.receiver, Instance)


def _is_named(program: Program, call: Call, target: _Target) -> bool:
    callbacks = set(program.calls(_CALLBACK))
    if callbacks and not callbacks.isdisjoint(ancestors(call.inputs)):
        return True
    wanted = set(target.value.options)
    written = target.node and text(target.site, target.node)
    for hook in program.calls(HOOKS):
        given, node = hook.argument("model", 0) or UNKNOWN, hook.argument_node("model", 0)
        is_same_text = node and hook.frame is target.site.frame and text(hook, node) == written
        is_same = is_same_text or (UNKNOWN not in wanted and wanted <= set(given.options))
        if is_same and _comes_first(hook, call, target):
            return True
    return False


def _comes_first(hook: Call, call: Call, target: _Target) -> bool:
    """Whether `hook` precedes `call` on every path, but for the guard that keeps it dormant."""
    needed = [paths.choice(b) for b in hook.within(Branch) if not paths.is_forced(b)][1:]
    sites = [site for site in (call, target.value) if isinstance(site, Site)]
    taken = {choice for site in sites for choice in paths.path_to(site).items()}
    return hook.index < call.index and taken.issuperset(needed)
