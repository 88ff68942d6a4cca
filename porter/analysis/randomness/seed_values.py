"""Whether the value of a seed is the same in every run, and each time that it is set."""

import ast

from porter.analysis import syntax
from porter.analysis.api_tables import is_call, labels
from porter.analysis.dataflow import ancestors
from porter.analysis.trace import Branch, Call, Iteration, Site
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

_STEADY = ("builtins.", "os.", "json.", "yaml.", "?.get")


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
    return is_call(value, "os.getenv os.environ.get") and value.argument("default", 1) is None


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


def volatile_origin(seed: Value) -> tuple[Call, str] | None:
    """The call that makes a seed change from run to run, and what to call its result."""

    def is_unrelated(value: Value) -> bool:
        """Data that merely came from a file with a time in its name, say."""
        if isinstance(value, Call):
            is_conversion = is_call(value, "{builtins,struct,math,numpy,time}.*")
            return not (is_conversion or value.receiver or value.api in labels("volatile"))
        is_setting = isinstance(value, Member) and isinstance(value.owner, Instance)
        return is_setting or isinstance(value, Iteration | Unpacked)

    for value in ancestors([seed], stop=is_unrelated):
        if isinstance(value, Call) and (origin := labels("volatile").get(value.api)):
            hashed = [arg.default for arg in value.args if value.name == "hash"]
            if not any(isinstance(item, int | float) for item in hashed):
                return value, origin
    return None
