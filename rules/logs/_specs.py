"""What the model functions of a ported program return, and to which kind of Estimator."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis.program import Program
from porter.analysis.trace import Call, Site
from porter.analysis.values import Instance, leaves
from porter.ascend.adapter_edits import adapter_name
from porter.frameworks.tensorflow.graphs import graph_of
from porter.lint.editing import at
from porter.lint.rule import Options
from porter.rewrite.edits import Code, Edit, Replace

NPU_SPEC = "npu_bridge.NPUEstimatorSpec"
PLAIN_SPEC = "tensorflow.estimator.EstimatorSpec"
_SPECS = f"{NPU_SPEC} {PLAIN_SPEC} tensorflow.estimator.tpu.TPUEstimatorSpec"


class Spec(NamedTuple):
    call: Call
    run: Call
    """The call that trains or evaluates."""

    @property
    def estimator(self) -> Call | None:
        given = self.run.receiver or self.run.argument("estimator", 0)
        found = [o.base if isinstance(o, Instance) else o for o in leaves(given)] if given else []
        made = [each for each in found if isinstance(each, Call)]
        return next((each for each in made if each.name == "NPUEstimator"), next(iter(made), None))

    @property
    def has_npu_estimator(self) -> bool:
        return self.estimator is not None and self.estimator.name == "NPUEstimator"

    @property
    def is_for_training(self) -> bool:
        train_op = self.call.argument("train_op", 3)
        return self.run.name != "evaluate" and train_op is not None and train_op.default is not None

    def holds(self, site: Site) -> bool:
        """Whether `site` builds in the graph of this spec."""
        graph = graph_of(site)
        return graph is not None and graph[0] is self.run

    def as_npu_spec(self, program: Program, options: Options) -> list[Edit] | None:
        """The edits after which this is an NPUEstimatorSpec that takes effect."""
        callee = self.call.callee_node
        if not (self.has_npu_estimator and callee):
            return None
        if self.call.api != PLAIN_SPEC:
            return [] if self.call.api == NPU_SPEC else None
        kind = adapter_name(
            program, options, self.call, "estimator.npu.npu_estimator.NPUEstimatorSpec"
        )
        return [*kind.edits, Replace(at(self.call, callee), Code(kind.template))]


def specs(program: Program) -> Iterator[Spec]:
    """The specs for training and evaluation, which alone get the adapter's hooks."""
    for call in program.calls(_SPECS) if program.is_ported else ():
        run, _ = graph_of(call) or (None, None)
        if isinstance(run, Call) and run.name.startswith(("train", "evaluate")):
            yield Spec(call, run)
