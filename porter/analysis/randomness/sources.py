"""The calls that draw random numbers.

They are listed in `sources.yaml`, here and in each framework's folder. A row gives the `apis`,
their `kind` and the generators that they `draws` from, and may narrow that down. Arguments are
written `keyword` or `keyword@position`, and `self.keyword` is one that the receiver was made with.

- `seed`: arguments that make the call independent of the global generators.
- `no-seed`: a value of those arguments that stands for no seed.
- `switch`: arguments that turn the randomness off when false, zero or None.
- `off-at-one`: as `switch`, for arguments such as `keep_prob` that turn it off when 1.
- `default: off`: the call is not random unless a switch, or else an initializer, is given.
- `none: on`: a switch that is None leaves the randomness on.
- `mode`: an argument that turns the randomness off when false, whatever the switches say.
- `needs`: as `mode`, for one that is false by default.
- `unless`: an argument that turns the randomness off by being given.
- `when-none`: the call is random only if this argument may be None.
- `initializers`: the call is random unless each of these is a constant or a source of its own.
- `fed-by`: the call is random only if its arguments come from one of these APIs.
- `result: used`: the row does not hold for a call that is a statement of its own.
- `lazy`: the call makes an object that draws where it is used.

In place of `apis`, `seeded` lists them under their `seed`, and `initialized` under their
`initializers`.
"""

import ast
import re
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from porter import tables
from porter.analysis.api_tables import Row, is_call, listed, section
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.randomness.generators import HOST
from porter.analysis.trace import Call
from porter.analysis.values import (
    NOTHING,
    UNKNOWN,
    Const,
    Function,
    Instance,
    Partial,
    Symbol,
    Value,
    as_base,
    leaves,
    union,
)

_GROUPS = {"seeded": "seed", "initialized": "initializers"}
_OWN = "self."
_SIGNS = {
    "python": r"(?<![\w.])random\.[a-z]\w*\(|from random import",
    "numpy": r"\b(np|numpy)\.random\b|from numpy import random",
}


class RandomSource(NamedTuple):
    call: Call
    kind: str
    draws: tuple[str, ...]
    moment: Call
    """When it draws: at the call itself, or where the object that it made is used."""
    seed: Value | None = None
    is_implicit: bool = False
    is_unseen: bool = False
    """Whether `call` runs code that is taken to be random because it is out of sight."""
    seed_parameter: str = ""
    """The argument that takes a seed, as `keyword` or `keyword@position`."""

    @property
    def seed_node(self) -> ast.expr | None:
        return self.call.argument_node(self.seed_parameter)

    @property
    def is_on_the_host(self) -> bool:
        """Whether it draws from Python's `random` alone, or from NumPy alone."""
        return len(self.draws) == 1 and self.draws[0] in HOST


def find_sources(program: Program) -> list[RandomSource]:
    """In the order in which they draw."""
    return program.derive(Sources).in_order


