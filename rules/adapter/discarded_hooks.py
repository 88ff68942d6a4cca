import ast
from collections.abc import Iterator

from porter.analysis.trace import Call, Trace
from porter.analysis.values import Instance, Sequence, Value
from porter.lint.editing import at, text
from porter.lint.rule import Diagnostic, ModuleRule, ProgramRule
from porter.rewrite.edits import Code, Fix, Replace
from porter.rules.adapter._examples import PORTED

_HELPERS = (
    "npu_bridge.{,npu_init.}npu_{hooks,callbacks}_append "
    "npu_device.distribute.*npu_callbacks_append"
)
_EXAMPLE = PORTED % "hooks = npu_hooks_append(hooks_list=%s)"


class DiscardedHooks(ModuleRule, ProgramRule):
    """`npu_hooks_append` or `npu_callbacks_append` is given something that is not a list.

    They start again from an empty list, so a tuple of hooks or a single hook is lost.
    """

    code = "NPU008"
    name = "discarded-hooks"
    why = "Checkpoints, logging and early stopping vanish from the run without a word."
    source = "The adapter's `npu_init.py`."
    fix_safety = "Safe: the hooks are passed as a list, so they run as the author asked."
    triggers = ("npu_hooks_append", "npu_callbacks_append")
    bad = (_EXAMPLE % "(tf.train.StopAtStepHook(100),)",)
    good = (_EXAMPLE % "[tf.train.StopAtStepHook(100)]",)

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        for call in trace.calls(_HELPERS):
            noun = call.name.split("_")[1]
            given = call.argument(f"{noun}_list", 0)
            kinds = {_kind(option) for option in given.options} if given else set()
            if not kinds & {"many", "one"}:
                continue
            node = call.argument_node(f"{noun}_list", 0)
            code = node and _as_list(call, node, kinds)
            fix = Fix("Pass a list", (Replace(at(call, node), code),)) if code else None
            message = f"`{call.name}` discards these {noun}, because they are not in a list"
            yield Diagnostic(at(call, node), message, fix)


def _kind(value: Value) -> str:
    if isinstance(value, Sequence):
        return "many" if value.type != "list" and value.inputs else "harmless"
    base = value.cls.foreign[0] if isinstance(value, Instance) and value.cls.foreign else value
    api = getattr(base, "api", "") if isinstance(value, Call | Instance) else ""
    is_class = api.rpartition(".")[2][:1].isupper()
    if is_class and (api.endswith("Hook") or api.startswith("keras.callbacks.")):
        return "unknown" if api.endswith("List") else "one"
    return "unknown"


def _as_list(call: Call, node: ast.expr, kinds: set[str]) -> Code | None:
    if isinstance(node, ast.Tuple) and node.lineno == node.end_lineno:
        return Code("${0}", (f"[{', '.join(text(call, item) for item in node.elts)}]",))
    # Callers that the trace does not show may pass None or a list.
    is_shared = isinstance(node, ast.Name) and _is_parameter(call, node.id)
    if kinds <= {"many", "harmless"}:
        return Code("${builtins.list}(${it} or ())" if is_shared else "${builtins.list}(${it})")
    return Code("[${it}]") if kinds == {"one"} and not is_shared else None


def _is_parameter(call: Call, name: str) -> bool:
    function = call.frame.function
    arguments = ast.walk(function.node.args) if function else ()
    return any(isinstance(node, ast.arg) and node.arg == name for node in arguments)
