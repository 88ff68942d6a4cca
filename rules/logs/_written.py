"""How an op is written, and where its statement stands among the others."""

from __future__ import annotations

import ast
from itertools import pairwise

from porter.analysis import paths, syntax
from porter.analysis.trace import Call, Site
from porter.source.document import Span

SIMPLE = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Return, ast.Expr)


def blocks(site: Site) -> list[tuple[list[ast.stmt], int]]:
    function = site.frame.function
    return syntax.path(function.node if function else site.script.tree, site.statement)


def always_precedes(op: Call, target: Site) -> bool:
    """Whether the op's statement runs once before the target's, whatever a constant is set to."""
    if op.frame is not target.frame or not (path := blocks(op)):
        return False
    shared = [block for block, _ in blocks(target)]
    return all(
        isinstance(outer[index], ast.With) or any(block is each for each in shared)
        for (outer, index), (block, _) in pairwise(path)
    )


def runs_under(call: Call, site: Site, statements: list[ast.stmt]) -> bool:
    """Whether `call` happens while the frame of `site` runs one of `statements`."""
    inner = set(syntax.statements(statements))
    return any(s.frame is site.frame and s.statement in inner for s in paths.callers(call))


def rebinds(statements: list[ast.stmt], op: Call) -> bool:
    stored = (
        node
        for statement in statements
        for node in ast.walk(statement)
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store)
    )
    bound = {node.id if isinstance(node, ast.Name) else node.attr for node in stored}
    for node in syntax.statements(statements):
        if isinstance(node, syntax.DEFINITIONS):
            bound.add(node.name)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            bound.update(alias.asname or alias.name.partition(".")[0] for alias in node.names)
    return not bound.isdisjoint(syntax.words(op.node))


def mentions(statements: list[ast.stmt], name: ast.expr) -> bool:
    word = name.attr if isinstance(name, ast.Attribute) else ast.unparse(name)
    return not syntax.same(name, name) or any(word in syntax.words(each) for each in statements)


def assigned_to(op: Call) -> ast.expr | None:
    match op.statement:
        case ast.Assign(targets=[target], value=op.node) if syntax.is_reference(target):
            return target
    return None


def can_hoist(op: Call) -> bool:
    is_one_context = isinstance(op.statement, ast.With) and len(op.statement.items) == 1
    is_simple = is_one_context or isinstance(op.statement, SIMPLE)
    return is_simple and syntax.is_always_evaluated(op.node, op.statement)


def source(op: Call) -> str:
    return op.script.segment(Span.of(op.node))


def name_of(target: Site) -> str:
    match target.statement:
        case ast.Assign(targets=[ast.Name(id=name) | ast.Attribute(attr=name)]):
            return name
    function = target.frame.function
    return getattr(function.node, "name", "train_op") if function else "train_op"
