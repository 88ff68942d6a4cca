"""The edits that several rules of this family make."""

import ast

from porter.analysis import syntax
from porter.analysis.trace import Call, Site, parameter
from porter.lint.editing import at
from porter.rewrite.edits import Code, Fix, Replace, SetArgument


def sort(site: Site, node: ast.expr, key: str | None = None) -> Replace:
    """Wrap `node` in `sorted`, which takes the place of a `list` that is around it."""
    if key:
        return Replace(at(site, node), Code(f"${{builtins.sorted}}(${{it}}, key={key})"))
    outer = syntax.parent(site.statement, node)
    if (
        isinstance(outer, ast.Call)
        and syntax.is_call_of(outer, "list")
        and not site.frame.holder("list")
    ):
        return Replace(at(site, outer.func), Code("${builtins.sorted}"))
    return Replace(at(site, node), Code("${builtins.sorted}(${it})"))


def set_arguments(title: str, call: Call, values: dict[str, Code]) -> Fix | None:
    """An unsafe fix that sets arguments, unless one may hide behind `*` or `**`."""
    if not (call.is_plain or all(call.argument_node(spec) for spec in values)):
        return None
    edits = tuple(
        SetArgument(at(call), keyword, code, position)
        for spec, code in values.items()
        for keyword, position in [parameter(spec)]
    )
    return Fix(title, edits, safe=False) if edits else None
