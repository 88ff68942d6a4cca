"""The steps of input pipelines whose threads take random numbers in an order of their own."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice, takewhile
from typing import NamedTuple

from porter import tables
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback, Loop, Site
from porter.analysis.values import NOTHING, Computed, Instance, Symbol, Value
from porter.frameworks.mindspore import MindSpore
from porter.frameworks.tensorflow.training import wrapped_model
from porter.rules.randomness._draws import Draw, Draws, parts
from porter.rules.randomness._flow import Flow, rows
from porter.rules.randomness._pools import racing_pools
from porter.rules.randomness._sources import is_given, is_off
from porter.rules.randomness._tables import table
from porter.rules.randomness._threads import argument, is_deterministic, is_several

_STEPWISE = ("mindspore-loop", "session", "tape")


class Race(NamedTuple):
    step: Call
    draw: Draw
    serial: dict[str, str]
    """The arguments that make the step run in one thread."""
    rival: Call | None = None
    """Another step, or a draw of the training loop, whose thread shares the generator."""
    is_certain: bool = True
    """False where the workers are threads on some devices, and processes on others."""


def find_races(program: Program) -> Iterator[Race]:
    yield from (Race(*found) for found in racing_pools(program))
    if isinstance(program.framework, MindSpore):
        yield from _in_mindspore(program)
    else:
        parallel = list(_in_tf_data(program))
        yield from parallel
        yield from _ahead_of_the_loop(program, {race.step for race in parallel})
        yield from _in_keras(program)
        yield from _in_searches(program)


def _in_tf_data(program: Program) -> Iterator[Race]:
    for step, row in program.match(rows("parallel")):
        workers = argument(step, row["workers"])
        if step.api == "?.map" and "num_parallel_calls" not in step.kwargs:
            continue
        if not (is_several(workers) or ("default" in row and not is_given(workers))):
            continue
        found = program.derive(Draws).under(step)
        draw = next((d for d, use in found if _runs_in_threads(d, use, step, row)), None)
        if draw and _is_for_training(program, step) and not is_deterministic(program, step):
            serial = {row["workers"]: row["serial"]}
            if argument(step, row.get("clear")):
                serial[row["clear"]] = "None"
            yield Race(step, draw, serial)


def _ahead_of_the_loop(program: Program, reported: set[Call]) -> Iterator[Race]:
    """`prefetch` gives the steps before it a thread, and so the Python code that they call."""
    prefetched = set(ancestors(program.calls("tensorflow.data.Dataset.prefetch")))
    for step in program.calls(table("order")["python-steps"]) if prefetched else ():
        if step in prefetched and step not in reported:
            found = program.derive(Draws).under(step)
            is_generator = step.name == "from_generator"
            draws = [d for d, use in found if is_generator or _runs_in_threads(d, use, step, {})]
            yield from islice(_with_the_loop(program, step, draws), 1)


def _runs_in_threads(draw: Draw, use: Site, step: Call, row: dict[str, str]) -> bool:
    """Python code runs once, when the function is traced, unless an op calls it back."""
    inner = takewhile(lambda by: by is not step, (c.by for c in use.within(Callback)))
    apis = [by.api for by in inner if isinstance(by, Call)]
    if "nested" in row and not any(api.startswith("tensorflow.data.") for api in apis):
        return False
    python_ops = tables.api_set(table("order")["python-ops"])
    return not draw.is_python or any(api in python_ops for api in apis)


def _in_keras(program: Program) -> Iterator[Race]:
    for step, row in program.match(rows("keras-workers")):
        if not is_several(argument(step, row["workers"])):
            continue
        data = _keras_data(program, step, row)
        if data is None or data.type == "tensorflow.data.Dataset":
            continue
        draws = program.derive(Draws)
        found = draws.per_sample(data) or [d for d in draws.held_by(data) if d.kind != "shuffle"]
        if found and ("data" not in row or any(t.call is step for t in program.training)):
            yield Race(step, found[0], {row["workers"]: "1"})


def _in_searches(program: Program) -> Iterator[Race]:
    for step in program.calls(table("order")["searches"]):
        if is_several(step.kwargs.get("n_jobs")) and (model := wrapped_model(step)):
            yield Race(step, Draw(model, frozenset(), is_python=False), {"n_jobs": "1"})


def _keras_data(program: Program, step: Call, row: dict[str, str]) -> Value | None:
    """What workers read: an argument, an enqueuer's source, or the object that `step` sets up."""
    if "data" in row:
        return argument(step, row["data"])
    if isinstance(step.receiver, Call):
        source = argument(step.receiver, row.get("source"))
        return source if _is_for_training(program, step.receiver) else None
    used = program.derive(Flow).training.at_all
    return next((v for v in used if isinstance(v, Instance) and v.base is step), None)


