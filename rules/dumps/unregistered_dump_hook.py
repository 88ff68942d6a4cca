import ast
from collections.abc import Iterator

from porter.analysis import syntax
from porter.analysis.dataflow import used_values
from porter.analysis.program import Program
from porter.analysis.trace import Store
from porter.analysis.values import Instance
from porter.ascend.dumpers import DUMPERS, is_about_dumping
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Fix, Location, SetArgument
from porter.source.document import Script

_EXAMPLE = """
import tensorflow as tf
import tfdbg_ascend as dbg

class DumpFifthBatch(tf.keras.callbacks.Callback):
    def on_batch_begin(self, batch, logs=None):
        dbg.enable() if batch == 4 else dbg.disable()

tf.keras.Sequential().fit(x, y, callbacks=[%s])
"""


class UnregisteredDumpHook(ProgramRule):
    """A callback or hook that dumps is written or made, but never given to the training call."""

    code = "DMP004"
    name = "unregistered-dump-hook"
    why = "The run ends without the dumps that it was started for."
    fix_safety = (
        "Unsafe: a Keras callback that needs no arguments is added to the one `fit` of its file, "
        "but it may have been left out on purpose."
    )
    source = "Huawei's guide to preparing .npy dumps."
    bad = (
        _EXAMPLE % "logger",
        """
        import tensorflow as tf
        from tensorflow.python import debug as tf_debug

        hook = tf_debug.LocalCLIDebugHook()
        tf.estimator.Estimator(model_fn).train(input_fn)
        """,
    )
    good = (_EXAMPLE % "logger, DumpFifthBatch()",)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        made = program.calls(DUMPERS["objects"])
        classes = [
            (script, node)
            for script in program.scripts
            if "Callback" in script.text or "Hook" in script.text
            for node in syntax.statements(script.tree.body, into_definitions=True)
            if isinstance(node, ast.ClassDef) and node.name in program.script.text
            if _is_hook(node) and is_about_dumping(script, node)
        ]
        if not made and not classes:
            return
        given = used_values(program)
        given.update(store.value for store in program.of(Store))
        for call in (call for call in made if call not in given):
            yield Diagnostic(
                at(call), f"The result of {call.label} is never used, so it dumps nothing"
            )
        used = {
            cls.node for value in given if isinstance(value, Instance) for cls in value.cls.lineage
        }
        for script, node in (pair for pair in classes if pair[1] not in used):
            message = f"`{node.name}` is never passed to a training call, so it dumps nothing"
            yield Diagnostic(
                Location.of(script, node.bases[0]), message, _fix(program, script, node)
            )


def _is_hook(cls: ast.ClassDef) -> bool:
    return any(
        word.endswith(("Callback", "Hook")) for base in cls.bases for word in syntax.words(base)
    )


def _fix(program: Program, script: Script, cls: ast.ClassDef) -> Fix | None:
    fits = {
        t.call.node: t.call for t in program.training if t.call.name == "fit" and t.style == "keras"
    }
    methods = (node for node in cls.body if isinstance(node, ast.FunctionDef))
    needs_arguments = any(
        m.name == "__init__" and len(m.args.args) - len(m.args.defaults) > 1 for m in methods
    )
    if len(fits) != 1 or needs_arguments:
        return None
    [fit] = fits.values()
    holder = fit.frame.holder(cls.name)
    is_defined = holder and cls.name in holder.names_at(fit.clock)
    if not (fit.script is script and fit.is_plain and is_defined):
        return None
    template = "[${0}()]"
    if node := fit.argument_node("callbacks", 5):
        earlier = "${it}" if isinstance(node, ast.List) else "${builtins.list}(${it} or [])"
        template = f"{earlier} + {template}"
    edit = SetArgument(at(fit), "callbacks", Code(template, (cls.name,)), 5)
    return Fix("Pass the callback to `fit`", (edit,), safe=False)
