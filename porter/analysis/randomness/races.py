"""The steps of input pipelines whose threads take random numbers in an order of their own."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from porter.analysis.api_tables import Row, is_call, listed, rows, section
from porter.analysis.dataflow import ancestors
from porter.analysis.paths import cover, path_to
from porter.analysis.program import Program
from porter.analysis.randomness.draws import Draw, Draws
from porter.analysis.randomness.generators import seed_calls
from porter.analysis.trace import Call, Loop, Site
from porter.analysis.training_flow import TrainingFlow
from porter.analysis.values import Value, leaves


class Race(NamedTuple):
    step: Call
    draw: Draw
    serial: dict[str, str]
    """The arguments that make the step run in one thread."""
    rival: Call | None = None
    """Another step, or a draw of the training loop, whose thread shares the generator."""
    is_certain: bool = True
    """False where the workers are threads on some devices, and processes on others."""


class Races:
    """The races of Python's own threads and pools. A framework adds its own to `find`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._flow = program.derive(TrainingFlow)

    def find(self) -> Iterator[Race]:
        for pool, row in self._program.match(rows("pools")):
            uses = (c for c in self._program.of(Call) if pool in c.receivers)
            steps = list(filter(self._flow.may_feed_training, [pool, *uses]))
            draws = (draw for step in steps for draw in self._of_tasks(pool, step, row))
            if racing := next((draw for draw in draws if self._races(pool, row, draw)), None):
                can_be_serial = "serial" in row and all(step.name != "submit" for step in steps)
                yield Race(pool, racing, {row["workers"]: row["serial"]} if can_be_serial else {})

    @cached_property
    def _draws(self) -> Draws:
        return Draws(self._program)

    def _of_tasks(self, pool: Call, step: Call, row: Row) -> Iterator[Draw]:
        wrapped = [v for v in ancestors(leaves(*step.args)) if is_call(v, "joblib.delayed")]
        for task in (step, *wrapped):
            if "threads" in row or not self._seeds_itself(task):
                found = self._draws.under(task)
                yield from (draw for draw, use in found if draw.is_python and use is not pool)
                if task.results:
                    yield from (draw for draw in self._draws.advanced_under(task) if draw.is_python)

    def _seeds_itself(self, task: Call) -> bool:
        """A process has generators of its own, so a task that seeds them is not disturbed."""
        return any(call.is_called_back_by(task) for call, _ in self._program.match(seed_calls()))

    def _races(self, pool: Call, row: Row, draw: Draw) -> bool:
        workers = pool.argument(row.get("workers", ""))
        if "workers" not in row:
            is_parallel = self._program.runs_often(pool) or self._draws.has_rival(draw, pool)
        elif workers is None or workers.default is None:
            is_parallel = "default" in row
        else:
            is_parallel = is_several(workers)
        is_seeded_anew = "forks" in row and "python" in draw.generators
        return is_parallel or is_seeded_anew

    def _with_the_loop(self, step: Call, draws: list[Draw]) -> Iterator[Race]:
        """A step works ahead in its thread, while a hand-written loop draws in the main one."""
        own = {draw.call for draw in draws}
        shared = {generator for draw in draws for generator in draw.generators}

        def rivals(loop: Loop) -> Iterator[Draw]:
            found = self._draws.within(loop)
            return (draw for draw in found if draw.call not in own and draw.generators & shared)

        for train, style in self._program.training if draws else ():
            is_one_step = style in listed("stepwise") or train.api in listed("stepwise")
            loops = list(train.within(Loop)) if is_one_step else []
            if loops and any(rivals(loops[-1])) and step in ancestors([train]):
                over_data = (loop for loop in loops if loop.over and step in ancestors([loop.over]))
                for rival in rivals(next(over_data, loops[0])):
                    racing = (draw for draw in draws if draw.generators & rival.generators)
                    yield from (Race(step, draw, {}, rival.call) for draw in racing)


def is_several(count: Value | None) -> bool:
    """Whether a count of workers may be above one, or automatic, with the flags left alone."""
    return count is not None and any(o.default not in (None, 0, 1) for o in count.options)


def is_deterministic(program: Program, site: Site) -> bool:
    """Whether op determinism is enabled before `site`, on every path that leads there."""
    calls = program.calls(section("determinism"))
    return cover([path_to(call) for call in calls if call.index < site.index], path_to(site))
