"""Tables of API names, kept as YAML beside the code that reads them.

Names are written apart by white space. `a.{b,c}` stands for `a.b` and `a.c`, and one `*` for any
text. Every scalar is read as a string, which keeps loading fast.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import yaml

Row = TypeVar("Row")

_SPACE_IN_BRACES = re.compile(r",\s+")


@cache
def load(path: Path) -> Any:
    return yaml.load(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def expand(names: str) -> list[str]:
    return [name for word in _SPACE_IN_BRACES.sub(",", names).split() for name in _expand(word)]


def _expand(word: str) -> list[str]:
    head, brace, rest = word.partition("{")
    if not brace:
        return [word]
    choices, _, tail = rest.partition("}")
    return [head + choice + end for end in _expand(tail) for choice in choices.split(",")]


class Table(Generic[Row]):
    """Rows by API name. An exact name wins over a pattern, and an earlier row over a later."""

    def __init__(self, rows: Iterable[tuple[str, Row]]) -> None:
        self._known: dict[str, Row | None] = {}
        self._patterns: list[tuple[str, str, Row]] = []
        for names, row in rows:
            for name in expand(names):
                start, star, end = name.partition("*")
                if star:
                    self._patterns.append((start, end, row))
                else:
                    self._known.setdefault(name, row)

    def get(self, api: str) -> Row | None:
        if self._patterns and api not in self._known:
            matches = (r for s, e, r in self._patterns if api.startswith(s) and api.endswith(e))
            self._known[api] = next(matches, None)
        return self._known.get(api)

    def __contains__(self, api: str) -> bool:
        return self.get(api) is not None


@cache
def api_set(names: str) -> Table[bool]:
    """A table that only tells whether it holds a name."""
    return Table([(names, True)])


def labelled(groups: dict[str, str]) -> Table[str]:
    """A table that gives the key under which a name is listed."""
    return Table((names, label) for label, names in groups.items())


class TableFile:
    """`tables/<name>.yaml` beside the file `module`. It is read when a section is first used."""

    def __init__(self, module: str, name: str) -> None:
        self._path = Path(module).with_name("tables") / f"{name}.yaml"
        self._labels: dict[str, Table[str]] = {}

    def __getitem__(self, section: str) -> Any:
        return load(self._path)[section]

    def apis(self, section: str) -> Table[bool]:
        """A section that is a list of names."""
        return api_set(self[section])

    def labels(self, section: str) -> Table[str]:
        """A section that lists names under keys."""
        if section not in self._labels:
            self._labels[section] = labelled(self[section])
        return self._labels[section]
