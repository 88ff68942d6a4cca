"""The races of `tf.data`, of Keras's workers and of scikit-learn's searches."""

from collections.abc import Iterator
from itertools import chain, islice, takewhile

from porter.analysis.api_tables import Row, listed, rows, section
from porter.analysis.dataflow import ancestors
from porter.analysis.pipelines import is_dataset
from porter.analysis.randomness.draws import Draw
from porter.analysis.randomness.races import Race, Races, is_deterministic, is_several
from porter.analysis.randomness.sources import is_given
from porter.analysis.trace import Call, Callback, Site
from porter.analysis.values import Instance, Value
from porter.frameworks.tensorflow.training import wrapped_model


class TensorFlowRaces(Races):
    def find(self) -> Iterator[Race]:
        parallel = list(self._in_tf_data())
        ahead = self._ahead_of_the_loop({race.step for race in parallel})
        return chain(super().find(), parallel, ahead, self._in_keras(), self._in_searches())

    def _in_tf_data(self) -> Iterator[Race]:
        for step, row in self._program.match(rows("parallel")):
            workers = step.argument(row["workers"])
            is_parallel = is_several(workers) or ("default" in row and not is_given(workers))
            if not is_parallel or (step.api == "?.map" and "num_parallel_calls" not in step.kwargs):
                continue
            found = self._draws.under(step)
            draw = next((d for d, use in found if _runs_in_threads(d, use, step, row)), None)
            if not draw or is_deterministic(self._program, step):
                continue
            if self._flow.may_feed_training(step):
                serial = {row["workers"]: row["serial"]}
                if step.argument(row.get("clear", "")):
                    serial[row["clear"]] = "None"
                yield Race(step, draw, serial)

    def _ahead_of_the_loop(self, reported: set[Call]) -> Iterator[Race]:
        """`prefetch` gives the steps before it a thread, and so the Python code that they call."""
        prefetched = set(ancestors(self._program.calls("tensorflow.data.Dataset.prefetch")))
        for step in self._program.calls(section("python-steps")) if prefetched else ():
            if step in prefetched and step not in reported:
                found = self._draws.under(step)
                is_source = step.name == "from_generator"
                draws = [d for d, use in found if is_source or _runs_in_threads(d, use, step, {})]
                yield from islice(self._with_the_loop(step, draws), 1)

    def _in_keras(self) -> Iterator[Race]:
        for step, row in self._program.match(rows("keras-workers")):
            if not is_several(step.argument(row["workers"])):
                continue
            data = self._keras_data(step, row)
            if data is None or is_dataset(data):
                continue
            held = [draw for draw in self._draws.held_by(data) if draw.kind != "shuffle"]
            found = self._draws.per_sample(data) or held
            if found and ("data" not in row or any(t.call is step for t in self._program.training)):
                yield Race(step, found[0], {row["workers"]: "1"})

    def _in_searches(self) -> Iterator[Race]:
        for step in self._program.calls(section("parallel-searches")):
            if is_several(step.kwargs.get("n_jobs")) and (model := wrapped_model(step)):
                yield Race(step, Draw(model, frozenset(), is_python=False), {"n_jobs": "1"})

    def _keras_data(self, step: Call, row: Row) -> Value | None:
        """What workers read: an argument, an enqueuer's source, or what `step` sets up."""
        if "data" in row:
            return step.argument(row["data"])
        if isinstance(step.receiver, Call):
            source = step.receiver.argument(row.get("source", ""))
            return source if self._flow.may_feed_training(step.receiver) else None
        used = self._flow.training.at_all
        return next((v for v in used if isinstance(v, Instance) and v.base is step), None)


def _runs_in_threads(draw: Draw, use: Site, step: Call, row: Row) -> bool:
    """Python code runs once, when the function is traced, unless an op calls it back."""
    inner = takewhile(lambda by: by is not step, (c.by for c in use.within(Callback)))
    apis = [by.api for by in inner if isinstance(by, Call)]
    if "nested" in row and not any(api.startswith("tensorflow.data.") for api in apis):
        return False
    return not draw.is_python or any(api in listed("python-ops") for api in apis)
