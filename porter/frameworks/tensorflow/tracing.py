"""Which code TensorFlow 2 traces into a graph of its own, and when it traces that code again."""

import ast
from collections.abc import Iterator
from itertools import pairwise
from typing import TypeGuard

from porter.analysis import paths
from porter.analysis.api_tables import is_call, listed, section
from porter.analysis.program import Program
from porter.analysis.trace import Branch, Call, Callback, Entry, Iteration, Loop, Site
from porter.analysis.values import NOTHING, Computed, Instance, Position, Union, Value, leaves

PYTHON_OPS = ("py_func", "py_function", "numpy_function", "from_generator")


def is_step(value: Value) -> TypeGuard[Call]:
    """Whether `value` is a step of a pipeline that traces its function, and not a pool's `map`."""
    if not is_call(value, section("traced-steps")):
        return False
    return not any(getattr(o, "name", "").endswith("Pool") for o in leaves(*value.callee.inputs))


def is_in_a_layer(op: Call) -> bool:
    apis = (scope.api for scope in op.within(Callback))
    return any(api.startswith("keras.") and not api.endswith((".fit", ".compile")) for api in apis)


def is_function(scope: Callback) -> bool:
    by = scope.by.receiver if isinstance(scope.by, Call) and scope.by.receiver else scope.by
    return getattr(by, "api", "") == "tensorflow.function"


def traced_scopes(site: Site) -> Iterator[Callback]:
    for scope in site.within(Callback):
        if scope.api.rpartition(".")[2] in PYTHON_OPS:
            return
        is_inner = scope.api in listed("traces") and any(traced_scopes(scope))
        if is_step(scope.by) or is_inner or is_function(scope):
            yield scope


def tests_a_tensor(branch: Branch) -> bool:
    """AutoGraph turns such an `if` into a `cond`."""
    test = branch.fork.test
    inputs = test.inputs if test and test.default is NOTHING else ()
    return any(getattr(value, "api", "").startswith("tensorflow.") for value in inputs)


def _function_entry(unit: Site, op: Call) -> Entry | None:
    """The entry into the function that holds `op`, if `unit` is a call of a `tf.function`."""
    entries = op.within(Entry) if isinstance(unit, Callback) and is_function(unit) else ()
    return next((entry for entry in entries if entry.scope is unit), None)


def trace_of(unit: Site, op: Call) -> object:
    """All the calls of one `tf.function` share its graph."""
    entry = _function_entry(unit, op)
    return entry.function if entry else unit


def retracing_loops(op: Call, unit: Site) -> Iterator[Loop]:
    """The loops in each pass of which `unit` is traced again."""
    owner = unit if isinstance(unit, Callback) else next(unit.within(Callback))
    entry = _function_entry(owner, op)
    function = entry and entry.function
    callers = [site for site in (owner, *owner.within(Entry)) if site.frame.function]
    for loop in unit.within(Loop):
        frames = [s.frame for s in callers if s.frame is not loop.frame and s.is_inside(loop)]
        if (
            not function
            or loop.is_inside(owner)
            or (isinstance(owner.by, Call) and owner.by.is_inside(loop))
            or function.statement in ast.walk(loop.node)
            or function.closure in frames
        ):
            yield loop


def loops_that_retrace(site: Call) -> Iterator[Loop]:
    """The loops that give a `tf.function` another Python number, for which it is traced again."""
    scope, given = _outermost_function(site)
    is_typed = scope and "input_signature" in getattr(scope.by, "kwargs", ())
    if scope and not is_typed and any(map(_is_a_changing_number, given)):
        yield from scope.within(Loop)


def is_traced_for_many_objects(program: Program, op: Call) -> bool:
    """A `tf.function` that is a method is traced for each object of its class."""
    owner = next(iter(_outermost_function(op)[1]), None)
    init = owner.cls.find("__init__") if isinstance(owner, Instance) else None
    calls = program.of(Call) if init else ()
    made = {entry for call in calls for entry in call.within(Entry) if entry.function is init}
    return len(made) > 1 or any(any(entry.within(Loop)) for entry in made)


def _outermost_function(site: Call) -> tuple[Callback | None, list[Value]]:
    """The first `tf.function` on the way to `site`, and its arguments."""
    scope = next(reversed(list(traced_scopes(site))), None)
    if not scope or not is_function(scope):
        return None, []
    inside = next((b for a, b in pairwise(paths.callers(site)) if a.scope is scope), None)
    return scope, inside.frame.arguments if inside else []


def _is_a_changing_number(value: Value) -> bool:
    if isinstance(value, Iteration):
        return is_call(value.over, "builtins.range")
    if isinstance(value, Position):
        return True
    is_open = type(value) in (Computed, Union) and value.default is NOTHING and bool(value.inputs)
    numbers = (v for v in value.inputs if type(v.default) not in (int, float))
    return is_open and all(map(_is_a_changing_number, numbers))
