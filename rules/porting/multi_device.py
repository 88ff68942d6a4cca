from collections.abc import Iterator

from porter.analysis.program import Program
from porter.ascend.porting import obstacles
from porter.ascend.porting.routes import Route
from porter.lint.rule import Diagnostic
from porter.rules.porting._examples import SESSION
from porter.rules.porting._rule import PortingRule

_HOROVOD = SESSION % ("import horovod.tensorflow as hvd\n\nhvd.init()", "")


class MultiDevice(PortingRule):
    """The program can train on several devices, so no part of it is ported.

    The signs are Horovod, a distribution strategy, NCCL, a parameter server and GPU towers.
    """

    code = "PORT006"
    name = "multi-device"
    why = "Half ported, each NPU would train a model of its own, with no gradients exchanged."
    source = "Huawei's guide to porting distributed training scripts."
    bad = (_HOROVOD.replace("tf.train.AdamOptimizer()", "hvd.DistributedOptimizer(optimizer)"),)
    good = (SESSION % ("", ""),)

    def examine(self, program: Program, route: Route) -> Iterator[Diagnostic]:
        yield from program.derive(obstacles.multi_device)
