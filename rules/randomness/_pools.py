"""Python's own threads and processes, where their tasks draw random numbers."""

from __future__ import annotations

from collections.abc import Iterator

from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback
from porter.analysis.values import leaves
from porter.rules.randomness._choice import runs_often
from porter.rules.randomness._draws import Draw, Draws
from porter.rules.randomness._flow import Flow, rows
from porter.rules.randomness._seeds import rows as seed_rows
from porter.rules.randomness._threads import argument, is_several

Row = dict[str, str]


def racing_pools(program: Program) -> Iterator[tuple[Call, Draw, dict[str, str]]]:
    """Each pool whose tasks race, with one of their draws and the arguments that end the race."""
    for pool, row in program.match(rows("pools")):
        steps = [s for s in _steps(program, pool) if program.derive(Flow).may_feed_training(s, s)]
        draws = (draw for step in steps for draw in _draws(program, pool, step, row))
        if racing := next((draw for draw in draws if _races(program, pool, row, draw)), None):
            can_be_serial = "serial" in row and all(step.name != "submit" for step in steps)
            yield pool, racing, {row["workers"]: row["serial"]} if can_be_serial else {}


def _steps(program: Program, pool: Call) -> list[Call]:
    """The calls that give the pool its work."""
    methods = [c for c in program.of(Call) if c.receiver and pool in c.receiver.options]
    return [pool, *methods]


def _draws(program: Program, pool: Call, step: Call, row: Row) -> Iterator[Draw]:
    given = leaves(*step.args)
    wrapped = [v for v in ancestors(given) if isinstance(v, Call) and v.api == "joblib.delayed"]
    for task in (step, *wrapped):
        if "threads" in row or not _seeds_itself(program, task):
            found = program.derive(Draws).under(task)
            yield from (draw for draw, use in found if draw.is_python and use is not pool)
            if task.results:
                yield from (d for d in program.derive(Draws).advanced_under(task) if d.is_python)


def _seeds_itself(program: Program, task: Call) -> bool:
    """A process has generators of its own, so a task that seeds them is not disturbed."""
    seedings = program.match(seed_rows("seeds"))
    return any(scope.by is task for call, _ in seedings for scope in call.within(Callback))


def _races(program: Program, pool: Call, row: Row, draw: Draw) -> bool:
    workers = argument(pool, row.get("workers"))
    if "workers" not in row:
        is_parallel = runs_often(program, pool) or program.derive(Draws).has_rival(draw, pool)
    elif workers is None or workers.default is None:
        is_parallel = "default" in row
    else:
        is_parallel = is_several(workers)
    is_seeded_anew = "forks" in row and "python" in draw.generators
    return is_parallel or is_seeded_anew
