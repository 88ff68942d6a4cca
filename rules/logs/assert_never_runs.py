from collections.abc import Iterator

from porter.analysis.program import Program
from porter.frameworks.tensorflow.control_dependencies import report_dead_ops
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rules.logs._examples import MINIMIZE, SESSION


class AssertNeverRuns(ProgramRule):
    """An assert op is built in a graph, and nothing that is fetched depends on it.

    Asserts on ranks, types, shapes and constants are left alone, since they raise while the graph
    is built. So is one that guards a tensor which is never computed.
    """

    code = "LOG002"
    name = "assert-never-runs"
    why = "Training goes on with the very values that the assert was meant to stop."
    fix_safety = (
        "Safe: the update waits for the assert, so a failure stops it before any weight changes. "
        "There is no fix where that could break the step."
    )
    source = "Huawei's page on log and summary operators; observed on TensorFlow 1.15 to 2.22."
    bad = (
        SESSION % f"tf.Assert(tf.is_finite(loss), [loss])\n{MINIMIZE}",
        SESSION % f"bounded = tf.assert_less(loss, 100.0)\n{MINIMIZE}",
    )
    good = (
        SESSION % f"with tf.control_dependencies([tf.assert_less(loss, 100.0)]):\n    {MINIMIZE}",
        SESSION % f"tf.assert_equal(x.shape[1], 4)\n{MINIMIZE}",
    )

    def check(self, program: Program) -> Iterator[Diagnostic]:
        return report_dead_ops(program, self.options.framework_version, asserts=True)
