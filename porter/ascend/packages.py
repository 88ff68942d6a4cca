"""Which of the adapter's packages a program can import, and the code that imports from it."""

import ast
from textwrap import indent
from typing import NamedTuple

from porter.analysis import paths, syntax
from porter.analysis.program import Program, parse_version
from porter.analysis.trace import Call, Import, Site, Trace
from porter.lint.editing import at, before, insert
from porter.lint.rule import Options
from porter.rewrite.edits import Code, Edit, Replace

BRIDGE, COMPAT = "npu_bridge", "npu_device.compat.v1"
"""The adapter for graphs on TensorFlow 1 and on 2. Each version has only its own package."""
_BEFORE_ITS_USE = -1


class AdapterName(NamedTuple):
    """A template for something in the adapter, and the edits after which it is valid."""

    template: str
    edits: tuple[Edit, ...] = ()


def is_ported(trace: Trace) -> bool:
    return not trace.packages.isdisjoint({"npu_bridge", "npu_device"})


def major_version(trace: Trace, setting: str | None) -> int | None:
    """TensorFlow's, from the adapter that is imported, or else from the setting or the code."""
    has_bridge, has_device = ("npu_bridge" in trace.packages), ("npu_device" in trace.packages)
    if has_bridge != has_device:
        return 1 if has_bridge else 2
    version = trace.version(setting) if isinstance(trace, Program) else parse_version(setting)
    return version[0] if version else None


def graph_packages(trace: Trace, setting: str | None) -> tuple[str, ...]:
    """`BRIDGE` or `COMPAT`, whichever the program can import. Both, if it may meet either."""
    if {"npu_bridge", "npu_device"} <= trace.packages:
        is_on_2 = all(import_that_excludes(trace, each) for each in imports_of(trace, BRIDGE))
        return (COMPAT,) if is_on_2 else (BRIDGE, COMPAT)
    return {1: (BRIDGE,), None: (BRIDGE, COMPAT)}.get(major_version(trace, setting), (COMPAT,))


def imports_of(trace: Trace, package: str) -> list[Import]:
    return [each for each in trace.of(Import) if each.package == package]


def import_that_excludes(trace: Trace, bridge: Import) -> Import | None:
    """An import of `npu_device` that a run with this import of `npu_bridge` cannot do without."""
    needed = (each for each in imports_of(trace, "npu_device") if not _is_tried(each))
    return next((each for each in needed if paths.together(each, bridge)), None)


def tries(site: Site) -> list[ast.Try]:
    """The `try` statements around `site`, in its own function, that may catch an ImportError."""
    around = (block[index] for block, index in site.blocks)
    return [s for s in around if isinstance(s, ast.Try) and any(map(_catches_imports, s.handlers))]


def adapter_name(trace: Trace, options: Options, site: Site, dotted: str) -> AdapterName:
    """Name `dotted`, a path inside `npu_bridge`, at `site`, from the package that will be there."""
    packages = graph_packages(trace, options.framework_version)
    if len(packages) == 1:
        return AdapterName(f"${{{packages[0]}.{dotted}}}")
    name, code = _import_code(packages, dotted)
    return AdapterName(name, (insert(before(site), Code(code), _BEFORE_ITS_USE),))


def call_instead(trace: Trace, options: Options, call: Call, dotted: str) -> list[Edit]:
    """The edits after which `call` is a call of `dotted`, a path inside `npu_bridge`."""
    name = adapter_name(trace, options, call, dotted)
    return [*name.edits, Replace(at(call, call.callee_node), Code(name.template))]


def if_installed(trace: Trace, options: Options, dotted: str, use: str, otherwise: str) -> str:
    """A template that runs `use`, with `dotted` for its `%s`, or `otherwise` with no adapter."""
    name, imports = _import_code(graph_packages(trace, options.framework_version), dotted)
    blocks = {"try": imports, "except ImportError": otherwise, "else": use % name}
    return "\n".join(f"{head}:\n{indent(body, '    ')}" for head, body in blocks.items())


def _import_code(packages: tuple[str, ...], dotted: str) -> tuple[str, str]:
    """Templates for a new name, and for an import that binds it from one package or the other."""
    module, _, own = dotted.rpartition(".")
    name = f"${{fresh:{own}}}"
    first, *others = (f"from {package}.{module} import {own} as {name}" for package in packages)
    if not others:
        return name, first
    return name, f"try:\n    {first}\nexcept ImportError:  # TensorFlow 2\n    {others[0]}"


def _is_tried(site: Site) -> bool:
    """A `try` around the call of a function is taken to be there for other errors."""
    imports = (step for step in paths.callers(site) if syntax.is_import(step.statement))
    return any(tries(step) for step in imports)


def _catches_imports(handler: ast.ExceptHandler) -> bool:
    wide = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
    return handler.type is None or not wide.isdisjoint(syntax.words(handler.type))
