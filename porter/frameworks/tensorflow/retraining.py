"""A training that begins again, in an Estimator, a Keras model or a session, restarts its ops."""

from collections.abc import Iterator

from porter.analysis.dataflow import alike
from porter.analysis.insertion import InsertionPoint
from porter.analysis.paths import repetition, together
from porter.analysis.program import Program
from porter.analysis.randomness.ranks import Ranks
from porter.analysis.randomness.seed_values import varies
from porter.analysis.randomness.seeds import Seeding, Seeds
from porter.analysis.randomness.sources import RandomSource
from porter.analysis.trace import Call, Loop, Site, With
from porter.analysis.values import Function, Instance, Partial, Value
from porter.frameworks.tensorflow.estimators import EstimatorRun, SeedArgument, seed_arguments
from porter.frameworks.tensorflow.graphs import default_graph, entered_graph
from porter.frameworks.tensorflow.seeds import GraphSeeds
from porter.frameworks.tensorflow.tracing import is_in_a_layer, traced_scopes
from porter.lint.editing import before, insert
from porter.rewrite.edits import Edit, Location, Replace
from porter.seeding.expressions import drawn_seed, replace_seed, within
from porter.seeding.hazards import Hazard

_TENSORFLOW = ("tensorflow",)


def repeated_estimators(program: Program, seeds: GraphSeeds) -> Iterator[Hazard]:
    """Each call of `train` builds a new graph with the seed of the config."""
    runs = program.training_in("estimator")
    for index, run in enumerate(runs):
        scope = repetition(run)
        is_looped = scope and not all(_is_renewed(it, scope) for it in seed_arguments(run))
        earlier = [r for r in runs[:index] if together(r, run) and _share_a_seed(r, run)]
        own = [s for s in seeds.of("tensorflow") if default_graph(s.site) is run]
        fixed = [s for s in own if s.value and not varies(s.value, run.index)]
        if not (is_looped or earlier) or (own and not fixed):
            continue
        made = EstimatorRun(program, run).constructors
        is_reused = scope is not None and not any(call.is_inside(scope) for call in made)
        is_continued = is_reused or made in (EstimatorRun(program, r).constructors for r in earlier)
        cure = _seed_each_graph(seeds, run, fixed)
        for source in seeds.sources("tensorflow"):
            is_restored = is_continued and source.kind == "initializer" and not source.is_unseen
            if not is_restored and default_graph(source.moment) is run:
                effect = "draws the same numbers each time that the Estimator starts to train"
                yield Hazard(source, _TENSORFLOW, effect, cure, may_be_meant=not is_continued)


def _is_renewed(argument: SeedArgument, scope: Site) -> bool:
    """Whether a config is made in `scope`, where it has or would get a new seed each time."""
    seed = argument.seed
    return argument.call.is_inside(scope) and (not seed or varies(seed, scope.index))


def _share_a_seed(first: Call, second: Call) -> bool:
    return any(
        a.call is b.call
        or (a.seed and b.seed and alike(a.seed, b.seed) and not varies(b.seed))
        or (not a.seed and not b.seed and a.call.node is not b.call.node)
        for a in seed_arguments(first)
        for b in seed_arguments(second)
    )


def _seed_each_graph(seeds: Seeds, run: Call, fixed: list[Seeding]) -> tuple[Edit, ...]:
    """A drawn seed first in the input function, which the Estimator calls before the model's."""
    program = seeds.program
    parts = EstimatorRun(program, run)
    given = parts.plan and parts.plan.argument("input_fn", 0)
    functions = [_function(option) for option in given.options] if given else []
    if given and all(getattr(o, "name", "").endswith("_input_fn") for o in given.options):
        functions = [_function(made.argument("model_fn", 0)) for made in parts.constructors]
    seed = drawn_seed(program, run, "numpy")
    ranks = program.derive(Ranks)
    names_a_flag = seed and ranks.reader and ranks.reader.flag and "+" in seed.template
    if not seed or not functions or names_a_flag or ranks.must_agree("tensorflow"):
        return ()
    statement = within(seeds.statement("tensorflow"), seed)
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


def shared_masks(program: Program, seeds: GraphSeeds) -> Iterator[Hazard]:
    """TensorFlow 2 gives the ops of a model the same seeds each time that a model is compiled.

    That holds for the dropout of Keras 2, and for the ops in a layer of the script's own.
    """
    fits = program.training_in("keras")
    layers = list(filter(_draws_in_a_model, seeds.sources("tensorflow"))) if fits else []
    compiles = program.calls("*.compile") if layers and seeds.version != (1,) else []
    for index, fit in enumerate(fits if compiles else ()):
        last = next((f for f in reversed(fits[:index]) if together(f, fit)), None)
        own = [c for c in compiles if c.receiver is fit.receiver and c.index < fit.index][-1:]
        for source in (source for source in layers if source.call.index < fit.index):
            made = max([source.call, *own], key=lambda call: call.index)
            loop = next((each for each in fit.within(Loop) if made.is_inside(each)), None)
            before_it = loop or (last if last and last.index < made.index else None)
            if not before_it:
                continue
            since = before_it.index
            resets = seeds.version is None and any(reset.index > since for reset in seeds.resets)
            if resets or any(s.site.index >= since for s in seeds.reaching("tensorflow", fit)):
                continue
            start = next((e for e in reversed(list(fit.within(Loop))) if e.index > made.index), fit)
            seed = drawn_seed(program, start)
            code = seed and within(seeds.statement("tensorflow"), seed)
            cure = (insert(before(start), code),) if code else ()
            effect = "draws the same numbers for every model that is compiled"
            yield Hazard(source, _TENSORFLOW, effect, cure, may_be_meant=True)


def _draws_in_a_model(source: RandomSource) -> bool:
    if source.seed or source.is_unseen:
        return False
    if source.draws == ("keras",):
        return source.kind == "dropout"
    is_in_a_step = any(traced_scopes(source.call))
    return source.kind != "initializer" and is_in_a_layer(source.call) and not is_in_a_step


def repeated_sessions(program: Program, seeds: GraphSeeds) -> Iterator[Hazard]:
    """Each new session on one graph starts its ops again. No seed can follow the session."""
    runs = program.training_in("session")
    sessions = list(dict.fromkeys(session for run in runs for session in _sessions_of(run)))
    ops = seeds.sources("tensorflow")
    for index, session in enumerate(sessions):
        earlier = [s for s in sessions[:index] if together(s, session)]
        start = next(session.within(Loop), None) or next(reversed(earlier), None)
        reset = seeds.last_reset(session)
        graph = entered_graph(session) or default_graph(session)
        for source in ops if start else ():
            moment = source.moment
            is_old = start and (reset.index if reset else -1) < moment.index < start.index
            if is_old and default_graph(moment) is graph:
                effect = "draws the same numbers in every session on its graph"
                yield Hazard(source, _TENSORFLOW, effect, may_be_meant=True)


def _sessions_of(run: Call) -> list[Call]:
    """The sessions in which `run` may train: its receiver, or else the default one."""
    managers = (scope.manager for scope in run.within(With))
    options = (o for value in (run.receiver, *managers) if value for o in value.options)
    return [o for o in options if isinstance(o, Call) and o.type == "tensorflow.Session"][:1]
