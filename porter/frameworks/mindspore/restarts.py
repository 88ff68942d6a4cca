"""Each step of a MindSpore pipeline starts from the one dataset seed, in each new iterator."""

import ast
from collections.abc import Iterator
from itertools import chain, combinations

from porter.analysis import syntax
from porter.analysis.api_tables import is_call
from porter.analysis.dataflow import reachable
from porter.analysis.paths import repetition, together
from porter.analysis.pipelines import Pipelines, Read, is_reader
from porter.analysis.program import Program
from porter.analysis.randomness.ranks import depends_on_rank
from porter.analysis.randomness.seed_values import varies
from porter.analysis.randomness.seeds import Seeds
from porter.analysis.randomness.sources import RandomSource, find_sources
from porter.analysis.trace import Call, Callback, Loop, Site
from porter.analysis.training_flow import TrainingFlow
from porter.analysis.values import Value, leaves
from porter.frameworks.mindspore.ranks import shares_out_an_order
from porter.lint.editing import before, insert
from porter.rewrite.edits import Code, Edit
from porter.seeding.expressions import drawn_seed, within
from porter.seeding.hazards import Hazard
from porter.seeding.variety import Variety

_DATASETS = ("mindspore.dataset",)
_SET_SEED = "${mindspore.dataset.config.set_seed}(%s)"
# Ranks that share out one order must stay in step, whatever else each of them has drawn.
_NEXT_FOR_ALL = "${random.Random}(${mindspore.dataset.config.get_seed}()).randrange(2**31)"


class DatasetVariety(Variety):
    def restarts(self) -> Iterator[Hazard]:
        return map(self.splits.spare_all, _restarted_datasets(self.program, self.seeds))


def _restarted_datasets(program: Program, seeds: Seeds) -> Iterator[Hazard]:
    sources = seeds.sources("mindspore.dataset")
    if not sources:
        return
    pipelines = program.derive(Pipelines)
    callees = (leaves(*use.callee.inputs) for use in program.calls("*.__call__"))
    called = set(reachable(chain.from_iterable(callees), _composed))
    for source in sources:
        call = source.call
        if call in called:
            yield Hazard(source, _DATASETS, "draws the same numbers each time that it is called")
        elif _has_a_twin(pipelines, source, sources):
            effect = "draws the same numbers as another step of its kind"
            yield Hazard(source, _DATASETS, effect, may_be_meant=True)
        reads = [read for read in pipelines.reads(call) if _is_for_training(program, read)]
        again = [read for read in reads if _replays(seeds, read, reads)]
        if again:
            edits = [_reseed(program, seeds, read) for read in again]
            cure = tuple(dict.fromkeys(filter(None, edits))) if all(edits) else ()
            is_new = all(not repetition(read, call) and read is reads[0] for read in again)
            effect = "draws the same numbers for every new iterator"
            moment = again[0] if isinstance(again[0], Call) else source.moment
            is_meant = is_new and _has_own_model(program, again[0])
            yield Hazard(source._replace(moment=moment), _DATASETS, effect, cure, is_meant)


def _has_own_model(program: Program, read: Read) -> bool:
    """Whether the loop around `read` makes new weights, as one over folds does."""
    loop = repetition(read)
    weights = (s.moment for s in find_sources(program) if s.kind == "initializer")
    return loop is not None and any(moment.is_inside(loop) for moment in weights)


def _composed(transform: Value) -> list[Value]:
    return leaves(*transform.args) if is_call(transform, "mindspore.dataset.transforms.*") else []


def _is_for_training(program: Program, read: Read) -> bool:
    if isinstance(read, Call) and (read.name == "eval" or not is_reader(read)):
        return any(training.call is read for training in program.training)
    flow = program.derive(TrainingFlow)
    if read in flow.training.at_all or any(t.call is read for t in program.training):
        return True
    loop = next(read.within(Loop), None)
    return loop is not None and not any(t.call.is_inside(loop) for t in program.training)


def _replays(seeds: Seeds, read: Read, reads: list[Read]) -> bool:
    """Whether another iterator was made before this one, with no new seed in between."""
    scope = repetition(read)
    earlier = [other for other in reads if other.index < read.index and together(other, read)]
    if not scope and not earlier:
        return False
    since = max(site.index for site in (*earlier, *filter(None, [scope])))
    return not any(
        seeding.value and seeding.site.index >= since and varies(seeding.value, since - 1)
        for seeding in seeds.reaching("mindspore.dataset", read)
    )


def _has_a_twin(pipelines: Pipelines, source: RandomSource, sources: list[RandomSource]) -> bool:
    """Whether one sample meets the same transform twice, or two shuffled datasets are zipped."""
    call = source.call
    for read in pipelines.reads(call):
        steps = pipelines.steps(read)
        if source.kind == "shuffle":
            zips = [pipelines.upstream(step) for step in steps if step.name == "zip"]
            others = [s.call for s in sources if s.kind == "shuffle" and s.call.index < call.index]
            apart = [other for other in others if other not in pipelines.upstream(call)]
            beside = [r for o in apart for r in pipelines.reads(o) if _is_zipped_with(r, read)]
            if beside or any(call in zipped and o in zipped for zipped in zips for o in apart):
                return True
        else:
            given = ((s, leaves(*s.args, *s.kwargs.values())) for s in steps if s.name == "map")
            users = [step for step, transforms in given for t in transforms if _is_like(t, call)]
            if any(together(a, b) for a, b in combinations(users, 2)):
                return True
    return False


def _is_like(transform: object, call: Call) -> bool:
    if isinstance(transform, Call) and transform.name == "Compose":
        return any(_is_like(inner, call) for inner in leaves(*transform.args))
    return isinstance(transform, Call) and transform.api == call.api


def _is_zipped_with(first: Site, second: Site) -> bool:
    return (
        first is not second and first.statement is second.statement and first.frame is second.frame
    )


def _reseed(program: Program, seeds: Seeds, read: Read) -> Edit | None:
    """A new dataset seed before `read`. That call also seeds NumPy and `random`."""
    is_compiled = any(scope.api.startswith("mindspore.") for scope in read.within(Callback))
    loop = next(read.within(Loop), None)
    is_in_one_line = loop and loop.statement is read.statement and isinstance(loop.node, ast.expr)
    if is_compiled or is_in_one_line or not syntax.is_always_evaluated(read.node, read.statement):
        return None
    if program.derive(shares_out_an_order):
        own = (s.value for name in ("python", "numpy") for s in seeds.of(name) if s.value)
        seed = None if any(map(depends_on_rank, own)) else Code(_NEXT_FOR_ALL)
    else:
        seed = drawn_seed(program, read, "numpy")
    return seed and insert(before(read), within(_SET_SEED, seed), order=90)
