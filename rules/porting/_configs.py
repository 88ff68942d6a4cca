"""The calls that take a config, whether it selects the NPU, and how to make it do so."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.analysis.values import NONE, Member, Value
from porter.lint.editing import at, before
from porter.rewrite.edits import Code, Edit, Fix, Replace, SetArgument
from porter.rules.porting import _helpers, _tables
from porter.rules.porting._paths import is_for_other_hardware
from porter.rules.porting._route import Route
from porter.rules.porting._start import owner_of
from porter.tables import api_set

_EARLIEST_UNLISTED_POSITION = 3


class Slot(NamedTuple):
    """The parameter of one call that takes a config."""

    call: Call
    keyword: str
    position: int | None

    @property
    def value(self) -> Value:
        return self.call.argument(self.keyword, self.position) or NONE

    @property
    def is_empty(self) -> bool:
        """Whether the call certainly passes nothing for the parameter."""
        position = _EARLIEST_UNLISTED_POSITION if self.position is None else self.position
        is_passed = self.keyword in self.call.kwargs or len(self.call.args) > position
        return self.call.is_plain and not is_passed


def unported(program: Program, section: str) -> Iterator[Slot]:
    """One slot for each call in the source that never gets a config for the NPU."""
    visits: dict[ast.AST, list[Slot]] = {}
    for call, parameter in program.match(_tables.labelled(section)):
        keyword, _, position = parameter.partition("@")
        slot = Slot(call, keyword, int(position) if position else None)
        visits.setdefault(call.node, []).append(slot)
    for slots in visits.values():
        if not program.is_ported or all(_was_overlooked(program, slot) for slot in slots):
            yield slots[0]


def wrap(program: Program, route: Route, slot: Slot, helper: str, keyword: str) -> Fix | None:
    """Pass the slot's config through a helper, which keeps the options that it has."""
    name = _helpers.name(route, helper)
    node = slot.call.argument_node(slot.keyword, slot.position)
    func = node.func if isinstance(node, ast.Call) else None
    if isinstance(func, ast.Name) and func.id == helper and not slot.call.frame.holder(helper):
        edit = _helpers.bind(program, route, slot.call, func)
        return _fix(program, route, slot, f"Import `{helper}`", edit)
    if node:
        edit = Replace(at(slot.call, node), Code(f"{name}({keyword}=${{it}})"))
        return _fix(program, route, slot, f"Pass the config through `{helper}`", edit)
    return fill(program, route, slot, f"{name}()") if slot.is_empty else None


def fill(program: Program, route: Route, slot: Slot, template: str) -> Fix:
    edit = SetArgument(at(slot.call), slot.keyword, Code(template), slot.position)
    return _fix(program, route, slot, "Give it a config for the NPU", edit)


def passes_none_by_position(call: Call) -> bool:
    """Whether this is `Session(target, graph, None)`, which fails once `npu_init` is imported."""
    is_session = call.api in api_set("tensorflow.{,Interactive}Session") and len(call.args) > 2
    return is_session and any(option.default is None for option in call.args[2].options)


def _fix(program: Program, route: Route, slot: Slot, title: str, edit: Edit) -> Fix:
    return Fix(title, (edit, *_helpers.prerequisites(program, route, before(slot.call))), False)


def _was_overlooked(program: Program, slot: Slot) -> bool:
    """In a ported program, only a config that is seen to be a stock one is a fault."""
    call = slot.call
    if passes_none_by_position(call):
        return True
    if call.is_open or is_for_other_hardware(program, call) or _is_left_to_the_patch(program, call):
        return False
    if slot.value is NONE and slot.position is None and not slot.is_empty:
        return False
    stock = api_set(_tables.routes("stock-configs"))
    is_stock = all(
        option.default is None or (isinstance(option, Call) and option.api in stock)
        for option in slot.value.options
    )
    return is_stock and program.derive(_npu_configs).isdisjoint(ancestors([slot.value]))


def _is_left_to_the_patch(program: Program, call: Call) -> bool:
    func = call.callee_node
    spelling = getattr(func, "attr", None) or getattr(func, "id", "")
    is_converted = spelling in api_set(_tables.routes("converted"))
    return not is_converted and _helpers.patches_sessions(program)


def _npu_configs(program: Program) -> set[Value]:
    """Every config that a helper of the adapter, or the program itself, set up for the NPU."""
    found: list[Value] = []
    for call in program.calls(_tables.routes("adapter-configs")):
        found += [call, *call.args, *call.kwargs.values()]
    for call in program.calls("*.add *.append *.extend"):
        for receiver in call.receiver.options if call.receiver else ():
            if isinstance(receiver, Member) and receiver.name == "custom_optimizers":
                found += [call, owner_of(receiver)]
    return {option for value in found for option in value.options if isinstance(option, Call)}
