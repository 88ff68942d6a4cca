"""The steps of input pipelines, and where each is read."""

from porter.analysis.api_tables import listed
from porter.analysis.program import Program
from porter.analysis.trace import Call, Iteration
from porter.analysis.values import Member, Value, leaves

Read = Call | Iteration
Steps = dict[Call, None]


class Pipelines:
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

    def may_read(self, call: Call) -> bool:
        """Whether `call` may read the datasets that it is given."""
        return True

    def _follow(self, call: Call) -> None:
        steps = self._steps_in(*call.inputs)
        if call.api in listed("carriers") or (is_dataset(call) and not is_reader(call)):
            self._upstream[call] = {**steps, call: None}
        elif self.may_read(call):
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


def is_dataset(value: Value) -> bool:
    return value.type in listed("dataset-types")


def is_reader(call: Call) -> bool:
    return call.api in listed("dataset-readers")
