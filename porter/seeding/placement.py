"""Where the missing seeds go.

The aim is one seed per generator, set once. Setting the same seed twice would replay the stream,
and give the layers built after it the weights of those built before. For the same reason, a seed
comes with the edits that keep the draws varying, or else applies only while porter records.
"""

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from porter.analysis import insertion, paths
from porter.analysis.insertion import InsertionPoint
from porter.analysis.paths import path_to
from porter.analysis.program import Program
from porter.analysis.randomness.generators import HOST, covering, generators, seeded_with
from porter.analysis.randomness.ranks import Ranks, depends_on_rank
from porter.analysis.randomness.seed_values import is_reusable
from porter.analysis.randomness.seeds import SeedGap
from porter.analysis.randomness.sources import RandomSource, find_sources
from porter.analysis.trace import Call, Import, Loop, Site
from porter.analysis.values import Flag, Value
from porter.lint.editing import after, before, insert, text
from porter.lint.rule import Options
from porter.rewrite.edits import Code, Edit, Fix, Insert
from porter.seeding.expressions import drawn_or_recorded, guarded, plus, spelled, with_rank, within
from porter.seeding.variety import Variety

_SEED_FLAGS = ("seed", "random_seed", "manual_seed", "tf_random_seed", "rng_seed")


class Need(NamedTuple):
    """One seed to insert: for the whole program, or for the graph that starts at `start`."""

    generator: str
    start: Site | None = None

    @property
    def is_frameworks(self) -> bool:
        return self.generator not in HOST


class Seeded(NamedTuple):
    edits: list[Edit]
    is_safe: bool = True


