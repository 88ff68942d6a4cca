"""The parts of one training run of an Estimator."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from porter.analysis.dataflow import ancestors, calls_among, makers
from porter.analysis.trace import Call, Trace
from porter.analysis.values import Value, as_base

ESTIMATOR = "tensorflow.estimator.Estimator"
_CONFIGS = (
    "tensorflow.estimator.RunConfig",
    "tensorflow.estimator.tpu.RunConfig",
    "npu_bridge.NPURunConfig",
)


class EstimatorRun:
    """`call` is an Estimator's `train`, or `train_and_evaluate`."""

    def __init__(self, trace: Trace, call: Call) -> None:
        self._trace = trace
        self.call = call

    @cached_property
    def constructors(self) -> list[Call]:
        made = calls_among(unwrapped(self.call.receiver or self.call.argument("estimator", 0)))
        return [call for call in made if call.type == ESTIMATOR]

    @cached_property
    def settings(self) -> set[Value]:
        """All that went into its config."""
        given = (call.argument("config", 2) for call in self.constructors)
        found = set(ancestors(filter(None, given)))
        stored = [
            item for value in found if isinstance(value, Call) for item in value.attributes.values()
        ]
        return found | set(ancestors(stored))

    @cached_property
    def configs(self) -> list[Call]:
        return [call for call in calls_among(self.settings) if call.api in _CONFIGS]

    @cached_property
    def plan(self) -> Call | None:
        """The call that takes the hooks and the number of steps: `train` or `TrainSpec`."""
        if self.call.name != "train_and_evaluate":
            return self.call
        specs = [c for c in makers(self.call.argument("train_spec", 1)) if c.name == "TrainSpec"]
        return specs[0] if len(specs) == 1 else None

    @property
    def hooks_position(self) -> int:
        return 1 if self.plan is self.call else 2

    @cached_property
    def specs(self) -> list[Call]:
        """What its model function returns for training."""
        specs = self.inside(self._trace.calls("*EstimatorSpec"))
        return [spec for spec in specs if train_op(spec)]

    def inside(self, calls: Iterable[Call]) -> list[Call]:
        """Those of `calls` that build this run's graph."""
        return [call for call in calls if call.is_called_back_by(self.call)]


def estimators_of(run: Call) -> list[Call]:
    """The calls that may have made the Estimator of `run`."""
    return makers(run.receiver or run.argument("estimator", 0))


def unwrapped(estimator: Value | None) -> Iterator[Value]:
    """What an Estimator may be, seen through subclasses and `add_metrics`."""
    for option in map(as_base, estimator.options if estimator else ()):
        if isinstance(option, Call) and option.name == "add_metrics":
            yield from unwrapped(option.argument("estimator", 0))
        else:
            yield option


def train_op(spec: Call) -> Value | None:
    value = spec.argument("train_op", 3)
    return value if value and any(option.default is not None for option in value.options) else None
