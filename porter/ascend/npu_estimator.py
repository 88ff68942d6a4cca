"""NPUEstimator: its config, and the specs that the model functions of a ported program return."""

from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis.program import Program
from porter.analysis.trace import Call, Site
from porter.analysis.values import Instance, Value
from porter.ascend.packages import call_instead, is_ported
from porter.frameworks.tensorflow.estimators import estimators_of, train_op
from porter.frameworks.tensorflow.graphs import default_graph
from porter.lint.rule import Options
from porter.rewrite.edits import Edit

ESTIMATOR_MODULE = "estimator.npu.npu_estimator"
NPU_RUN_CONFIG = "npu_bridge.NPURunConfig"
NPU_SPEC = "npu_bridge.NPUEstimatorSpec"
PLAIN_SPEC = "tensorflow.estimator.EstimatorSpec"
_SPECS = f"{NPU_SPEC} {PLAIN_SPEC} tensorflow.estimator.tpu.TPUEstimatorSpec"


class Spec(NamedTuple):
    call: Call
    run: Call
    """The call that trains or evaluates."""

    @property
    def estimator(self) -> Call | None:
        made = estimators_of(self.run)
        return next((each for each in made if each.name == "NPUEstimator"), next(iter(made), None))

    @property
    def has_npu_estimator(self) -> bool:
        return self.estimator is not None and self.estimator.name == "NPUEstimator"

    @property
    def is_for_training(self) -> bool:
        return self.run.name != "evaluate" and train_op(self.call) is not None

    def holds(self, site: Site) -> bool:
        """Whether `site` builds in the graph of this spec."""
        return default_graph(site) is self.run

    def as_npu_spec(self, program: Program, options: Options) -> list[Edit] | None:
        """The edits after which this is an NPUEstimatorSpec that takes effect."""
        if not (self.has_npu_estimator and self.call.callee_node):
            return None
        if self.call.api != PLAIN_SPEC:
            return [] if self.call.api == NPU_SPEC else None
        return call_instead(program, options, self.call, f"{ESTIMATOR_MODULE}.NPUEstimatorSpec")


def specs(program: Program) -> Iterator[Spec]:
    """The specs for training and evaluation, which alone get the adapter's hooks."""
    for call in program.calls(_SPECS) if is_ported(program) else ():
        run = default_graph(call)
        if isinstance(run, Call) and run.name.startswith(("train", "evaluate")):
            yield Spec(call, run)


def config_origins(config: Value) -> list[Value]:
    """What `config` may be, seen through subclasses, `replace` and `npu_run_config_init`."""
    found: list[Value] = []
    for option in config.options:
        inner = option.base if isinstance(option, Instance) else None
        if isinstance(option, Call) and option.name == "replace":
            inner = option.receiver
        elif isinstance(option, Call) and option.name == "npu_run_config_init":
            inner = option.argument("run_config", 0)
        found += config_origins(inner) if inner else [option]
    return found
