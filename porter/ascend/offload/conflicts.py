"""What cannot be combined with more than one step for each call."""

from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis import paths
from porter.analysis.dataflow import ancestors, calls_among, used_values
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback, Site, With
from porter.analysis.values import Value
from porter.ascend.offload.recipes import Recipe
from porter.ascend.options import LOOP_SIZE, ONE_SHOT_ITERATORS, unwrapped
from porter.frameworks.tensorflow.graphs import is_estimator_run

_NOT_DATASETS = "tensorflow.estimator.inputs.* tensorflow.train.{batch*,shuffle_batch*}"
_SESSION_RUNS = "tensorflow.Session.run ?.{run,eval}"
_CONFIG_HOLDERS = ("ConfigProto", "RunConfig", "npu_config_proto", "npu_run_config_init")


class Conflict(NamedTuple):
    site: Site
    message: str
    """What it is, and what the adapter makes of it."""
    is_certain: bool = True


def conflicts(recipe: Recipe) -> Iterator[Conflict]:
    call, program = recipe.call, recipe.program
    if recipe.kind == "keras":
        yield Conflict(call, f"{call.label} needs `model_to_npu_estimator` to run")
        return
    for iterator, is_run in _one_shot_iterators(recipe):
        condition = "" if is_run else ", if the training session runs it,"
        yield Conflict(iterator, f"A one-shot iterator{condition} aborts the process", is_run)
    given = {option for value in call.inputs for option in value.options}
    for source in program.calls(_NOT_DATASETS):
        if source in recipe.needed or source in given or source.is_called_back_by(call):
            message = f"{source.label} is no Dataset, so the NPU cannot fetch its batches"
            yield Conflict(source, message)
    feed = call.argument("feed_dict", 1) if call.name == "run" else None
    if feed and feed.default is not None and (feed.type != "dict" or feed.inputs):
        yield Conflict(call, "`feed_dict` feeds each call, not each step,")
    if setting := _setting(recipe, "mix_compile_mode"):
        yield Conflict(setting, "`mix_compile_mode` is refused")
    lazy = _setting(recipe, "dynamic_graph_execute_mode", "lazy_recompile")
    if lazy and _setting(recipe, "dynamic_input"):
        yield Conflict(lazy, "Dynamic input in `lazy_recompile` mode is refused")


def _setting(recipe: Recipe, key: str, wanted: object = True) -> Site | None:
    """Where an option is given the wanted value, in the parameter map or in NPURunConfig."""
    options = (option for option in recipe.options if option.key == key)
    settings: list[tuple[Site, Value]] = [(o.store, v) for o in options for v in o.value.options]
    settings += [(c, c.kwargs[key]) for c in recipe.npu_configs if key in c.kwargs]
    return next((site for site, value in settings if unwrapped(value).default == wanted), None)


def _one_shot_iterators(recipe: Recipe) -> Iterator[tuple[Call, bool]]:
    """Each one that may run with the recipe's N, and whether it is seen to.

    The adapter checks every graph of a session against the session's N. So an iterator for
    validation aborts the process too, unless another session with N = 1 runs it.
    """
    for iterator, runs in recipe.program.derive(_runs_by_iterator).items():
        answers = {_shares_loop_size(recipe, run) for run in runs}
        if True in answers:
            yield iterator, True
        elif answers != {False} and _may_meet(recipe, iterator):
            yield iterator, False


def _runs_by_iterator(program: Program) -> dict[Call, list[Call]]:
    """For each iterator that is put to any use, the calls that are seen to run it."""
    iterators = program.calls(ONE_SHOT_ITERATORS)
    if not iterators:
        return {}
    used = used_values(program)
    found: dict[Call, list[Call]] = {iterator: [] for iterator in iterators if iterator in used}
    runs = {*program.calls(_SESSION_RUNS), *filter(is_estimator_run, program.of(Call))}
    for run in runs:
        # What an earlier run returned is a plain value.
        for value in ancestors(run.inputs, stop=runs.__contains__):
            if value in found and run not in found[value]:
                found[value].append(run)
    for iterator, seen in found.items():
        seen += (s.by for s in iterator.within(Callback) if s.by in runs and isinstance(s.by, Call))
    return found


def _may_meet(recipe: Recipe, iterator: Call) -> bool:
    """An Estimator runs only the ops that its own functions make."""
    return not recipe.is_estimator and paths.together(iterator, recipe.call)


def _shares_loop_size(recipe: Recipe, run: Call) -> bool | None:
    """Whether `run` has N > 1 once the recipe is whole. None if its session is not known."""
    other = Recipe(recipe.program, run, "estimator" if is_estimator_run(run) else "session")
    if run is recipe.call or not _runners(recipe).isdisjoint(_runners(other)):
        return True
    if not other.is_session_known:
        return None
    if own := _loop_size(other):
        return bool(own.default != 1)
    # A fix puts N where the config is made, and so into every config that is made there.
    return not _loop_size(recipe) and not _config_sources(recipe).isdisjoint(_config_sources(other))


def _runners(recipe: Recipe) -> set[Value]:
    """The sessions or Estimators that the call may run on."""
    call = recipe.call
    if recipe.is_estimator:
        return set(recipe.run.constructors)
    given = [call.receiver, call.argument("session", 1)]
    if call.api.startswith("?.") and not given[1]:
        given += [scope.manager for scope in call.within(With)]
    found = [option for value in given if value for option in value.options]
    found += [c.receiver for c in calls_among(found) if c.name == "as_default" and c.receiver]
    return {value for value in found if value.type == "tensorflow.Session"}


def _loop_size(recipe: Recipe) -> Value | None:
    """N as the adapter gets it with the session's config."""
    given = [config.argument(LOOP_SIZE, 0) for config in recipe.npu_configs]
    earlier = (option for option in recipe.options if option.store.index < recipe.call.index)
    given += [option.value for option in earlier if option.key == LOOP_SIZE]
    return next(filter(None, reversed(given)), None)


def _config_sources(recipe: Recipe) -> set[object]:
    runners = _runners(recipe)
    made = calls_among(ancestors(runners))
    return {call.node for call in made if call in runners or call.name.endswith(_CONFIG_HOLDERS)}
