"""Seeds that a loop sets again to the same value."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from porter.analysis import dump_guard, syntax
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call, Iteration, Loop, Site
from porter.analysis.values import NONE, Const, Flag
from porter.frameworks.tensorflow.graphs import is_in_an_estimator
from porter.lint.editing import at
from porter.rewrite.edits import Code, Edit, Replace
from porter.rules.randomness import _choice
from porter.rules.randomness._drawn_seeds import drawn_seed, is_real
from porter.rules.randomness._flow import Flow
from porter.rules.randomness._hazard import Hazard, alike, is_inside
from porter.rules.randomness._seeds import Seeding, Seeds, seed_node
from porter.rules.randomness._sources import Source, find_sources
from porter.rules.randomness._tables import parameter

_SHUFFLES = ("shuffle", "resample", "sample")


def seeded_shuffles(program: Program) -> Iterator[Hazard]:
    """A shuffle with a constant seed of its own, which is made again for each epoch."""
    sources = program.derive(find_sources)
    seeded = [s for s in sources if isinstance(s.seed, Const | Flag) and s.call.name in _SHUFFLES]
    for source in seeded:
        loop = next(source.call.within(Loop), None)
        if loop and _fed_in_each_epoch(program, loop, [source]):
            nodes = [
                (other.call, other.call.argument_node(*parameter(other.seed_parameter)))
                for other in seeded
                if is_inside(other.call, loop) and alike(other.seed or NONE, source.seed or NONE)
            ]
            if cure := _add_the_epoch(program, loop, nodes):
                yield Hazard(source, (), "gives the same order in every epoch", cure)


def _add_the_epoch(
    program: Program, loop: Loop, seeds: Sequence[tuple[Site, ast.expr | None]]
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
    is_range = getattr(loop.over, "api", "") == "builtins.range"
    return next(filter(None, map(site.spell, counts)), None) if is_range else None


def _reached(program: Program, seeds: Seeds) -> dict[tuple[Site, str], list[Source]]:
    """For each seed that is set, and each generator that it sets, the sources that draw from it."""
    reached: dict[tuple[Site, str], list[Source]] = {}
    for source in program.derive(find_sources):
        for name in () if source.seed else seeds.generators(source.draws):
            for seeding in filter(is_real, seeds.reaching(name, source.moment)):
                reached.setdefault((seeding.site, name), []).append(source)
    return reached


def constant_seeds(program: Program, seeds: Seeds) -> Iterator[tuple[Seeding, str, list[Source]]]:
    for (site, name), sources in program.derive(_reached, seeds).items():
        yield next(s for s in seeds.of(name) if s.site is site), name, sources


def seeds_in_loops(program: Program, seeds: Seeds, default: int) -> Iterator[Hazard]:
    """A constant seed that is set for each epoch or, by an earlier `fix`, for each model."""
    if not any(_choice.runs_often(program, call) for call, _ in seeds.calls):
        return
    for seeding, name, sources in constant_seeds(program, seeds):
        site, seed = seeding.site, seeding.value
        is_call = any(call is site for call, _ in seeds.calls)
        if not (seed and is_call and _choice.runs_often(program, site)) or _choice.varies(seed):
            continue
        if dump_guard.is_guarded(site) or is_in_an_estimator(site):
            continue
        effect = f"draws the same numbers each time that line {site.node.lineno} sets its seed"
        loop = next(site.within(Loop), None)
        fed = _fed_in_each_epoch(program, loop, sources) if loop else []
        if loop and fed:
            own = [s for s in seeds.of(name) if is_inside(s.site, loop)]
            equal = [s.site for s in own if s.value and alike(s.value, seed)]
            cure = _add_the_epoch(program, loop, [(each, seed_node(each)) for each in equal])
            drawn = drawn_seed(program, site) if len(own) == 1 and not cure else None
            edit = drawn and replace_seed(seeding, drawn)
            yield Hazard(fed[0], (name,), effect, (edit,) if edit else cure)
        elif _choice.is_porters(site, seed_node(site), default) and _choice.follows_the_setup(site):
            edit = replace_seed(seeding, Code("${random.randrange}(2**31)"))
            yield Hazard(sources[0], (name,), effect, (edit,) if edit else ())


def _fed_in_each_epoch(program: Program, loop: Loop, sources: list[Source]) -> list[Source]:
    """The sources that feed training in `loop`, if that goes on training one model."""
    steps = [training.call for training in program.training if is_inside(training.call, loop)]
    weights = (s for s in program.derive(find_sources) if s.kind == "initializer")
    if not steps or any(is_inside(source.call, loop) for source in weights):
        return []
    made = [step.receiver for step in steps if isinstance(step.receiver, Call)]
    if any(is_inside(model, loop) for model in made):
        return []
    inside = (s for s in sources if is_inside(s.moment, loop) and s.moment.index <= steps[-1].index)
    return [
        s
        for s in inside
        if program.derive(Flow).may_feed_training(s.call, s.call) or s.call in steps
        if not _is_cumulative(s.call, loop)
    ]


def replace_seed(seeding: Seeding, seed: Code) -> Edit | None:
    node = seed_node(seeding.site)
    return Replace(at(seeding.site, node), seed) if node else None
