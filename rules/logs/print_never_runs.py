from collections.abc import Iterator

from porter.analysis.program import Program
from porter.frameworks.tensorflow.control_dependencies import report_dead_ops
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rules.logs._examples import MINIMIZE, SESSION


class PrintNeverRuns(ProgramRule):
    """A print op is built in a graph, and nothing that is fetched depends on it.

    Some spellings look right and still never print. A train op needs the gradient of the loss but
    not its value, so it skips `loss = tf.Print(loss, ...)`. `control_dependencies` holds only for
    ops made under it. A tensor that is fed is not computed.

    It is a warning where the print is tied to a tensor that this program does not compute.
    """

    code = "LOG001"
    name = "print-never-runs"
    why = "The job prints nothing and raises no error."
    fix_safety = (
        "Safe: the train op waits for the print, and computes what it did before. There is no fix "
        "where that could break the step. Unsafe where the print was tied to another tensor."
    )
    source = "Huawei's page on log and summary operators; observed on TensorFlow 1.15 to 2.22."
    bad = (
        SESSION % f"tf.print(loss)\n{MINIMIZE}",
        SESSION % f"loss = tf.Print(loss, [loss])\n{MINIMIZE}",
        SESSION % f"{MINIMIZE}\ntf.print(loss)  # too late",
        SESSION % f"if verbose:\n    tf.print(loss)\n{MINIMIZE}",
    )
    good = (SESSION % f"with tf.control_dependencies([tf.print(loss)]):\n    {MINIMIZE}",)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        return report_dead_ops(program, self.options.framework_version, asserts=False)
