"""Whether a seed reaches a random source first, on every path that leads to it."""

from __future__ import annotations

import ast
from bisect import bisect_left
from functools import cache
from typing import Literal, NamedTuple

from porter import tables
from porter.analysis import dump_guard
from porter.analysis.dataflow import ancestors
from porter.analysis.framework import Version
from porter.analysis.paths import Path, agree, choice, cover, is_default, path_to
from porter.analysis.program import Program
from porter.analysis.trace import Branch, Call, Fork, Loop, Site, Store
from porter.analysis.values import NONE, Flag, Value
from porter.frameworks.tensorflow.graphs import entered_graph, graph_of, is_estimator_run
from porter.rules.randomness import _estimators
from porter.rules.randomness._tables import parameter, table, version

_IF_ON_TENSORFLOW = """\
if ${keras.backend.backend}() == "tensorflow":
    import tensorflow as ${fresh:tf}
    ${fresh:tf}.compat.v1.set_random_seed(%s)"""


class Seeding(NamedTuple):
    """A seed being set or, with no `value`, being lost."""

    site: Site
    value: Value | None
    path: Path


class Gap(NamedTuple):
    """Why a generator has no seed at some point, and the seeding that explains it."""

    generator: str
    cause: Literal["absent", "late", "branch", "lost", "elsewhere", "estimator"]
    witness: Site | None = None


