"""Where the missing seeds go.

The aim is one seed per generator, set once. Setting the same seed twice would replay the stream,
and give the layers built after it the weights of those built before. For the same reason, a seed
comes with the edits that keep the draws varying, or else applies only while porter records.
"""

from __future__ import annotations

import ast
import textwrap
from functools import cached_property
from typing import NamedTuple

from porter import tables
from porter.analysis import insertion, paths
from porter.analysis.insertion import InsertionPoint
from porter.analysis.paths import path_to
from porter.analysis.program import Program
from porter.analysis.trace import Call, Import, Loop, Site, With
from porter.analysis.values import Flag, Value
from porter.frameworks.tensorflow.graphs import graph_of, is_estimator_run
from porter.lint.editing import after, before, insert, text
from porter.lint.rule import Options
from porter.rewrite.edits import Code, Edit, Fix, Insert
from porter.rules.randomness import _choice, _estimators, _mindspore
from porter.rules.randomness._agreements import DEFAULT_GRAPH_SEED
from porter.rules.randomness._drawn_seeds import drawn_or_recorded
from porter.rules.randomness._ranks import depends_on_rank, find_ranks, share_seeded_ops, with_rank
from porter.rules.randomness._seeds import Gap, Seeds, seed_statement
from porter.rules.randomness._sources import Source, find_sources
from porter.rules.randomness._tables import table
from porter.rules.randomness._variety import Variety

_SEED_FLAGS = ("seed", "random_seed", "manual_seed", "tf_random_seed", "rng_seed")


class Need(NamedTuple):
    """One seed to insert: for the whole program, or for the graph that starts at `start`."""

    generator: str
    start: Site | None = None

    @property
    def is_frameworks(self) -> bool:
        return self.generator not in ("python", "numpy")


class Seeded(NamedTuple):
    edits: list[Edit]
    is_safe: bool = True


