"""Naming the helpers of `npu_init`, whose import depends on the route."""

from __future__ import annotations

import ast

from porter.analysis import paths, syntax
from porter.analysis.insertion import InsertionPoint
from porter.analysis.program import Program
from porter.analysis.trace import Import, Site
from porter.ascend import startup
from porter.ascend.porting.routes import Route
from porter.lint.editing import at, before, insert
from porter.rewrite.edits import Code, Edit, Replace

_MODULES = {Route.BRIDGE: "npu_bridge.npu_init", Route.COMPAT: "npu_device.compat.v1.npu_init"}
_EITHER_IMPORT = """\
try:
    from npu_bridge import npu_init
except ImportError:  # TensorFlow 2
    import npu_device
    from npu_device.compat.v1 import npu_init
    npu_device.compat.enable_v1()"""


def name(route: Route, helper: str) -> str:
    """A template for the helper. It is valid where `prerequisites` have been added."""
    if route is Route.EITHER:
        return f"npu_init.{helper}"
    return f"${{{_MODULES[route]}.{helper}}}"


def bind(program: Program, route: Route, site: Site, helper: ast.Name) -> Edit:
    """Mend a use of a helper whose import is missing."""
    if route is Route.EITHER:
        return Replace(at(site, helper), Code(name(route, helper.id)))
    code = Code(f"from {_MODULES[route]} import {helper.id}")
    return insert(_import_place(program, before(site)), code, startup.BEFORE_THE_SEEDS - 2)


def prerequisites(program: Program, route: Route, use: InsertionPoint) -> tuple[Edit, ...]:
    if route is Route.COMPAT and not program.calls("npu_device.compat.enable_v1"):
        return (enable_v1(program),)
    if route is Route.EITHER and not _imports_both(program, use):
        place = _import_place(program, use)
        return (insert(place, Code(_EITHER_IMPORT), startup.BEFORE_THE_SEEDS - 1, paragraph=True),)
    return ()


def enable_v1(program: Program) -> Edit:
    code = Code("${npu_device.compat.enable_v1}()")
    place = startup.after_set_up(program)
    return insert(place, code, startup.BEFORE_THE_SEEDS - 1, paragraph=True)


def has_star_import(program: Program) -> bool:
    """Whether the program has the import that the vendor's converter writes."""
    return any(i.is_star and i.module.api == "npu_bridge.npu_init" for i in program.of(Import))


def patches_sessions(program: Program) -> bool:
    """Whether `npu_init` is imported in any way, which gives every `Session` an NPU config."""
    return any("npu_init" in ast.dump(each.statement) for each in program.of(Import))


def _imports_both(program: Program, use: InsertionPoint) -> bool:
    return any(
        each.script is use.script and "npu_init" in each.frame.module.names
        for each in program.of(Import)
        if each.module.written == "npu_device.compat.v1"
    )


def _import_place(program: Program, use: InsertionPoint) -> InsertionPoint:
    """After the file's opening imports and its set-up, unless TensorFlow is imported further in."""
    body = use.script.tree.body
    end = next(i for i, top in enumerate(body) if use.statement in syntax.statements([top], True))

    def positions(sites: list[Site]) -> list[int]:
        statements = {step.statement for site in sites for step in paths.callers(site)}
        tops = enumerate(body[: end + (use.after and body[end] is use.statement)])
        return [i for i, top in tops if not statements.isdisjoint(syntax.statements([top]))]

    imports = positions([i for i in program.of(Import) if i.module.api.startswith("tensorflow")])
    if not imports:
        return use
    last = max([imports[0], *positions(startup.set_up(program))])
    while last + 1 < end and syntax.is_import(body[last + 1]):
        last += 1
    return InsertionPoint(use.script, body[last], after=True)
