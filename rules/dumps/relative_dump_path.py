from collections.abc import Iterator

from porter.analysis.trace import Call, Trace
from porter.analysis.values import Computed, Value
from porter.ascend.dumpers import tfdbg_calls
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ModuleRule
from porter.rewrite.edits import Code, Fix, Replace


class RelativeDumpPath(ModuleRule):
    """tfdbg_ascend is given a relative path, which it silently ignores."""

    code = "DMP002"
    name = "relative-dump-path"
    why = "The dumps land in the working directory, mixed with those of other steps and runs."
    fix_safety = "Safe: the path is made absolute, from the working directory."
    source = "Observed with tfdbg_ascend 0.2 on TensorFlow 2.6."
    triggers = ("set_dump_path",)
    bad = ('import tfdbg_ascend as dbg\n\ndbg.set_dump_path("home/test/gpu_dump")\n',)
    good = (
        'import tfdbg_ascend as dbg\n\ndbg.set_dump_path("/home/test/gpu_dump")\n',
        'import os\nimport tfdbg_ascend as dbg\n\ndbg.set_dump_path(os.path.abspath("dump"))\n',
    )

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        for call in tfdbg_calls(trace, "set_dump_path"):
            path, node = call.argument("path", 0), call.argument_node("path", 0)
            start = _start(path) if path and node else None
            if start and not start.startswith("/"):
                message = f"{call.label} ignores the relative path {start!r}"
                edit = Replace(at(call, node), Code("${os.path.abspath}(${it})"))
                needs_expanding = start.startswith(("~", "$"))
                fix = None if needs_expanding else Fix("Make the path absolute", (edit,))
                yield Diagnostic(at(call, node), message, fix)


def _start(path: Value) -> str | None:
    """How the path begins, if that is known."""
    while not isinstance(path.default, str):
        is_formatted = isinstance(path, Call) and path.name == "format"
        if not path.inputs or not (is_formatted or isinstance(path, Computed)):
            return None
        path = path.inputs[0]
    return None if path.default.startswith(("{", "%")) else str(path.default)
