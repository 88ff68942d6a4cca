"""The script's own seeds that are the same in every epoch, for every model or on every rank."""

import ast
import re
from collections.abc import Iterator

from porter.analysis import dump_guard, syntax
from porter.analysis.api_tables import is_call
from porter.analysis.dataflow import alike, ancestors
from porter.analysis.paths import repetition
from porter.analysis.program import Program
from porter.analysis.randomness.ranks import Ranks, depends_on_rank, is_rank
from porter.analysis.randomness.seed_values import varies
from porter.analysis.randomness.seeds import Seeding, Seeds
from porter.analysis.randomness.sources import RandomSource, find_sources
from porter.analysis.trace import Call, Iteration, Loop, Site
from porter.analysis.training_flow import TrainingFlow
from porter.analysis.values import NONE, Const, Flag
from porter.lint.editing import at
from porter.rewrite.edits import Code, Edit, Replace
from porter.seeding.expressions import DRAWN_SEED, drawn_seed, replace_seed, with_rank
from porter.seeding.hazards import Hazard
from porter.seeding.variety import Variety, follows_the_setup

_SHUFFLES = ("shuffle", "resample", "sample")
_SLICE_BY_RANK = re.compile(r"\[[^\]\[\n]*rank[^\]\[\n]*:|:[^\]\[\n]*rank[^\]\[\n]*\]", re.I)


def every_hazard(variety: Variety) -> list[Hazard]:
    """The hazards of any seed, and the harm of those that `fix` would not write today."""
    program, splits = variety.program, variety.splits
    return [
        *variety.hazards,
        *map(splits.spare_all, _seeds_in_loops(program, variety)),
        *map(splits.spare, _seeded_shuffles(program)),
        *map(splits.spare_all, _shared_by_ranks(program, variety.seeds)),
    ]


def _reached(program: Program, seeds: Seeds) -> list[tuple[Seeding, str, list[RandomSource]]]:
    """Each seed that is set, with each generator that it sets and the sources that draw from it."""
    reached: dict[tuple[Site, str], tuple[Seeding, str, list[RandomSource]]] = {}
    for source in find_sources(program):
        for name in () if source.seed else seeds.generators(source.draws):
            for seeding in (s for s in seeds.reaching(name, source.moment) if s.is_real):
                reached.setdefault((seeding.site, name), (seeding, name, []))[2].append(source)
    return list(reached.values())


def _seeds_in_loops(program: Program, variety: Variety) -> Iterator[Hazard]:
    """A constant seed that is set for each epoch or, by an earlier `fix`, for each model."""
    seeds = variety.seeds
    repeated = [seeding for seeding in seeds.calls if program.runs_often(seeding.site)]
    for seeding, name, sources in program.derive(_reached, seeds) if repeated else ():
        site, seed = seeding.site, seeding.value or NONE
        if seeding not in repeated or varies(seed):
            continue
        if dump_guard.is_guarded(site) or variety.is_restarted(site):
            continue
        effect = f"draws the same numbers each time that line {site.node.lineno} sets its seed"
        loop = next(site.within(Loop), None)
        fed = _fed_in_each_epoch(program, loop, sources) if loop else []
        if loop and fed:
            own = [s for s in seeds.of(name) if s.site.is_inside(loop)]
            equal = [(s.site, s.node) for s in own if s.value and alike(s.value, seed)]
            cure = _add_the_epoch(program, loop, equal)
            drawn = drawn_seed(program, site) if len(own) == 1 and not cure else None
            edit = drawn and replace_seed(seeding, drawn)
            yield Hazard(fed[0], (name,), effect, (edit,) if edit else cure)
        elif variety.is_porters(seeding) and follows_the_setup(site):
            edit = replace_seed(seeding, DRAWN_SEED)
            yield Hazard(sources[0], (name,), effect, (edit,) if edit else ())


def _seeded_shuffles(program: Program) -> Iterator[Hazard]:
    """A shuffle with a constant seed of its own, which is made again for each epoch."""
    sources = find_sources(program)
    seeded = [s for s in sources if isinstance(s.seed, Const | Flag) and s.call.name in _SHUFFLES]
    for source in seeded:
        loop = next(source.call.within(Loop), None)
        if loop and _fed_in_each_epoch(program, loop, [source]):
            nodes: list[tuple[Site, ast.expr | None]] = [
                (other.call, other.seed_node)
                for other in seeded
                if other.call.is_inside(loop) and alike(other.seed or NONE, source.seed or NONE)
            ]
            if cure := _add_the_epoch(program, loop, nodes):
                yield Hazard(source, (), "gives the same order in every epoch", cure)


