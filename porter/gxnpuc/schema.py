"""The tables of keys and ops, by core."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from porter.tables import TableFile, expand

OPS = TableFile(__file__, "ops")
_SCHEMA = TableFile(__file__, "schema")


class KeySpec(NamedTuple):
    """One row of `schema.yaml`, which explains the fields."""

    type: str
    of: str = ""
    names: str = ""
    choices: str = ""
    between: str = ""
    also: str = ""
    required: str = ""
    needs: str = ""
    excludes: str = ""
    empty: str = ""


def cores() -> list[str]:
    return list(_SCHEMA["cores"])


def core_named(name: object) -> str | None:
    """The core that `name` stands for, in any letter case."""
    pairs = _SCHEMA["cores"].items()
    return next((pair[0] for pair in pairs if str(name).upper() in pair), None)


def quantizes(core: str | None) -> bool:
    return core is not None and "QUANT_FILE" in keys(core)


@cache
def keys(core: str | None) -> Mapping[str, KeySpec]:
    """The keys that a core reads. For an unknown core, those of any, asking no more than all do."""
    if core:
        rows = _rows_for(core, _SCHEMA["keys"])
        return {name: KeySpec(**row) for group in rows for name, row in group.items()}
    common, *others = _SCHEMA["keys"].values()
    loose = {name: {**row, "required": ""} for rows in others[::-1] for name, row in rows.items()}
    return {name: KeySpec(**row) for name, row in {**loose, **common}.items()}


@cache
def ops(core: str) -> frozenset[str]:
    listed = [*_rows_for(core, OPS["ops"]), OPS["removed"]]
    return frozenset(expand(" ".join(listed)))


def limits(core: str) -> dict[str, int]:
    rows = _rows_for(core, OPS["limits"])
    return {name: int(limit) for row in rows for name, limit in row.items()}


def _rows_for(core: str, by_cores: Mapping[str, Any]) -> Iterator[Any]:
    return (row for names, row in by_cores.items() if core in names.split())
