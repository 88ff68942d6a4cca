"""What the history keeps of a session's steps."""

from __future__ import annotations

from typing import Any, Mapping

from ... import recording
from ...history.summary import Reduced, Summary
from ...labels import Op
from ...step import Step, Tap
from ..tensorflow.graph.scalars import value_of
from ..tensorflow.history.graphs import Ask, Probes, WeightProbes
from ..tensorflow.tracing import kinds
from .draft import MAX_CALLS
from .tapped_run import TappedRun


class RunProbes:
    """The reductions for the calls that make one run."""

    def __init__(self, tapped: TappedRun) -> None:
        self._taps = [
            (replica, tap)
            for replica, taps in enumerate(tapped.replicas)
            for tap in taps.step.taps
            if tapped.takes_fetches and _is_kept(tap, tapped)
        ]
        tensors = ((tap.label.role, tap.value.tensor) for _, tap in self._taps)
        self._probes = Probes(tapped.run.graph, tensors)
        self.fetches = self._probes.fetches if self._taps else []
        self.weights = [
            (replica, weight)
            for replica, taps in enumerate(tapped.replicas)
            for weight in taps.weights.values()
            if weight.variable.dtype.is_floating and not tapped.fed_weights
        ]
        self.of_weights = WeightProbes(tapped.run.graph, [it.variable for _, it in self.weights])

    def taps(self, values: Mapping[str, Any], call: int) -> list[tuple[int, Tap]]:
        """Each with its replica. `call` tells them from those of a step's other calls."""
        scales: dict[int, float] = {}
        found = []
        reduced = self._probes.results(values) if self._taps else []
        for (replica, tap), results in zip(self._taps, reduced):
            scale = 1.0
            for factor in tap.value.scales:
                if id(factor) not in scales:
                    scales[id(factor)] = value_of(factor, values) or 1.0
                scale *= scales[id(factor)]
            found.append((replica, Tap(tap.label, Reduced(results, scale), (call, tap.key))))
        return found


class SessionHistory:
    """That of one session. A step may be made of several calls."""

    def __init__(self) -> None:
        self._probes: dict[TappedRun, RunProbes | None] = {}
        self._calls: list[RunProbes] = []
        self._taps: list[tuple[int, Tap]] = []

    def begin_step(self) -> None:
        self._calls, self._taps = [], []

    def before_call(self, session: Any, tapped: TappedRun, ask: Ask) -> list[Any]:
        """Gives what the call has to fetch."""
        record = recording.current()
        if record.settings.history and tapped not in self._probes:
            self._probes[tapped] = None
            with record.summarizing():
                probes = RunProbes(tapped)
                probes.of_weights.before_step(session, ask)
                self._probes[tapped] = probes
        found = self._probes.get(tapped)
        return found.fetches if found else []

    def after_call(self, tapped: TappedRun, values: Mapping[str, Any]) -> None:
        """A call that only applies fed gradients adds nothing to those that computed them."""
        probes = self._probes.get(tapped)
        is_new = not self._calls or tapped.run.derivations
        if probes and is_new and len(self._calls) < MAX_CALLS:
            self._taps += probes.taps(values, len(self._calls))
            self._calls.append(probes)

    def end_step(self, ask: Ask, updates: Mapping[Any, Op | None]) -> list[Summary]:
        calls, taps = self._calls, self._taps
        self.begin_step()
        if not calls:
            return []
        weights = calls[0].weights
        steps = [Step() for _ in range(1 + max((it for it, _ in (*taps, *weights)), default=0))]
        for replica, tap in taps:
            steps[replica].taps.append(tap)
        for (replica, weight), results in zip(weights, calls[0].of_weights.after_step(ask)):
            steps[replica].tap_weight("weight", weight, Reduced(results), updates.get(weight.key))
        return list(map(Summary, steps))


def _is_kept(tap: Tap, tapped: TappedRun) -> bool:
    """Of the forward ops, those that can change a value's size, and that need not be fused."""
    role, tensor = tap.label.role, tap.value.tensor
    if role == "batch" or not tensor.dtype.is_floating:
        return role == "batch" and tensor.shape.ndims != 0
    if role != "output":
        return role == "loss" or tap.label.weight is not None
    is_exact = kinds.is_exact(tensor.op.type) and tensor.op.type != "Cast"
    readers = {op.type for op in tapped.run.consumers(tensor.op)}
    return not is_exact and "BiasAdd" not in readers
