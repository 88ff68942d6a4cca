"""The global random generators, by the keys that the tables give them."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from porter import tables
from porter.analysis import names
from porter.analysis.api_tables import Row, labels, section
from porter.analysis.trace import Call, Trace

HOST = ("python", "numpy")
"""The generators that belong to no framework."""


class Generator(NamedTuple):
    name: str
    """For messages."""
    call: str
    """The API that seeds it on every version of its framework."""
    after: str = ""
    """The calls that raise if it already has a seed."""


@cache
def generators() -> dict[str, Generator]:
    """In the order in which their seeds are inserted."""
    return {key: Generator(**row) for key, row in section("generators").items()}


@cache
def seed_calls() -> tables.Table[Row]:
    """The APIs that set seeds, each with its `seed` argument and its `generators`."""
    return tables.Table(section("seed-calls").items())


def private_draws(trace: Trace) -> dict[Call, list[Call]]:
    """The draws from generator objects, each with the calls that may have made its generator."""
    objects = dict(trace.match(labels("generator-objects")))
    calls = trace.of(Call) if objects else ()
    made = {c: [o for o in c.receivers if isinstance(o, Call) and o in objects] for c in calls}
    return {call: makers for call, makers in made.items() if makers}


def seeded_with(key: str) -> list[str]:
    """All the generators that the call for one of them seeds."""
    row = seed_calls().get(names.symbol(generators()[key].call).api)
    return row["generators"].split() if row else [key]


def covering(key: str, unseeded: Iterable[str]) -> str:
    """The generator to seed for `key`: a framework's among `unseeded` may seed it too."""
    calls = {generators()[other].call for other in unseeded if other not in HOST}
    wanted = (other for other, generator in generators().items() if generator.call in calls)
    return next((other for other in wanted if key in seeded_with(other)), key)
