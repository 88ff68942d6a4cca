"""A training that begins again, in an Estimator, a Keras model or a session, restarts its ops."""

from __future__ import annotations

from collections.abc import Iterator

from porter.analysis.framework import Version
from porter.analysis.insertion import InsertionPoint
from porter.analysis.paths import together
from porter.analysis.program import Program
from porter.analysis.trace import Call, Loop, Site, With
from porter.analysis.values import Function, Instance, Partial, Value
from porter.frameworks.tensorflow.estimators import EstimatorRun
from porter.frameworks.tensorflow.graphs import entered_graph, graph_of
from porter.lint.editing import before, insert
from porter.rewrite.edits import Edit, Location, Replace
from porter.rules.randomness import _choice, _estimators
from porter.rules.randomness._drawn_seeds import drawn_seed
from porter.rules.randomness._hazard import Hazard, alike, is_inside
from porter.rules.randomness._passes import repetition
from porter.rules.randomness._ranks import (
    find_ranks,
    share_seeded_ops,
)
from porter.rules.randomness._reseeding import replace_seed
from porter.rules.randomness._seeds import Seeding, Seeds, seed_statement
from porter.rules.randomness._sources import Source, find_sources
from porter.rules.randomness._tracing import is_in_a_layer, traced_scopes

_TENSORFLOW = ("tensorflow",)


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
    if not seed or not functions or names_a_flag or program.derive(share_seeded_ops):
        return ()
    statement = _choice.within(seed_statement(program, "tensorflow"), seed)
    edits: list[Edit | None] = [replace_seed(seeding, seed) for seeding in fixed]
    for function in functions:
        if not function:
            return ()
        script, body = function.closure.script, function.node.body
        if isinstance(body, list):
            if not any(seeding.site.statement is body[0] for seeding in fixed):
                edits.append(insert(InsertionPoint(script, body[0]), statement))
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


def shared_masks(program: Program, seeds: Seeds, version: Version | None) -> Iterator[Hazard]:
    """TensorFlow 2 gives the ops of a model the same seeds each time that a model is compiled.

    That holds for the dropout of Keras 2, and for the ops in a layer of the script's own.
    """
    fits = [training.call for training in program.training if training.style == "keras"]
    layers = [s for s in program.derive(find_sources) if fits and _draws_in_a_model(s, seeds)]
    compiles = program.calls("*.compile") if layers and version != (1,) else []
    for index, fit in enumerate(fits if compiles else ()):
        last = next((f for f in reversed(fits[:index]) if together(f, fit)), None)
        own = [c for c in compiles if c.receiver is fit.receiver and c.index < fit.index][-1:]
        for source in (source for source in layers if source.call.index < fit.index):
            made = max([source.call, *own], key=lambda call: call.index)
            loop = next((each for each in fit.within(Loop) if is_inside(made, each)), None)
            before_it = loop or (last if last and last.index < made.index else None)
            if not before_it:
                continue
            since = before_it.index
            resets = [s for s in seeds.resets() if version is None and s.site.index > since]
            if resets or any(s.site.index >= since for s in seeds.reaching("tensorflow", fit)):
                continue
            start = next((e for e in reversed(list(fit.within(Loop))) if e.index > made.index), fit)
            seed = drawn_seed(program, start)
            code = seed and _choice.within(seed_statement(program, "tensorflow"), seed)
            cure = (insert(before(start), code),) if code else ()
            effect = "draws the same numbers for every model that is compiled"
            yield Hazard(source, _TENSORFLOW, effect, cure, may_be_meant=True)


def _draws_in_a_model(source: Source, seeds: Seeds) -> bool:
    if source.seed or source.is_unseen or "tensorflow" not in seeds.generators(source.draws):
        return False
    if source.draws == ("keras",):
        return source.kind == "dropout"
    is_in_a_step = any(traced_scopes(source.call))
    return source.kind != "initializer" and is_in_a_layer(source.call) and not is_in_a_step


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
