import ast
from collections.abc import Iterator

from porter.analysis.insertion import after_on_every_path
from porter.analysis.paths import agree, arms
from porter.analysis.program import Program
from porter.analysis.trace import Call, Store, Trace, visits_by_node
from porter.ascend.options import global_writes
from porter.lint.editing import at, insert, line_of, text
from porter.lint.rule import Diagnostic, ModuleRule, ProgramRule
from porter.rewrite.edits import Code, Fix, Remove

_OPEN = "npu_device.open().as_default()"
_SET = 'npu_device.global_options().precision_mode = "allow_mix_precision"'
_EXAMPLE = "import npu_device\n\n%s\n%s\n"


class LateOption(ModuleRule, ProgramRule):
    """A global option is set after `npu_device.open`.

    The first `open` reads the options. A second one returns the same device and reads nothing.
    """

    code = "NPU009"
    name = "late-option"
    why = "Precision, dump and profiling settings do nothing, and nothing says so."
    source = "The adapter's `npu_device.py`."
    fix_safety = (
        "The early `open` is removed if another follows the options, or else moved behind them. "
        "Unsafe: the options start to act, and code in between no longer runs on the NPU."
    )
    triggers = ("global_options",)
    bad = (_EXAMPLE % (_OPEN, _SET),)
    good = (_EXAMPLE % (_SET, _OPEN),)

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        opens = trace.calls("npu_device.{,npu_device.}open")
        late: dict[Call, list[Store]] = {}
        for store, *_ in visits_by_node(store for store, _ in global_writes(trace)):
            if early := next((call for call in opens if _precedes(trace, call, store)), None):
                late.setdefault(early, []).append(store)
        for call, stores in late.items():
            fix = _fix(call, stores[-1], opens)
            for store in stores:
                where = line_of(call, store)
                message = f"`{store.target.name}` is set after the device was opened {where}"
                yield Diagnostic(at(store), message, fix, summed=True)


def _precedes(trace: Trace, call: Call, store: Store) -> bool:
    """A file's own trace also visits uncalled functions, in an order that means nothing."""
    is_ordered = isinstance(trace, Program) or call.frame in (store.frame, store.frame.module)
    return call.index < store.index and is_ordered and agree(arms(call), arms(store))


def _fix(early: Call, last: Store, opens: list[Call]) -> Fix | None:
    statement = early.statement
    if not isinstance(statement, ast.Expr):
        return None
    opening = text(early, statement.value)
    if not opening.endswith("default()"):
        return None
    removal = Remove(at(early, statement))
    if any(call.index > last.index and call.statement is not statement for call in opens):
        return Fix("Remove the early `open`", (removal,), safe=False)
    if early.frame is not last.frame or arms(early).items() - arms(last).items():
        return None
    moved = insert(after_on_every_path(last, early), Code("${0}", (opening,)))
    return Fix("Open the device after the options", (removal, moved), safe=False)
