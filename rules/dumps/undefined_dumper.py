from collections.abc import Iterator

from porter.analysis.trace import Trace
from porter.ascend.dumpers import DUMPERS, tfdbg_calls, unbound_receiver
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ModuleRule
from porter.rewrite.edits import Code, Fix, Replace


class UndefinedDumper(ModuleRule):
    """tfdbg_ascend is imported under one name and used under another.

    Huawei's sample imports it as `dbg` and calls `tfdbg.enable()`.
    """

    code = "DMP003"
    name = "undefined-dumper"
    why = "The run dies with a NameError, often only when it reaches the step to dump."
    fix_safety = "Safe: the call uses the name that the import binds."
    source = "Huawei's guide to preparing .npy dumps."
    triggers = ("tfdbg_ascend",)
    bad = ("import tfdbg_ascend as dbg\n\ntfdbg.disable()\n",)
    good = ("import tfdbg_ascend as tfdbg\n\ntfdbg.disable()\n",)

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        for function in DUMPERS["tfdbg-functions"].split():
            for call in tfdbg_calls(trace, function):
                if name := unbound_receiver(call):
                    edit = Replace(at(call, name), Code("${tfdbg_ascend}"))
                    message = (
                        f"`{name.id}` is not defined: tfdbg_ascend is imported under another name"
                    )
                    yield Diagnostic(at(call, name), message, Fix("Use the imported name", (edit,)))
