"""Where the seed of each graph goes, and what a seed would make TensorFlow repeat."""

import ast
from collections.abc import Iterator

from porter.analysis import insertion
from porter.analysis.api_tables import is_call, listed
from porter.analysis.insertion import InsertionPoint
from porter.analysis.paths import repetition
from porter.analysis.program import Program
from porter.analysis.randomness.generators import generators
from porter.analysis.randomness.seeds import SeedGap
from porter.analysis.randomness.sources import RandomSource
from porter.analysis.trace import Call, Site, With, parameter
from porter.analysis.values import Value
from porter.frameworks.tensorflow.estimators import SeedArgument, seed_arguments
from porter.frameworks.tensorflow.graphs import graph_of, is_estimator_run, is_in_an_estimator
from porter.frameworks.tensorflow.restarts import Restarts
from porter.frameworks.tensorflow.retraining import (
    repeated_estimators,
    repeated_sessions,
    shared_masks,
)
from porter.frameworks.tensorflow.seeds import GraphSeeds
from porter.lint.editing import after, at
from porter.lint.rule import Options
from porter.rewrite.edits import Code, Edit, Replace, SetArgument
from porter.seeding.expressions import drawn_or_recorded, plus, spelled, while_recording, within
from porter.seeding.hazards import Hazard, has_own_seed
from porter.seeding.placement import Need, Seeded, SeedPlanner
from porter.seeding.variety import Variety

DEFAULT_GRAPH_SEED = 87654321
"""What TensorFlow mixes with the seed of an op when no global seed is set."""
_NEW_CONFIG = "${tensorflow.compat.v1.estimator.RunConfig}(tf_random_seed=%s)"


class GraphVariety(Variety):
    seeds: GraphSeeds

    def restarts(self) -> Iterator[Hazard]:
        yield from map(self.splits.spare, Restarts(self, self.seeds).hazards())
        for find in (repeated_estimators, repeated_sessions, shared_masks):
            yield from map(self.splits.spare_all, find(self.program, self.seeds))
        if self._is_split_in_several_graphs():
            effect = "draws the same numbers in every graph that splits the data alike"
            for source in (s for s in self.seeds.sources("tensorflow") if not s.seed):
                yield Hazard(source, ("tensorflow",), effect, may_be_meant=True, is_needed=True)

    def is_restarted(self, site: Site) -> bool:
        return is_in_an_estimator(site)

    def is_same_call(self, first: Call, second: Call) -> bool:
        return graph_of(first) == graph_of(second) and super().is_same_call(first, second)

    def is_spelled_by_fix(self, call: Call) -> bool:
        if "tensorflow" in call.api:
            return call.written.endswith("v1.set_random_seed")
        return super().is_spelled_by_fix(call)

    def _is_split_in_several_graphs(self) -> bool:
        """Graphs that split alike need one seed, with which their other ops draw alike too."""
        calls = [
            order.call
            for order in self.splits.orders
            if not (self.splits.is_seeded_globally(order) or is_in_an_estimator(order.call))
        ]
        return len(set(map(self.seeds.graph_state, calls))) > 1 or any(
            self.seeds.is_renewed_in("tensorflow", call, repetition(call)) for call in calls
        )


class GraphSeedPlanner(SeedPlanner):
    seeds: GraphSeeds

    def __init__(self, program: Program, options: Options) -> None:
        self._starts: dict[Value, Site] = {}
        super().__init__(program, options)

    def need(self, source: RandomSource, gap: SeedGap) -> Need:
        if gap.generator != "tensorflow":
            return super().need(source, gap)
        if graph := graph_of(source.moment):
            return Need(gap.generator, self._starts.setdefault(*graph))
        reset = gap.witness if gap.cause == "lost" else None
        is_early = reset is None or insertion.precedes(reset, self._preamble)
        return Need(gap.generator, None if is_early else reset)

    def plan(self, need: Need) -> Seeded | None:
        match start := need.start:
            case None:
                return super().plan(need)
            case Call() if is_estimator_run(start):
                return self._seed_estimator(need, start)
            case With(statement=ast.With(body=body)):
                place = InsertionPoint(start.script, body[0])
            case Call() if is_call(start, generators()["tensorflow"].after):
                place = insertion.after_on_every_path(start, self._first(need))
            case Site(statement=ast.Expr() | ast.Assign()):
                place = after(start)
            case _:
                return None
        return self._insert(need, place, *self._graph_seed(need, start))

    def comes_first(self, site: Site, need: Need) -> bool:
        last = self._sources[need][-1].moment
        is_lost = graph_of(site) or self.seeds.is_reset_between(site, last)
        return not (need.generator == "tensorflow" and is_lost) and super().comes_first(site, need)

    def statement(self, need: Need, seed: Code) -> Code:
        if need.generator != "tensorflow" or not self._needs_the_default_seed:
            return super().statement(need, seed)
        code = super().statement(need, Code(str(DEFAULT_GRAPH_SEED)))
        return within("%s  # TensorFlow's default, so the data split stays.", code)

    @property
    def _needs_the_default_seed(self) -> bool:
        """Whether any other global seed would change a split that an op's own seed fixes."""
        return any(map(has_own_seed, self._variety.splits.orders))

    def _seed_estimator(self, need: Need, run: Call) -> Seeded | None:
        edits: list[Edit] = []
        unseeded = [argument for argument in seed_arguments(run) if not argument.seed]
        for argument in unseeded:
            seed, is_varied = self._graph_seed(need, argument.call)
            if self._needs_the_default_seed:
                seed = Code(str(DEFAULT_GRAPH_SEED))
            if not is_varied or self._variety.must_stay_unseeded([need.generator]):
                seed = while_recording(seed)
            if not (edit := _pass_seed(argument, seed)):
                return None
            edits.append(edit)
        return Seeded(edits, all(it.holds != "unknown" for it in unseeded)) if edits else None

    def _graph_seed(self, need: Need, site: Site) -> tuple[Code, bool]:
        """A seed for one of several graphs, which no other graph has."""
        made = site.manager if isinstance(site, With) and isinstance(site.manager, Call) else site
        if self._program.runs_often(made):
            return drawn_or_recorded(self._program, site), True
        value, first = self._users_seed, self._first(need)
        seed = (value and spelled(value, site, self._program)) or self._literal()
        if isinstance(need.start, With) or not graph_of(first):
            moments = (s.moment for s in self.seeds.sources("tensorflow") if not s.seed)
            earlier = {self.seeds.graph_state(it) for it in moments if it.index < first.index}
            seed = plus(seed, len(earlier))
        return self._with_rank(need, seed, value, site)


def _pass_seed(argument: SeedArgument, seed: Code) -> Edit | None:
    """The edit that gets `seed` to the Estimator through `argument`."""
    call, (keyword, position) = argument.call, parameter(argument.spec)
    node = call.argument_node(keyword, position)
    is_absent = not call.is_open and call.argument(keyword, position) is None
    if argument.holds == "seed":
        return SetArgument(at(call), keyword, seed, position) if node or is_absent else None
    if argument.holds == "unknown":
        replaced = within("${it}.replace(tf_random_seed=%s)", seed)
        return Replace(at(call, node), replaced) if node else None
    if call.api in listed("own-configs"):
        return None
    if argument.holds == "nothing" and (is_absent or isinstance(node, ast.Constant)):
        return SetArgument(at(call), keyword, within(_NEW_CONFIG, seed), position)
    return Replace(at(call, node), within("${it} or " + _NEW_CONFIG, seed)) if node else None
