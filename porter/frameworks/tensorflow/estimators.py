"""The parts of one run of an Estimator, which seeds its graph from its config alone."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from porter.analysis.api_tables import is_call, labels
from porter.analysis.dataflow import ancestors, calls_among, makers
from porter.analysis.randomness.sources import is_given
from porter.analysis.trace import Call, Trace
from porter.analysis.values import Value, as_base, is_none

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
        made = calls_among(_unwrapped(self.call.receiver or self.call.argument("estimator", 0)))
        return [call for call in made if call.type == ESTIMATOR]

    @cached_property
    def settings(self) -> set[Value]:
        """All that went into its config."""
        given = (call.argument("config", 2) for call in self.constructors)
        found = set(ancestors(filter(None, given)))
        stored = [item for v in found if isinstance(v, Call) for item in v.attributes.values()]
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


def _unwrapped(estimator: Value | None) -> Iterator[Value]:
    """What an Estimator may be, seen through subclasses and `add_metrics`."""
    for option in map(as_base, estimator.options if estimator else ()):
        if isinstance(option, Call) and option.name == "add_metrics":
            yield from _unwrapped(option.argument("estimator", 0))
        else:
            yield option


def train_op(spec: Call) -> Value | None:
    value = spec.argument("train_op", 3)
    return value if is_given(value) else None


class SeedArgument(NamedTuple):
    """An argument of `call` on which an Estimator's seed depends.

    It `holds` the seed itself, no config, a config or None, or a config that cannot be seen into.
    """

    call: Call
    spec: str
    holds: Literal["seed", "nothing", "config-or-none", "unknown"]

    @property
    def seed(self) -> Value | None:
        value = self.call.argument(self.spec) if self.holds == "seed" else None
        return None if value is None or is_none(value) else value


def seed_arguments(run: Call) -> list[SeedArgument]:
    """Where the seed of the Estimator that `run` runs comes from, on each path."""
    found: list[SeedArgument] = []
    for option in _unwrapped(run.receiver or run.argument("estimator", 0)):
        if isinstance(option, Call) and option.type == ESTIMATOR:
            found += _follow(option, labels("estimator-configs").get(option.api) or "config")
        elif not is_none(option):
            found.append(SeedArgument(run, "", "unknown"))
    return found


def _follow(call: Call, spec: str) -> Iterator[SeedArgument]:
    config = call.argument(spec)
    if config is None or is_none(config):
        yield SeedArgument(call, spec, "unknown" if config is None and call.is_open else "nothing")
    else:
        yield from _configs(config, SeedArgument(call, spec, "unknown"))


def _configs(config: Value | None, holder: SeedArgument) -> Iterator[SeedArgument]:
    for option in map(as_base, config.options if config else ()):
        if is_none(option):
            yield holder._replace(holds="config-or-none")
        elif isinstance(option, Call) and (spec := labels("config-wrappers").get(option.api)):
            yield from _follow(option, spec)
        elif isinstance(option, Call) and (spec := labels("config-seeds").get(option.api)):
            argument = SeedArgument(option, spec, "seed")
            is_inherited = option.receiver and not argument.seed
            yield from _configs(option.receiver, holder) if is_inherited else [argument]
        elif is_call(option, "*.replace") and "tf_random_seed" in option.kwargs:
            yield SeedArgument(option, "tf_random_seed", "seed")
        else:
            yield holder
