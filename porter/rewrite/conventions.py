"""How packages are imported and named: the `spelling` section of the API tables."""

from functools import cache
from itertools import product
from typing import Any

from porter.analysis.api_tables import section


def table(name: str) -> Any:
    return section("spelling")[name]


@cache
def star_exports(module: str) -> dict[str, str]:
    """What a star import from `module` binds, if that is known."""
    exports = table("stars").get(module, {"from": {}, "modules": {}})
    members = {name: f"{at}.{name}" for at, names in exports["from"].items() for name in names}
    return members | dict(exports["modules"])


def canonical(dotted: str) -> str:
    """One name for a thing that has several."""
    for star in table("stars"):
        if dotted.startswith(star + "."):
            name, dot, rest = dotted[len(star) + 1 :].partition(".")
            return star_exports(star)[name] + dot + rest if name in star_exports(star) else dotted
    package = dotted.partition(".")[0]
    for outer, inner in product(table("api-versions").get(package, {}).get(package, ()), repeat=2):
        if dotted.startswith(outer + inner.removeprefix(package)):
            return canonical(package + dotted[len(outer) :])
    return dotted


def attribute_paths(meaning: str, dotted: str) -> set[str]:
    """The paths, such as `.random.seed`, that lead from `meaning` to `dotted`."""
    if not _is_within(meaning, module_of(dotted)):
        return set()
    bases, package = [meaning], dotted.partition(".")[0]
    if meaning in (versions := table("api-versions").get(package, {})):
        version = max((each for each in versions if _is_within(dotted, each)), key=len)
        if dotted[len(version) + 1 :] in table("in-every-version").get(package, ()):
            bases.append(version)
        if version in versions[meaning]:
            bases.append(package)
    return {dotted[len(base) :] for base in bases if _is_within(dotted, base)}


def module_of(dotted: str) -> str:
    """The module that must be imported before `dotted` can be reached by attributes."""
    parts = dotted.split(".")
    if is_deep(dotted):
        classes = (index for index, part in enumerate(parts) if part[0].isupper())
        return ".".join(parts[: next(classes, len(parts) - 1)])
    named = (module for module in table("import-names") if _is_within(dotted, module))
    return max(named, key=len, default=parts[0])


def is_deep(dotted: str) -> bool:
    return any(dotted.startswith(package + ".") for package in table("deep"))


def _is_within(dotted: str, package: str) -> bool:
    return dotted == package or dotted.startswith(package + ".")
