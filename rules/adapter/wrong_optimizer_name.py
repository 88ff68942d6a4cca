import ast
from collections.abc import Iterator

from porter.analysis.trace import Trace
from porter.analysis.values import Const
from porter.ascend import options
from porter.ascend.options import LOOP_SIZE, OPTIMIZER, OptimizerEntry, OptionValue, options_of
from porter.lint.editing import after, at, insert, text
from porter.lint.rule import Diagnostic, ModuleRule
from porter.rewrite.edits import Code, Fix

_EXAMPLE = """
import tensorflow as tf

config = tf.ConfigProto()
custom_op = config.graph_options.rewrite_options.custom_optimizers.add()
custom_op.%s
"""


class WrongOptimizerName(ModuleRule):
    """The entry that holds the adapter's options is not named `NpuOptimizer`."""

    code = "NPU004"
    name = "wrong-optimizer-name"
    why = "The adapter finds its entry by that exact name, so every option in this one is ignored."
    source = "The adapter's `npu_attrs.cc`."
    fix_safety = "The name is set. Unsafe: options that were never read start to act."
    triggers = ("custom_optimizers",)
    bad = (
        _EXAMPLE % 'name = "NPUOptimizer"',
        _EXAMPLE % 'parameter_map["use_off_line"].b = True',
    )
    good = (_EXAMPLE % 'name = "NpuOptimizer"',)

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        offloads = any(o.key == LOOP_SIZE and o.value.default != 1 for o in options_of(trace))
        is_ruled_out = offloads and options.has_one_shot_iterator(trace)
        for entry in options.optimizers(trace):
            for report in _misnamed(entry.name) if entry.name else _unnamed(entry):
                yield report._replace(fix=None) if is_ruled_out else report


def _misnamed(name: OptionValue) -> Iterator[Diagnostic]:
    _, site, value, node = name
    if type(value) is Const and value.default not in (OPTIMIZER, OPTIMIZER.encode()):
        edit = node and options.respell(site, node, OPTIMIZER)
        fix = Fix(f"Name it `{OPTIMIZER}`", (edit,), safe=False) if edit else None
        message = f"The entry is named `{value.default}`, not `{OPTIMIZER}`"
        yield Diagnostic(name.location, message, fix)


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
