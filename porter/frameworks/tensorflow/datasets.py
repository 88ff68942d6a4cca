"""How datasets get to training, and how often and how far each of their steps is read."""

import ast

from porter.analysis import syntax
from porter.analysis.api_tables import section
from porter.analysis.dataflow import alike
from porter.analysis.paths import path_to, repetition, together
from porter.analysis.pipelines import Pipelines, Read, Steps, is_reader
from porter.analysis.trace import Call, Iteration
from porter.analysis.training_flow import TrainingFlow
from porter.analysis.values import Const, Value, leaves
from porter.frameworks.tensorflow.estimators import ESTIMATOR
from porter.frameworks.tensorflow.graphs import is_estimator_run, is_in_an_estimator
from porter.frameworks.tensorflow.training import fetches


class SessionFlow(TrainingFlow):
    def roots(self) -> list[Value]:
        """A session's `run` may give an iterator its data."""
        runs = self._program.calls(section("session-runs"))
        return [*super().roots(), *filter(_starts_an_iterator, runs)]


class DatasetPasses(Pipelines):
    def may_read(self, call: Call) -> bool:
        return not is_estimator_run(call) and call.type != ESTIMATOR

    def is_read_again(self, step: Call) -> bool:
        """Whether a dataset may be read from its start twice. In doubt, it may."""
        reads = self.reads(step)
        if not reads:
            return not is_in_an_estimator(step)
        return any(
            self._makes_several(read)
            or repetition(read, step)
            or any(together(read, earlier) for earlier in reads[:index])
            for index, read in enumerate(reads)
        )

    def may_be_cut_short(self, step: Call) -> bool:
        """Whether a pass may be dropped before its end, and another one follow.

        A pipeline works ahead in a thread, so how far it got is then a matter of timing.
        """
        reads = self.reads(step)
        followed = (read for read in reads if read is not reads[-1] or repetition(read, step))
        return any(self._is_partial(read, step) for read in followed)

    def _makes_several(self, read: Read) -> bool:
        if isinstance(read, Iteration) or is_reader(read):
            return False
        if read.name != "fit" or read.is_open:
            return True
        epochs = read.argument("epochs", 3)
        if epochs is None or (type(epochs) is Const and epochs.default == 1):
            return False
        trained = self._steps_in(read.argument("x", 0) or read)
        return not self._is_endless(trained) or len(trained) < len(self._steps[read])

    def _is_endless(self, steps: Steps) -> bool:
        endless = [s for s in steps if s.name == "repeat" and not (s.args or s.kwargs)]
        return any(
            not any(step.name == "take" and step.index > repeat.index for step in steps)
            and all(path_to(repeat).items() <= path_to(step).items() for step in steps)
            for repeat in endless
        )

    def _is_partial(self, read: Read, step: Call) -> bool:
        later = [other for other in self._steps[read] if step in self.upstream(other)]
        if any(s.name in ("take", "take_while") or self._zips_others(s) for s in later):
            return True
        if isinstance(read, Call) and read.name != "as_numpy_iterator":
            is_counted = not read.kwargs.keys().isdisjoint(("steps", "steps_per_epoch"))
            return is_counted or not (is_reader(read) or read.name == "fit")
        return not self._is_walked_through(read)

    def _zips_others(self, step: Call) -> bool:
        parts = leaves(*step.args) if step.name == "zip" else []
        return not _start_alike([self._steps_in(part) for part in parts])

    def _is_walked_through(self, read: Read) -> bool:
        holder = syntax.parent(read.statement, read.node)
        while isinstance(holder, ast.Call) and self._passes_all_on(holder):
            holder = syntax.parent(read.statement, holder)
        if isinstance(holder, ast.For):
            body = syntax.statements(holder.body)
            return not any(isinstance(inner, ast.Break | ast.Return) for inner in body)
        return isinstance(holder, ast.comprehension) or syntax.is_call_of(holder, "list", "tuple")

    def _passes_all_on(self, call: ast.Call) -> bool:
        if not syntax.is_call_of(call, "zip"):
            return syntax.is_call_of(call, "enumerate", "iter") or "tqdm" in ast.unparse(call.func)
        zipped = [steps for read, steps in self._steps.items() if read.node in call.args and steps]
        return len(zipped) >= len(call.args) and _start_alike(zipped)


def _start_alike(pipelines: list[Steps]) -> bool:
    """Whether pipelines read the same data, and so end together."""
    starts = [min(steps, key=lambda step: step.index) for steps in pipelines if steps]
    return all(alike(starts[0], start) for start in starts[1:])


def _starts_an_iterator(run: Call) -> bool:
    fetched = fetches(run)
    names = (getattr(leaf, "name", None) for leaf in leaves(fetched)) if fetched else ()
    return any(name in ("initializer", "make_initializer") for name in names)
