"""Edits that several families of rules make for the Ascend adapter."""

from __future__ import annotations

import ast
from textwrap import indent
from typing import NamedTuple

from porter.analysis import insertion, syntax
from porter.analysis.insertion import InsertionPoint
from porter.analysis.trace import Call, Site, Trace
from porter.ascend.adapter import graph_packages
from porter.lint.editing import at, before, insert
from porter.lint.rule import Options
from porter.rewrite.edits import Code, Edit, Remove

DORMANT = """\
if "PORTER_DUMP_DIR" in ${os.environ}:
    import porter_runtime
    porter_runtime.%s"""
_BEFORE_THE_ADAPTER = -110
_BEFORE_ITS_USE = -1


class AdapterName(NamedTuple):
    """A template for something in the adapter, and the edits after which it is valid."""

    template: str
    edits: tuple[Edit, ...] = ()


def adapter_name(trace: Trace, options: Options, site: Site, dotted: str) -> AdapterName:
    """Name `dotted`, a path inside `npu_bridge`, at `site`, from the package that will be there."""
    packages = graph_packages(trace, options.framework_version)
    if len(packages) == 1:
        return AdapterName(f"${{{packages[0]}.{dotted}}}")
    name, code = import_code(packages, dotted)
    return AdapterName(name, (insert(before(site), Code(code), _BEFORE_ITS_USE),))


def import_code(packages: tuple[str, ...], dotted: str) -> tuple[str, str]:
    """Templates for a new name, and for an import that binds it from one package or the other."""
    module, _, own = dotted.rpartition(".")
    name = f"${{fresh:{own}}}"
    first, *others = (f"from {package}.{module} import {own} as {name}" for package in packages)
    if not others:
        return name, first
    return name, f"try:\n    {first}\nexcept ImportError:  # TensorFlow 2\n    {others[0]}"


def if_installed(imports: str, use: str, otherwise: str) -> str:
    """A template that also runs where there is no adapter."""
    blocks = {"try": imports, "except ImportError": otherwise, "else": use}
    return "\n".join(f"{head}:\n{indent(body, '    ')}" for head, body in blocks.items())


def runtime_start(trace: Trace) -> Call | None:
    """The call that begins a recording. A hook does so if nothing has before."""
    return next(iter(trace.calls("porter_runtime.{start,add_dump_callback,add_dump_hook}")), None)


def start_runtime_by(trace: Trace, place: InsertionPoint) -> tuple[Edit, ...]:
    """Have the runtime start before anything else that is inserted at `place`."""
    start = runtime_start(trace)
    if start is None or insertion.precedes(start, place):
        return ()
    edits: list[Edit] = [insert(place, Code(DORMANT % "start()"), _BEFORE_THE_ADAPTER, True)]
    if block := _dormant_block(start):
        edits.append(Remove(at(start, block)))
    return tuple(edits)


def _dormant_block(start: Call) -> ast.If | None:
    """The `if` around the call, if it holds nothing else that the script needs."""
    root = start.frame.function.node if start.frame.function else start.script.tree
    around = [block[index] for block, index in syntax.path(root, start.statement)]
    match around[-2:]:
        case [ast.If(body=[ast.Import(), _], orelse=[]) as block, _] if start.name == "start":
            uses = start.script.text.count("porter_runtime.")
            is_own_import = start.script.text.count("import porter_runtime") >= uses
            return block if is_own_import and "PORTER_DUMP_DIR" in ast.dump(block.test) else None
    return None
