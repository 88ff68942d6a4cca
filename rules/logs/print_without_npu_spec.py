from collections.abc import Iterator

from porter.analysis.program import Program
from porter.ascend.device_log import device_print
from porter.ascend.npu_estimator import NPU_SPEC, specs
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Fix
from porter.rules.logs import _examples

_PRINT = "features = tf.Print(features, [loss])\n    loss += tf.reduce_mean(features * features)"


class PrintWithoutNpuSpec(ProgramRule):
    """A ported Estimator prints, but no NPUEstimatorSpec is returned to an NPUEstimator.

    Only that pair starts the thread which brings the device's log to the host.
    """

    code = "LOG004"
    name = "print-without-npu-spec"
    severity = "warning"
    why = "What the device prints stays in its buffer until the host dequeues it."
    fix_safety = (
        "Unsafe: it returns an NPUEstimatorSpec, which starts a thread and ties the model's file "
        "to the adapter. A plain Estimator gets no fix."
    )
    source = "The adapter's npu_estimator.py."
    bad = (_examples.NPU_ESTIMATOR % (_PRINT, _examples.PLAIN_SPEC),)
    good = (_examples.NPU_ESTIMATOR % (_PRINT, _examples.NPU_SPEC % None),)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        if program.calls("*.NPULogOutfeedSessionHook *.outfeed_dequeue_op"):
            return
        for spec in specs(program):
            op = device_print(program, spec.call)
            is_delivered = spec.has_npu_estimator and spec.call.api == NPU_SPEC
            if not (op and spec.estimator) or is_delivered:
                continue
            needs = "" if spec.has_npu_estimator else ", returned to an NPUEstimator"
            message = f"The output of {op.label} reaches the host only with an NPUEstimatorSpec"
            edits = spec.as_npu_spec(program, self.options)
            fix = Fix("Return an NPUEstimatorSpec", tuple(edits), safe=False) if edits else None
            yield Diagnostic(at(spec.call), message + needs, fix)
