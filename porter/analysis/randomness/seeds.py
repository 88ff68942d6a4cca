"""Whether a seed reaches a random source first, on every path that leads to it."""

from __future__ import annotations

import ast
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple

from porter.analysis import dump_guard
from porter.analysis.dataflow import ancestors
from porter.analysis.framework import Version
from porter.analysis.paths import Path, agree, choice, cover, is_default, path_to
from porter.analysis.program import Program
from porter.analysis.randomness.generators import generators, seed_calls
from porter.analysis.randomness.seed_values import may_be_none, volatile_origin
from porter.analysis.randomness.sources import RandomSource, find_sources
from porter.analysis.trace import Branch, Call, Loop, Site
from porter.analysis.values import NONE, Flag, Value


class Seeding(NamedTuple):
    """A seed being set or, with no `value`, being lost."""

    site: Site
    value: Value | None
    node: ast.expr | None
    """The expression that gives the seed."""
    path: Path

    @classmethod
    def at(cls, site: Site, value: Value | None, node: ast.expr | None = None) -> Seeding:
        return cls(site, value, node, _path_to_seed(site, value))

    @property
    def is_real(self) -> bool:
        """Whether the seed is the same in each run, as one from the clock or a None is not."""
        seed = self.value
        return seed is not None and not (volatile_origin(seed) or may_be_none(seed, self.site))

    @property
    def is_recorded(self) -> bool:
        """Whether only a recorded run has the seed."""
        return dump_guard.is_guarded(self.site) or dump_guard.holds(self.value)

    @property
    def is_in_force(self) -> bool:
        """Whether a real seed is set in ordinary runs."""
        return not self.is_recorded and self.is_real


class SeedGap(NamedTuple):
    """Why a generator has no seed at some point, and the seeding that explains it."""

    generator: str
    cause: str
    """A key of `Seeds.reasons`."""
    witness: Site | None = None


class Seeds:
    """The seeds of a program's global generators.

    A framework may override `reasons`, `scope`, `is_renewed_in`, `generators`, `statement` and
    `settings`, and `note` other seeds than those of the tables' calls.
    """

    reasons: ClassVar[dict[str, str]] = {
        "absent": "there is no seed for {names}",
        "late": "the seed for {names} comes too late, {where}",
        "branch": "the seed for {names} {where} is set on some paths only",
        "lost": "the default graph has no seed after the call {where}",
        "elsewhere": "the seed {where} belongs to another graph",
    }

    def __init__(self, program: Program, version: Version | None) -> None:
        self.program = program
        self.version = version
        self._seedings: dict[tuple[str, Value | None], list[Seeding]] = {}
        self.calls: list[Seeding] = []
        """Each call that seeds a global generator."""
        for call, row in program.match(seed_calls()):
            spec = row["seed"]
            seeding = Seeding.at(call, call.argument(spec) or NONE, call.argument_node(spec))
            self.calls.append(seeding)
            for generator in row["generators"].split():
                self.note(generator, self.scope(generator, call), seeding)
        self.values = [seeding.value or NONE for seeding in self.calls]
        """Every seed that the program sets."""

    def note(self, generator: str, scope: Value | None, seeding: Seeding) -> None:
        insort(self._seedings.setdefault((generator, scope), []), seeding, key=_index)

    def scope(self, generator: str, site: Site) -> Value | None:
        """For a generator with a state for each graph: that of `site`, unless it is global."""
        return None

    def is_renewed_in(self, generator: str, site: Site, scope: Site | None) -> bool:
        """Whether the state that `site` draws from begins inside `scope`."""
        return False

    def generators(self, draws: Iterable[str]) -> list[str]:
        """The generators that the `draws` of a source stand for."""
        wanted = set(draws)
        return [name for name in generators() if name in wanted]

    def statement(self, generator: str) -> str:
        """A template that seeds `generator`, with `%s` for the seed."""
        return f"${{{generators()[generator].call}}}(%s)"

    def settings(self) -> Iterator[tuple[Call, str, str]]:
        """The arguments that training takes a global seed from: call, parameter and generator."""
        return iter(())

    def sources(self, generator: str) -> list[RandomSource]:
        """Those that draw from `generator`, with a seed of their own or without."""
        return [s for s in find_sources(self.program) if generator in self.generators(s.draws)]

    def of(self, generator: str) -> list[Seeding]:
        """The seeds that `generator` is given, in any graph."""
        found = [s for (name, _), each in self._seedings.items() if name == generator for s in each]
        return sorted((s for s in found if s.value), key=_index)

    def reaching(self, generator: str, site: Site) -> list[Seeding]:
        """The seeds that may be the last one which `generator` was given before `site`."""
        found: list[Seeding] = []
        path = path_to(site)
        for seeding in reversed(self._seedings.get((generator, self.scope(generator, site)), [])):
            if seeding.site.index < site.index and agree(seeding.path, path):
                found += [seeding] if seeding.value else []
                if seeding.path.items() <= path.items() and not dump_guard.is_guarded(seeding.site):
                    break
        return found

    def gap(self, generator: str, site: Site) -> SeedGap | None:
        seedings = self._seedings.get((generator, self.scope(generator, site)), [])
        count = bisect_left(seedings, site.index, key=_index)
        earlier, later, path = seedings[:count], seedings[count:], path_to(site)
        past = [seeding for seeding in earlier if agree(seeding.path, path)]
        next_passes = (
            [s for s in [*later, *past] if s.site.is_inside(loop)] for loop in site.within(Loop)
        )
        for history in (past, *next_passes):
            for index, loss in reversed(list(enumerate(history))):
                since = (seeding.path for seeding in history[index + 1 :] if seeding.value)
                if not loss.value and not cover(list(since), {**loss.path, **path}):
                    return SeedGap(generator, "lost", loss.site)
        if cover([seeding.path for seeding in past if seeding.value], path):
            return None
        if seeds := [seeding for seeding in earlier if seeding.value]:
            return SeedGap(generator, "branch", seeds[-1].site)
        if seeds := [seeding for seeding in later if seeding.value]:
            return SeedGap(generator, "late", seeds[0].site)
        if seeds := self.of(generator):
            return SeedGap(generator, "elsewhere", seeds[0].site)
        return SeedGap(generator, "absent")


def _path_to_seed(site: Site, seed: Value | None) -> Path:
    """The choices that lead to `site`. A test that lets a seed's own default through is none.

    Nor is the test for a recording, since a recorded run is the one that has to repeat.
    """
    path = path_to(site)
    for branch in site.within(Branch):
        test = branch.fork.test
        lets_through = seed and test and is_default(branch) and _share_a_flag(test, seed)
        if lets_through or dump_guard.is_guard(branch):
            path.pop(choice(branch)[0], None)
    return path


def _share_a_flag(test: Value, seed: Value) -> bool:
    flags = {value for value in ancestors([seed]) if isinstance(value, Flag)}
    return not flags.isdisjoint(ancestors([test]))


def _index(seeding: Seeding) -> int:
    return seeding.site.index
