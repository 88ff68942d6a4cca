from collections.abc import Iterator

from porter.analysis.trace import Trace
from porter.gxnpuc import scripts
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ModuleRule
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import EXPORT_WORDS


class UnnamedOutput(ModuleRule):
    """A script exports a graph in which neither the last layer nor its result has a name.

    Scripts that import the Ascend adapter are left alone.
    """

    code = "GX032"
    name = "unnamed-output"
    severity = "warning"
    triggers = EXPORT_WORDS
    why = "A gxnpuc config must then say `add_1` or the like, which shifts as code changes."
    source = "The vendor's MNIST example for gxnpuc names both ends of the model."
    bad = (_examples.SCRIPT.replace('y = tf.identity(y, name="result")\n', ""),)
    good = (_examples.SCRIPT,)

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        export = scripts.export_in(trace)
        if not export or scripts.identities_without_input(trace):
            return
        if (call := export.unnamed_end()) and not scripts.freezes_a_named_node(trace):
            remedy = 'pass the result through `tf.identity(..., name="result")`'
            yield Diagnostic(at(call), f"The exported model's output has no name; {remedy}")
