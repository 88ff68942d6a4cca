from collections.abc import Iterator

from porter import tables
from porter.analysis import insertion
from porter.analysis.program import Program
from porter.analysis.values import Const
from porter.ascend.dumpers import DUMPERS, sets_variable
from porter.lint.editing import at, insert
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Fix

_EXAMPLE = """
import time

import mindspore as ms
from mindspore import nn, ops

class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dump = ops.TensorDump()

    def construct(self, x):
        self.dump("input", x)
        return x

ms.Model(Net()).train(1, data)
"""
_WAIT = "${atexit.register}(${time.sleep}, 5)  # TensorDump writes in the background."


class UnawaitedTensorDump(ProgramRule):
    """The process may end while `TensorDump` is still writing.

    On Ascend it writes in the background. A sleep or a synchronisation after training, or
    `MS_DUMP_WAIT_TIME`, counts as waiting. On the CPU the writes are immediate.
    """

    code = "DMP008"
    name = "unawaited-tensor-dump"
    severity = "warning"
    why = "The last dumps are missing or cut short, with no error."
    fix_safety = "Safe: the process waits five seconds before it exits."
    source = "MindSpore's reference page for TensorDump."
    bad = (_EXAMPLE,)
    good = (_EXAMPLE + "time.sleep(1)\n",)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        dumps = program.calls(DUMPERS["tensor-dumps"])
        if not dumps or self.options.device != "ascend" or _is_on_cpu(program):
            return
        last = max(dumps[-1].index, program.training[-1].call.index)
        waits = DUMPERS["waits"]
        at_exit = (arg for call in program.calls("atexit.register") for arg in call.args[:1])
        if (
            any(call.index > last for call in program.calls(waits))
            or any(getattr(arg, "api", "") in tables.api_set(waits) for arg in at_exit)
            or sets_variable(program, DUMPERS["wait-variables"])
        ):
            return
        edit = insert(insertion.preamble(program, dumps[0]), Code(_WAIT), 90, paragraph=True)
        message = f"Nothing waits for the writes of {dumps[0].label} before the process ends"
        yield Diagnostic(at(dumps[0]), message, Fix("Wait before exiting", (edit,)))


def _is_on_cpu(program: Program) -> bool:
    calls = program.calls("mindspore.{set_context,set_device}")
    targets = (call.argument("device_target", 0) for call in calls)
    return any(type(target) is Const and target.default == "CPU" for target in targets)
