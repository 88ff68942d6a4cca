"""Seeds that are set again to the same value: in a loop, by an Estimator, or on each rank."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from porter.analysis import recording, syntax
from porter.analysis.estimators import EstimatorRun
from porter.analysis.graphs import entered_graph, graph_of, is_estimator_run
from porter.analysis.paths import together
from porter.analysis.places import Place
from porter.analysis.program import Program, Version
from porter.analysis.trace import Call, Iteration, Loop, Site, With
from porter.analysis.values import Const, Flag, Function, Instance, Partial, Value, ancestors
from porter.lint.editing import at, before, insert
from porter.rewrite.edits import Code, Edit, Location, Replace
from porter.rules.randomness import _choice, _estimators, _mindspore
from porter.rules.randomness._drawn_seeds import drawn_seed, is_real
from porter.rules.randomness._flow import Flow
from porter.rules.randomness._hazard import Hazard, alike, is_inside
from porter.rules.randomness._passes import repetition
from porter.rules.randomness._ranks import (
    depends_on_rank,
    find_ranks,
    is_rank,
    need_equal_weights,
    with_rank,
)
from porter.rules.randomness._seeds import Seeding, Seeds, seed_node, seed_statement
from porter.rules.randomness._sources import Source, find_sources
from porter.rules.randomness._tables import parameter

_TENSORFLOW = ("tensorflow",)
_SHUFFLES = ("shuffle", "resample", "sample")
_SLICE_BY_RANK = re.compile(r"\[[^\]\[\n]*rank[^\]\[\n]*:|:[^\]\[\n]*rank[^\]\[\n]*\]", re.I)


def repeated_estimators(program: Program, seeds: Seeds) -> Iterator[Hazard]:
    """Each call of `train` builds a new graph with the seed of the config."""
    runs = [training.call for training in program.training if training.style == "estimator"]
    for index, run in enumerate(runs):
        slots = _estimators.slots(run)
        scope = repetition(run)
        is_looped = scope is not None and not all(_is_renewed(slot, scope) for slot in slots)
        earlier = [r for r in runs[:index] if together(r, run) and _share_a_seed(r, run)]
        own = [s for s in seeds.of("tensorflow") if (graph_of(s.site) or [None])[0] is run]
        fixed = [s for s in own if s.value and not _choice.varies(s.value, run.index)]
        if not (is_looped or earlier) or (own and not fixed):
            continue
        made = EstimatorRun(program, run).constructors
        is_continued = any(
            made == EstimatorRun(program, other).constructors for other in earlier
        ) or (scope is not None and not any(is_inside(call, scope) for call in made))
        cure = _seed_each_graph(program, run, fixed)
        for source in program.derive(find_sources):
            is_restored = is_continued and source.kind == "initializer" and not source.is_unseen
            is_tensorflows = "tensorflow" in seeds.generators(source.draws)
            if is_tensorflows and not is_restored and (graph_of(source.moment) or [None])[0] is run:
                effect = "draws the same numbers each time that the Estimator starts to train"
                yield Hazard(source, _TENSORFLOW, effect, cure, may_be_meant=not is_continued)


def _is_renewed(slot: _estimators.Slot, scope: Site) -> bool:
    """Whether a config is made in `scope`, where it has or would get a new seed each time."""
    return is_inside(slot.call, scope) and (not slot.seed or _choice.varies(slot.seed, scope.index))


def _share_a_seed(first: Call, second: Call) -> bool:
    return any(
        a.call is b.call
        or (a.seed and b.seed and alike(a.seed, b.seed) and not _choice.varies(b.seed))
        or (not a.seed and not b.seed and a.call.node is not b.call.node)
        for a in _estimators.slots(first)
        for b in _estimators.slots(second)
    )


def _seed_each_graph(program: Program, run: Call, fixed: list[Seeding]) -> tuple[Edit, ...]:
    """A drawn seed first in the input function, which the Estimator calls before the model's."""
    parts = EstimatorRun(program, run)
    given = parts.plan and parts.plan.argument("input_fn", 0)
    functions = [_function(option) for option in given.options] if given else []
    if given and all(getattr(o, "name", "").endswith("_input_fn") for o in given.options):
        functions = [_function(made.argument("model_fn", 0)) for made in parts.constructors]
    seed = drawn_seed(program, run, "numpy")
    ranks = find_ranks(program)
    names_a_flag = seed and ranks and ranks.flag and "+" in seed.template
    if not seed or not functions or names_a_flag:
        return ()
    statement = _choice.within(seed_statement(program, "tensorflow"), seed)
    edits: list[Edit | None] = [_replace_seed(seeding, seed) for seeding in fixed]
    for function in functions:
        if not function:
            return ()
        script, body = function.closure.script, function.node.body
        if isinstance(body, list):
            if not any(seeding.site.statement is body[0] for seeding in fixed):
                edits.append(insert(Place(script, body[0]), statement))
        else:
            first = statement._replace(template=f"{statement.template} or ${{it}}")
            edits.append(Replace(Location.of(script, body), first))
    return tuple(filter(None, edits)) if all(edits) else ()


