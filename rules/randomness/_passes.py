"""How often, and how far, each step of an input pipeline is read."""

from __future__ import annotations

import ast
from functools import cache

from porter import tables
from porter.analysis import syntax
from porter.analysis.paths import path_to, together
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback, Iteration, Loop, Site
from porter.analysis.values import Const, Member, Value, leaves
from porter.frameworks.tensorflow.graphs import is_estimator_run, is_in_an_estimator
from porter.rules.randomness._flow import is_call_of, parent
from porter.rules.randomness._hazard import alike, is_inside
from porter.rules.randomness._tables import table

Read = Call | Iteration
Steps = dict[Call, None]

_DATASETS = ("tensorflow.data.Dataset", "mindspore.dataset.Dataset")


class Passes:
    def __init__(self, program: Program) -> None:
        self._upstream: dict[Value, Steps] = {}
        self._reads: dict[Call, list[Read]] = {}
        self._steps: dict[Read, Steps] = {}
        for event in program.events:
            if isinstance(event, Iteration):
                self._note(event, self._steps_in(event.over))
            elif isinstance(event, Call) and event.api not in listed("inspectors"):
                self._follow(event)

    def reads(self, step: Call) -> list[Read]:
        """Where a pass over `step` may begin."""
        return self._reads.get(step, [])

    def steps(self, read: Read) -> Steps:
        """The whole pipeline that is read there."""
        return self._steps[read]

    def upstream(self, step: Call) -> Steps:
        return self._upstream.get(step, {})

    def is_read_again(self, step: Call) -> bool:
        """Whether a TensorFlow dataset may be read from its start twice. In doubt, it may."""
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

    def _follow(self, call: Call) -> None:
        steps = self._steps_in(*call.inputs)
        if call.api in listed("carriers") or (call.type in _DATASETS and not is_reader(call)):
            self._upstream[call] = {**steps, call: None}
        elif not is_estimator_run(call) and call.type != "tensorflow.estimator.Estimator":
            self._note(call, steps)

    def _note(self, read: Read, steps: Steps) -> None:
        self._steps[read] = steps
        for step in steps:
            self._reads.setdefault(step, []).append(read)

    def _steps_in(self, *values: Value) -> Steps:
        steps: Steps = {}
        for leaf in leaves(*values) if self._upstream else ():
            while isinstance(leaf, Member) and leaf.name in ("initializer", "[]"):
                leaf = leaf.owner
            for option in leaf.options:
                steps.update(self._upstream.get(option, {}))
        return steps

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
        repeats = (step for step in steps if step.name == "repeat")
        endless = [step for step in repeats if not (step.args or step.kwargs)]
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
        node: ast.AST = read.node
        holder = parent(read, node)
        while isinstance(holder, ast.Call) and not is_call_of(holder, "list", "tuple", "next"):
            if is_call_of(holder, "zip"):
                others = [s for r, s in self._steps.items() if r.node in holder.args and s]
                if len(others) < len(holder.args) or not _start_alike(others):
                    return False
            elif not is_call_of(holder, "enumerate", "iter") and "tqdm" not in ast.unparse(
                holder.func
            ):
                return False
            node, holder = holder, parent(read, holder)
        if isinstance(holder, ast.For):
            body = syntax.statements(holder.body)
            return not any(isinstance(inner, ast.Break | ast.Return) for inner in body)
        return isinstance(holder, ast.comprehension) or is_call_of(holder, "list", "tuple")


def repetition(site: Site, made: Site | None = None) -> Loop | Callback | None:
    """The innermost loop or callback that runs `site` many times, and does not hold `made`."""
    scope = site.scope
    while scope:
        is_many = isinstance(scope, Loop) or (
            isinstance(scope, Callback) and getattr(scope.by, "api", "") != "absl.app.run"
        )
        if is_many and isinstance(scope, Loop | Callback) and not (made and is_inside(made, scope)):
            return scope
        scope = scope.scope
    return None


def is_reader(call: Call) -> bool:
    return call.api in listed("readers")


@cache
def listed(section: str) -> tables.Table[bool]:
    return tables.api_set(table("variety")[section])


def _start_alike(pipelines: list[Steps]) -> bool:
    """Whether pipelines read the same data, and so end together."""
    starts = [min(steps, key=lambda step: step.index) for steps in pipelines if steps]
    return all(alike(starts[0], start) for start in starts[1:])
