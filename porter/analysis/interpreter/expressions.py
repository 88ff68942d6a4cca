"""Evaluating expressions, and assigning to targets."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from porter.analysis import dump_guard, names, syntax
from porter.analysis.interpreter import external, modules, objects
from porter.analysis.interpreter.folding import OPERATORS, compare, fold, truth, without_none
from porter.analysis.interpreter.machine import Arguments, Machine, Node
from porter.analysis.trace import Call, Fork, Loop
from porter.analysis.values import (
    NONE,
    UNKNOWN,
    Computed,
    Const,
    Frame,
    Function,
    Mapping,
    Member,
    Module,
    Sequence,
    Symbol,
    Union,
    Value,
    union,
)

_SET_OPERATORS = (ast.Sub, ast.BitAnd, ast.BitOr, ast.BitXor)
_KINDS = {
    ast.List: "list",
    ast.ListComp: "list",
    ast.Tuple: "tuple",
    ast.Set: "set",
    ast.SetComp: "set",
    ast.GeneratorExp: "generator",
}


def decide(m: Machine, test: ast.expr) -> tuple[Value, bool | None]:
    """The value of a condition, and its outcome if that is the same on every run."""
    m.read_mutable = False
    value = m.evaluate(test)
    return value, None if m.read_mutable or m.exhaustive else truth(value)


def assign(m: Machine, target: ast.expr, value: Value) -> None:
    match target:
        case ast.Name():
            m.assign(target.id, value)
        case ast.Attribute():
            objects.set_attribute(m, m.evaluate(target.value), target.attr, value, target)
        case ast.Subscript():
            objects.set_item(m, m.evaluate(target.value), m.evaluate(target.slice), value, target)
        case ast.Tuple() | ast.List():
            is_starred = any(isinstance(part, ast.Starred) for part in target.elts)
            for index, part in enumerate(target.elts):
                key = UNKNOWN if is_starred else Const(index)
                assign(m, part, objects.item(m, value, key, target))
        case ast.Starred():
            assign(m, target.value, Sequence("list", [value], exact=False))


def operate(m: Machine, operator: ast.operator, left: Value, right: Value, node: Node) -> Value:
    if isinstance(left, Union) and any(isinstance(option, Sequence) for option in left.options):
        return union([operate(m, operator, option, right, node) for option in left.options])
    sequence = left if isinstance(left, Sequence) else right
    if isinstance(sequence, Sequence):
        if "set" in (sequence.type, right.type):
            return Sequence("set", [*left.inputs, *right.inputs], exact=False)
        if isinstance(operator, ast.Add):
            (first, exact), (second, too) = (objects.items(m, v, node) for v in (left, right))
            return Sequence(sequence.type, first + second, exact and too)
        if isinstance(operator, ast.Mult):
            return Sequence(sequence.type, sequence.inputs, exact=False)
    if isinstance(operator, _SET_OPERATORS) and (_is_set_like(left) or _is_set_like(right)):
        return Sequence("set", [*left.inputs, *right.inputs], exact=False)
    result = fold(OPERATORS.get(type(operator)), [left, right])
    if left.type == "pathlib.Path":
        result.type = left.type
    return external.operator_result(m, result)


def _is_set_like(value: Value) -> bool:
    """Whether `value` is a set or a view of a dict, the only generator that has operators."""
    is_view = isinstance(value, Call) and value.name in ("keys", "items")
    return is_view or value.type in ("set", "generator")


def _call(m: Machine, node: ast.Call) -> Value:
    callee = m.evaluate(node.func)
    arguments = Arguments([])
    unknown: list[Value] = []
    for arg in node.args:
        if type(arg) is ast.Starred:
            items, exact = objects.items(m, m.evaluate(arg.value), arg.value)
            (arguments.args if exact and not unknown else unknown).extend(items)
            unknown.extend(() if exact else [UNKNOWN])
        else:
            (unknown or arguments.args).append(m.evaluate(arg))
    for keyword in node.keywords:
        value = m.evaluate(keyword.value)
        if keyword.arg:
            arguments.kwargs[keyword.arg] = value
        elif isinstance(value, Mapping):
            arguments.kwargs.update((str(key), item) for key, item in value.entries.items())
            unknown.extend(item for _, item in value.others)
        else:
            unknown.append(value)
    if unknown:
        arguments.rest = Computed(unknown)
    return m.call(callee, arguments, node)


def _subscript(m: Machine, node: ast.Subscript) -> Value:
    owner, key = m.evaluate(node.value), m.evaluate(node.slice)
    if isinstance(owner, Member) and owner.name == "__dict__" and isinstance(owner.owner, Module):
        return m.call(names.symbol("builtins.getattr"), Arguments([owner.owner, key]), node)
    if isinstance(node.slice, ast.Slice) and isinstance(owner, Sequence):
        return Sequence(owner.type, owner.inputs, exact=False)
    found = objects.item(m, owner, key, node)
    is_new = isinstance(found, Member) and found.key is key
    return external.operator_result(m, found) if is_new else found


def _display(m: Machine, node: ast.List | ast.Tuple | ast.Set) -> Value:
    found: list[Value] = []
    is_exact = True
    for part in node.elts:
        if type(part) is ast.Starred:
            items, exact = objects.items(m, m.evaluate(part.value), part.value)
            found.extend(items)
            is_exact &= exact
        else:
            found.append(m.evaluate(part))
    return Sequence(_KINDS[type(node)], found, is_exact)


def _dict(m: Machine, node: ast.Dict) -> Value:
    mapping = Mapping()
    for key, value in zip(node.keys, node.values, strict=True):
        if key:
            mapping.put(m.evaluate(key), m.evaluate(value))
        else:
            objects.update(mapping, m.evaluate(value))
    return mapping


def _comprehension(m: Machine, node: syntax.Comprehension) -> Value:
    frame, scope = m.frame, m.scope
    m.frame = Frame(m.journal, frame.script, frame, frame.function)
    for clause in node.generators:
        over = m.evaluate(clause.iter)
        assign(m, clause.target, objects.element(m, over, clause.iter))
        m.scope = Loop(m, node, over)
        for condition in clause.ifs:
            m.evaluate(condition)
    result: Value
    if isinstance(node, ast.DictComp):
        result = mapping = Mapping()
        mapping.put(Computed([m.evaluate(node.key)]), m.evaluate(node.value))
    else:
        result = Sequence(_KINDS[type(node)], [m.evaluate(node.elt)], exact=False)
    m.frame, m.scope = frame, scope
    return result


def _conditional(m: Machine, node: ast.IfExp) -> Value:
    if dump_guard.is_test(node.test):
        recorded = m.evaluate(node.body)
        is_object = isinstance(recorded, Symbol) or recorded.type != UNKNOWN.type
        return recorded if is_object else dump_guard.WhileRecording(recorded)
    test, outcome = decide(m, node.test)
    if outcome is not None:
        return m.evaluate(node.body if outcome else node.orelse)
    guarded = syntax.none_test(node.test)

    def run(arm: ast.expr, is_taken_on_true: bool) -> Value:
        value = m.evaluate(arm)
        is_guarded = guarded and guarded[1] != is_taken_on_true and syntax.same(guarded[0], arm)
        return without_none(value) if is_guarded else value

    arms = [partial(run, node.body, True), partial(run, node.orelse, False)]
    return union(m.choose(node, Fork(2, test), arms))


def _boolean(m: Machine, node: ast.BoolOp) -> Value:
    ends_on = isinstance(node.op, ast.Or)
    undecided: list[Value] = []
    was_mutable = m.read_mutable
    for operand in node.values:
        value, outcome = decide(m, operand)
        was_mutable |= m.read_mutable
        if outcome is None or outcome is ends_on or operand is node.values[-1]:
            is_final = not ends_on or operand is node.values[-1]
            undecided.append(value if is_final else without_none(value))
        if outcome is ends_on:
            break
    m.read_mutable = was_mutable
    return union(undecided)


def _compare(m: Machine, node: ast.Compare) -> Value:
    operands = [m.evaluate(operand) for operand in (node.left, *node.comparators)]
    result = compare(type(node.ops[0]), *operands) if len(operands) == 2 else Computed(operands)
    return external.operator_result(m, result)


def _unary(m: Machine, node: ast.UnaryOp) -> Value:
    result = fold(OPERATORS.get(type(node.op)), [m.evaluate(node.operand)])
    return external.operator_result(m, result)


def _formatted(m: Machine, node: ast.JoinedStr) -> Value:
    is_plain = not any(getattr(part, "format_spec", None) for part in node.values)
    parts = [m.evaluate(part) for part in node.values]
    return fold((lambda *texts: "".join(map(str, texts))) if is_plain else None, parts)


def _named(m: Machine, node: ast.NamedExpr) -> Value:
    value = m.evaluate(node.value)
    assign(m, node.target, value)
    return value


def _yield(m: Machine, node: ast.Yield | ast.YieldFrom) -> Value:
    value = m.evaluate(node.value) if node.value else NONE
    is_from = isinstance(node, ast.YieldFrom)
    m.frame.yielded.append(objects.element(m, value, node) if is_from else value)
    return UNKNOWN


def _opaque(m: Machine, node: ast.expr) -> Value:
    children = ast.iter_child_nodes(node)
    return Computed([m.evaluate(child) for child in children if isinstance(child, ast.expr)])


EVALUATORS: dict[type, Callable[[Machine, Any], Value]] = {
    **dict.fromkeys(ast.expr.__subclasses__(), _opaque),
    **dict.fromkeys([ast.List, ast.Tuple, ast.Set], _display),
    **dict.fromkeys(syntax.COMPREHENSIONS, _comprehension),
    **dict.fromkeys([ast.Yield, ast.YieldFrom], _yield),
    **dict.fromkeys([ast.Await, ast.FormattedValue], lambda m, node: m.evaluate(node.value)),
    ast.Attribute: lambda m, node: objects.attribute(m, m.evaluate(node.value), node.attr, node),
    ast.BinOp: lambda m, n: operate(m, n.op, m.evaluate(n.left), m.evaluate(n.right), n),
    ast.BoolOp: _boolean,
    ast.Call: _call,
    ast.Compare: _compare,
    ast.Constant: lambda m, node: Const(node.value),
    ast.Dict: _dict,
    ast.IfExp: _conditional,
    ast.JoinedStr: _formatted,
    ast.Lambda: lambda m, node: Function(node, m.frame, m.statement),
    ast.Name: lambda m, node: modules.lookup(m, node.id),
    ast.NamedExpr: _named,
    ast.Subscript: _subscript,
    ast.UnaryOp: _unary,
}
