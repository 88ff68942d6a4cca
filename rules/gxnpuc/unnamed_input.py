from collections.abc import Iterator

from porter.analysis.trace import Trace
from porter.gxnpuc.scripts import export_in, is_named
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ModuleRule
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import EXPORT_WORDS


class UnnamedInput(ModuleRule):
    """A script exports a graph whose input has no name.

    Placeholders that reach no layer, such as those for labels, need none. Scripts that import the
    Ascend adapter are left alone.
    """

    code = "GX031"
    name = "unnamed-input"
    severity = "warning"
    triggers = EXPORT_WORDS
    why = "A gxnpuc config must then say `Placeholder_1` or the like, which shifts as code changes."
    source = "The vendor's MNIST example for gxnpuc names both ends of the model."
    bad = (_examples.SCRIPT.replace(', name="input_x"', ""),)
    good = (
        _examples.SCRIPT + "labels = tf.placeholder(tf.int64, [None])\n",
        _examples.SCRIPT
        + "handle = tf.placeholder(tf.string, [])\n"
        + "batches = tf.data.Iterator.from_string_handle(handle, tf.float32, [None, 4])\n"
        + "tf.layers.dense(batches.get_next(), 2)\n",
    )

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        export = export_in(trace)
        for call in export.inputs if export else ():
            if not is_named(call):
                message = f'{call.label} is an input of the exported graph; add `name="..."`'
                yield Diagnostic(at(call), message)
