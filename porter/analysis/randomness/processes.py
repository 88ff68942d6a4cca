"""The code that runs in child processes."""

from porter.analysis import paths
from porter.analysis.api_tables import is_call, section
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback, Entry, Site
from porter.analysis.values import Const, Value


def child_of(site: Site) -> Callback | None:
    """The scope of the child process in which `site` runs."""
    return next((scope for scope in site.within(Callback) if _starts_a_child(scope.by)), None)


def starts_processes(program: Program) -> bool:
    apis = f"{section('processes')} {section('process-pools')}"
    fits = (training.call for training in program.training)
    return bool(program.calls(apis)) or any("use_multiprocessing" in fit.kwargs for fit in fits)


def starts_several(scope: Callback) -> bool:
    start = scope.by
    if is_call(start, section("processes")):
        return paths.is_repeated(scope)
    pools = start.receiver.options if isinstance(start, Call) and start.receiver else [start]
    return not all(map(_has_one_worker, pools))


def task_of(site: Site) -> Entry | None:
    """The call with which the child process starts."""
    scope = child_of(site)
    inside = [entry for entry in site.within(Entry) if scope and entry.is_inside(scope)]
    return inside[-1] if inside else None


def _starts_a_child(by: Value) -> bool:
    pools = by.receivers if isinstance(by, Call) else ()
    is_pool = any(is_call(pool, section("process-pools")) for pool in (by, *pools))
    return is_pool or is_call(by, section("processes"))


def _has_one_worker(pool: Value) -> bool:
    if not isinstance(pool, Call) or paths.is_repeated(pool):
        return False
    settings = [*pool.args, *pool.kwargs.values()]
    return len(settings) == 1 and type(settings[0]) is Const and settings[0].default == 1
