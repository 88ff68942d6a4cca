"""How TensorFlow runs an op: at once, or as part of a graph, when something depends on it."""

from collections.abc import Iterator

from porter.analysis.api_tables import labels
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback, Handover, Site, With
from porter.analysis.values import Instance, Symbol
from porter.frameworks.tensorflow.graphs import graph_of, is_estimator_run
from porter.frameworks.tensorflow.training import updates

HOST_FUNCTIONS = "tensorflow.{py_func,py_function,numpy_function}"
"""The ops that call back into Python, and so can run only on the host."""


def callbacks_to(site: Site) -> Iterator[tuple[str | None, Callback]]:
    """Each framework call that leads to `site`, innermost first, and how it runs its functions."""
    for callback in site.within(Callback):
        by = callback.by
        if is_estimator_run(by):
            kind = None if isinstance(callback, Handover) else "directly"
        elif isinstance(by, Call) and isinstance(by.receiver, Instance) and by.name == "__call__":
            kind = "layers"
        else:
            kind = labels("callers").get(by.api) if isinstance(by, Call | Symbol) else None
        yield kind, callback


def caller_kinds(site: Site) -> set[str | None]:
    """The ways in which frameworks run the functions around `site`. None is an unknown way."""
    return {kind for kind, _ in callbacks_to(site)}


def is_in_graph(program: Program, site: Site, version: str | None) -> bool:
    """Whether the program shows that `site` is not run eagerly."""
    if graph_of(site) or any(w.manager.type == "tensorflow.Session" for w in site.within(With)):
        return True
    switches = program.match(labels("switches"))
    if any(mode == "eager" for _, mode in switches):
        earlier = [mode for call, mode in switches if call.index < site.index]
        return earlier[-1:] == ["graph"]
    if is_version_1(program, version):
        return True
    if switches:
        return switches[0][0].index < site.index
    return program.derive(_trains_the_global_graph)


def is_version_1(program: Program, setting: str | None) -> bool:
    return (program.version(setting) or ())[:1] == (1,)


def _trains_the_global_graph(program: Program) -> bool:
    """A session cannot run an update that was made eagerly."""
    has_session = any(style in ("session", "slim") for _, style in program.training)
    return has_session and any(graph_of(u) is None for u in updates(program))
