from __future__ import annotations

from collections.abc import Iterator

from porter.analysis.program import Program
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.rules.porting import _obstacles
from porter.rules.porting._paths import is_for_other_hardware
from porter.rules.porting._route import PortingRule, Route


class GpuPlacement(PortingRule):
    """Ops are placed on a GPU by name."""

    code = "PORT008"
    name = "gpu-placement"
    severity = "warning"
    why = "The NPU machine has no such device, so the script runs only while placement is soft."
    source = "Huawei's porting guides, which say to remove `tf.device`."
    bad = (
        """
        import tensorflow as tf

        with tf.device("/gpu:0"):
            step = tf.train.AdamOptimizer().minimize(loss)
        tf.Session().run(step)
        """,
    )
    good = (
        """
        import tensorflow as tf

        with tf.device("/cpu:0"):
            step = tf.train.AdamOptimizer().minimize(loss)
        tf.Session().run(step)
        """,
    )

    def examine(self, program: Program, route: Route) -> Iterator[Diagnostic]:
        towers = {obstacle.call.node for obstacle in program.derive(_obstacles.multi_device)}
        for call in _obstacles.gpu_placements(program):
            if call.node not in towers and not is_for_other_hardware(program, call):
                yield Diagnostic(at(call), f"{call.label} names a GPU; remove the placement")