def _function(value: Value | None) -> Function | None:
    if isinstance(value, Instance):
        value = value.cls.find("__call__")
    while isinstance(value, Partial):
        value = value.target
    return value if isinstance(value, Function) else None


def _replace_seed(seeding: Seeding, seed: Code) -> Edit | None:
    node = seed_node(seeding.site)
    return Replace(at(seeding.site, node), seed) if node else None


def shared_masks(program: Program, seeds: Seeds, version: Version | None) -> Iterator[Hazard]:
    """Keras 2 on TensorFlow 2 gives the dropout of every model the same op seeds."""
    fits = [training.call for training in program.training if training.style == "keras"]
    layers = [s for s in program.derive(find_sources) if s.kind == "dropout" and not s.seed]
    layers = [s for s in layers if s.draws == ("keras",) and not s.is_unseen]
    if version == (1,) or "tensorflow" not in seeds.generators(("keras",)):
        return
    for index, fit in enumerate(fits if layers else ()):
        others = [f for f in fits[:index] if together(f, fit) and f.receiver is not fit.receiver]
        for source in layers:
            loop = next((each for each in fit.within(Loop) if is_inside(source.call, each)), None)
            is_new = others and others[-1].index < source.call.index < fit.index
            since = loop.index if loop else others[-1].index if is_new else None
            if since is None or source.call.index > fit.index:
                continue
            resets = [s for s in seeds.resets() if version is None and s.site.index > since]
            if resets or any(s.site.index >= since for s in seeds.reaching("tensorflow", fit)):
                continue
            start = next(
                (e for e in reversed(list(fit.within(Loop))) if e.index > source.call.index), fit
            )
            seed = drawn_seed(program, start)
            code = seed and _choice.within(seed_statement(program, "tensorflow"), seed)
            cure = (insert(before(start), code),) if code else ()
            yield Hazard(source, _TENSORFLOW, "draws the same masks for every model", cure, True)


def repeated_sessions(program: Program, seeds: Seeds) -> Iterator[Hazard]:
    """Each new session on one graph starts its ops again. No seed can follow the session."""
    runs = [training.call for training in program.training if training.style == "session"]
    sessions = list(dict.fromkeys(session for run in runs for session in _sessions_of(run)))
    ops = [s for s in program.derive(find_sources) if "tensorflow" in seeds.generators(s.draws)]
    for index, session in enumerate(sessions):
        earlier = [s for s in sessions[:index] if together(s, session)]
        start = next(session.within(Loop), None) or next(reversed(earlier), None)
        reset = seeds.last_reset(session)
        graph = entered_graph(session) or (graph_of(session) or [None])[0]
        for source in ops if start else ():
            moment = source.moment
            is_old = start and (reset.index if reset else -1) < moment.index < start.index
            if is_old and (graph_of(moment) or [None])[0] is graph:
                effect = "draws the same numbers in every session on its graph"
                yield Hazard(source, _TENSORFLOW, effect, may_be_meant=True)


def _sessions_of(run: Call) -> list[Call]:
    """The sessions in which `run` may train: its receiver, or else the default one."""
    managers = (scope.manager for scope in run.within(With))
    options = (o for value in (run.receiver, *managers) if value for o in value.options)
    return [o for o in options if isinstance(o, Call) and o.type == "tensorflow.Session"][:1]


def seeded_shuffles(program: Program) -> Iterator[Hazard]:
    """A shuffle with a constant seed of its own, which is made again for each epoch."""
    for source in program.derive(find_sources):
        call, loop = source.call, next(source.call.within(Loop), None)
        if not (loop and isinstance(source.seed, Const | Flag) and call.name in _SHUFFLES):
            continue
        node = call.argument_node(*parameter(source.seed_parameter))
        counter = _counter(program, loop, call)
        read = {name.id for name in ast.walk(call.node) if isinstance(name, ast.Name)}
        is_cumulative = not read.isdisjoint(syntax.assigned_names([call.statement]))
        if node and counter and not is_cumulative and _fed_in_each_epoch(program, loop, [source]):
            cure = Replace(at(call, node), Code("${it} + ${0}", (counter,)))
            yield Hazard(source, (), "gives the same order in every epoch", (cure,))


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


