"""What the history keeps of the steps of a Keras that trains in a session."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ...history.summary import Reduced, Summary
from ...labels import Label
from ..tensorflow.history.graphs import Probes, WeightProbes
from . import assembly
from .events import Parts
from .model_listener import TracedStep


class FunctionProbes:
    """The reductions for one train function."""

    def __init__(self, graph: Any, traced: TracedStep, tensors: Sequence[Sequence[Parts]]) -> None:
        """`tensors` are those of each event."""
        self._traced = traced
        self._weights = [it for it in traced.weights if it.variable.dtype.is_floating]
        self._of_weights = WeightProbes(
            graph, [graph.as_graph_element(it.variable) for it in self._weights]
        )
        self._kept = [
            [
                (tap, parts)
                for tap, parts in zip(event.taps, own)
                if tap.label.role == "batch" or parts["values"].dtype.is_floating
            ]
            for event, own in zip(traced.events, tensors)
        ]
        kept = [it for own in self._kept for it in own]
        self._probes = Probes(graph, ((tap.label.role, parts["values"]) for tap, parts in kept))
        scales = {parts["scale"].name: parts["scale"] for _, parts in kept if "scale" in parts}
        self.fetches = [*self._probes.fetches, *scales.values()]

    def before_step(self, session: Any) -> None:
        self._of_weights.before_step(session, lambda *both: session.run(both)[0])

    def summarize(self, session: Any, fetched: Mapping[str, Any], settings: Parts) -> list[Summary]:
        """`fetched` is empty if the step could fetch nothing more."""
        results, events = iter(self._probes.results(fetched) if fetched else ()), []

        def reduced(parts: Parts) -> Parts:
            scale = float(fetched[parts["scale"].name]) if "scale" in parts else 1.0
            return {"values": Reduced(next(results), scale or 1.0)}

        for event, kept in zip(self._traced.events, self._kept):
            own = [reduced(parts) for _, parts in kept if fetched]
            described = event._replace(taps=[tap for tap, _ in kept])
            events.append((described, [settings] if event.update else own))
        weights = map(Reduced, self._of_weights.after_step(lambda *both: session.run(both)[0]))
        return [Summary(assembly.assemble(events, [], zip(self._weights, weights), _values))]


def _values(_: Label, parts: Parts) -> Any:
    return parts["values"]
