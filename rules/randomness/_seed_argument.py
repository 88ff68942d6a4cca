"""Editing the seed argument of a call."""

from __future__ import annotations

import ast

from porter.analysis import syntax
from porter.analysis.trace import Call
from porter.lint.editing import at, text
from porter.rewrite.edits import Code, Edit, Replace, SetArgument
from porter.rules.randomness._tables import parameter


def give_seed(call: Call, spec: str, seed: Code) -> Edit | None:
    """Pass `seed` where the call has none. A variable that may hold one still has its way."""
    keyword, position = parameter(spec)
    node = call.argument_node(keyword, position)
    match node:
        case ast.Call(ast.Attribute(attr="get_flag_value"), [_, ast.Constant(None) as fallback]):
            node = fallback
    hole = f"${{{len(seed.quoted)}}}"
    if isinstance(node, ast.Constant):
        return Replace(at(call, node), seed)
    if node and syntax.is_reference(node):
        fallback_seed = f"({seed.template})" if " if " in seed.template else seed.template
        template = f"{fallback_seed} if {hole} is None else {hole}"
        return Replace(at(call, node), Code(template, (*seed.quoted, text(call, node))))
    if node or not call.is_plain or not isinstance(call.node, ast.Call):
        return None
    if position == 0 and not call.kwargs:
        callee = text(call, call.node.func)
        return Replace(at(call), Code(f"{hole}({seed.template})", (*seed.quoted, callee)))
    return SetArgument(at(call), keyword, seed, position)
