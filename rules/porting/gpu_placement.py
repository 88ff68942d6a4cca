from collections.abc import Iterator

from porter.analysis.program import Program
from porter.ascend.porting import obstacles
from porter.ascend.porting.routes import Route
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.rules.porting._rule import PortingRule

_EXAMPLE = """
import tensorflow as tf

with tf.device("/%s:0"):
    step = tf.train.AdamOptimizer().minimize(loss)
tf.Session().run(step)
"""


class GpuPlacement(PortingRule):
    """Ops are placed on a GPU by name."""

    code = "PORT008"
    name = "gpu-placement"
    severity = "warning"
    why = "The NPU machine has no such device, so the script runs only while placement is soft."
    source = "Huawei's porting guides, which say to remove `tf.device`."
    bad = (_EXAMPLE % "gpu",)
    good = (_EXAMPLE % "cpu",)

    def examine(self, program: Program, route: Route) -> Iterator[Diagnostic]:
        towers = {obstacle.at for obstacle in program.derive(obstacles.multi_device)}
        for call in obstacles.gpu_placements(program):
            if at(call) not in towers and not obstacles.is_for_other_hardware(program, call):
                yield Diagnostic(at(call), f"{call.label} names a GPU; remove the placement")
