from __future__ import annotations

from collections.abc import Iterator

from porter.analysis.program import Program
from porter.ascend.porting import obstacles
from porter.ascend.porting.routes import Route
from porter.lint.rule import Diagnostic
from porter.rules.porting._rule import PortingRule


class MultiDevice(PortingRule):
    """The program can train on several devices, so no part of it is ported.

    The signs are Horovod, a distribution strategy, NCCL, a parameter server and GPU towers.
    """

    code = "PORT006"
    name = "multi-device"
    why = "Half ported, each NPU would train a model of its own, with no gradients exchanged."
    source = "Huawei's guide to porting distributed training scripts."
    bad = (
        """
        import horovod.tensorflow as hvd
        import tensorflow as tf

        hvd.init()
        step = hvd.DistributedOptimizer(tf.train.AdamOptimizer()).minimize(loss)
        with tf.Session() as sess:
            sess.run(step)
        """,
    )
    good = (
        """
        import tensorflow as tf

        step = tf.train.AdamOptimizer().minimize(loss)
        with tf.Session() as sess:
            sess.run(step)
        """,
    )

    def examine(self, program: Program, route: Route) -> Iterator[Diagnostic]:
        yield from program.derive(obstacles.multi_device)