def _in_mindspore(program: Program) -> Iterator[Race]:
    threaded: list[tuple[Call, list[Draw]]] = []
    for step, row in program.match(rows("mindspore-stages")):
        code = argument(step, row["code"])
        draws = _python_draws(program, step, code) if code else []
        if not (code and draws and _is_for_training(program, step)):
            continue
        is_parallel = _has_workers(program, step, row) and not _is_stream(step, code)
        switch = step.argument("python_multiprocessing")
        if is_parallel and not (_asks_for_threads(switch) if switch else "default" not in row):
            if switch and _follows_the_device(switch):
                yield Race(step, draws[0], {row["workers"]: "1"}, is_certain=False)
            continue
        if is_parallel:
            yield Race(step, draws[0], {row["workers"]: "1"})
        else:
            races = chain(_rivalries(step, draws, threaded), _with_the_loop(program, step, draws))
            yield from islice(races, 1)
        threaded.append((step, draws))


def _asks_for_threads(switch: Value) -> bool:
    """Whether `python_multiprocessing` is off when the flags are left alone."""
    return all(option.default in (False, None) for option in switch.options)


def _follows_the_device(switch: Value) -> bool:
    """Whether a switch compares a device that is not known, as `device != "CPU"` does."""
    is_open = type(switch) is Computed and switch.default is NOTHING
    return is_open and any(operand.default == "CPU" for operand in switch.inputs)


def _python_draws(program: Program, step: Call, code: Value) -> list[Draw]:
    """Built-in transforms draw in C++, with a stream for each worker, unless they work on PIL."""
    draws = program.derive(Draws)
    found = [*draws.per_sample(code), *(draw for draw, use in draws.under(step) if use is not step)]
    transforms = [part for part in parts(code) if isinstance(part, Call)]
    in_python = draws.held_by(code) if any(map(_uses_pil, transforms)) else []
    return [draw for draw in found if draw.is_python] + [
        draw._replace(generators=frozenset(["python"])) for draw in in_python
    ]


def _uses_pil(transform: Call) -> bool:
    written = transform.callee.written if isinstance(transform.callee, Symbol) else ""
    to_pil = transform.argument("to_pil", 0) if transform.name == "Decode" else None
    is_decoded = to_pil is not None and not is_off(to_pil) and ".c_transforms." not in written
    return is_decoded or transform.name == "ToPIL" or ".vision.py_transforms." in written


def _has_workers(program: Program, step: Call, row: dict[str, str]) -> bool:
    workers = argument(step, row["workers"])
    if is_given(workers) or "default" in row:
        return is_several(workers)
    settings = program.calls("mindspore.dataset.config.set_num_parallel_workers")
    return not settings or is_several(settings[-1].argument("num", 0))


def _is_stream(step: Call, code: Value) -> bool:
    """A source without `__getitem__` is read by one worker, however many are asked for."""
    is_indexed = (isinstance(o, Instance) and o.cls.find("__getitem__") for o in code.options)
    return step.name == "GeneratorDataset" and not any(is_indexed)


def _rivalries(
    step: Call, draws: list[Draw], earlier: list[tuple[Call, list[Draw]]]
) -> Iterator[Race]:
    """Each step has a thread of its own, so two that share a generator race even when serial."""
    upstream = set(ancestors([step]))
    for rival, theirs in earlier:
        shared = {generator for draw in theirs for generator in draw.generators}
        if rival in upstream:
            yield from (Race(step, d, {}, rival) for d in draws if d.generators & shared)


def _with_the_loop(program: Program, step: Call, draws: list[Draw]) -> Iterator[Race]:
    """A step works ahead in its thread, while a hand-written loop draws in the main one."""
    own = {draw.call for draw in draws}
    generators = {generator for draw in draws for generator in draw.generators}

    def rivals(loop: Loop) -> Iterator[Draw]:
        found = program.derive(Draws).within(loop)
        return (draw for draw in found if draw.call not in own and draw.generators & generators)

    for train, style in program.training if draws else ():
        is_one_step = style in _STEPWISE or train.name == "train_on_batch"
        loops = list(train.within(Loop)) if is_one_step else []
        if loops and any(rivals(loops[-1])) and step in ancestors([train]):
            over_data = (loop for loop in loops if loop.over and step in ancestors([loop.over]))
            for rival in rivals(next(over_data, loops[0])):
                shared = (draw for draw in draws if draw.generators & rival.generators)
                yield from (Race(step, draw, {}, rival.call) for draw in shared)


def _is_for_training(program: Program, step: Call) -> bool:
    return program.derive(Flow).may_feed_training(step, step)
