"""Names the tensors of a step, in the same way for compiled and interpreted code."""

from __future__ import annotations

import inspect
from typing import Any, Container, Iterator, Mapping, Sequence, Tuple

import numpy as np
from mindspore import nn

from ...arrays import Stored
from ...labels import Label, Op
from ...names import Names
from ...sources import Source, choose, source_of
from . import cells, links, steps, values
from .attributes import attributes_of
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
        self._named: dict[int, str] = {}
        """The names of the batch and the outputs so far, by the `id` of their values."""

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
            self._named[id(value)] = name
            yield Label(name, "batch"), value

    def outputs(self, step: Step, scale: float) -> Labelled:
        """`scale` is the loss scale in the step's loss, which a cell may have returned."""
        calls = [call for call in _calls(step.reports[steps.OUTPUT]) if self._knows(call[0])]
        ran = {id(self._cell(call[0])) for call in calls}
        sequences = map(self._cell, filter(self._knows, step.reports[steps.SEQUENCE]))
        chained = {(id(a), id(b)) for it in sequences for a, b in links.neighbours(it)}
        losses = losses_of(step)
        for previous, call in zip([[], *calls], calls):
            place = self._places[call[0][0].cell]
            label = self._output(place, ran)
            is_chained = previous and (id(self._cell(previous[0])), id(place.cell)) in chained
            before = [[value] for _, value in previous if is_chained]
            for index, (_, value) in enumerate(call):
                linked = self._linked(label, step.links.taken_by(value), before)
                self._named[id(value)] = label.name
                is_loss = any(_is_same_number(value, loss) for loss in losses)
                yield linked._replace(output=index), values.divided(value, scale if is_loss else 1)

    def losses(self, step: Step, scale: float, function: Any) -> Labelled:
        for value in losses_of(step):
            unscaled = values.divided(value, scale)
            if not np.isfinite(value.array).all():  # The scale may be what made it overflow.
                unscaled = next(iter(_given_to_scaler(step)), unscaled)
            source = self._loss_source(step, (value, unscaled), function)
            yield Label(self._names.claim("loss"), "loss", source=source), unscaled

    def gradients(self, step: Step, parameters: Sequence[Any], scale: float) -> Labelled:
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
            label = label._replace(weight=self._updated[id(weight.parameter)].name)
            yield label, values.divided(value, scale)

    def weights(self, updates: Mapping[int, Op]) -> Labelled:
        for key, weight in self._weights.items():
            label = self._updated[key]
            if key in updates:
                op, source, attributes = updates[key]
                label = label._replace(op=op, source=source or label.source, attributes=attributes)
            yield label, values.fetch(weight.parameter)

    def _label(self, prefix: str, role: str, weight: Weight) -> Label:
        name = self._names.claim(f"{prefix}_{weight.name}")
        return Label(name, role, source=weight.owner and source_of(weight.owner))

    def _knows(self, report: Report) -> bool:
        return report[0].cell in self._places

    def _cell(self, report: Report) -> Any:
        return self._places[report[0].cell].cell

    def _output(self, place: Place, ran: Container[int]) -> Label:
        read = dict.fromkeys(map(id, cells.read_by(place.cell, ran)))
        return Label(
            self._names.claim(place.name),
            "output",
            source=source_of(place.cell),
            op=type(place.cell).__name__,
            attributes=attributes_of(place.cell),
            weights=tuple(self._updated[key].name for key in read if key in self._updated),
            half=place.half,
        )

    def _linked(self, label: Label, *options: list[list[Stored]]) -> Label:
        """An option lists the tensors that went in, each as the values that may bear its name."""
        for taken in options:
            names = [[self._named[id(it)] for it in one if id(it) in self._named] for one in taken]
            if names and all(names):
                return label._replace(inputs=tuple({it[-1]: 0 for it in names}), between=())
        return label

    def _loss_source(self, step: Step, loss: Sequence[Stored], function: Any) -> Source | None:
        """The innermost cell that gave the loss, else the function, else the last loss cell."""
        outputs = list(filter(self._knows, step.reports[steps.OUTPUT]))
        for report in outputs:
            if any(_is_same_number(report[1], value) for value in loss):
                return source_of(self._cell(report))
        last = [cell for cell in map(self._cell, outputs) if isinstance(cell, nn.LossBase)][-1:]
        return next(filter(None, map(_line_of, (function, *last))), None)


def losses_of(step: Step) -> list[Stored]:
    """What was differentiated, or else the first number that the step returned or a cell's last."""
    differentiated = [value for _, value in step.reports[steps.LOSS]] or _given_to_scaler(step)
    if differentiated:
        return differentiated
    returned = step.reports[steps.RESULT] or step.reports[steps.CALL_RESULT]
    candidates = (*returned, *reversed(step.reports[steps.OUTPUT]))
    return [value for _, value in candidates if values.is_loss(value)][:1]


def _given_to_scaler(step: Step) -> list[Stored]:
    return [value for event, value in step.reports[steps.UNSCALED] if not any(event.path)][-1:]


def _line_of(function: Any) -> Source | None:
    if isinstance(function, nn.Cell):
        return source_of(function)
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code and choose([Source(code.co_filename, code.co_firstlineno)])


def _is_same_number(first: Stored, second: Stored) -> bool:
    both = values.is_loss(first) and values.is_loss(second)
    return both and str(first.array.item()) == str(second.array.item())  # NaN too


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
