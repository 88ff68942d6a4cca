"""Which TensorFlow graph an op goes into. Each graph has a seed of its own."""

from __future__ import annotations

from porter.analysis.trace import Call, Callback, Site, With
from porter.analysis.values import Const, Member, Value

_ESTIMATOR_RUNS = ("tensorflow.estimator.Estimator.", "tensorflow.estimator.train_and_evaluate")


def graph_of(site: Site) -> tuple[Value, Site] | None:
    """The graph that is the default at `site` and the scope that made it so, unless it is global.

    An Estimator's graph is known by the call that runs the Estimator.
    """
    if isinstance(site, Call) and is_estimator_run(site):
        return site, site
    scope = site.scope
    while scope:
        if isinstance(scope, With) and (graph := entered_graph(scope.manager)):
            return graph, scope
        if (
            isinstance(scope, Callback)
            and isinstance(scope.by, Call)
            and is_estimator_run(scope.by)
        ):
            return scope.by, scope.by
        scope = scope.scope
    return None


def is_estimator_run(call: Call) -> bool:
    return call.api.startswith(_ESTIMATOR_RUNS) or (
        call.api == "?.train" and "input_fn" in call.kwargs
    )


def is_in_an_estimator(site: Site) -> bool:
    graph = graph_of(site)
    return graph is not None and isinstance(graph[0], Call) and is_estimator_run(graph[0])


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
        if inner and type(inner) is not Const and (graph := entered_graph(inner)):
            return graph
    return None
