"""The value of an inserted seed."""

from __future__ import annotations

import ast
import re
from functools import cache

from porter import tables
from porter.analysis import syntax
from porter.analysis.dataflow import ancestors
from porter.analysis.paths import is_repeated
from porter.analysis.program import Program
from porter.analysis.trace import Branch, Call, Callback, Iteration, Site
from porter.analysis.values import (
    NOTHING,
    Computed,
    Const,
    Flag,
    Instance,
    Member,
    Position,
    Union,
    Unpacked,
    Value,
)
from porter.rewrite.edits import Code
from porter.rules.randomness._tables import table

_WRITTEN_BY_FIX = re.compile(r"rand(range|int)\((1, )?2 \*\* 31\)$|^task_seed")
_MOST_GRAPHS = 9
_STEADY = ("builtins.", "os.", "json.", "yaml.", "?.get")
IS_RECORDING = Code('"PORTER_DUMP_DIR" in ${os.environ}')


def while_recording(seed: Code, otherwise: str = "None") -> Code:
    """An expression that gives `seed` only in a recorded run."""
    return seed._replace(template=f"{seed.template} if {IS_RECORDING.template} else {otherwise}")


def runs_often(program: Program, site: Site) -> bool:
    return is_repeated(site) or program.derive(_visits).get(site.node, 0) > 1


def within(template: str, seed: Code) -> Code:
    """`seed` in the place of `%s`."""
    return seed._replace(template=template % seed.template)


def plus(seed: Code, offset: int | str | None) -> Code:
    if isinstance(offset, int) and seed.template.isdigit():
        return Code(str(int(seed.template) + offset))
    return seed._replace(template=f"{seed.template} + {offset}") if offset else seed


def spelled(seed: Value, site: Site, program: Program) -> Code | None:
    """The user's own seed as it can be written at `site`."""
    is_in_main = any(site.within(Callback)) and not isinstance(site.scope, Callback)
    is_parsed = is_in_main or not (program.calls("absl.app.run") or "absl" in program.packages)
    name = site.spell(seed) if is_parsed or not isinstance(seed, Flag) else None
    return Code("${0}", (name,)) if name else None


def is_reusable(seed: Value) -> bool:
    """Whether every generator accepts this seed, as far as is known, and it never changes."""
    defaults = [option.default for option in seed.options]
    is_valid = all(d is NOTHING or (type(d) is int and 0 <= d < 2**32 - 2**16) for d in defaults)
    return is_valid and not volatile_origin(seed)


def may_be_none(seed: Value, site: Site) -> bool:
    """Whether the seed is None when the flags are left alone, and no test keeps it from `site`."""
    tests = [branch.fork.test for branch in site.within(Branch) if branch.fork.test]
    if type(seed) is Const:
        return seed.default is None and not any(_guards(b, site) for b in site.within(Branch))
    nones = {o for o in seed.options if o.default is None or _is_unset_variable(o)}
    tested = ancestors(tests, stop=lambda value: isinstance(value, Call) and value not in nones)
    return bool(nones) and nones.isdisjoint(tested)


def _guards(branch: Branch, site: Site) -> bool:
    """Whether `branch` is taken only when something that `site` is given is not None."""
    guard = syntax.none_test(branch.node.test) if isinstance(branch.node, ast.If) else None
    if not guard or guard[1] != bool(branch.arm):
        return False
    return any(isinstance(n, ast.expr) and syntax.same(guard[0], n) for n in ast.walk(site.node))


def _is_unset_variable(value: Value) -> bool:
    """Whether `value` is read from the environment with nothing to fall back on."""
    is_read = isinstance(value, Call) and value.api in ("os.getenv", "os.environ.get")
    return is_read and isinstance(value, Call) and value.argument("default", 1) is None


def varies(seed: Value, since: int = -1) -> bool:
    """Whether a seed follows a loop or a task, or was drawn after the event with index `since`."""
    for value in ancestors([seed], stop=lambda value: isinstance(value, Instance | Flag)):
        if isinstance(value, Call):
            if value.index > since and not value.api.startswith(_STEADY):
                return True
        elif isinstance(value, Iteration | Position | Unpacked) or _is_one_of_several(value):
            return True
    return False


def _is_one_of_several(value: Value) -> bool:
    """Whether `value` is an item of a list of numbers, or a counter that a loop raises."""
    numbers = [item for item in value.inputs if type(item) is Const and type(item.default) is int]
    is_open = value.default is NOTHING and type(value) in (Union, Computed)
    return is_open and bool(numbers) and len(numbers) == len(value.inputs)


def is_porters(site: Site, node: ast.expr | None, default: int) -> bool:
    """A guess that no author chose a seed, because `fix` writes that value in such a place."""
    if isinstance(node, ast.IfExp):
        node = node.body
    while isinstance(node, ast.BinOp):
        node = node.left
    if isinstance(node, ast.Constant) and type(node.value) is int:
        return 0 <= node.value - default <= _MOST_GRAPHS and _is_written_as_fix_does(site)
    return node is not None and bool(_WRITTEN_BY_FIX.search(ast.unparse(node)))


def _is_written_as_fix_does(site: Site) -> bool:
    if not (isinstance(site, Call) and site.is_bare):
        return True
    written = getattr(site.callee, "written", "")
    if "tensorflow" in site.api:
        return written.endswith("v1.set_random_seed")
    is_imported = isinstance(site.callee_node, ast.Name)
    return follows_the_setup(site) and written == site.api and not is_imported


def follows_the_setup(site: Site) -> bool:
    """`fix` seeds all but graphs straight after an import, a mode switch or a call of `init`."""
    block, index = syntax.path(site.script.tree, site.statement)[-1]
    others = [s for s in block[:index] if not (_is_a_seed(s) or syntax.is_text(s))]
    match others[-1:]:
        case []:
            return block is site.script.tree.body
        case [ast.Expr(ast.Call(args=[]))]:
            return True
    return any(map(syntax.is_import, syntax.statements(others[-1:])))


def _is_a_seed(statement: ast.stmt) -> bool:
    call = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(call, ast.Call) and ast.unparse(call.func).endswith("seed")


def volatile_origin(seed: Value) -> tuple[Call, str] | None:
    """The call that makes a seed change from run to run, and what to call its result."""

    def is_unrelated(value: Value) -> bool:
        """Data that merely came from a file with a time in its name, say."""
        if isinstance(value, Call):
            is_conversion = value.api.startswith(
                ("builtins.", "struct.", "math.", "numpy.", "time.")
            )
            return not (is_conversion or value.receiver or value.api in _volatile())
        is_setting = isinstance(value, Member) and isinstance(value.owner, Instance)
        return is_setting or isinstance(value, Iteration | Unpacked)

    for value in ancestors([seed], stop=is_unrelated):
        if isinstance(value, Call) and (origin := _volatile().get(value.api)):
            hashed = [arg.default for arg in value.args if value.name == "hash"]
            if not any(isinstance(item, int | float) for item in hashed):
                return value, origin
    return None


def _visits(program: Program) -> dict[object, int]:
    visits: dict[object, int] = {}
    for call in program.of(Call):
        visits[call.node] = visits.get(call.node, 0) + 1
    return visits


@cache
def _volatile() -> tables.Table[str]:
    return tables.labelled(table("seeds")["volatile"])
