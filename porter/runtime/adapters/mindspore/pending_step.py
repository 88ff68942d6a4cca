"""Taps a step's tensors, and amends the taps when the step has ended.

Python's reports are tapped at once. Those of a graph are tapped at the end of the step. They arrive
while the graph runs, and to look at a parameter then would wait for that graph, and never return.
"""

from __future__ import annotations

from typing import Any, Collection, Iterator, Mapping, Sequence

from ... import arrays, recording
from ...labels import Label, Weight
from ...names import join
from ...step import Step, Tap
from . import cells, kinds, losses, optimizers, values
from .differentiated import Differentiated
from .lineage import CellLineage, neighbours
from .reports import OVERFLOW_FLAG, KeyPath, Report, Reports, Tensors

# The first of these kinds that a step has is its batch.
_BATCHES = (kinds.BATCH, kinds.GRAD_BATCH, kinds.CALL_BATCH)


class PendingStep:
    def __init__(self, wanted: bool, evaluation: list[Report]) -> None:
        self.wanted = wanted
        self.evaluation = evaluation
        """The outputs of the last call that took no gradients."""
        self.trainer: Any = None
        """The optimizer, train cell or manual update that ended it."""
        self.hidden = False
        """Whether it ran in a graph that could not report, and was not the last to do so."""
        self.skipped = False
        """Whether a loss scaler of `amp` ended it, as the script left out the update."""
        self.differentiated: Differentiated | None = None
        """What its last gradient function took the gradients of."""
        self.grad_start: int | None = None
        """How many calls of cells came before its first gradient function."""
        self.reports = Reports(list)
        self._lineage = CellLineage()

    @property
    def is_heard(self) -> bool:
        """Whether its tensors are needed, for a dump or for the history."""
        return self.wanted or recording.current().settings.history

    @property
    def has_updated(self) -> bool:
        return cells.is_optimizer(self.trainer) and not self.skipped

    @property
    def is_manual(self) -> bool:
        return isinstance(self.trainer, cells.ManualUpdate)

    @property
    def has_overflowed(self) -> bool:
        """A cell with a loss scale returns a flag, unlike one that only accumulates gradients."""
        flags = [it.copies.get(OVERFLOW_FLAG) for it in self.reports[kinds.RESULT]]
        trainer = self.trainer
        has_scale = not cells.is_optimizer(trainer) and hasattr(trainer, "loss_scaling_manager")
        return has_scale and all(it.array.any() for it in flags if it)

    def add(self, kind: str, cell: Any, tensors: Tensors, arguments: Sequence[Any] | None) -> None:
        """`arguments` are those of a cell in which no other ran."""
        if any(isinstance(it, arrays.Stored) for it in tensors.values()):
            self.reports.add_from_graph(kind, cell, tensors)
            return
        report = Report(cell, {path: values.fetch(it) for path, it in tensors.items()}, [])
        self.reports[kind].append(report)
        self._tap(kind, report)
        if self.wanted and (kind == kinds.OUTPUT or kind in _BATCHES):
            self._lineage.note(report.taps, tensors.values(), arguments)

    def drop_outputs_of(self, cell: Any) -> None:
        self.reports[kinds.OUTPUT] = [
            it for it in self.reports[kinds.OUTPUT] if it.cell is not cell
        ]

    def completed(self, weights: Mapping[int, Weight]) -> Step:
        """With the batch, outputs, losses and gradients."""
        reports, batch = self.reports, self._batch_kind
        reports[kinds.OUTPUT] = self._forward_pass()
        gradient = kinds.MANUAL_GRADIENT if self.is_manual else kinds.GRADIENT
        for kind in (batch, kinds.OUTPUT, kinds.LOSS, gradient):
            for report in reports[kind]:
                if not report.taps:
                    self._tap(kind, report)
        found = reports.taps(kinds.LOSS)
        if not reports[kinds.LOSS]:
            found = [Tap(losses.LABEL, it, object()) for it in losses.not_differentiated(reports)]
        undone = optimizers.loss_scale(self.trainer) if cells.is_optimizer(self.trainer) else 1.0
        function = self.differentiated and self.differentiated.function
        losses.amend(found, reports, function, undone)
        gradients = reports.taps(gradient)
        for tap in gradients:
            tap.value = arrays.unscaled(tap.value, undone)
        # Where several functions took a part of the batch, they are all named in one way.
        paths = [path for report in reports[batch] for path in report.copies]
        for tap, label in zip(reports.taps(batch), _batch_labels(paths)):
            tap.label = label
        step = Step(weights.values(), [*reports.taps(batch, kinds.OUTPUT), *found, *gradients])
        if self.wanted:
            self._link_outputs(step, weights)
        return step

    @property
    def _batch_kind(self) -> str:
        return next((kind for kind in _BATCHES if self.reports[kind]), kinds.BATCH)

    def _tap(self, kind: str, report: Report) -> None:
        """The taps stay with the report, and hold its copies, as a tensor may yet change."""
        step, cell, copies = Step(), report.cell, report.copies
        if kind == kinds.OUTPUT and cell in cells.named_cells():
            step.tap_results(cells.named_cells()[cell].output_label(), copies.values())
        elif kind == self._batch_kind:
            for label, value in zip(_batch_labels(copies), copies.values()):
                step.tap(label, value)
        elif kind == kinds.LOSS:
            for value in copies.values():
                step.tap(losses.LABEL, value)
        elif kind in (kinds.GRADIENT, kinds.MANUAL_GRADIENT):
            ran = [call.cell for call in self._forward_pass()]
            weights = cells.weights_around(cell.parameters, ran)
            trained = {(index,): weights[id(it)] for index, it in enumerate(cell.parameters)}
            step.tap_gradients(
                (trained[path], it) for path, it in copies.items() if path in trained
            )
        report.taps.extend(step.taps)

    def _forward_pass(self) -> list[Report]:
        """Python runs `loss = net(x); grad(net)(x)` forward twice, and a graph once or twice."""
        calls, start = self.reports[kinds.OUTPUT], self.grad_start
        found: list[Any] = [(call.cell, list(call.copies)) for call in calls]
        if start is None:  # A gradient function that the compiler made does not report its start.
            start = len(calls) // 2
            if found[:start] == found[start:]:
                found = [[it.array.tobytes() for it in call.copies.values()] for call in calls]
        return (calls[start:] if found[:start] == found[start:] else calls) or self.evaluation

    def _link_outputs(self, step: Step, weights: Mapping[int, Weight]) -> None:
        """Give each output its inputs and weights, which depend on the taps that were kept."""
        calls = [call for call in self.reports[kinds.OUTPUT] if call.taps]
        ran, kept = {call.cell for call in calls}, {tap.key for tap in step.taps}
        chained = {pair for it in self.reports[kinds.SEQUENCE] for pair in neighbours(it.cell)}
        before = {
            call.taps[0].key: (previous.taps[0].key,)
            for previous, call in zip(calls, calls[1:])
            if (previous.cell, call.cell) in chained
        }
        for call in calls:
            read = tuple(weights[key] for key in cells.read_by(call.cell, ran) if key in weights)
            for tap in call.taps:
                inputs = self._lineage.inputs(tap, kept) or before.get(tap.key, ())
                between = () if inputs else None
                tap.label = tap.label._replace(weights=read, inputs=inputs, between=between)


def _batch_labels(paths: Collection[KeyPath]) -> Iterator[Label]:
    """A path leads into `(args, kwargs)`. Up to two positional arguments are `x` and `y`."""
    is_pair = all(key in (0, 1) for by_keyword, key, *_ in paths if not by_keyword)
    for by_keyword, key, *rest in paths:
        first = "xy"[key] if is_pair and not by_keyword else key
        yield Label(join(*map(str, (first, *rest))), "batch")