class SeedPlanner:
    """A framework may override `need`, `plan`, `comes_first` and `statement`."""

    def __init__(self, program: Program, options: Options) -> None:
        self._program = program
        self._variety = program.derive(Variety, options)
        self._rank = program.derive(Ranks).reader
        self.seeds = seeds = self._variety.seeds
        self.unseeded: list[tuple[RandomSource, list[SeedGap]]] = []
        """The sources that lack seeds, with the gap of each generator."""
        for source in (source for source in find_sources(program) if source.seed is None):
            found = (seeds.gap(name, source.moment) for name in seeds.generators(source.draws))
            if gaps := [gap for gap in found if gap]:
                self.unseeded.append((source, gaps))
        self._lacking = {gap.generator for _, gaps in self.unseeded for gap in gaps}
        self._guarded: dict[Insert, None] = {}
        """The statements that only a recorded run may execute."""
        self._sources: dict[Need, list[RandomSource]] = {}
        for source, gaps in self.unseeded:
            for gap in gaps:
                self._sources.setdefault(self.need(source, gap), []).append(source)
        self._plans = {need: self.plan(need) for need in self._sources}
        self._cures = {
            need: self._variety.cures(seeded_with(need.generator)) for need in self._plans
        }

    def fix(self, source: RandomSource, gaps: list[SeedGap]) -> Fix | None:
        needs = [self.need(source, gap) for gap in gaps]
        plans = [plan for need in needs if (plan := self._plans[need])]
        if len(plans) < len(needs):
            return None
        edits = [self._blocks.get(edit, edit) for plan in plans for edit in plan.edits]
        edits += (edit for need in needs for edit in self._cures[need])
        is_safe = all(plan.is_safe for plan in plans)
        return Fix("Insert the missing seeds", tuple(dict.fromkeys(edits)), is_safe)

    def need(self, source: RandomSource, gap: SeedGap) -> Need:
        """The seed that closes `gap`."""
        is_apart = self._is_imported_often and gap.generator in HOST
        if is_apart or self._precedes_the_framework(source.moment):
            return Need(gap.generator)
        return Need(covering(gap.generator, self._lacking))

    def plan(self, need: Need) -> Seeded | None:
        barriers = self._program.calls(generators()[need.generator].after)
        if any(call.index > self._first(need).index for call in barriers):
            return None
        if self._would_replay(need):
            default = self._variety.default_seed
            other = default + (self._literal().template == str(default))
            return self._at_the_start(need, Code(str(other)))
        return self._with_the_users_seed(need) or self._at_the_start(need, self._literal())

    def comes_first(self, site: Site, need: Need) -> bool:
        """Whether a seed at `site` would reach all the sources in `need`, and be set only once."""
        if site.index > self._first(need).index or self._program.runs_often(site):
            return False
        if need.is_frameworks and self._precedes_the_framework(site):
            return False
        path = path_to(site).items()
        return all(path <= path_to(source.moment).items() for source in self._sources[need])

    def statement(self, need: Need, seed: Code) -> Code:
        return within(self.seeds.statement(need.generator), seed)

    def _first(self, need: Need) -> Call:
        return self._sources[need][0].moment

    @cached_property
    def _blocks(self) -> dict[Edit, Edit]:
        """For each guarded statement, the `if` that holds it and its neighbours."""
        groups: dict[object, list[Insert]] = {}
        for edit in sorted(self._guarded, key=lambda edit: edit.order):
            groups.setdefault((edit.at, edit.after, edit.code.quoted), []).append(edit)
        blocks: dict[Edit, Edit] = {}
        for group in groups.values():
            body = Code("\n".join(edit.code.template for edit in group), group[0].code.quoted)
            blocks.update(dict.fromkeys(group, group[0]._replace(code=guarded(body))))
        return blocks

    def _precedes_the_framework(self, site: Site) -> bool:
        """A seed for the framework there would move its import above what prepares for it."""
        return self._framework_import is not None and site.index < self._framework_import.index

    @cached_property
    def _framework_import(self) -> Import | None:
        packages = self._program.framework.packages
        return next((it for it in self._program.of(Import) if it.package in packages), None)

    @cached_property
    def _is_imported_often(self) -> bool:
        """Whether the framework is imported by a function that runs many times."""
        first = self._framework_import
        visits = [it for it in self._program.of(Import) if first and it.node is first.node]
        return any(map(paths.is_repeated, visits)) or len({it.frame for it in visits}) > 1

    @cached_property
    def _preamble(self) -> InsertionPoint:
        return insertion.preamble(self._program, self.unseeded[0][0].moment)

    def _with_the_users_seed(self, need: Need) -> Seeded | None:
        can_be_read_later = self._rank and (self._rank.needs or self._rank.flag)
        for site, place, seed, value in self._users_seeds(need):
            if self.comes_first(site, need):
                ranked, is_varied = self._with_rank(need, seed, value, site)
                if is_varied or not can_be_read_later:
                    return self._insert(need, place, ranked, is_varied)
        return None

    def _at_the_start(self, need: Need, seed: Code) -> Seeded:
        """Where the rank becomes known, if that is early enough, or else after the imports."""
        first = self._first(need)
        init = self._rank.needs if self._rank else None
        if init and isinstance(init.statement, ast.Expr) and self.comes_first(init, need):
            return self._insert(need, after(init), *self._with_rank(need, seed, None, first))
        for step in paths.callers(first) if self._rank and self._rank.flag else ():
            loops = (loop for loop in step.within(Loop) if loop.frame is step.frame)
            outermost = [step, *loops][-1]
            ranked, is_varied = self._with_rank(need, seed, None, outermost)
            if is_varied and self.comes_first(outermost, need):
                return self._insert(need, before(outermost), ranked, is_varied)
        place = self._preamble
        is_early = need.is_frameworks and self._precedes_the_framework(self.unseeded[0][0].moment)
        is_reached = all(insertion.is_on_the_way(place, s.moment) for s in self._sources[need])
        if is_early or not is_reached or self._is_imported_often:
            place = insertion.preamble(self._program, first, need.is_frameworks)
        if self._is_imported_often and place.statement not in place.script.tree.body:
            seed = drawn_or_recorded(self._program, first)
            return self._insert(need, place, seed, is_varied=True, paragraph=True)
        return self._insert(need, place, *self._with_rank(need, seed, None, None), paragraph=True)

    def _users_seeds(self, need: Need) -> Iterator[tuple[Site, InsertionPoint, Code, Value]]:
        """Beside the user's own seeding, or else where their seed flag can first be read."""
        program = self._program
        last_in_frame = {(s.site.frame, s.site.scope): s for s in self.seeds.calls}
        for call, seed, _, _ in [*last_in_frame.values(), *self.seeds.calls]:
            written = call.node.args if isinstance(call.node, ast.Call) else []
            script = call.script
            is_ours = script is program.script or program.framework.packages[0] in script.text
            if seed and call.is_bare and is_ours and is_reusable(seed):
                is_pure = written and (depends_on_rank(seed) or not _has_call(written[0]))
                code = Code("${0}", (text(call, written[0]),)) if is_pure else None
                if code := code or spelled(seed, call, program):
                    yield call, after(call), code, seed
        if isinstance(flag := self._users_seed, Flag):
            for step in paths.callers(self._first(need)):
                if code := spelled(flag, step, program):
                    yield step, before(step), code, flag

    def _would_replay(self, need: Need) -> bool:
        """Whether numbers are drawn both before and after the user's own, late seed."""
        late = self.seeds.of(need.generator)
        draws = [s.moment.index for s in self.seeds.sources(need.generator) if not s.seed]
        return bool(draws) and any(draws[0] < seeding.site.index < draws[-1] for seeding in late)

    def _with_rank(
        self, need: Need, seed: Code, value: Value | None, site: Site | None
    ) -> tuple[Code, bool]:
        """The seed for this rank, and whether the ranks keep numbers of their own with it."""
        if not self._rank or (value and seed.quoted and depends_on_rank(value)):
            return seed, True
        ranks = self._program.derive(Ranks)
        if need.is_frameworks and ranks.must_agree(need.generator):
            return seed, all(map(ranks.is_meant_to_agree, self._sources[need]))
        ranked = with_rank(self._program, seed, site)
        return (ranked, True) if ranked else (plus(seed, self._rank.guess), False)

    @cached_property
    def _users_seed(self) -> Value | None:
        flags = [self._program.flags.get(name) for name in _SEED_FLAGS]
        numbers = (flag for flag in flags if flag and type(flag.default) is int)
        return next(filter(is_reusable, [*self.seeds.values, *numbers]), None)

    def _literal(self) -> Code:
        default = self._users_seed and self._users_seed.default
        return Code(str(default if type(default) is int else self._variety.default_seed))

    def _insert(
        self,
        need: Need,
        place: InsertionPoint,
        seed: Code,
        is_varied: bool,
        paragraph: bool = False,
    ) -> Seeded:
        order = list(generators()).index(need.generator)
        edit = insert(place, self.statement(need, seed), order, paragraph)
        if not is_varied or self._variety.must_stay_unseeded(seeded_with(need.generator)):
            self._guarded[edit] = None
        return Seeded([edit])


def _has_call(node: ast.expr) -> bool:
    return any(isinstance(child, ast.Call) for child in ast.walk(node))
