import ast
import re
from collections.abc import Iterator

from porter.analysis import names
from porter.analysis.trace import Import, Trace
from porter.analysis.values import UNKNOWN, Class, Function, Module, Symbol, Value
from porter.lint.editing import after, at, insert
from porter.lint.rule import Diagnostic, ModuleRule
from porter.rewrite.edits import Code, Fix

_STAR = "npu_bridge.npu_init"
_STAR_IMPORT = re.compile(r"npu_init\s+import\s*\*")
_AT_RISK = re.compile(
    r"\bv[12]\s+as\s+tf\b|\btf\s*=|import\b.*\b(?:util|session|backend)\b"
    r"|class\s+(?:Dump|Profiling|Memory)Config\b"
)
_NOT_IN_COMPAT = ("contrib", "python", "core")
_IMPORTS = ("import tensorflow.compat.v1 as tf", "from npu_bridge.npu_init import *")
_EXAMPLE = "%s\n%s\n\nsession = tf.Session()\n"


class ReboundName(ModuleRule):
    """The adapter's star import rebinds `tf`, or another name that the script had bound.

    `npu_init` has no `__all__`, so it also exports its own `tf`, `util`, `session` and `backend`.
    After `import tensorflow.compat.v1 as tf` that is a warning, since on TensorFlow 1.15 the two
    modules are nearly the same.
    """

    code = "NPU011"
    name = "rebound-name"
    why = "The rest of the file calls into another module than its author imported."
    source = "The adapter's `npu_init.py`."
    fix_safety = (
        "The earlier import is repeated after the star import. That is safe for `compat.v1` unless "
        "the file uses `tf.contrib`, and unsafe for the rest, where code may rely on either."
    )
    triggers = ("npu_init",)
    bad = (_EXAMPLE % _IMPORTS,)
    good = (_EXAMPLE % _IMPORTS[::-1],)

    def concerns(self, text: str) -> bool:
        """Most ported files have the star import, and few bind such a name above it."""
        stars = list(_STAR_IMPORT.finditer(text)) if "npu_init" in text else []
        return bool(stars and _AT_RISK.search(text, 0, stars[-1].start()))

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        for star in trace.of(Import):
            if not star.is_star or star.module.api != _STAR or star.script is not trace.script:
                continue
            bound = star.frame.names_at(star.clock)
            for name, target in names.star_exports()[_STAR].items():
                old = bound.get(name)
                if old and _differs(star, old, names.symbol(target)) and _is_used(star, name):
                    yield _report(star, name, old)


def _differs(star: Import, old: Value, new: Symbol) -> bool:
    if not isinstance(old, Symbol):
        return old is UNKNOWN or isinstance(old, Module | Class | Function)
    if old.api != "tensorflow" or new.api != "tensorflow":
        return old.api != new.api
    is_v1 = star.module.written.startswith("npu_device")
    return old.written != ("tensorflow.compat.v1" if is_v1 else "tensorflow")


def _is_used(star: Import, name: str) -> bool:
    """Whether the file reads the name, and does not bind it again at the star import's level."""
    history = star.frame.history
    bindings = [moment for moment, bound, _ in history if bound == name and moment > star.clock]
    uses = (node for node in ast.walk(star.script.tree) if isinstance(node, ast.Name))
    return len(bindings) == 1 and any(n.id == name and n.lineno > star.node.lineno for n in uses)


def _report(star: Import, name: str, old: Value) -> Diagnostic:
    was = f"`{old.written}`" if isinstance(old, Symbol) else "the script's own"
    is_v1 = isinstance(old, Symbol) and old.written == "tensorflow.compat.v1"
    fix = None
    if source := _import_of(star, name):
        is_safe = is_v1 and not any(f"{name}.{x}" in star.script.text for x in _NOT_IN_COMPAT)
        fix = Fix(f"Import `{name}` again", (insert(after(star), Code(source)),), is_safe)
    message = f"This import rebinds `{name}`, which was {was}"
    return Diagnostic(at(star), message, fix, "warning" if is_v1 else None)


def _import_of(star: Import, name: str) -> str | None:
    """The last top-level statement above `star` that imports `name`, cut down to that name."""
    found = None
    for statement in star.script.tree.body:
        if statement.lineno >= star.node.lineno:
            break
        aliases = statement.names if isinstance(statement, ast.Import | ast.ImportFrom) else []
        for alias in (each for each in aliases if (each.asname or each.name) == name):
            if isinstance(statement, ast.ImportFrom):
                found = ast.unparse(ast.ImportFrom(statement.module, [alias], statement.level))
            else:
                found = ast.unparse(ast.Import([alias]))
    return found
