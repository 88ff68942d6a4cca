"""Where a new import goes."""

import ast
import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from porter.analysis.api_tables import listed
from porter.analysis.syntax import Function, Import, is_import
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
        latest = self._standard(module, limit) if standard else self._third_party(module, site)
        if latest is None or self._is_exposed_to_star(site, limit):
            outward = self._index.outward(site)
            gap = next(gap for gap in outward if not isinstance(gap.block.owner, ast.ClassDef))
            after = False
        else:
            position = latest if standard else self._in_its_group(statement, module, latest)
            gap = Gap(self._module, max(position, _past_last(self._stars, limit)))
            joins_next = _is_kin(gap.following, standard) and not _is_kin(gap.previous, standard)
            is_first = gap.position <= self._module.prologue
            after = isinstance(gap.previous, Import) and not (is_first or joins_next)
        neighbours = gap.previous, gap.following
        alone = gap.block is self._module and not any(_is_kin(n, standard) for n in neighbours)
        return Insertion(gap, Template(statement), after, int(not standard), alone, is_import=True)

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
        hosts = self._hosts(package)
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

    def _hosts(self, package: str) -> list[str] | None:
        """The packages whose import has to come first, if that of `package` has side effects."""
        hosts: list[str] | None = conventions.table("side-effects").get(package)
        return [package] if package in self._imported else hosts

    def _in_its_group(self, statement: str, module: str, latest: int) -> int:
        """Where isort would put a third-party import, unless that is above its set-up."""
        package, body = module.partition(".")[0], self._module.body
        hosts = self._hosts(package)
        known = set(hosts) if hosts else listed("never-local")
        earliest = _past_last(self._global_set_up, latest)
        candidates = (at for at in self._top_level if earliest <= at < latest)
        first = next((at for at in candidates if _package(body[at]) in known), None)
        if first is None:
            return latest
        start, end = first, first + 1
        while start > 0 and _share_a_group(body[start - 1], body[start]):
            start -= 1
        while end < latest and _share_a_group(body[end - 1], body[end]):
            end += 1
        keys = [_sort_key(each) for each in body[start:end]]
        position = start + bisect_right(keys, (statement.startswith("from "), module.lower()))
        passed = set(map(_package, body[position:first])) - set(conventions.table("harmless"))
        is_late_enough = position > first or (hosts in (None, [package]) and not passed)
        return position if keys == sorted(keys) and is_late_enough else latest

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


def _sort_key(statement: ast.stmt) -> tuple[bool, str]:
    """isort's default order in a group: plain imports first, and each kind by its module."""
    return isinstance(statement, ast.ImportFrom), _module(statement).lower()


def _module(statement: ast.stmt) -> str:
    match statement:
        case ast.Import(names=[ast.alias(name), *_]) | ast.ImportFrom(str(name), level=0):
            return name
    return ""


def _package(statement: ast.stmt) -> str:
    return _module(statement).partition(".")[0]


def _is_kin(statement: ast.stmt | None, standard: bool) -> bool:
    """Whether `statement` is an import that belongs in one group with the new one."""
    if statement is None or not is_import(statement) or _package(statement) == "__future__":
        return False
    return (_package(statement) in sys.stdlib_module_names) == standard


def _share_a_group(first: ast.stmt, second: ast.stmt) -> bool:
    return is_import(first) and is_import(second) and first.end_lineno == second.lineno - 1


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
