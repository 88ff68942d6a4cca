"""Names the tensors of a step, in the same way for compiled and interpreted code."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, Sequence, Tuple

from ..arrays import Stored
from ..labels import Label
from ..names import Names
from ..sources import source_of
from . import cells, steps, values
from .cells import Place, Weight
from .steps import Report, Step

Labelled = Iterator[Tuple[Label, Stored]]


class Labeller:
    def __init__(self, places: Sequence[Place], weights: Sequence[Weight]) -> None:
        self._places = {cells.number(place.cell): place for place in places}
        self._names = Names()
        self._weights = {id(weight.parameter): weight for weight in weights}
        self._updated = {
            key: self._label("weight", "weight", weight) for key, weight in self._weights.items()
        }

    def initial(self, before: Mapping[int, Stored]) -> Labelled:
        for key, weight in self._weights.items():
            if key in before:
                yield self._label("initial", "initial_weight", weight), before[key]

    def batch(self, step: Step) -> Labelled:
        kinds = (steps.BATCH, steps.GRAD_BATCH, steps.CALL_BATCH)
        reports = next(filter(None, (step.reports[kind] for kind in kinds)), [])
        is_pair = all(event.path[1] in (0, 1) for event, _ in reports if event.path[0] == 0)
        for event, value in reports:
            by_keyword, key, *rest = event.path
            first = "xy"[key] if is_pair and not by_keyword else key
            name = self._names.claim(cells.join("batch", *map(str, (first, *rest))))
            yield Label(name, "batch"), value

    def outputs(self, step: Step) -> Labelled:
        for call in _calls(step.reports[steps.OUTPUT]):
            place = self._places.get(call[0][0].cell)
            if place:
                name, cell = self._names.claim(place.name), place.cell
                label = Label(name, "output", source=source_of(cell), op=type(cell).__name__)
                for index, (_, value) in enumerate(call):
                    yield label._replace(output=index), value

    def losses(self, step: Step) -> Labelled:
        for value in losses_of(step):
            yield Label(self._names.claim("loss"), "loss"), value

    def gradients(self, step: Step, parameters: Sequence[Any]) -> Labelled:
        """In backward order: those of the cell that ran last come first."""
        ran = [event.cell for event, _ in step.reports[steps.OUTPUT]]
        first_run = {cell: index for index, cell in reversed(list(enumerate(ran)))}
        found = []
        for event, value in step.reports[steps.GRADIENT]:
            if len(event.path) == 1 and event.path[0] in range(len(parameters)):
                weight = self._weights[id(parameters[event.path[0]])]
                owner = first_run.get(cells.number(weight.owner), -1) if weight.owner else -1
                found.append(((owner, event.path[0]), weight, value))
        for _, weight, value in sorted(found, key=lambda item: item[0], reverse=True):
            label = self._label("grad", "gradient", weight)
            yield label._replace(weight=self._updated[id(weight.parameter)].name), value

    def weights(self) -> Labelled:
        for key, weight in self._weights.items():
            yield self._updated[key], values.fetch(weight.parameter)

    def _label(self, prefix: str, role: str, weight: Weight) -> Label:
        name = self._names.claim(f"{prefix}_{weight.name}")
        return Label(name, role, source=weight.owner and source_of(weight.owner))


def losses_of(step: Step) -> list[Stored]:
    """What was differentiated, or else the first number that the step returned or a cell's last."""
    if step.reports[steps.LOSS]:
        return [value for _, value in step.reports[steps.LOSS]]
    returned = step.reports[steps.RESULT] or step.reports[steps.CALL_RESULT]
    candidates = (*returned, *reversed(step.reports[steps.OUTPUT]))
    return [value for _, value in candidates if values.is_loss(value)][:1]


def _calls(outputs: Sequence[Report]) -> list[list[Report]]:
    """Group the tensors that one call of a cell returned."""
    calls: list[list[Report]] = []
    for event, value in outputs:
        last = calls[-1] if calls else []
        if last and last[0][0].cell == event.cell and all(seen != event for seen, _ in last):
            last.append((event, value))
        else:
            calls.append([(event, value)])
    return calls
