"""Which TensorFlow graph an op goes into. Each graph has a seed of its own."""

from typing import TypeGuard

from porter.analysis.dataflow import makers
from porter.analysis.trace import Call, Callback, Site, Trace, With
from porter.analysis.values import Member, Value

GRAPH_RESETS = "tensorflow.reset_default_graph keras.{backend,utils}.clear_session"
_ESTIMATOR_RUNS = ("tensorflow.estimator.Estimator.", "tensorflow.estimator.train_and_evaluate")


def graph_of(site: Site) -> tuple[Value, Site] | None:
    """The graph that is the default at `site` and the scope that made it so, unless it is global.

    An Estimator's graph is known by the call that runs the Estimator.
    """
    if is_estimator_run(site):
        return site, site
    for scope in site.within(Site):
        if isinstance(scope, With) and (graph := entered_graph(scope.manager)):
            return graph, scope
        if isinstance(scope, Callback) and is_estimator_run(scope.by):
            return scope.by, scope.by
    return None


def default_graph(site: Site) -> Value | None:
    found = graph_of(site)
    return found[0] if found else None


def is_estimator_run(call: object) -> TypeGuard[Call]:
    if not isinstance(call, Call):
        return False
    is_untyped = call.api == "?.train" and "input_fn" in call.kwargs
    return is_untyped or call.api.startswith(_ESTIMATOR_RUNS)


def is_in_an_estimator(site: Site) -> bool:
    return is_estimator_run(default_graph(site))


def entered_graph(value: Value) -> Value | None:
    """The graph of the program's own making that `value` is, enters or belongs to."""
    for option in value.options:
        inner: Value | None = None
        if isinstance(option, Member) and option.name == "graph":
            inner = option.owner
        elif isinstance(option, Call) and option.api == "tensorflow.Graph":
            return option
        elif isinstance(option, Call) and option.api == "tensorflow.Graph.as_default":
            inner = option.receiver
        elif isinstance(option, Call) and option.api == "tensorflow.Session":
            inner = option.argument("graph", 1)
        if inner and (graph := entered_graph(inner)):
            return graph
    return None


def same_graph(trace: Trace, first: Site, second: Site) -> bool:
    graphs = set(map(default_graph, (first, second)))
    start, end = sorted((first.index, second.index))
    resets = trace.calls(GRAPH_RESETS)
    return len(graphs) == 1 and not any(start < reset.index < end for reset in resets)


def name_scope_of(site: Site) -> With | None:
    """The scope that puts a prefix on the name of an op made at `site`."""
    for scope in site.within(With):
        for manager in makers(scope.manager):
            if manager.api == "tensorflow.Graph.as_default":
                return None
            if manager.name in ("name_scope", "variable_scope"):
                names = [*manager.args[:2], *(v for k, v in manager.kwargs.items() if "name" in k)]
                if manager.name == "name_scope" and all(n.default in (None, "") for n in names):
                    return None
                is_current = names and getattr(names[0], "name", "") == "get_variable_scope"
                if names and names[0].default != "" and not is_current:
                    return scope
    return None
