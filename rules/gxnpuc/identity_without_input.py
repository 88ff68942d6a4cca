import ast
import re
from collections.abc import Iterator

from porter.analysis.trace import Call, Trace
from porter.gxnpuc.scripts import identities_without_input
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ModuleRule
from porter.rewrite.edits import Code, Fix, SetArgument
from porter.rules.gxnpuc import _examples


class IdentityWithoutInput(ModuleRule):
    """`tf.identity` is given a name and no tensor."""

    code = "GX033"
    name = "identity-without-input"
    severity = "warning"
    triggers = ("identity",)
    why = "The script stops with a TypeError, and no node gets the name."
    source = "The vendor's MNIST example has this slip; observed on TensorFlow 1.15."
    fix_safety = "Unsafe: in `y = tf.identity(...)` it passes the earlier `y`, which is a guess."
    bad = (_examples.SCRIPT.replace("identity(y, ", "identity("),)
    good = (_examples.SCRIPT, _examples.SCRIPT.replace("identity(y, ", "identity(input=y, "))

    def concerns(self, text: str) -> bool:
        return bool(re.search(r"identity\s*\(\s*(#.*\n\s*)?name\b", text))

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        for call in identities_without_input(trace):
            fix = None
            if earlier := _rebound(call):
                edit = SetArgument(at(call), "input", Code("${0}", (earlier,)))
                fix = Fix(f"Pass `{earlier}`", (edit,), safe=False)
            yield Diagnostic(
                at(call), f"{call.label} has no input; pass it the tensor to name", fix
            )


def _rebound(call: Call) -> str | None:
    """The variable that the call is assigned to, if it held a value before."""
    match call.statement:
        case ast.Assign([ast.Name(name)], value) if value is call.node and call.is_plain:
            return name if name in call.frame.names_at(call.clock) else None
    return None