class Planner:
    def __init__(
        self,
        program: Program,
        options: Options,
        seeds: Seeds,
        unseeded: list[tuple[Source, list[Gap]]],
    ) -> None:
        self._program = program
        self._default = options.seed
        self._seeds = seeds
        self._variety = program.derive(Variety, options)
        self._guarded: dict[Insert, None] = {}
        """The statements that only a recorded run may execute."""
        self._unseeded = unseeded
        self._ranks = find_ranks(program) if unseeded else None
        self._seeds_mindspore = any(
            gap.generator in ("mindspore", "mindspore.dataset", "mindspore.initializer")
            for _, gaps in unseeded
            for gap in gaps
        )
        self._starts: dict[Value, Site] = {}
        self._sources: dict[Need, list[Source]] = {}
        for source, gaps in unseeded:
            for gap in gaps:
                self._sources.setdefault(self._need(source, gap), []).append(source)
        self._plans = {need: self._plan(need) for need in self._sources}

    def fix(self, source: Source, gaps: list[Gap]) -> Fix | None:
        plans = [plan for gap in gaps if (plan := self._plans[self._need(source, gap)])]
        if len(plans) < len(gaps):
            return None
        edits = [self._blocks.get(edit, edit) for plan in plans for edit in plan.edits]
        edits += (edit for gap in gaps for edit in self._cures[self._need(source, gap).generator])
        is_safe = all(plan.is_safe for plan in plans)
        return Fix("Insert the missing seeds", tuple(dict.fromkeys(edits)), is_safe)

    @cached_property
    def _cures(self) -> dict[str, list[Edit]]:
        return {need.generator: self._variety.cures(need.generator) for need in self._sources}

    @cached_property
    def _blocks(self) -> dict[Edit, Edit]:
        """For each guarded statement, the `if` that holds it and its neighbours."""
        groups: dict[object, list[Insert]] = {}
        for edit in sorted(self._guarded, key=lambda edit: edit.order):
            groups.setdefault((edit.at, edit.after, edit.code.quoted), []).append(edit)
        blocks: dict[Edit, Edit] = {}
        for group in groups.values():
            body = textwrap.indent("\n".join(edit.code.template for edit in group), "    ")
            code = group[0].code._replace(template=f"if {_choice.IS_RECORDING.template}:\n{body}")
            blocks.update(dict.fromkeys(group, group[0]._replace(code=code)))
        return blocks

    def _need(self, source: Source, gap: Gap) -> Need:
        if gap.generator != "tensorflow":
            is_covered = (
                self._seeds_mindspore
                and gap.generator != "mindspore.mint"
                and not self._precedes_the_framework(source.moment)
                and not (self._is_imported_often and gap.generator in ("python", "numpy"))
            )
            return Need("mindspore" if is_covered else gap.generator)
        if graph := graph_of(source.moment):
            return Need(gap.generator, self._starts.setdefault(graph[0], graph[1]))
        if (
            gap.cause == "lost"
            and gap.witness
            and not insertion.precedes(gap.witness, self._preamble)
        ):
            return Need(gap.generator, gap.witness)
        return Need(gap.generator)

    def _precedes_the_framework(self, site: Site) -> bool:
        """A seed for the framework there would move its import above what prepares for it."""
        return self._framework_import is not None and site.index < self._framework_import.index

    @cached_property
    def _framework_import(self) -> Import | None:
        imports = self._program.of(Import)
        return next(
            (it for it in imports if it.package in (self._program.framework.packages[0], "keras")),
            None,
        )

    @cached_property
    def _is_imported_often(self) -> bool:
        """Whether the framework is imported by a function that runs many times."""
        first = self._framework_import
        visits = [it for it in self._program.of(Import) if first and it.node is first.node]
        return any(map(paths.is_repeated, visits)) or len({it.frame for it in visits}) > 1

    @cached_property
    def _preamble(self) -> InsertionPoint:
        return insertion.preamble(self._program, self._unseeded[0][0].moment)

    def _plan(self, need: Need) -> Seeded | None:
        start, first = need.start, self._sources[need][0].moment
        if start is None:
            return self._seed_program(need)
        if isinstance(start, Call) and is_estimator_run(start):
            return self._seed_estimator(need, start)
        if isinstance(start, With) and isinstance(start.statement, ast.With):
            place = InsertionPoint(start.script, start.statement.body[0])
        elif _must_come_first(start):
            place = insertion.after_on_every_path(start, first)
        elif isinstance(start.statement, ast.Expr | ast.Assign):
            place = after(start)
        else:
            return None
        return self._statement(need, place, *self._graph_seed(need, start))

    def _seed_program(self, need: Need) -> Seeded | None:
        first = self._sources[need][0].moment
        switches = self._program.calls(table("seeds")["must-come-first"])
        if need.generator == "tensorflow" and any(call.index > first.index for call in switches):
            return None
        if self._would_replay(need):
            other = self._default + (self._literal().template == str(self._default))
            return self._at_the_start(need, Code(str(other)))
        return self._with_the_users_seed(need) or self._at_the_start(need, self._literal())

    def _with_the_users_seed(self, need: Need) -> Seeded | None:
        for site, place, seed, value in self._sites_with_the_users_seed(need):
            if self._comes_first(site, need):
                ranked, is_varied = self._with_rank(need, seed, value, site)
                if is_varied or not (self._ranks and (self._ranks.needs or self._ranks.flag)):
                    return self._statement(need, place, ranked, is_varied)
        return None

    def _at_the_start(self, need: Need, seed: Code) -> Seeded:
        """Where the rank becomes known, if that is early enough, or else after the imports."""
        first = self._sources[need][0].moment
        init = self._ranks.needs if self._ranks else None
        if init and isinstance(init.statement, ast.Expr) and self._comes_first(init, need):
            return self._statement(need, after(init), *self._with_rank(need, seed, None, first))
        for step in paths.callers(first) if self._ranks and self._ranks.flag else ():
            outermost = [step, *(loop for loop in step.within(Loop) if loop.frame is step.frame)][
                -1
            ]
            ranked, is_varied = self._with_rank(need, seed, None, outermost)
            if is_varied and self._comes_first(outermost, need):
                return self._statement(need, before(outermost), ranked, is_varied)
        place = self._preamble
        is_early = need.is_frameworks and self._precedes_the_framework(self._unseeded[0][0].moment)
        is_reached = all(insertion.is_on_the_way(place, s.moment) for s in self._sources[need])
        if is_early or not is_reached or self._is_imported_often:
            place = insertion.preamble(self._program, first, need.is_frameworks)
        if self._is_imported_often and place.statement not in place.script.tree.body:
            seed = drawn_or_recorded(self._program, first)
            return self._statement(need, place, seed, is_varied=True, paragraph=True)
        ranked, is_varied = self._with_rank(need, seed, None, None)
        return self._statement(need, place, ranked, is_varied, paragraph=True)

    def _sites_with_the_users_seed(
        self, need: Need
    ) -> list[tuple[Site, InsertionPoint, Code, Value]]:
        """Beside the user's own seeding, or else where their seed flag can first be read."""
        found: list[tuple[Site, InsertionPoint, Code, Value]] = []
        last_in_frame = {(call.frame, call.scope): (call, seed) for call, seed in self._seeds.calls}
        for call, seed in [*last_in_frame.values(), *self._seeds.calls]:
            written = call.node.args if isinstance(call.node, ast.Call) else []
            is_ours = (
                call.script is self._program.script
                or self._program.framework.packages[0] in call.script.text
            )
            if call.is_bare and is_ours and _choice.is_reusable(seed):
                is_pure = written and (depends_on_rank(seed) or not _has_call(written[0]))
                code = Code("${0}", (text(call, written[0]),)) if is_pure else None
                if code := code or _choice.spelled(seed, call, self._program):
                    found.append((call, after(call), code, seed))
        if isinstance(flag := self._users_seed, Flag):
            for step in paths.callers(self._sources[need][0].moment):
                if code := _choice.spelled(flag, step, self._program):
                    found.append((step, before(step), code, flag))
        return found

    def _comes_first(self, site: Site, need: Need) -> bool:
        """Whether a seed at `site` would reach all the sources in `need`, and be set only once."""
        sources = self._sources[need]
        if site.index > sources[0].moment.index or _choice.runs_often(self._program, site):
            return False
        if need.is_frameworks and self._precedes_the_framework(site):
            return False
        if need.generator == "tensorflow":
            resets = (s.site.index for s in self._seeds.resets())
            if graph_of(site) or any(site.index < i < sources[-1].moment.index for i in resets):
                return False
        path = path_to(site).items()
        return all(path <= path_to(source.moment).items() for source in sources)

    def _would_replay(self, need: Need) -> bool:
        """Whether numbers are drawn both before and after the user's own, late seed."""
        late = self._seeds.of(need.generator)
        draws = [source.moment.index for source in self._drawing_from(need.generator)]
        return bool(draws) and any(draws[0] < seeding.site.index < draws[-1] for seeding in late)

    def _drawing_from(self, generator: str) -> list[Source]:
        return [
            source
            for source in self._program.derive(find_sources)
            if source.seed is None and generator in self._seeds.generators(source.draws)
        ]

    def _seed_estimator(self, need: Need, run: Call) -> Seeded | None:
        edits: list[Edit] = []
        is_safe = True
        for slot in (slot for slot in _estimators.slots(run) if not slot.seed):
            seed, is_varied = self._graph_seed(need, slot.call)
            if self._variety.splits.need_the_default_seed:
                seed = Code(str(DEFAULT_GRAPH_SEED))
            if not is_varied or self._variety.must_stay_unseeded(need.generator):
                seed = _choice.while_recording(seed)
            if not (edit := _estimators.fill(slot, seed)):
                return None
            edits.append(edit)
            is_safe &= slot.holds != "unknown"
        return Seeded(edits, is_safe) if edits else None

    def _graph_seed(self, need: Need, site: Site) -> tuple[Code, bool]:
        """A seed for one of several graphs, which no other graph has."""
        made = site.manager if isinstance(site, With) and isinstance(site.manager, Call) else site
        if _choice.runs_often(self._program, made):
            return drawn_or_recorded(self._program, site), True
        value = self._users_seed
        seed = (value and _choice.spelled(value, site, self._program)) or self._literal()
        if isinstance(need.start, With) or not graph_of(self._sources[need][0].moment):
            first = self._sources[need][0].moment.index
            earlier = {
                (graph and graph[0], self._seeds.last_reset(source.moment))
                for source in self._drawing_from("tensorflow")
                for graph in [graph_of(source.moment)]
                if source.moment.index < first
            }
            seed = _choice.plus(seed, len(earlier))
        return self._with_rank(need, seed, value, site)

    def _with_rank(
        self, need: Need, seed: Code, value: Value | None, site: Site | None
    ) -> tuple[Code, bool]:
        """The seed for this rank, and whether the ranks keep numbers of their own with it."""
        if not self._ranks or (value and seed.quoted and depends_on_rank(value)):
            return seed, True
        sources = self._program.derive(find_sources)
        if need.generator == "mindspore" and _mindspore.ranks_must_agree(self._program, sources):
            return seed, all(map(_mindspore.is_meant_to_agree, self._sources[need]))
        if need.generator == "tensorflow" and self._program.derive(share_seeded_ops):
            return seed, False
        ranked = with_rank(self._program, seed, site)
        return (ranked, True) if ranked else (_choice.plus(seed, self._ranks.guess), False)

    @cached_property
    def _users_seed(self) -> Value | None:
        flags = [self._program.flags.get(name) for name in _SEED_FLAGS]
        candidates = [
            *self._seeds.values,
            *(flag for flag in flags if flag and type(flag.default) is int),
        ]
        return next(filter(_choice.is_reusable, candidates), None)

    def _literal(self) -> Code:
        default = self._users_seed and self._users_seed.default
        return Code(str(default if type(default) is int else self._default))

    def _statement(
        self,
        need: Need,
        place: InsertionPoint,
        seed: Code,
        is_varied: bool,
        paragraph: bool = False,
    ) -> Seeded:
        statement = seed_statement(self._program, need.generator)
        if need.generator == "tensorflow" and self._variety.splits.need_the_default_seed:
            statement += "  # TensorFlow's default, so the data split stays."
            seed = Code(str(DEFAULT_GRAPH_SEED))
        code = _choice.within(statement, seed)
        edit = insert(
            place, code, list(table("seeds")["generators"]).index(need.generator), paragraph
        )
        if not is_varied or self._variety.must_stay_unseeded(need.generator):
            self._guarded[edit] = None
        return Seeded([edit])


def _must_come_first(site: Site) -> bool:
    return isinstance(site, Call) and site.api in tables.api_set(table("seeds")["must-come-first"])


def _has_call(node: ast.expr) -> bool:
    return any(isinstance(child, ast.Call) for child in ast.walk(node))
