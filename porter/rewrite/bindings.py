"""Every place where a script binds a name, by scope."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from porter.rewrite import conventions
from porter.rewrite.tree_index import TreeIndex

_Assignment = ast.Assign | ast.AnnAssign
STAR = "*"
"""The name under which a star import of unknown content is filed."""


class Binding(NamedTuple):
    """`value` is the dotted name imported, the expression assigned, or None for anything else."""

    name: str
    value: str | ast.expr | None
    statement: ast.stmt


class Bindings:
    def __init__(self, index: TreeIndex) -> None:
        self._index = index
        self.in_scope: dict[ast.AST, dict[str, list[Binding]]] = defaultdict(dict)
        self.by_statement: dict[ast.stmt, list[Binding]] = defaultdict(list)
        self.by_name: dict[str, list[Binding]] = defaultdict(list)
        self.declared: dict[ast.AST, set[str]] = defaultdict(set)
        self.used: set[str] = set()
        for node in index.nodes:
            if isinstance(node, ast.Name):
                self.used.add(node.id)
                if isinstance(node.ctx, ast.Load):
                    continue
            elif isinstance(node, ast.Global | ast.Nonlocal):
                self.declared[index.scope_of(node)].update(node.names)
            for name, value in self._bound_by(node):
                self._add(node, Binding(name, value, index.statement_of(node)))
        self.used.update(self.by_name)
        # What a function rebinds through `global` or `nonlocal` may change at any time.
        self.escaping: dict[str, list[Binding]] = defaultdict(list)
        for scope, names in self.declared.items():
            for name in names:
                self.escaping[name] += self.in_scope[scope].get(name, [])

    def _add(self, node: ast.AST, binding: Binding) -> None:
        self.by_name[binding.name].append(binding)
        scope = self._inner_scope(node)
        if scope is None:
            scope = self._index.scope_of(binding.statement)
            self.by_statement[binding.statement].append(binding)
        self.in_scope[scope].setdefault(binding.name, []).append(binding)

    def _inner_scope(self, node: ast.AST) -> ast.AST | None:
        """The scope of a parameter or a comprehension's variable."""
        parents = self._index.parents
        if isinstance(node, ast.arg):
            return parents[parents[node]]
        parent = parents[node]
        while isinstance(parent, ast.Tuple | ast.List | ast.Starred):
            parent = parents[parent]
        return parents[parent] if isinstance(parent, ast.comprehension) else None

    def _bound_by(self, node: ast.AST) -> Iterator[tuple[str, str | ast.expr | None]]:
        match node:
            case ast.Name():
                parent = self._index.parents[node]
                yield node.id, parent.value if isinstance(parent, _Assignment) else None
            case ast.Import():
                for alias in node.names:
                    root = alias.name.partition(".")[0]
                    yield (alias.asname, alias.name) if alias.asname else (root, root)
            case ast.ImportFrom(names=[ast.alias(name="*")]):
                known = None if node.level else conventions.star_exports(node.module or "")
                yield from known.items() if known else [(STAR, None)]
            case ast.ImportFrom():
                for alias in node.names:
                    origin = None if node.level else f"{node.module}.{alias.name}"
                    yield alias.asname or alias.name, origin
            case ast.arg(arg=name) | ast.MatchMapping(rest=str(name)):
                yield name, None
            case ast.alias():
                pass
            case _ if isinstance(bound := getattr(node, "name", None), str):
                yield bound, None
