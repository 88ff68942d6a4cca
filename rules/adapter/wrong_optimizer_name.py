import ast
from collections.abc import Iterator

from porter.analysis.trace import Store, Trace
from porter.analysis.values import Const
from porter.ascend.options import (
    LOOP_SIZE,
    OPTIMIZER,
    OptimizerEntry,
    has_one_shot_iterator,
    optimizers,
    options_of,
    quoted,
)
from porter.lint.editing import after, at, insert, text
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Code, Fix, Replace
from porter.rules.adapter._rule import FileRule


class WrongOptimizerName(FileRule):
    """The entry that holds the adapter's options is not named `NpuOptimizer`."""

    code = "NPU004"
    name = "wrong-optimizer-name"
    why = "The adapter finds its entry by that exact name, so every option in this one is ignored."
    source = "The adapter's `npu_attrs.cc`."
    fix_safety = "The name is set. Unsafe: options that were never read start to act."
    triggers = ("custom_optimizers",)
    bad = (
        """
        import tensorflow as tf

        config = tf.ConfigProto()
        custom_op = config.graph_options.rewrite_options.custom_optimizers.add()
        custom_op.name = "NPUOptimizer"
        """,
        """
        import tensorflow as tf

        config = tf.ConfigProto()
        custom_op = config.graph_options.rewrite_options.custom_optimizers.add()
        custom_op.parameter_map["use_off_line"].b = True
        """,
    )
    good = (
        """
        import tensorflow as tf

        config = tf.ConfigProto()
        custom_op = config.graph_options.rewrite_options.custom_optimizers.add()
        custom_op.name = "NpuOptimizer"
        """,
    )

    def find(self, trace: Trace) -> Iterator[Diagnostic]:
        offloads = any(o.key == LOOP_SIZE and o.value.default != 1 for o in options_of(trace))
        is_ruled_out = offloads and has_one_shot_iterator(trace)
        return (r._replace(fix=None) if is_ruled_out else r for r in self._names(trace))

    def _names(self, trace: Trace) -> Iterator[Diagnostic]:
        for entry in optimizers(trace):
            site, name = entry.named_at, entry.name
            if not site:
                yield from _unnamed(entry)
            elif type(name) is Const and name.default not in (OPTIMIZER, OPTIMIZER.encode()):
                node = site.value_node if isinstance(site, Store) else site.argument_node("name")
                fix = None
                if node:
                    edit = Replace(at(site, node), Code(quoted(OPTIMIZER, text(site, node))))
                    fix = Fix(f"Name it `{OPTIMIZER}`", (edit,), safe=False)
                message = f"The entry is named `{name.default}`, not `{OPTIMIZER}`"
                yield Diagnostic(at(site, node), message, fix)


def _unnamed(entry: OptimizerEntry) -> Iterator[Diagnostic]:
    call = entry.added
    if not call or call.is_open or OPTIMIZER in _strings(call.script.tree):
        return
    fix = None
    statement = call.statement
    if isinstance(statement, ast.Assign) and statement.value is call.node:
        code = Code(f'${{0}}.name = "{OPTIMIZER}"', (text(call, statement.targets[0]),))
        fix = Fix(f"Name it `{OPTIMIZER}`", (insert(after(call), code),), safe=False)
    yield Diagnostic(at(call), f"The entry is given options, but not the name `{OPTIMIZER}`", fix)


def _strings(tree: ast.AST) -> set[object]:
    """A name may be given in ways that the trace does not show, such as `CopyFrom`."""
    return {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
