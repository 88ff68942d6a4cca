"""What porter knows about outside APIs, as the named sections of YAML files.

The files lie in `analysis/tables` and in each framework's `tables` folder. Sections with one name
are merged: texts and lists are joined, and mappings are merged key by key.
"""

from functools import cache, reduce
from pathlib import Path
from typing import Any, TypeGuard

from porter import tables
from porter.analysis.framework import frameworks
from porter.analysis.trace import Call
from porter.analysis.values import Value

Row = dict[str, str]


def section(name: str) -> Any:
    return _sections()[name]


@cache
def listed(name: str) -> tables.Table[bool]:
    """A section that is a text of API names."""
    return tables.api_set(section(name))


@cache
def labels(name: str) -> tables.Table[str]:
    """A section that lists API names under labels."""
    return tables.labelled(section(name))


@cache
def rows(name: str) -> tables.Table[Row]:
    """A section that is a list of rows, each with its `apis`."""
    return tables.Table((row["apis"], row) for row in section(name))


def is_call(value: Value | None, apis: str) -> TypeGuard[Call]:
    """Whether `value` is the result of one of the named APIs, written as in a table."""
    return isinstance(value, Call) and value.api in tables.api_set(apis)


@cache
def _sections() -> Any:
    folders = [Path(__file__).parent, *(framework.folder for framework in frameworks())]
    paths = (path for folder in folders for path in sorted(folder.glob("tables/*.yaml")))
    return reduce(_merge, map(tables.load, paths))


def _merge(first: Any, second: Any) -> Any:
    if isinstance(first, dict):
        shared = {key: _merge(first[key], second[key]) for key in first.keys() & second.keys()}
        return first | second | shared
    return f"{first} {second}" if isinstance(first, str) else first + second
