import ast
from collections.abc import Iterator

from porter.analysis.program import parse_version
from porter.analysis.trace import Call, Trace
from porter.analysis.values import Const
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ModuleRule
from porter.rewrite.edits import Code, Fix, Replace

_KEYWORDS = {"TensorDump": ("input_output", 0, "mode"), "tensordump": ("mode", 2, "input_output")}
_ALL_REMOVED_IN = (2, 5)


class BadTensorDumpMode(ModuleRule):
    """`TensorDump` is given a mode that it does not know, or under the wrong keyword.

    The modes are `in` and `out`. `all` existed only in MindSpore 2.4, so it is a warning unless the
    `framework-version` setting decides. The keyword is `input_output` on the class, and `mode` on
    the function `tensordump`.
    """

    code = "DMP007"
    name = "bad-tensor-dump-mode"
    why = "The network cannot be built, which shows only after the job has started."
    fix_safety = "Safe, for a mode with one possible meaning, such as `OUT` or `output`."
    source = "Observed on MindSpore 2.10; the reference pages of 2.4 and 2.5."
    triggers = tuple(_KEYWORDS)
    bad = (
        'from mindspore import ops\n\ndump = ops.TensorDump("output")\n',
        'from mindspore import ops\n\ndump = ops.TensorDump(input_output="all")\n',
        'from mindspore import ops\n\ndump = ops.TensorDump(mode="in")\n',
    )
    good = ('from mindspore import ops\n\ndump = ops.TensorDump("in")\n',)

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        for call in trace.calls("mindspore.ops.{TensorDump,tensordump}"):
            keyword, position, wrong = _KEYWORDS[call.name]
            mode, node = call.argument(keyword, position), call.argument_node(keyword, position)
            if wrong in call.kwargs:
                yield Diagnostic(
                    at(call), f"{call.label} has no `{wrong}`; its keyword is `{keyword}`"
                )
            elif mode and type(mode) is Const and mode.default not in ("in", "out"):
                yield from self._report(call, node, mode.default)

    def _report(self, call: Call, node: ast.expr | None, mode: object) -> Iterator[Diagnostic]:
        if mode == "all":
            version = parse_version(self.options.framework_version)
            if not version or version >= _ALL_REMOVED_IN:
                message = "MindSpore 2.5 and later refuse the mode 'all'; use 'in' or 'out'"
                yield Diagnostic(at(call, node), message, None, "error" if version else "warning")
            return
        meant = str(mode).lower().strip().removesuffix("put")
        fix = None
        if meant in ("in", "out") and isinstance(node, ast.Constant):
            fix = Fix("Correct the mode", (Replace(at(call, node), Code(f'"{meant}"')),))
        yield Diagnostic(at(call, node), f"The mode must be 'in' or 'out', not {mode!r}", fix)
