"""Questions that the syntax tree answers alone."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TypeGuard, get_args

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
COMPREHENSIONS = get_args(Comprehension)
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_DECLARATIONS = (re.compile(r"global[ \t]+([\w, \t]+)"), re.compile(r"nonlocal[ \t]+([\w, \t]+)"))


def statements(body: Iterable[ast.stmt], into_definitions: bool = False) -> Iterator[ast.stmt]:
    """The statements of a block and of the blocks in it, in source order."""
    pending = list(body)[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.stmt):
            yield node
        if (hasattr(node, "body") or isinstance(node, ast.Match)) and (
            into_definitions or not isinstance(node, Definition)
        ):
            for block in reversed(_BLOCKS):
                pending.extend(reversed(getattr(node, block, ())))


def path(root: ast.AST, target: ast.stmt) -> list[tuple[list[ast.stmt], int]]:
    """The blocks from `root` down to `target`, each with the index of the statement on the way."""
    start = target.lineno, target.col_offset
    for block in _blocks(root):
        index = bisect_right(block, start, key=lambda node: (node.lineno, node.col_offset)) - 1
        if index >= 0 and block[index] is target:
            return [(block, index)]
        if index >= 0 and (below := path(block[index], target)):
            return [(block, index), *below]
    return []


def _blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for name in _BLOCKS:
        block = getattr(node, name, None)
        if name in ("handlers", "cases"):
            yield from (clause.body for clause in block or ())
        elif isinstance(block, list):
            yield block


def is_call_of(node: ast.AST | None, *builtins: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) in builtins


def is_named(node: ast.AST, name: str) -> bool:
    """Whether `node` is a variable or an attribute with this name."""
    return name in (getattr(node, "attr", None), getattr(node, "id", None))


def parent(statement: ast.stmt, node: ast.AST) -> ast.AST | None:
    """The expression or statement that holds `node`, a part of `statement`."""
    return next((n for n in ast.walk(statement) if node in ast.iter_child_nodes(n)), None)


def is_import(node: ast.stmt) -> TypeGuard[Import]:
    return isinstance(node, Import)


def is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def assigned_names(body: list[ast.stmt]) -> Iterator[str]:
    for node in statements(body):
        if isinstance(node, ast.Assign):
            targets = node.targets
        elif isinstance(node, ast.AugAssign | ast.AnnAssign):
            targets = [node.target]
        else:
            continue
        for target in targets:
            for name in getattr(target, "elts", [target]):
                if isinstance(name, ast.Name):
                    yield name.id


def calls(statement: ast.stmt) -> Iterator[ast.Call]:
    """The outermost calls in a statement, leaving out the blocks under it."""
    return (node for node in _parts(statement, ast.Call) if isinstance(node, ast.Call))


def _parts(statement: ast.stmt, *closed: type) -> Iterator[ast.AST]:
    """The nodes of a statement, but for those inside its blocks or a node of a `closed` type."""
    pending = list(ast.iter_child_nodes(statement))
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, (ast.stmt, *closed)):
            pending.extend(ast.iter_child_nodes(node))


def words(node: ast.AST) -> set[str]:
    """The variables and attributes that an expression names."""
    return {
        child.id if isinstance(child, ast.Name) else child.attr
        for child in ast.walk(node)
        if isinstance(child, ast.Name | ast.Attribute)
    }


@lru_cache(maxsize=64)
def shared_names(text: str) -> frozenset[str]:
    """At least the names that are declared `global` or `nonlocal` somewhere in a script."""
    lists = (found for pattern in _DECLARATIONS for found in pattern.findall(text))
    return frozenset(name.strip() for found in lists for name in found.split(","))


def is_reference(node: ast.expr) -> bool:
    """Whether evaluating `node` a second time is harmless: names, attributes, items, literals."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Subscript) and not is_reference(node.slice):
            return False
        node = node.value
    return isinstance(node, ast.Name | ast.Constant)


def dotted_name(node: ast.expr | None) -> str:
    """The text of a variable or a chain of its attributes. It is empty for anything else."""
    attributes = ""
    while isinstance(node, ast.Attribute):
        attributes = f".{node.attr}{attributes}"
        node = node.value
    return node.id + attributes if isinstance(node, ast.Name) else ""


def same(first: ast.expr, second: ast.expr) -> bool:
    """Whether two references name the same variable or attribute."""
    return dotted_name(first) == dotted_name(second) != ""


def none_test(test: ast.expr) -> tuple[ast.expr, bool] | None:
    """For `x is None`, `not x` and the like: `x`, and the test's outcome when `x` is None."""
    match test:
        case ast.Compare(ops=[operator], comparators=[ast.Constant(value=None)]):
            return test.left, isinstance(operator, ast.Is | ast.Eq)
        case ast.UnaryOp(op=ast.Not()):
            return test.operand, True
        case ast.Name() | ast.Attribute():
            return test, False
    return None


def replaces_or_leaves(block: list[ast.stmt], reference: ast.expr) -> bool:
    """Whether a block assigns to `reference`, or ends in `raise` or `return`."""
    if not (block and dotted_name(reference)):
        return False
    targets = (target for node in block if isinstance(node, ast.Assign) for target in node.targets)
    return isinstance(block[-1], ast.Raise | ast.Return) or any(same(t, reference) for t in targets)


def is_always_evaluated(node: ast.AST, statement: ast.stmt) -> bool:
    """Whether `node` runs exactly once, in the statement's own scope, when `statement` starts."""
    lazy = (ast.Lambda, ast.IfExp, ast.BoolOp, *COMPREHENSIONS)
    return not isinstance(statement, ast.While) and node in _parts(statement, *lazy)
