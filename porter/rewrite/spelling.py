"""Spelling a dotted name the way a script can, with a new import if need be."""

import ast
import builtins
import keyword
from collections.abc import Container, Iterable, Iterator
from itertools import chain, count

from porter.rewrite import conventions
from porter.rewrite.bindings import STAR
from porter.rewrite.changes import Insertion
from porter.rewrite.imports import ImportPlacer
from porter.rewrite.scopes import Scopes, UseSite
from porter.rewrite.tree_index import TreeIndex


class NameSpeller:
    def __init__(self, index: TreeIndex) -> None:
        self._scopes = Scopes(index)
        self._bindings = self._scopes.bindings
        self.imports = ImportPlacer(index, self._bindings)
        self._module = index.module
        self._claimed: dict[str, str | None] = {}

    def spell(self, dotted: str, site: UseSite) -> tuple[str, Insertion | None]:
        """The shortest spelling that is certainly valid at `site`, and the import it needs."""
        if spelling := min(self._spellings(dotted, site), key=_brevity, default=None):
            return spelling, None
        target = module = conventions.module_of(dotted)
        if conventions.is_deep(dotted):
            own = dotted[len(module) + 1 :].partition(".")[0]
            target, statement = f"{module}.{own}", f"from {module} import {own}"
        else:
            own, statement = module, f"import {module}"
        insertion = self.imports.add(statement, module, site.gap)
        wishes = conventions.table("import-names").get(target, [own])
        name = self._import_name(target, wishes, site, insertion)
        if name != own:
            insertion = self.imports.add(f"{statement} as {name}", module, site.gap)
        return name + dotted[len(target) :], insertion

    def fresh(self, wish: str, taken: Container[str]) -> str:
        """A name that neither the script nor a new import uses."""
        name = next(
            name
            for name in _variants([wish])
            if name not in taken and self._is_unused(name) and not self._claimed.get(name)
        )
        self._claimed[name] = None
        return name

    def _spellings(self, dotted: str, site: UseSite) -> Iterator[str]:
        dotted = conventions.canonical(dotted)
        package, _, rest = dotted.partition(".")
        if package == "builtins" and rest and self._is_builtin(rest.partition(".")[0], site):
            yield rest
        for name, meanings in self._scopes.known(site).items():
            if all(meaning.startswith(package) for meaning in meanings):
                paths = (conventions.attribute_paths(meaning, dotted) for meaning in meanings)
                yield from (name + path for path in set.intersection(*paths))

    def _is_builtin(self, name: str, site: UseSite) -> bool:
        if STAR in self._bindings.by_name and name in conventions.table("starred-builtins"):
            return False
        return not self._is_bound(name, self._scopes.enclosing(site))

    def _is_bound(self, name: str, scopes: Iterable[ast.AST]) -> bool:
        in_scope = self._bindings.in_scope
        return name in self._bindings.escaping or any(name in in_scope[each] for each in scopes)

    def _import_name(self, target: str, wishes: list[str], site: UseSite, new: Insertion) -> str:
        def is_free(name: str) -> bool:
            if self._claimed.get(name, target) != target:
                return False
            return self._is_unused(name) or (
                new.gap.block is self._module and self._only_means(name, target, site)
            )

        name = next(filter(is_free, _variants(wishes)))
        self._claimed[name] = target
        return name

    def _is_unused(self, name: str) -> bool:
        return not (
            name in self._bindings.used or keyword.iskeyword(name) or name in vars(builtins)
        )

    def _only_means(self, name: str, target: str, site: UseSite) -> bool:
        """Whether the script has `name` only from imports of `target` that `site` cannot see."""
        bindings = self._bindings.by_name
        inner = list(self._scopes.enclosing(site))[:-1]
        return (
            STAR not in bindings
            and {binding.value for binding in bindings.get(name, ())} == {target}
            and not self._is_bound(name, inner)
        )


def _brevity(spelling: str) -> tuple[int, int, str]:
    return spelling.count("."), len(spelling), spelling


def _variants(wishes: list[str]) -> Iterator[str]:
    return chain(wishes, (f"{wishes[0]}_{number}" for number in count(2)))