class Sources:
    """Applies the tables' rows to a program. A framework may override the public methods."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._table = _sources_of(program.framework.folder)
        self._matches = self.match()

    @cached_property
    def in_order(self) -> list[RandomSource]:
        found = [*self.find(), *_chosen_by_name(self._program)]
        return sorted(found, key=lambda source: source.moment.index)

    def calls_with(self, key: str) -> list[tuple[Call, Row]]:
        """The calls that have a row with `key`."""
        return [(call, row) for call, rows in self._matches.items() for row in rows if key in row]

    def match(self) -> dict[Call, list[Row]]:
        """The calls that may draw, with their rows."""
        return dict(self._program.match(self._table))

    def find(self) -> list[RandomSource]:
        users = self._users()
        return [
            RandomSource(
                call,
                row["kind"],
                self.draws(call, row),
                moment,
                self._seed(call, row),
                self._is_implicit(call, row),
                seed_parameter=row.get("seed", "").partition(" ")[0],
            )
            for call, rows in self._matches.items()
            for row in rows
            if self._is_on(call, row) and self.applies(call, row) and self._initializes(call, row)
            for moment in users.get(call, [self.moment(call, row)])
        ]

    def argument(self, call: Call, spec: str, row: Row) -> Value | None:
        """The value of an argument, or None where the callee's default holds."""
        if spec.startswith(_OWN):
            return _constructor_argument(call, spec.removeprefix(_OWN))
        return call.argument(spec)

    def applies(self, call: Call, row: Row) -> bool:
        if any(map(is_given, self._arguments(call, row, "unless"))):
            return False
        if "when-none" in row:
            options = (o for value in self._given(call, row, "when-none") for o in value.options)
            return any(option.default in (None, NOTHING) for option in options)
        if "fed-by" in row:
            return any(is_call(value, row["fed-by"]) for value in ancestors(call.inputs))
        return not ("result" in row and call.is_bare)

    def draws(self, call: Call, row: Row) -> tuple[str, ...]:
        return tuple(row["draws"].split())

    def moment(self, call: Call, row: Row) -> Call:
        """When a call that is not lazy draws."""
        return call

    def _arguments(self, call: Call, row: Row, key: str) -> list[Value | None]:
        return [self.argument(call, spec, row) for spec in row.get(key, "").split()]

    def _given(self, call: Call, row: Row, key: str) -> list[Value]:
        return [value for value in self._arguments(call, row, key) if value is not None]

    def _is_on(self, call: Call, row: Row) -> bool:
        if any(map(is_off, self._given(call, row, "mode") + self._given(call, row, "needs"))):
            return False
        if None in self._arguments(call, row, "needs") and not call.is_open:
            return False
        switches = self._given(call, row, "switch")
        if row.get("none") == "on":
            switches = [s for s in switches if all(o.default is not None for o in s.options)]
        states = [*map(is_off, switches), *map(_keeps_all, self._given(call, row, "off-at-one"))]
        is_off_by_default = row.get("default") == "off" and ("switch" in row or "off-at-one" in row)
        return not all(states) if states else not is_off_by_default or call.is_open

    def _initializes(self, call: Call, row: Row) -> bool:
        if "initializers" not in row:
            return True
        is_random_by_default = row.get("default") != "off" or "switch" in row
        others = (v for k, v in call.kwargs.items() if k.endswith("_initializer") and is_given(v))
        return any(
            is_random_by_default if value is None else any(map(self._may_draw, value.options))
            for value in (*self._arguments(call, row, "initializers"), *others)
        )

    def _may_draw(self, initializer: Value) -> bool:
        """Whether a layer draws through this initializer, unless that is a source itself."""
        match initializer:
            case Call(api=api) if api in listed("initializer-lookups"):
                named = initializer.argument("identifier", 0) or UNKNOWN
                return any(map(self._may_draw, named.options))
            case Call(api=api):
                is_initializer = "init" in api.lower() or initializer.name[:1].isupper()
                return is_initializer and initializer not in self._matches and not _is_constant(api)
            case Symbol(api=api):
                return not _is_constant(api)
            case Const(default=value):
                return not isinstance(value, int | float) and not _is_constant(str(value))
        is_own = isinstance(initializer, Function | Partial | Instance)
        return not is_own and initializer.type != "list"

    def _is_implicit(self, call: Call, row: Row) -> bool:
        key = "initializers" if "initializers" in row else "switch"
        return key in row and not self._given(call, row, key)

    def _seed(self, call: Call, row: Row) -> Value | None:
        seeds = [s for s in self._given(call, row, "seed") if str(s.default) != row.get("no-seed")]
        return next((s for s in seeds if all(o.default is not None for o in s.options)), None)

    def _users(self) -> dict[Call, list[Call]]:
        """Where each lazy object draws."""
        lazy = {call for call, rows in self._matches.items() if any("lazy" in row for row in rows)}
        users: dict[Call, list[Call]] = {}
        for call in self._program.of(Call) if lazy else ():
            if call.api in listed("passes-lazy"):
                continue
            rows = self._matches.get(call, ())
            inherited = (value for row in rows for value in self._given(call, row, "initializers"))
            for used in lazy.intersection(leaves(*call.inputs, *inherited)):
                users.setdefault(used, []).extend(
                    [] if call.api in listed("keeps-lazy") else [call]
                )
        return users


def is_off(value: Value | None) -> bool:
    """Whether a switch is given, and is off on every run."""
    return value is not None and all(
        (type(option) is Const and not option.default)
        or (isinstance(option, Symbol) and option.api in listed("off-symbols"))
        for option in value.options
    )


def is_given(value: Value | None) -> bool:
    """Whether an argument is there and is not None when the flags are left alone."""
    return value is not None and any(option.default is not None for option in value.options)


def rows_in(folder: Path) -> Iterator[Row]:
    """The rows of a folder's `sources.yaml`, with each group as a row of its own."""
    for row in tables.load(folder / "sources.yaml"):
        if "apis" in row:
            yield row
        for group, key in _GROUPS.items():
            for specs, apis in row.get(group, {}).items():
                yield {**row, "apis": apis, key: specs}


@cache
def _sources_of(folder: Path) -> tables.Table[list[Row]]:
    by_api: dict[str, list[Row]] = {}
    for row in (*rows_in(Path(__file__).parent), *rows_in(folder)):
        for api in tables.expand(row["apis"]):
            by_api.setdefault(api, []).append(row)
    return tables.Table(by_api.items())


def _keeps_all(value: Value) -> bool:
    """Zero counts too: it is no share to keep, but TensorFlow 2 takes a rate in the same place."""
    return all(type(option) is Const and option.default in (None, 0, 1) for option in value.options)


def _is_constant(name: str) -> bool:
    """Whether an initializer's name says that it draws nothing."""
    return name.rpartition(".")[2].lower() in section("constant-initializers").split()


def _constructor_argument(call: Call, spec: str) -> Value | None:
    found: list[Value] = []
    for maker in map(as_base, call.receivers):
        if not isinstance(maker, Call) or maker.is_open:
            return UNKNOWN
        found += filter(None, [maker.argument(spec)])
    return union(found) if found else None


def _chosen_by_name(program: Program) -> Iterator[RandomSource]:
    """The calls that choose code by a name that is not known, and what that code may draw from.

    `eval` can only name what is imported already. Nothing is known of a module that is not.
    """
    last = program.training[-1].call.index
    for call in program.calls("importlib.import_module"):
        if call.index < last:
            yield RandomSource(call, "sampling", HOST, call, is_unseen=True)
    called = {call.receiver for call in program.calls("*.__call__") if call.index < last}
    for call in filter(called.__contains__, program.calls("builtins.eval")):
        texts = [script.text for script in program.scripts]
        draws = [name for name, sign in _SIGNS.items() if any(re.search(sign, t) for t in texts)]
        yield RandomSource(call, "sampling", tuple(draws), call, is_unseen=True)
