from collections.abc import Iterator

from porter.analysis import insertion, paths
from porter.analysis.program import Program
from porter.ascend import dump_callback
from porter.ascend.startup import STARTS
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Fix

_OPEN = "npu_device.open().as_default()"
_START = """if "PORTER_DUMP_DIR" in os.environ:
        import porter_runtime

        porter_runtime.add_dump_callback()"""
_EXAMPLE = """
    import os

    import npu_device
    import tensorflow as tf

    %s

    %s

    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(x, y)
    """


class LateStart(ProgramRule):
    """porter's runtime starts after the adapter has read its options.

    In a job that porter does not start, the runtime starts at the script's first call of it. The
    adapter reads its options once: in `npu_device.open`, or when a helper such as
    `set_keras_session_npu_config` or `init_resource` makes a session.
    """

    code = "DMP009"
    name = "late-start"
    why = "A recorded run gets no deterministic kernels, and the `ascend` back end cannot dump."
    source = "The adapter's `npu_device.py` and `npu_init.py`."
    fix_safety = "Safe: the start moves up, and stays dormant unless `PORTER_DUMP_DIR` is set."
    bad = (_EXAMPLE % (_OPEN, _START),)
    good = (_EXAMPLE % (_START, _OPEN),)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        if not (start := dump_callback.first_call(program)):
            return
        earlier = (call for call in program.calls(STARTS) if call.index < start.index)
        if adapter := next((call for call in earlier if paths.together(call, start)), None):
            edits = dump_callback.start_by(program, insertion.preamble(program, adapter, False))
            message = f"{start.label} comes after {adapter.label} {line_of(adapter, start)}"
            yield Diagnostic(at(start), message, Fix("Start it first", edits) if edits else None)
