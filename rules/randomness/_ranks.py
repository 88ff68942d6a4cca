"""Programs that run as several ranks, each of which must keep random numbers of its own."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from porter.analysis.dataflow import ancestors
from porter.analysis.paths import path_to
from porter.analysis.program import Program
from porter.analysis.trace import Call, Site, Store
from porter.analysis.values import Const, Flag, Member, Symbol, Value
from porter.frameworks.mindspore import MindSpore
from porter.rewrite.edits import Code
from porter.rules.randomness._choice import plus, spelled
from porter.rules.randomness._launches import Launches
from porter.rules.randomness._sources import find_sources
from porter.rules.randomness._tables import table

_MPI_RANK = "${mpi4py.MPI}.COMM_WORLD.Get_rank()"
_TASK = '${json.loads}(${os.getenv}("TF_CONFIG", "{}")).get("task")'
_TASK_NUMBER = f"${{zlib.crc32}}(str({_TASK}).encode()) % 2**16"


class Ranks(NamedTuple):
    rank: str | None = None
    """A template for the rank, if one is known."""
    needs: Call | None = None
    """The call that must have been made before `rank` can be used."""
    flag: Value | None = None
    """The flag that holds the rank, where there is no template."""
    guess: str | None = None
    """A template that is valid anywhere, but gives the rank only under the usual launchers."""
    everywhere: str = "on every rank"


def find_ranks(program: Program) -> Ranks | None:
    return program.derive(_find)


def with_rank(program: Program, seed: Code, site: Site | None) -> Code | None:
    """`seed` plus the rank, unless that cannot be read at `site`. No site stands for the start."""
    ranks = find_ranks(program)
    if not ranks:
        return seed
    if ranks.flag and site and (flag := spelled(ranks.flag, site, program)):
        return plus(seed, flag.quoted[0])
    init = ranks.needs
    is_ready = not init or (
        site and init.index <= site.index and path_to(init).items() <= path_to(site).items()
    )
    return plus(seed, ranks.rank) if ranks.rank and is_ready else None


def need_equal_weights(program: Program) -> bool:
    """Whether ranks average their gradients, with nothing but a seed to make them start alike."""

    def mentions(section: str) -> bool:
        words = table("ranks")[section].split()
        return any(re.search("|".join(words), script.text) for script in program.scripts)

    return bool(find_ranks(program)) and mentions("averaging") and not mentions("broadcasts")


def share_seeded_ops(program: Program) -> bool:
    """Whether ranks agree through the `seed=` of an op, which TensorFlow mixes with its own seed.

    They do so for an order that they share out or split, and for weights that nothing broadcasts.
    """
    if isinstance(program.framework, MindSpore) or not find_ranks(program):
        return False
    seeded = [
        source
        for source in program.derive(find_sources)
        if source.seed and "tensorflow" in source.draws and not depends_on_rank(source.seed)
        if isinstance(source.seed, Const | Flag)
    ]
    if any(s.kind == "initializer" for s in seeded) and program.derive(need_equal_weights):
        return True
    cuts = program.calls(table("ranks")["cuts"])
    orders = [source.call for source in seeded if source.kind == "shuffle"]
    return bool(orders) and not set(orders).isdisjoint(ancestors(cuts))


def depends_on_rank(seed: Value) -> bool:
    return any(map(is_rank, ancestors([seed])))


def is_rank(value: Value) -> bool:
    name: object
    if isinstance(value, Call | Member | Flag):
        name = value.name
    elif isinstance(value, Symbol):
        name = value.api.rpartition(".")[2]
    else:
        name = value.default if isinstance(value, Const) else None
    if isinstance(value, Flag) and _numbers_a_launch(value.name):
        return True
    return isinstance(name, str) and bool(re.search(table("ranks")["words"], name.lower()))


def _find(program: Program) -> Ranks | None:
    known = table("ranks")
    for init in program.calls(known["horovod"]):
        callee = init.callee
        package = callee.written.rpartition(".")[0] if isinstance(callee, Symbol) else None
        guess = _from_environment(known["horovod-variables"].split())
        return Ranks(package and f"${{{package}.rank}}()", init, guess=guess)
    launched = (names for names, apis in known["launchers"].items() if program.calls(apis))
    variables = [*next(launched, "").split(), *_named(program, known["variables"])]
    if variables:
        rank = _from_environment(dict.fromkeys(variables))
        return Ranks(guess=rank) if _sets(program, variables) else Ranks(rank)
    if "mpi4py" in program.packages:
        return Ranks(_MPI_RANK)
    names = [*known["flags"].split(), *(["rank"] if "world_size" in program.flags else [])]
    if flag := next(filter(None, map(program.flags.get, names)), None):
        return Ranks(flag=flag)
    readers = [call for call in program.calls(known["tf-config"]) if not _has_resolver(call)]
    if (readers or _named(program, "TF_CONFIG")) and not _sets(program, ["TF_CONFIG"]):
        return Ranks(_TASK_NUMBER)
    has_flag = any(name in program.flags for name in known["other-flags"].split())
    has_sign = program.calls(known["other-calls"]) or _named(program, known["other-variables"])
    return Ranks() if has_flag or has_sign else _numbered_launches(program)


def _numbered_launches(program: Program) -> Ranks | None:
    """Launches with a number in their folder's name, and no seed flag, differ as ranks do."""
    if any("seed" in name for name in program.flags):
        return None
    flags = (flag for name, flag in program.flags.items() if _numbers_a_launch(name))
    numbers = (flag for flag in flags if type(flag.default) is int)
    flag = next((flag for flag in numbers if program.derive(Launches).is_in_a_name(flag)), None)
    return Ranks(flag=flag, everywhere="in every launch") if flag else None


def _numbers_a_launch(name: str) -> bool:
    return bool(re.fullmatch(table("ranks")["launch-flags"], name))


def _has_resolver(call: Call) -> bool:
    return any("Resolver" in value.type for value in call.inputs)


def _named(program: Program, variables: str) -> list[str]:
    return [
        name
        for name in variables.split()
        if any(f'"{name}"' in s.text or f"'{name}'" in s.text for s in program.scripts)
    ]


def _sets(program: Program, variables: list[str]) -> bool:
    """Whether the script fills in a variable itself, which may be after the seeds are set."""
    keys = (store.target.key for store in program.of(Store))
    return any(key and key.default in variables for key in keys)


def _from_environment(variables: Iterable[str]) -> str:
    template = '"0"'
    for name in reversed(list(variables)):
        template = f'${{os.getenv}}("{name}", {template})'
    return f"int({template})"
