"""Weight updates, and the training that no call's name gives away."""

from collections.abc import Iterator

from porter.analysis.api_tables import is_call, listed, section
from porter.analysis.dataflow import ancestors
from porter.analysis.framework import Training
from porter.analysis.trace import Call, Callback, Loop, Trace
from porter.analysis.values import ANY_TYPE, Const, Member, Value, leaves


def infer_training(trace: Trace, known: list[Training]) -> list[Training]:
    """Calls on objects of unknown class, searches, and the styles `session` and `tape`."""
    taken = {training.call for training in known}
    searches = [call for call in _searches(trace) if call not in taken]
    taken.update(searches)
    found = [Training(call, "other") for call in searches]
    found += [Training(call, "keras") for call in _untyped_fits(trace) if call not in taken]
    found += [Training(c, "estimator") for c in trace.calls("?.train") if "input_fn" in c.kwargs]
    return [*found, *_update_loops(trace, taken | {training.call for training in found})]


def updates(trace: Trace) -> list[Call]:
    """The calls that make a weight update."""
    return [c for c in trace.calls(section("updates")) if c.api not in listed("not-updates")]


def is_global_step(value: Value) -> bool:
    if not isinstance(value, Call):
        return False
    is_variable = value.api in ("tensorflow.Variable", "tensorflow.get_variable")
    is_named_so = any(v.default == "global_step" for v in (*value.args[:1], *value.kwargs.values()))
    is_fetched = value.name.endswith(("get_global_step", "create_global_step"))
    return is_fetched or (is_variable and is_named_so)


def fetches(run: Call) -> Value | None:
    """What a `Session.run`, or the `run` of an op, computes."""
    is_op = run.api == "?.run" and not run.args and "fetches" not in run.kwargs
    return run.receiver if is_op else run.argument("fetches", 0)


def _searches(trace: Trace) -> list[Call]:
    """The calls that train a Keras model through scikit-learn or a tuner."""
    if not trace.calls(section("wrapped-models")):
        return []
    return [call for call in trace.calls(section("search-runs")) if wrapped_model(call)]


def wrapped_model(search: Call) -> Call | None:
    """The object that builds and trains Keras models for `search`."""
    return next((v for v in ancestors([search]) if is_call(v, section("wrapped-models"))), None)


def _untyped_fits(trace: Trace) -> Iterator[Call]:
    compiled = {o for call in trace.calls("*.compile") for o in _receivers(call)}
    keywords = set(section("keras-keywords").split())
    for call in trace.calls("*.fit *.fit_generator *.train_on_batch"):
        is_untyped = call.receiver and call.api.startswith(ANY_TYPE)
        looks_like_keras = call.name != "fit" or not keywords.isdisjoint(call.kwargs)
        if compiled & _receivers(call) or (is_untyped and looks_like_keras):
            yield call


def _receivers(call: Call) -> set[Value]:
    return {option for option in call.receivers if option.inputs or option.type != ANY_TYPE}


def _update_loops(trace: Trace, managed: set[Call]) -> Iterator[Training]:
    """Updates that the program applies itself: under a tape, or through a session."""
    own = [u for u in updates(trace) if not any(c.by in managed for c in u.within(Callback))]
    by_hand = _descents(trace)
    if not (own := own or by_hand):
        return
    runs = [(run, fetches(run)) for run in trace.calls(section("session-runs"))]
    made = set(own)
    fetching = [run for run, fetched in runs if fetched and _reaches(fetched, made)]
    if not fetching:
        looped = [(run, fetched) for run, fetched in runs if fetched and any(run.within(Loop))]
        fetching = [run for run, fetched in looped if any(map(_is_opaque, leaves(fetched)))]
    is_eager = not trace.calls("tensorflow.Session tensorflow.InteractiveSession")
    tapes = trace.calls(section("tapes"))
    is_eager |= bool(tapes) and not (fetching or trace.calls("tensorflow.Session.run"))
    if is_eager and (tapes or (not fetching and any(any(u.within(Loop)) for u in own))):
        style = "other" if by_hand else "tape"
        yield from (Training(update, style) for update in own if update.name != "import_meta_graph")
    else:
        yield from (Training(run, "session") for run in fetching)


def _descents(trace: Trace) -> list[Call]:
    """Assignments of what was computed from gradients: updates written without an optimizer."""
    derivatives = set(trace.calls(section("derivatives")))
    if not derivatives or updates(trace):
        return []
    assignments = trace.calls(section("assignments"))
    return [call for call in assignments if _reaches(call, derivatives)]


def _reaches(fetched: Value, made: set[Call]) -> bool:
    def is_result_of_run(value: Value) -> bool:
        return isinstance(value, Call) and value.name in ("run", "eval", "import_meta_graph")

    return any(value in made for value in ancestors([fetched], stop=is_result_of_run))


def _is_opaque(value: Value) -> bool:
    """Whether the analysis lost track of a value that is named like a train op."""
    text = value.name if isinstance(value, Member) else ""
    for given in (value.key,) if isinstance(value, Member) else getattr(value, "args", ()):
        if isinstance(given, Const):
            text += str(given.default)
    return any(word in text.lower() for word in ("train_op", "train_step", "optim", "train_"))