def _constant_seeds(program: Program, seeds: Seeds) -> Iterator[tuple[Seeding, str, list[Source]]]:
    for (site, name), sources in program.derive(_reached, seeds).items():
        yield next(s for s in seeds.of(name) if s.site is site), name, sources


def seeds_in_loops(program: Program, seeds: Seeds, default: int) -> Iterator[Hazard]:
    """A constant seed that is set for each epoch or, by an earlier `fix`, for each model."""
    if not any(_choice.runs_often(program, call) for call, _ in seeds.calls):
        return
    for seeding, name, sources in _constant_seeds(program, seeds):
        site, seed = seeding.site, seeding.value
        is_call = any(call is site for call, _ in seeds.calls)
        if not (seed and is_call and _choice.runs_often(program, site)) or _choice.varies(seed):
            continue
        if recording.is_guarded(site) or _is_in_an_estimator(site):
            continue
        effect = f"draws the same numbers each time that line {site.node.lineno} sets its seed"
        loop = next(site.within(Loop), None)
        fed = _fed_in_each_epoch(program, loop, sources) if loop else []
        if loop and fed:
            counter = _counter(program, loop, site)
            is_alone = sum(is_inside(s.site, loop) for s in seeds.of(name)) == 1
            new = Code("${it} + ${0}", (counter,)) if counter else None
            new = new or (drawn_seed(program, site) if is_alone else None)
            edit = new and _replace_seed(seeding, new)
            yield Hazard(fed[0], (name,), effect, (edit,) if edit else ())
        elif _choice.is_porters(site, seed_node(site), default):
            edit = _replace_seed(seeding, Code("${random.randrange}(2**31)"))
            yield Hazard(sources[0], (name,), effect, (edit,) if edit else ())


def _is_in_an_estimator(site: Site) -> bool:
    graph = graph_of(site)
    return graph is not None and isinstance(graph[0], Call) and is_estimator_run(graph[0])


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
    ]


def shared_by_ranks(program: Program, seeds: Seeds) -> Iterator[Hazard]:
    """A seed that is the same on every rank."""
    if not (ranks := find_ranks(program)):
        return
    must_agree = _mindspore.ranks_must_agree(program, program.derive(find_sources))
    is_shared_out = any(map(is_rank, program.derive(Flow).training.at_all)) or any(
        _SLICE_BY_RANK.search(script.text) for script in program.scripts
    )
    for seeding, name, sources in _constant_seeds(program, seeds):
        node = seed_node(seeding.site)
        seed = seeding.value
        if not seed or not node:
            continue
        fallback = node.body if _is_fallback(node) and isinstance(node, ast.IfExp) else None
        if not fallback and (depends_on_rank(seed) or _is_drawn(program, seed)):
            continue
        harmed = [s for s in sources if not (must_agree and _mindspore.is_meant_to_agree(s))]
        others = [source for source in harmed if source.kind != "initializer"]
        if not harmed:
            continue
        ranked = None if must_agree else with_rank(program, Code("${it}"), seeding.site)
        can_add = ranked and not recording.is_guarded(seeding.site) and not recording.holds(seed)
        cure = (Replace(at(seeding.site, fallback or node), ranked),) if ranked and can_add else ()
        is_order = any(source.kind in ("shuffle", "sampling") for source in others)
        once = [source for source in others if _is_done_once(program, source)]
        splits = [source for source in once if source.kind == "shuffle"]
        may_be_weights = once or len(others) < len(harmed) or program.framework == "mindspore"
        is_meant = must_agree or splits == others or (is_order and is_shared_out)
        is_meant |= bool(may_be_weights) and program.derive(need_equal_weights)
        effect = f"draws the same numbers {ranks.everywhere}"
        yield Hazard((others or harmed)[0], (name,), effect, cure, is_meant, not splits)


def _is_fallback(node: ast.expr) -> bool:
    """Whether a seed is `number if seed is None else seed`."""
    match node:
        case ast.IfExp(ast.Compare(_, [ast.Is()], [ast.Constant(None)]), ast.Constant(int())):
            return True
    return False


def _is_drawn(program: Program, seed: Value) -> bool:
    drawn = {source.call for source in program.derive(find_sources)}
    return not drawn.isdisjoint(ancestors([seed]))


def _is_done_once(program: Program, source: Source) -> bool:
    """Such a draw may make weights or split off validation data, on which ranks should agree."""
    is_fit = any(training.call is source.call for training in program.training)
    return not is_fit and source.draws in (("python",), ("numpy",)) and not repetition(source.call)
