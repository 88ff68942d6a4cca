"""All that is fetched to dump a run. It is worked out once, for all the steps that make the run."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, NamedTuple

from ... import recording
from ..tensorflow.graph import dropouts
from ..tensorflow.graph.region import Region
from ..tensorflow.graph.scalars import Scalars
from ..tensorflow.tracing.sessions import Ends, SessionTrace, SessionTraces
from . import replicas, scaling
from .aliasing import AliasedResults
from .optimizers import OptimizerCall
from .run import Run
from .taps import Fetch, Taps
from .updates import Updates

HIDDEN = "Ops inside a branch or loop of the graph were not dumped; what leaves it was."
LOOPED = (
    "One call of the session runs several training steps in a loop of the graph. Each call was "
    "counted as a step, and gave the weights after its last one."
)
NO_LOSS = "The loss of a train op was not dumped as `loss`: {}."


class Hazards(NamedTuple):
    """The tensors that an update could change before the session hands them out."""

    racing: list[Any]
    """See `Region.racing`."""
    aliased: AliasedResults


class TappedRun:
    def __init__(self, run: Run, optimizers: Iterable[OptimizerCall]) -> None:
        settings = recording.current().settings
        self.run = run
        self.scalars = Scalars(run.graph, run)
        self.updates = Updates(run, optimizers, self.scalars)
        self.optimizers = [optimizer.key for optimizer in self.updates.optimizers]
        spans = [optimizer.op_ids for optimizer in self.updates.optimizers]
        found = [scaling.unscaled(run, each, spans) for each in run.derivations or [run.applied()]]
        for scale in (scale for each in found for scale in each.scales):
            self.scalars.want(scale.factor)
        self._losses = [loss.op for each in found for loss in each.losses]
        self._region = region = Region([*run.ends(), *self._losses], run)
        self.replicas = [Taps(run, region, found, replica) for replica in replicas.within(run)]
        weights = self.replicas[0].weights.values()
        self.fed_weights = {w.variable.name: w.key for w in weights if w.variable.name in run.fed}
        self.strategy = replicas.strategy_of(run)
        self.notes = list(self._notes())

        # Other fetches would make another graph, whose steps Huawei's dumper counts from 0.
        self.takes_fetches = settings.backend != "ascend"
        steps = [taps.step for taps in self.replicas]
        for step in steps if not self.takes_fetches else ():
            step.taps = [tap for tap in step.taps if tap.value.tensor.name in run.fed]
        self.traces: SessionTraces | None = None
        if settings.traces:
            variables = [op for taps in self.replicas for op in taps.weights]
            if run.changed.isdisjoint(variables) or not self.updates.are_applied:
                variables += run.accumulators()
            ends = Ends(variables, run.outlets)
            self.traces = SessionTraces(run.graph, run.training(variables), ends, by_op=True)
        self.dropouts = list(dropouts.within(run.graph, region))
        for dropout in self.dropouts:
            dropout.want(self.scalars)
        self.fetches: list[Fetch] = [
            named.tap.value
            for step in steps
            for named in step.named()
            if settings.wants_tensor(named.name) or not run.updates
        ]
        """Those of the tensors that pass the user's filter. A part of a step has no names yet."""
        self._hazards: dict[SessionTrace | None, Hazards] = {}

    def hazards(self, trace: SessionTrace | None) -> Hazards:
        if trace not in self._hazards:
            run, region, traced = self.run, self._region, trace.tensors if trace else []
            tapped = (tap.value.tensor for taps in self.replicas for tap in taps.step.taps)
            tensors = list({tensor.name: tensor for tensor in (*tapped, *traced)}.values())
            varying = {op for taps in self.replicas for op in taps.varying}
            fetched = [*(fetch.tensor for fetch in self.fetches), *traced]
            self._hazards[trace] = Hazards(
                region.racing(tensors, run.updates) if run.updates else [],
                AliasedResults(run, region, varying, fetched),
            )
        return self._hazards[trace]

    def _notes(self) -> Iterator[str]:
        if any(map(self._region.repeats, self.run.updates)):
            yield LOOPED
        elif not any(tap.label.role == "loss" for tap in self.replicas[0].step.taps):
            yield NO_LOSS.format(
                "fetching it would fail or change the training"
                if self._losses
                else "TensorFlow did not build its gradients while porter was recording"
            )
        if any(self._region.is_gated(op) for taps in self.replicas for op in taps.wanted):
            yield HIDDEN
