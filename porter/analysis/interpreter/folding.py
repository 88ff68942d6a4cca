"""Working out operators, where the operands are constants or flags with defaults."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from porter.analysis.values import (
    ANY_TYPE,
    NOTHING,
    Class,
    Computed,
    Const,
    Flag,
    Function,
    Instance,
    Module,
    Partial,
    Symbol,
    Value,
    is_none,
    union,
)

_LARGEST_NUMBER = 2**64
_LONGEST_TEXT = 1000


def _numeric(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Keep an operator from building huge strings, as `"x" * n` and `"%9999999d" % n` would."""
    return lambda left, right: function(+left, +right)


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _numeric(operator.mul),
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: _numeric(operator.mod),
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
}


def fold(function: Callable[..., Any] | None, operands: list[Value]) -> Value:
    if function is None or any(operand.default is NOTHING for operand in operands):
        return Computed(operands)
    try:
        result = function(*(operand.default for operand in operands))
    except (ArithmeticError, TypeError, ValueError, LookupError, AttributeError):
        return Computed(operands)
    if isinstance(result, str | bytes) and len(result) > _LONGEST_TEXT:
        return Computed(operands)
    if isinstance(result, int) and abs(result) > _LARGEST_NUMBER:
        return Computed(operands)
    if all(type(operand) is Const for operand in operands):
        return Const(result)
    return Computed(operands, result)


def compare(kind: type, left: Value, right: Value) -> Value:
    if kind in (ast.In, ast.NotIn):
        return Computed([left])
    if kind in (ast.Is, ast.IsNot, ast.Eq, ast.NotEq):
        asks_if_equal = kind in (ast.Is, ast.Eq)
        if isinstance(left, Symbol) and isinstance(right, Symbol) and ".ModeKeys." in left.api:
            return Const((left.api == right.api) == asks_if_equal)
        if is_none(right) and all(map(_is_something, left.options)):
            return Const(not asks_if_equal)
    return fold(OPERATORS[kind], [left, right])


def _is_something(value: Value) -> bool:
    if isinstance(value, Flag | Const):
        return value.default is not None and value.default is not NOTHING
    if isinstance(value, Symbol):
        return False
    return value.type != ANY_TYPE or isinstance(value, Function | Partial | Class | Instance)


def truth(value: Value) -> bool | None:
    if type(value) is Const:
        return bool(value.default)
    return True if isinstance(value, Function | Partial | Class | Module) else None


def without_none(value: Value) -> Value:
    """`value` behind a test that it is not None. A flag whose default is None has been set."""
    kept = [o for o in value.options if not is_none(o)]
    return union(Computed([o]) if o.default is None else o for o in kept)