def _fed_in_each_epoch(
    program: Program, loop: Loop, sources: list[RandomSource]
) -> list[RandomSource]:
    """The sources that feed training in `loop`, if that goes on training one model."""
    steps = [training.call for training in program.training if training.call.is_inside(loop)]
    weights = (s for s in find_sources(program) if s.kind == "initializer")
    if not steps or any(source.call.is_inside(loop) for source in weights):
        return []
    made = [step.receiver for step in steps if isinstance(step.receiver, Call)]
    if any(model.is_inside(loop) for model in made):
        return []
    inside = (s for s in sources if s.moment.is_inside(loop) and s.moment.index <= steps[-1].index)
    return [
        s
        for s in inside
        if program.derive(TrainingFlow).may_feed_training(s.call) or s.call in steps
        if not _is_cumulative(s.call, loop)
    ]


def _add_the_epoch(
    program: Program, loop: Loop, seeds: list[tuple[Site, ast.expr | None]]
) -> tuple[Edit, ...]:
    """All the seeds change or none does, since equal ones may keep samples with their labels."""
    edits = [
        Replace(at(site, node), Code("${it} + ${0}", (counter,)))
        for site, node in seeds
        if node and (counter := _counter(program, loop, site))
    ]
    return tuple(dict.fromkeys(edits)) if len(edits) == len(seeds) else ()


def _is_cumulative(call: Call, loop: Loop) -> bool:
    """Whether a shuffle goes on from the order that it left, and so gives a new one each time."""
    if call.name not in _SHUFFLES or not call.args:
        return False
    if call.is_bare:
        made = (value for value in ancestors(call.args[:1]) if isinstance(value, Call))
        return not any(loop.index < value.index < call.index for value in made)
    read = {name.id for name in ast.walk(call.node) if isinstance(name, ast.Name)}
    return not read.isdisjoint(syntax.assigned_names([call.statement]))


def _counter(program: Program, loop: Loop, site: Site) -> str | None:
    """The variable of a loop over a range, as it can be written at `site`."""
    counts = (i for i in program.of(Iteration) if i.over is loop.over)
    is_range = is_call(loop.over, "builtins.range")
    return next(filter(None, map(site.spell, counts)), None) if is_range else None


def _shared_by_ranks(program: Program, seeds: Seeds) -> Iterator[Hazard]:
    """A seed that is the same on every rank, where the ranks are not meant to agree."""
    ranks = program.derive(Ranks)
    if not ranks.reader:
        return
    is_shared_out = any(map(is_rank, program.derive(TrainingFlow).training.at_all)) or any(
        _SLICE_BY_RANK.search(script.text) for script in program.scripts
    )
    drawn = {source.call for source in find_sources(program)}
    for seeding, name, sources in program.derive(_reached, seeds):
        seed, node, must_agree = seeding.value or NONE, seeding.node, ranks.must_agree(name)
        fallback = _fallback(node)
        if not fallback and (depends_on_rank(seed) or not drawn.isdisjoint(ancestors([seed]))):
            continue
        harmed = [s for s in sources if not (must_agree and ranks.is_meant_to_agree(s))]
        others = [source for source in harmed if source.kind != "initializer"]
        if not (node and harmed):
            continue
        can_add = not must_agree and not seeding.is_recorded
        ranked = with_rank(program, Code("${it}"), seeding.site) if can_add else None
        cure = (Replace(at(seeding.site, fallback or node), ranked),) if ranked else ()
        is_order = any(source.kind in ("shuffle", "sampling") for source in others)
        once = [source for source in others if _is_done_once(program, source)]
        splits = [source for source in once if source.kind == "shuffle"]
        may_be_weights = once or len(others) < len(harmed) or ranks.may_draw_weights_anywhere
        is_meant = must_agree or splits == others or (is_order and is_shared_out)
        is_meant |= bool(may_be_weights) and ranks.need_equal_weights
        is_meant |= _is_replayed(seeding, seeds.of(name)) or ranks.may_be_one()
        effect = f"draws the same numbers {ranks.reader.everywhere}"
        yield Hazard((others or harmed)[0], (name,), effect, cure, is_meant, not splits)


def _is_replayed(seeding: Seeding, seedings: list[Seeding]) -> bool:
    """One seed before each of two shuffles keeps samples with their labels."""
    others = (s for s in seedings if s.site.frame is seeding.site.frame and s is not seeding)
    return any(alike(other.value or NONE, seeding.value or NONE) for other in others)


def _fallback(seed: ast.expr | None) -> ast.expr | None:
    """The number in `number if seed is None else seed`."""
    match seed:
        case ast.IfExp(ast.Compare(_, [ast.Is()], [ast.Constant(None)]), ast.Constant(int())):
            return seed.body
    return None


def _is_done_once(program: Program, source: RandomSource) -> bool:
    """Such a draw may make weights or split off validation data, on which ranks should agree."""
    is_fit = any(training.call is source.call for training in program.training)
    return not is_fit and source.is_on_the_host and not repetition(source.call)