class Seeds:
    def __init__(self, program: Program, framework_version: Version | None) -> None:
        self._version = framework_version
        self._seedings: dict[tuple[str, Value | None], list[Seeding]] = {}
        self._forks: set[Fork | Flag] = set()
        self._gaps: dict[object, Gap | None] = {}
        self.calls: list[tuple[Call, Value]] = []
        """Each call that seeds a global generator, with its seed."""
        for call, row in program.match(rows("seeds")):
            value = call.argument(*parameter(row["seed"])) or NONE
            self.calls.append((call, value))
            for generator in row["generators"].split():
                self._note(generator, _graph(generator, call), call, value)
        for call, row in program.match(rows("resets")):
            if not (framework_version and framework_version >= version(row.get("until", "999"))):
                self._note("tensorflow", None, call, None)
        for store in program.of(Store):
            if store.target.api == "tensorflow.Graph.seed":
                graph = entered_graph(store.target.owner) or _graph("tensorflow", store)
                self._note("tensorflow", graph, store, store.value)
        self.values = [value for _, value in self.calls]
        """Every seed that the program sets, its Estimators' too."""
        for run in filter(is_estimator_run, program.of(Call)):
            slots = _estimators.slots(run)
            given = [slot.seed for slot in slots if slot.seed]
            self.values.extend(given)
            if given and len(given) == len(slots):
                seeding = Seeding(slots[0].call, given[0], {})
                self._seedings.setdefault(("tensorflow", run), []).append(seeding)
        for seedings in self._seedings.values():
            seedings.sort(key=lambda seeding: seeding.site.index)

    def generators(self, draws: tuple[str, ...]) -> list[str]:
        """`draws`, with Keras replaced by what it draws from on every version that may run it."""
        by_version = {version(since): names for since, names in table("seeds")["keras"].items()}
        if self._version:
            reached = max(since for since in by_version if since <= self._version)
            by_version = {reached: by_version[reached]}
        keras = " ".join(by_version.values())
        wanted = " ".join(keras if name == "keras" else name for name in draws).split()
        return [name for name in table("seeds")["generators"] if name in wanted]

    def of(self, generator: str) -> list[Seeding]:
        """The seeds that `generator` is given, in any graph."""
        found = [s for (name, _), each in self._seedings.items() if name == generator for s in each]
        return sorted((s for s in found if s.value), key=lambda seeding: seeding.site.index)

    def reaching(self, generator: str, site: Site) -> list[Seeding]:
        """The seeds that may be the last one which `generator` was given before `site`."""
        found: list[Seeding] = []
        path = path_to(site)
        for seeding in reversed(self._seedings.get((generator, _graph(generator, site)), [])):
            if seeding.site.index < site.index and agree(seeding.path, path):
                found += [seeding] if seeding.value else []
                if seeding.path.items() <= path.items() and not dump_guard.is_guarded(seeding.site):
                    break
        return found

    def is_graph_made_in(self, site: Site, scope: Site | None) -> bool:
        """Whether the graph of `site` begins inside `scope`, and so gets its own seed there."""
        graph = graph_of(site)
        start = graph[0] if graph else self.last_reset(site)
        if not scope or not isinstance(start, Site):
            return False
        return any(outer is scope for outer in start.within(type(scope)))

    def resets(self) -> list[Seeding]:
        """Where the default graph loses its seed."""
        return [s for s in self._seedings.get(("tensorflow", None), []) if not s.value]

    def last_reset(self, site: Site) -> Site | None:
        return next((s.site for s in reversed(self.resets()) if s.site.index < site.index), None)

    def gap(self, generator: str, site: Site) -> Gap | None:
        key = generator, _graph(generator, site)
        seedings = self._seedings.get(key, [])
        earlier = bisect_left(seedings, site.index, key=lambda seeding: seeding.site.index)
        path = {fork: arm for fork, arm in path_to(site).items() if fork in self._forks}
        loops = tuple(site.within(Loop)) if any(not s.value for s in seedings[earlier:]) else ()
        question = key, earlier, frozenset(path.items()), loops
        if question not in self._gaps:
            gap = self._explain(generator, seedings, earlier, path, loops)
            if gap and isinstance(run := key[1], Call) and is_estimator_run(run):
                gap = Gap(generator, "estimator", run)
            self._gaps[question] = gap
        return self._gaps[question]

    def _explain(
        self, generator: str, all_: list[Seeding], earlier: int, path: Path, loops: tuple[Loop, ...]
    ) -> Gap | None:
        past = [seeding for seeding in all_[:earlier] if agree(seeding.path, path)]
        histories = [past]
        for loop in loops:
            next_pass = (s for s in [*all_[earlier:], *past] if loop in s.site.within(Loop))
            histories.append(list(next_pass))
        for history in histories:
            for index in reversed(range(len(history))):
                loss = history[index]
                later = [seeding.path for seeding in history[index + 1 :] if seeding.value]
                if not loss.value and not cover(later, {**loss.path, **path}):
                    return Gap(generator, "lost", loss.site)
        if cover([seeding.path for seeding in past if seeding.value], path):
            return None
        if seeds := [seeding for seeding in all_[:earlier] if seeding.value]:
            return Gap(generator, "branch", seeds[-1].site)
        if seeds := [seeding for seeding in all_[earlier:] if seeding.value]:
            return Gap(generator, "late", seeds[0].site)
        if seeds := self.of(generator):
            return Gap(generator, "elsewhere", seeds[0].site)
        return Gap(generator, "absent")

    def _note(self, generator: str, graph: Value | None, site: Site, value: Value | None) -> None:
        path = _path_to_seed(site, value)
        self._forks.update(path)
        self._seedings.setdefault((generator, graph), []).append(Seeding(site, value, path))


def seed_statement(program: Program, generator: str) -> str:
    """A template that seeds `generator`, with `%s` for the seed."""
    if generator == "tensorflow" and "tensorflow" not in program.packages:
        return _IF_ON_TENSORFLOW
    return f"${{{table('seeds')['generators'][generator]['call']}}}(%s)"


def seed_node(site: Site) -> ast.expr | None:
    """The expression with which `site` sets a global seed, or that of an Estimator."""
    if not isinstance(site, Call):
        return site.value_node if isinstance(site, Store) else None
    row = rows("seeds").get(site.api)
    return site.argument_node(*parameter(row["seed"] if row else _estimators.seed_spec(site)))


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


def _graph(generator: str, site: Site) -> Value | None:
    found = graph_of(site) if generator == "tensorflow" else None
    return found[0] if found else None


@cache
def rows(section: str) -> tables.Table[dict[str, str]]:
    return tables.Table((row["apis"], row) for row in table("seeds")[section])
