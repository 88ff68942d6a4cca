"""Rules that exist only for the engine's tests, so that these do not hang on the real ones.

They look for calls by bare name: `old()` is to become `new()`, and so on.
"""

import ast
import sys
from textwrap import dedent

import pytest

import porter.rules
from porter.lint import checker, registry
from porter.rewrite.edits import Code, Fix, Location, Replace

TRAINS = "import keras\nmodel = keras.Sequential()\nmodel.fit(x, y)\n"
MISFITS = {
    "misfit_yield": "(yield)",
    "misfit_ping": "misfit_pong",
    "misfit_pong": "misfit_ping",
    "misfit_old": "old",
    "misfit_same": "misfit_same",
    "misfit_emoji": "f('\N{GRINNING FACE}')",
}

_HEAD = """
from porter.lint.rule import DocumentRule, ModuleRule, ProgramRule, Diagnostic
from porter.rewrite.edits import Fix, Location
from porter.source.document import Span
from tests.support.sample_rules import MISFITS, calls, rename
"""
_RULES = {
    ("NPU901", "old-call", "ModuleRule"): """
        triggers = ("old",)
        def check(self, trace):
            for at, name in calls(trace.scripts[:1], "old", "older", "old_risky", "old_stuck"):
                new = {"old": "new", "older": "old", "old_risky": "new"}.get(name)
                fix = new and rename(new, at, safe=name != "old_risky")
                yield Diagnostic(at, f"`{name}` is old", fix)
    """,
    ("NPU902", "loose-call", "ProgramRule"): """
        def check(self, program):
            anchors = [at for at, _ in calls([program.script], "anchor")]
            for at, _ in calls(program.scripts, "loose"):
                fix = rename(f"tied_{self.options.seed}", *anchors or [at])
                yield Diagnostic(at, f"Loose in {program.script.path.name}", fix)
    """,
    ("NPU903", "pair", "ProgramRule"): """
        def check(self, program):
            if places := [at for at, _ in calls(program.scripts, "half")]:
                yield Diagnostic(places[0], "Halves", rename("whole", *places))
    """,
    ("NPU904", "many", "ProgramRule"): """
        severity = "warning"
        def check(self, program):
            for at, _ in calls(program.scripts, "many"):
                yield Diagnostic(at, "One of many", rename("few", at), summed=True)
    """,
    ("NPU905", "misfit", "ModuleRule"): """
        triggers = ("misfit",)
        def check(self, trace):
            for at, name in calls(trace.scripts[:1], *MISFITS, "misfit_crash"):
                yield Diagnostic(at, "Misfit", rename(MISFITS[name], at))
    """,
    ("NPU906", "optional", "ModuleRule"): """
        opt_in = True
        triggers = ("optional",)
        def check(self, trace):
            for at, _ in calls(trace.scripts[:1], "optional"):
                yield Diagnostic(at, "Optional")
    """,
    ("NPU907", "todo", "DocumentRule"): """
        suffixes = (".sample",)
        def check(self, document, neighbours):
            for number, line in enumerate(document.lines, 1):
                if line.startswith("todo"):
                    yield Diagnostic(Location(document.path, Span(number, 0, number, 4)), "To do")
    """,
}


def calls(scripts, *names):
    for script in scripts:
        for node in ast.walk(script.tree):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) in names:
                yield Location.of(script, node.func), node.func.id


def rename(name, *places, safe=True):
    return Fix(f"Call {name}", tuple(Replace(at, Code(name)) for at in places), safe)


@pytest.fixture(scope="module")
def sample_rules(tmp_path_factory):
    """Leave porter with these rules and its own PTR rules, found as any rule is."""
    root = tmp_path_factory.mktemp("rules")
    (root / "samples").mkdir()
    (root / "samples" / "_shared.py").write_text("raise AssertionError('not a rule')")
    for (code, name, base), body in _RULES.items():
        lines = [f'"""Finds {name}."""', f"code, name = {code!r}, {name!r}", "why = 'It costs.'"]
        lines += dedent(body).split("\n")
        text = _HEAD + f"class Sample({base}):\n" + "".join(f"    {line}\n" for line in lines)
        (root / "samples" / f"{code.lower()}.py").write_text(text)

    discover = registry._rule_modules
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(porter.rules, "__path__", [*porter.rules.__path__, str(root)])
        kept = [name for name in discover() if name.split(".")[2] in ("samples", "tool")]
        patch.setattr(registry, "_rule_modules", lambda: kept)
        _forget_rules()
        yield
    _forget_rules()
    for name in [name for name in sys.modules if name.startswith("porter.rules.samples")]:
        del sys.modules[name]


def _forget_rules():
    for cached in (registry.all_rules, registry._by_code_and_name, checker.document_suffixes):
        cached.cache_clear()
