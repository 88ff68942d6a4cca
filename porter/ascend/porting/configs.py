"""The calls that take a config, whether it selects the NPU, and how to make it do so."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call, parameter, visits_by_node
from porter.analysis.values import NONE, Member, Value, root_of
from porter.ascend.packages import is_ported
from porter.ascend.porting import npu_init
from porter.ascend.porting.obstacles import is_for_other_hardware
from porter.ascend.porting.routes import ROUTES, Route
from porter.lint.editing import at, before
from porter.rewrite.edits import Code, Edit, Fix, Replace, SetArgument
from porter.tables import api_set

_EARLIEST_UNLISTED_POSITION = 3


class ConfigArgument(NamedTuple):
    """The config that one call is given, or could be."""

    call: Call
    keyword: str
    position: int | None

    @property
    def value(self) -> Value:
        return self.call.argument(self.keyword, self.position) or NONE

    @property
    def is_empty(self) -> bool:
        """Whether the call certainly passes nothing for it."""
        position = _EARLIEST_UNLISTED_POSITION if self.position is None else self.position
        is_passed = self.keyword in self.call.kwargs or len(self.call.args) > position
        return self.call.is_plain and not is_passed


def unported(program: Program, section: str) -> Iterator[ConfigArgument]:
    """One for each call in the source that never gets a config for the NPU."""
    arguments = dict(program.match(ROUTES.labels(section)))
    for visits in visits_by_node(arguments):
        seen = [ConfigArgument(call, *parameter(arguments[call])) for call in visits]
        if not is_ported(program) or all(_was_overlooked(program, config) for config in seen):
            yield seen[0]


def wrap(
    program: Program, route: Route, config: ConfigArgument, helper: str, keyword: str
) -> Fix | None:
    """Pass the config through a helper, which keeps the options that it has."""
    name = npu_init.name(route, helper)
    node = config.call.argument_node(config.keyword, config.position)
    func = node.func if isinstance(node, ast.Call) else None
    if isinstance(func, ast.Name) and func.id == helper and not config.call.frame.holder(helper):
        edit = npu_init.bind(program, route, config.call, func)
        return _fix(program, route, config, f"Import `{helper}`", edit)
    if node:
        edit = Replace(at(config.call, node), Code(f"{name}({keyword}=${{it}})"))
        return _fix(program, route, config, f"Pass the config through `{helper}`", edit)
    return fill(program, route, config, f"{name}()") if config.is_empty else None


def fill(program: Program, route: Route, config: ConfigArgument, template: str) -> Fix:
    edit = SetArgument(at(config.call), config.keyword, Code(template), config.position)
    return _fix(program, route, config, "Give it a config for the NPU", edit)


def passes_none_by_position(call: Call) -> bool:
    """Whether this is `Session(target, graph, None)`, which fails once `npu_init` is imported."""
    is_session = call.api in api_set("tensorflow.{,Interactive}Session") and len(call.args) > 2
    return is_session and any(option.default is None for option in call.args[2].options)


def _fix(program: Program, route: Route, config: ConfigArgument, title: str, edit: Edit) -> Fix:
    return Fix(title, (edit, *npu_init.prerequisites(program, route, before(config.call))), False)


def _was_overlooked(program: Program, config: ConfigArgument) -> bool:
    """In a ported program, only a config that is seen to be a stock one is a fault."""
    call = config.call
    if passes_none_by_position(call):
        return True
    if call.is_open or is_for_other_hardware(program, call) or _is_left_to_the_patch(program, call):
        return False
    if config.value is NONE and config.position is None and not config.is_empty:
        return False
    stock = ROUTES.apis("stock-configs")
    is_stock = all(
        option.default is None or (isinstance(option, Call) and option.api in stock)
        for option in config.value.options
    )
    return is_stock and program.derive(_npu_configs).isdisjoint(ancestors([config.value]))


def _is_left_to_the_patch(program: Program, call: Call) -> bool:
    func = call.callee_node
    spelling = getattr(func, "attr", None) or getattr(func, "id", "")
    is_converted = spelling in ROUTES.apis("converted")
    return not is_converted and npu_init.patches_sessions(program)


def _npu_configs(program: Program) -> set[Value]:
    """Every config that a helper of the adapter, or the program itself, set up for the NPU."""
    found: list[Value] = []
    for call in program.calls(ROUTES["adapter-configs"]):
        found += [call, *call.args, *call.kwargs.values()]
    for call in program.calls("*.add *.append *.extend"):
        for receiver in call.receivers:
            if isinstance(receiver, Member) and receiver.name == "custom_optimizers":
                found += [call, root_of(receiver)]
    return {option for value in found for option in value.options if isinstance(option, Call)}
