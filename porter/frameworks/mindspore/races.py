"""The races of the Python code in a MindSpore pipeline."""

from collections.abc import Iterator
from itertools import chain, islice

from porter.analysis.api_tables import Row, rows
from porter.analysis.dataflow import ancestors
from porter.analysis.randomness.draws import Draw, parts
from porter.analysis.randomness.races import Race, Races, is_several
from porter.analysis.randomness.sources import is_given, is_off
from porter.analysis.trace import Call
from porter.analysis.values import NOTHING, Computed, Instance, Value


class MindSporeRaces(Races):
    def find(self) -> Iterator[Race]:
        return chain(super().find(), self._in_stages())

    def _in_stages(self) -> Iterator[Race]:
        threaded: list[tuple[Call, list[Draw]]] = []
        for step, row in self._program.match(rows("mindspore-stages")):
            code = step.argument(row["code"])
            draws = self._python_draws(step, code) if code else []
            if not (code and draws and self._flow.may_feed_training(step)):
                continue
            is_parallel = self._has_workers(step, row) and not _is_stream(step, code)
            switch = step.argument("python_multiprocessing")
            if is_parallel and not (_asks_for_threads(switch) if switch else "default" not in row):
                if switch and _follows_the_device(switch):
                    yield Race(step, draws[0], {row["workers"]: "1"}, is_certain=False)
                continue
            if is_parallel:
                yield Race(step, draws[0], {row["workers"]: "1"})
            else:
                rivalries = _rivalries(step, draws, threaded)
                yield from islice(chain(rivalries, self._with_the_loop(step, draws)), 1)
            threaded.append((step, draws))

    def _python_draws(self, step: Call, code: Value) -> list[Draw]:
        """Built-in transforms draw in C++, with a stream for each worker, unless they use PIL."""
        draws = self._draws
        called = (draw for draw, use in draws.under(step) if use is not step)
        found = [*draws.per_sample(code), *called]
        transforms = [part for part in parts(code) if isinstance(part, Call)]
        in_python = draws.held_by(code) if any(map(_uses_pil, transforms)) else []
        return [draw for draw in found if draw.is_python] + [
            draw._replace(generators=frozenset(["python"])) for draw in in_python
        ]

    def _has_workers(self, step: Call, row: Row) -> bool:
        workers = step.argument(row["workers"])
        if is_given(workers) or "default" in row:
            return is_several(workers)
        settings = self._program.calls("mindspore.dataset.config.set_num_parallel_workers")
        return not settings or is_several(settings[-1].argument("num", 0))


def _asks_for_threads(switch: Value) -> bool:
    """Whether `python_multiprocessing` is off when the flags are left alone."""
    return all(option.default in (False, None) for option in switch.options)


def _follows_the_device(switch: Value) -> bool:
    """Whether a switch compares a device that is not known, as `device != "CPU"` does."""
    is_open = type(switch) is Computed and switch.default is NOTHING
    return is_open and any(operand.default == "CPU" for operand in switch.inputs)


def _uses_pil(transform: Call) -> bool:
    written = transform.written
    to_pil = transform.argument("to_pil", 0) if transform.name == "Decode" else None
    is_decoded = to_pil is not None and not is_off(to_pil) and ".c_transforms." not in written
    return is_decoded or transform.name == "ToPIL" or ".vision.py_transforms." in written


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
