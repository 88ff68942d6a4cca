"""Programs that run as several ranks, each of which must keep random numbers of its own."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from porter.analysis.api_tables import section
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.randomness.launches import Launches
from porter.analysis.randomness.sources import RandomSource
from porter.analysis.trace import Call, Store
from porter.analysis.values import Const, Flag, Member, Symbol, Value

_MPI_RANK = "${mpi4py.MPI}.COMM_WORLD.Get_rank()"


class RankReader(NamedTuple):
    """How a program can read its rank."""

    template: str | None = None
    """The code for the rank, if that is known."""
    needs: Call | None = None
    """The call that must have been made before `template` can be used."""
    flag: Value | None = None
    """The flag that holds the rank, where there is no template."""
    guess: str | None = None
    """A template that is valid anywhere, but gives the rank only under the usual launchers."""
    everywhere: str = "on every rank"


class Ranks:
    """A program's ranks, and what they must draw alike. A framework may override the methods."""

    may_draw_weights_anywhere = False
    """Whether any seed of the program may decide its initial weights."""
    must_all_agree = False
    """Whether the ranks need one seed for all their generators."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.reader = self._find()
        """None for a program that runs as one process."""

    def must_agree(self, generator: str) -> bool:
        """Whether adding the rank to the seed of `generator` would break the program."""
        return self.must_all_agree

    def is_meant_to_agree(self, source: RandomSource) -> bool:
        """Whether ranks that must agree lose nothing when `source` draws alike on all of them."""
        return False

    def may_be_one(self) -> bool:
        """Whether the program may read a rank, yet train on one device."""
        return False

    def from_cluster(self) -> RankReader | None:
        """The rank as the framework's own description of a cluster gives it."""
        return None

    @cached_property
    def need_equal_weights(self) -> bool:
        """Whether ranks average their gradients, and nothing but a seed makes them start alike."""
        return (
            bool(self.reader) and self._mentions("averaging") and not self._mentions("broadcasts")
        )

    def _mentions(self, patterns: str) -> bool:
        pattern = "|".join(section(patterns).split())
        return any(re.search(pattern, script.text) for script in self._program.scripts)

    def _find(self) -> RankReader | None:
        program = self._program
        for init in program.calls(section("horovod")):
            package = init.written.rpartition(".")[0]
            guess = _from_environment(section("horovod-variables").split())
            return RankReader(f"${{{package}.rank}}()" if package else None, init, guess=guess)
        launched = (names for names, apis in section("launchers").items() if program.calls(apis))
        if variables := [*next(launched, "").split(), *self._named(section("rank-variables"))]:
            rank = _from_environment(dict.fromkeys(variables))
            return RankReader(guess=rank) if self._sets(variables) else RankReader(rank)
        if "mpi4py" in program.packages:
            return RankReader(_MPI_RANK)
        names = [*section("rank-flags").split(), *(["rank"] * ("world_size" in program.flags))]
        if flag := next(filter(None, map(program.flags.get, names)), None):
            return RankReader(flag=flag)
        has_sign = (
            any(name in program.flags for name in section("distributed-flags").split())
            or program.calls(section("distributed-calls"))
            or self._named(section("distributed-variables"))
        )
        return self.from_cluster() or (RankReader() if has_sign else _numbered_launches(program))

    def _named(self, variables: str) -> list[str]:
        texts = [script.text for script in self._program.scripts]
        return [v for v in variables.split() if any(f'"{v}"' in t or f"'{v}'" in t for t in texts)]

    def _sets(self, variables: list[str]) -> bool:
        """Whether the script fills in a variable itself, which may be after the seeds are set."""
        keys = (store.target.key for store in self._program.of(Store))
        return any(key and key.default in variables for key in keys)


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
    return isinstance(name, str) and bool(re.search(section("rank-words"), name.lower()))


def _numbered_launches(program: Program) -> RankReader | None:
    """Launches with a number in their folder's name, and no seed flag, differ as ranks do."""
    if any("seed" in name for name in program.flags):
        return None
    flags = (flag for name, flag in program.flags.items() if _numbers_a_launch(name))
    numbers = (flag for flag in flags if type(flag.default) is int)
    flag = next((flag for flag in numbers if program.derive(Launches).is_in_a_name(flag)), None)
    return RankReader(flag=flag, everywhere="in every launch") if flag else None


def _numbers_a_launch(name: str) -> bool:
    return bool(re.fullmatch(section("launch-flags"), name))


def _from_environment(variables: Iterable[str]) -> str:
    template = '"0"'
    for name in reversed(list(variables)):
        template = f'${{os.getenv}}("{name}", {template})'
    return f"int({template})"
