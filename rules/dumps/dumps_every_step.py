from collections.abc import Iterator

from porter.analysis.program import Program
from porter.analysis.trace import Call, Handover, Loop
from porter.ascend.dumpers import adapter_dumps, tfdbg_calls
from porter.ascend.packages import imports_of
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule

_EXAMPLE = """
import tensorflow as tf
import tfdbg_ascend as dbg

dbg.disable()
for step, x in enumerate(data):
    if step == 5:
        dbg.enable()%s
    with tf.GradientTape() as tape:
        loss = model(x)
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
"""


class DumpsEveryStep(ProgramRule):
    """Dumping is left on for every step.

    tfdbg_ascend is on from its import until `disable` is called. The adapter's dump covers every
    step unless `dump_step` is set.
    """

    code = "DMP006"
    name = "dumps-every-step"
    severity = "warning"
    why = "Every tensor of every step is written: training crawls until the disk is full."
    source = "Observed with tfdbg_ascend 0.2 on TensorFlow 2.6, and read in hicann/tensorflow."
    bad = (
        _EXAMPLE % "",
        """
        from npu_bridge.npu_init import *

        config = NPURunConfig(dump_config=DumpConfig(enable_dump=True, dump_path="/tmp/dump"))
        NPUEstimator(model_fn, config=config).train(input_fn)
        """,
    )
    good = (_EXAMPLE % "\n    else:\n        dbg.disable()",)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for site, is_limited in adapter_dumps(program):
            if not is_limited:
                yield Diagnostic(
                    at(site), "The adapter's dump has no `dump_step`, so it covers every step"
                )
        if "tfdbg_ascend" not in program.packages:
            return
        disables = tfdbg_calls(program, "disable")
        if not disables and not any(".disable(" in script.text for script in program.scripts):
            imported = imports_of(program, "tfdbg_ascend")[0]
            yield Diagnostic(
                at(imported), "tfdbg_ascend dumps from its import on, and is never disabled"
            )
        for enable in tfdbg_calls(program, "enable") if disables else ():
            if not any(_can_end(disable, enable) for disable in disables):
                yield Diagnostic(
                    at(enable), f"Nothing undoes {enable.label}, so every later step is dumped"
                )


def _can_end(disable: Call, enable: Call) -> bool:
    """Whether `disable` can run after `enable`, with steps still to come."""
    repeated = {*enable.within(Loop), *enable.within(Handover)}
    is_alongside = not repeated.isdisjoint([*disable.within(Loop), *disable.within(Handover)])
    return is_alongside or (not repeated and enable.index < disable.index)
