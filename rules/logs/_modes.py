"""Whether a call builds a graph op that runs only when something waits for it."""

from __future__ import annotations

from collections.abc import Iterator

from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback, Handover, Site, With
from porter.analysis.values import Instance, Symbol
from porter.frameworks.tensorflow.graphs import graph_of, is_estimator_run
from porter.frameworks.tensorflow.training import updates
from porter.rules.logs._tables import labels


def callers(site: Site) -> Iterator[tuple[str | None, Callback]]:
    """Each framework call that leads to `site`, innermost first, and how it runs its functions."""
    for callback in site.within(Callback):
        by = callback.by
        if isinstance(by, Call) and is_estimator_run(by):
            kind = None if isinstance(callback, Handover) else "directly"
        elif isinstance(by, Call) and isinstance(by.receiver, Instance) and by.name == "__call__":
            kind = "layers"
        else:
            kind = labels("callers").get(by.api) if isinstance(by, Call | Symbol) else None
        yield kind, callback


def kinds(site: Site) -> set[str | None]:
    return {kind for kind, _ in callers(site)}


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


def same_graph(program: Program, first: Site, second: Site) -> bool:
    graphs = {found and found[0] for found in map(graph_of, (first, second))}
    start, end = sorted((first.index, second.index))
    resets = program.calls("tensorflow.reset_default_graph keras.{backend,utils}.clear_session")
    return len(graphs) == 1 and not any(start < reset.index < end for reset in resets)
