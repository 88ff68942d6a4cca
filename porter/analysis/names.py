"""One canonical name for each outside API, however a script spells it."""

from functools import cache

from porter import tables
from porter.analysis.api_tables import labels, section
from porter.analysis.values import ANY_TYPE, Member, Symbol, Value

_ROOT = Symbol("", "")


@cache
def symbol(dotted: str) -> Symbol:
    found = _ROOT
    for name in dotted.split("."):
        found = child(found, name)
    return found


def child(parent: Symbol, name: str) -> Symbol:
    found = parent.children.get(name)
    if found is None:
        exported = star_exports().get(parent.api, {}).get(name)
        written = f"{parent.written}.{name}".lstrip(".")
        api = f"{parent.api}.{name}".lstrip(".")
        alias = symbol(exported).api if exported and exported != api else labels("aliases").get(api)
        found = parent.children[name] = Symbol(written, alias or api)
    return found


def member(owner: Value, name: str, key: Value | None = None) -> Member:
    """An attribute of `owner`, or with a `key` and the name `[]`, an item."""
    api = f"{owner.type}.{name}"
    found = Member(owner, name, api, key)
    found.type = labels("attributes").get(api) or ANY_TYPE
    return found


@cache
def result_type(api: str) -> str:
    """The type of what calling `api` gives. A capitalised name is taken for a class."""
    is_class = api.rpartition(".")[2][:1].isupper() and not api.startswith(ANY_TYPE)
    return labels("results").get(api) or (api if is_class else ANY_TYPE)


@cache
def star_exports() -> dict[str, dict[str, str]]:
    """For modules that are often star-imported: the names that they bind, and to what."""
    exports: dict[str, dict[str, str]] = {}
    for module, names in section("exports").items():
        entries = (entry.rpartition("=") for entry in tables.expand(names))
        exports[module] = {name or api.rpartition(".")[2]: api for name, _, api in entries}
    return exports
