import ast
from collections.abc import Iterator

from porter.analysis.trace import Call, Store, Trace
from porter.analysis.values import Const, Converted, Member, Value
from porter.ascend.options import map_writes
from porter.lint.editing import at, text
from porter.lint.rule import Diagnostic, ModuleRule
from porter.rewrite.edits import Code, Fix, Replace
from porter.tables import api_set

_GIVE_TEXT = "os.getenv os.environ.get json.dumps tensorflow.{as_str,as_text} ?.{format,decode}"
_EXAMPLE = """
import tensorflow as tf

def tune(custom_op, root):
    custom_op.name = "NpuOptimizer"
    custom_op.parameter_map["precision_mode"].s = %s
    custom_op.parameter_map["debug_dir"].s = %s
"""


class TextForBytes(ModuleRule):
    """Text is assigned to the `.s` field of an option, which takes only bytes."""

    code = "NPU003"
    name = "text-for-bytes"
    why = "The line raises TypeError, often in a branch that only an NPU run takes."
    source = "Observed on TensorFlow 1.15."
    fix_safety = "Safe: the text is encoded, and the line could only fail before."
    triggers = ("parameter_map",)
    bad = (_EXAMPLE % ('"allow_mix_precision"', 'f"{root}/debug"'),)
    good = (_EXAMPLE % ('b"allow_mix_precision"', 'tf.compat.as_bytes(f"{root}/debug")'),)

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        for write in map_writes(trace):
            store, node = write.store, write.store.value_node
            is_text = any(map(_is_text, store.value.options)) or _builds_text(node)
            if write.field == "s" and is_text:
                edits = (Replace(at(store, node), _encoded(store, node)),) if node else ()
                fix = Fix("Encode it", edits) if edits else None
                yield Diagnostic(
                    at(store, node), "The field `.s` takes bytes, and this is text", fix
                )


def _is_text(value: Value) -> bool:
    match value:
        case Converted():
            is_joined = any(isinstance(part.default, bytes) for part in value.inputs)
            return value.scalar == "str" and not is_joined
        case Call() if value.name in ("join", "strip", "lower", "replace") and value.receiver:
            return _is_text(value.receiver)
        case Call():
            return value.api in api_set(_GIVE_TEXT)
        case Member():
            return value.api == "os.environ.[]"
    return isinstance(value.default, str)


def _builds_text(node: ast.expr | None) -> bool:
    match node:
        case ast.BinOp(op=ast.Add()):
            return _builds_text(node.left) or _builds_text(node.right)
        case ast.BinOp(op=ast.Mod()):
            return _builds_text(node.left)
        case ast.JoinedStr() | ast.Constant(value=str()):
            return True
    return False


def _encoded(store: Store, node: ast.expr) -> Code:
    if isinstance(node, ast.Constant) and type(store.value) is Const:
        written = text(store, node)
        if written.isascii() and "\\" not in written and written[1:-1] == node.value:
            return Code("${0}", (f"b{written}",))
    return Code("${tensorflow.compat.as_bytes}(${it})")
