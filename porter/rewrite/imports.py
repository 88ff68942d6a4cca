"""Where a new import goes."""

import ast
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from porter.analysis.syntax import Function, Import
from porter.rewrite import conventions
from porter.rewrite.bindings import STAR, Bindings
from porter.rewrite.changes import Change, Insertion
from porter.rewrite.templates import Template
from porter.rewrite.tree_index import Gap, TreeIndex

_ENVIRONMENT_CHANGES = {"update", "setdefault", "pop", "insert", "append", "extend"}


class ImportPlacer:
    def __init__(self, index: TreeIndex, bindings: Bindings) -> None:
        self._index = index
        self._module = index.module
        self._top_level = [
            position
            for position, statement in enumerate(self._module.body)
            # In a notebook, those from `__future__` may open any cell.
            if isinstance(statement, Import) and getattr(statement, "module", "") != "__future__"
        ]
        stars = bindings.by_name.get(STAR, ())
        self._stars = sorted(self._top(index.before[star.statement]) for star in stars)

    def add(self, statement: str, module: str, site: Gap) -> Insertion:
        """Put `statement`, which imports from `module`, where `site` will see it."""
        package = module.partition(".")[0]
        limit = self._top(site)
        standard = package in sys.stdlib_module_names
        position = self._standard(module, limit) if standard else self._third_party(module, site)
        if position is None or self._is_exposed_to_star(site, limit):
            outward = self._index.outward(site)
            gap = next(gap for gap in outward if not isinstance(gap.block.owner, ast.ClassDef))
            after = False
        else:
            position = max(position, _past_last(self._stars, limit))
            gap = Gap(self._module, position)
            after = position > self._module.prologue and isinstance(gap.previous, Import)
        neighbours = gap.previous, gap.following
        alone = gap.block is self._module and not any(isinstance(n, Import) for n in neighbours)
        order = 2 * (not standard) + statement.startswith("from ")
        return Insertion(gap, Template(statement), after, order, alone, is_import=True)

    def without_repeats(self, changes: Sequence[Change]) -> list[Change]:
        """Leave out each import that another of them has made by then."""
        imports = [each for each in changes if isinstance(each, Insertion) and each.is_import]
        earliest: dict[object, int] = {}
        for gap, code, *_ in imports:
            if not self._is_global(gap) or self._is_past_every_star(gap):
                key = code, gap.block
                earliest[key] = min(gap.position, earliest.get(key, gap.position))
        repeats = {
            each
            for each in imports
            for gap in self._index.outward(each.gap)
            if earliest.get((each.code, gap.block), sys.maxsize) < gap.position + (gap != each.gap)
        }
        return [change for change in changes if change not in repeats]

    def _top(self, gap: Gap) -> int:
        return list(self._index.outward(gap))[-1].position

    def _is_global(self, gap: Gap) -> bool:
        return not any(isinstance(each, Function) for each in self._index.scopes(gap))

    def _is_past_every_star(self, gap: Gap) -> bool:
        return not self._stars or self._stars[-1] < self._top(gap)

    def _is_exposed_to_star(self, site: Gap, limit: int) -> bool:
        """Whether a star import may run between any top-level import and the site."""
        if not self._is_global(site):
            return not self._is_past_every_star(site)
        return site.block is not self._module and limit in self._stars

    def _standard(self, module: str, limit: int) -> int:
        """In alphabetical order among the plain standard imports that open the first block."""
        if not self._top_level or self._top_level[0] > limit:
            return self._module.prologue
        position = self._top_level[0]
        while position < limit and isinstance(other := self._module.body[position], ast.Import):
            name = other.names[0].name
            if name > module or name.partition(".")[0] not in sys.stdlib_module_names:
                break
            position += 1
        return position

    def _third_party(self, module: str, site: Gap) -> int | None:
        """After the imports and the set-up above the place; None for right before it."""
        package = module.partition(".")[0]
        limit = self._top(site)
        listed = conventions.table("side-effects").get(package)
        hosts = [package] if package in self._imported else listed
        if hosts is not None and not any(
            gap.block is self._module and gap.position < limit
            for host in hosts
            for gap in self._imported.get(host, ())
        ):
            return None
        if self._follows_later_set_up(site, limit):
            return None
        last = max(_past_last(self._top_level, limit), self._module.prologue)
        is_loaded = hosts == [package] and module == package
        return last if is_loaded else max(last, _past_last(self._global_set_up, limit))

    def _follows_later_set_up(self, gap: Gap, limit: int) -> bool:
        """Whether set-up that lies past the top-level position `limit` may run before `gap`."""
        if not self._is_global(gap) and any(at > limit for at in self._global_set_up[-1:]):
            return True
        anchor = gap.previous or gap.block.body[0]
        line = (anchor.end_lineno or 0) if gap.previous else anchor.lineno - 1
        nearby = self._set_up.get(limit, ())
        return gap.block is not self._module and any(each.lineno <= line for each in nearby)

    @cached_property
    def _imported(self) -> dict[str, list[Gap]]:
        found = defaultdict(list)
        for statement, gap in self._index.before.items():
            if isinstance(statement, ast.Import):
                for alias in statement.names:
                    found[alias.name.partition(".")[0]].append(gap)
            elif isinstance(statement, ast.ImportFrom) and not statement.level:
                found[(statement.module or "").partition(".")[0]].append(gap)
        return dict(found)

    @cached_property
    def _set_up(self) -> dict[int, list[ast.stmt]]:
        """The statements that change `os.environ` or `sys.path`, by top-level position."""
        found: dict[int, list[ast.stmt]] = {}
        for statement in map(self._index.statement_of, filter(_sets_up, self._index.nodes)):
            found.setdefault(self._top(self._index.before[statement]), []).append(statement)
        return found

    @cached_property
    def _global_set_up(self) -> list[int]:
        return sorted(
            position
            for position, statements in self._set_up.items()
            if any(self._is_global(self._index.before[each]) for each in statements)
        )


def _past_last(positions: list[int], limit: int) -> int:
    count = bisect_left(positions, limit)
    return positions[count - 1] + 1 if count else 0


def _sets_up(node: ast.AST) -> bool:
    if not isinstance(node, ast.Attribute | ast.Subscript):
        return False
    attribute = getattr(node, "attr", None)
    if not isinstance(node.ctx, ast.Load):
        return _is_environment(node) or _is_environment(node.value)
    if attribute in _ENVIRONMENT_CHANGES:
        return _is_environment(node.value)
    return attribute in ("putenv", "addsitedir")


def _is_environment(node: ast.expr) -> bool:
    match node:
        case ast.Name("environ") | ast.Attribute(attr="environ"):
            return True
        case ast.Attribute(ast.Name(module), "path"):
            return "sys" in module
    return False
