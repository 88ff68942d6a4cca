"""Calling a value: stepping into the program's own code, and recording every other call."""

import ast
from functools import partial

from porter.analysis import names
from porter.analysis.interpreter import external, library, objects
from porter.analysis.interpreter.machine import Arguments, Flow, Machine, Node
from porter.analysis.trace import Call, Callback, Entry, Fork
from porter.analysis.values import (
    ANY_TYPE,
    NONE,
    UNKNOWN,
    Class,
    Computed,
    Const,
    Frame,
    Function,
    Instance,
    Mapping,
    Member,
    Partial,
    Sequence,
    Symbol,
    Union,
    Unpacked,
    Value,
    leaves,
    union,
)

_VISITS_PER_SITE = 2
_DEEPEST = 40
_LOCAL = (Function, Partial, Class, Instance)


def call(m: Machine, callee: Value, arguments: Arguments, node: Node) -> Value:
    match callee:
        case Symbol() | Member():
            return _call_outside(m, callee, arguments, node)
        case Function():
            return _call_function(m, callee, arguments, node)
        case Partial():
            return _call_partial(m, callee, arguments, node)
        case Class():
            return _instantiate(m, callee, arguments, node)
        case Instance() if own := objects.method(m, callee, "__call__", node):
            return call(m, own, arguments, node)
        case Instance():
            return external.forward(m, callee, arguments, node)
        case Union():
            return _call_each(m, callee, arguments, node)
    return external.record(m, names.member(callee, "__call__"), arguments, node)


def call_the_uncalled(m: Machine) -> None:
    """Pass through each function of the script that no call has reached."""
    instances: dict[Class, Instance] = {}
    for function in m.defined:
        if function.closure.script is not m.main.script or function.node in m.entered:
            continue
        args: list[Value] = []
        if (cls := function.owner) and function.binding in ("method", "property"):
            args = [instances.setdefault(cls, _new_instance(m, cls))]
        m.frame, m.statement = function.closure, function.statement
        _call_function(m, function, Arguments(args, rest=UNKNOWN), function.statement)


def _call_outside(m: Machine, callee: Symbol | Member, arguments: Arguments, node: Node) -> Value:
    if callee.api.endswith(".__init__"):
        instance = callee.owner if isinstance(callee, Member) else next(iter(arguments.args), None)
        if isinstance(instance, Instance):
            args = arguments.args[isinstance(callee, Symbol) :]
            _initialise_base(m, instance, Arguments(args, arguments.kwargs, arguments.rest), node)
            return NONE
    model = library.model_of(callee.api)
    result = model and model(m, callee, arguments, node)
    return result or external.record(m, callee, arguments, node)


def _call_each(m: Machine, callees: Union, arguments: Arguments, node: Node) -> Value:
    """Outside callees are spellings of one thing more often than not, so only local ones fork."""
    local = [option for option in callees.options if isinstance(option, _LOCAL)]
    outside: dict[str, Value] = {}
    for option in objects.present(callees):
        if isinstance(option, Symbol | Member):
            outside.setdefault(option.api, option)
            if isinstance(option, Symbol) and ".compat." in option.written:
                outside[option.api] = option
        elif option not in local:
            known = outside.get(option.type)
            outside[option.type] = option if known is None else _either(known, option)
    results = [call(m, option, arguments, node) for option in outside.values()]
    if arms := [partial(call, m, option, arguments, node) for option in local]:
        results += m.choose(node, Fork(len(arms)), arms)
    return union(results)


def _either(first: Value, second: Value) -> Value:
    both = Computed([first, second])
    both.type = first.type
    return both


def _call_partial(m: Machine, callee: Partial, arguments: Arguments, node: Node) -> Value:
    kwargs = {**callee.kwargs, **arguments.kwargs}
    merged = Arguments([*callee.args, *arguments.args], kwargs, arguments.rest)
    if not callee.wrapper:
        return call(m, callee.target, merged, node)
    result = m.call_in(Callback(m, node, callee.wrapper), callee.target, merged)
    # A gradient function returns more than the function that it wraps.
    is_gradient = isinstance(callee.wrapper, Call) and "grad" in callee.wrapper.api.lower()
    return Computed([callee.wrapper, result]) if is_gradient else result


def _new_instance(m: Machine, cls: Class) -> Instance:
    instance = Instance(m.journal, cls)
    if cls.foreign:
        instance.type = names.result_type(external.base_of(cls).api)
    return instance


def _instantiate(m: Machine, cls: Class, arguments: Arguments, node: Node) -> Value:
    instance = _new_instance(m, cls)
    instance.inputs = tuple(arguments.values())
    if initialise := objects.method(m, instance, "__init__", node):
        call(m, initialise, arguments, node)
    else:
        instance.names.update(arguments.kwargs)
        _initialise_base(m, instance, arguments, node)
    return instance


def _initialise_base(m: Machine, instance: Instance, arguments: Arguments, node: Node) -> None:
    if instance.cls.foreign:
        instance.base = external.record(m, external.base_of(instance.cls), arguments, node)
        instance.absorb(instance.base)


def _call_function(m: Machine, function: Function, arguments: Arguments, node: Node) -> Value:
    definition = function.node
    results = m.followed.setdefault((node, definition), [])
    is_spent = len(results) >= _VISITS_PER_SITE or not m.calls_left
    is_off_topic = m.exhaustive and m.main.script not in (m.frame.script, function.closure.script)
    if is_spent or is_off_topic or len(m.stack) >= _DEEPEST or m.stack.count(definition) > 1:
        return _skip(m, results, arguments, node)
    m.calls_left -= 1
    m.entered.add(definition)
    m.stack.append(definition)
    saved = m.frame, m.scope, m.statement, m.read_mutable
    m.scope = Entry(m, node, function)
    frame = m.frame = Frame(m.journal, function.closure.script, function.closure, function)
    m.statement = function.statement
    frame.names = _bind_parameters(m, definition.args, arguments)
    if isinstance(definition, ast.Lambda):
        frame.returned.append(m.evaluate(definition.body))
    elif m.execute(definition.body) is Flow.NEXT:
        frame.returned.append(NONE)
    m.frame, m.scope, m.statement, was_mutable = saved
    m.stack.pop()
    result = Sequence("generator", frame.yielded, False) if frame.yielded else union(frame.returned)
    m.read_mutable = was_mutable or type(result) is Const
    results.append(result)
    return result


def _skip(m: Machine, results: list[Value], arguments: Arguments, node: Node) -> Value:
    """Stand in for a call that is not followed: an object like the last one, or plain data."""
    given = Arguments([*arguments.values(), *results[-1:]])
    skipped = external.emit(m, names.member(UNKNOWN, "__call__"), given, node)
    for result in results[-1:]:
        if any(leaf.type != ANY_TYPE or isinstance(leaf, _LOCAL) for leaf in leaves(result)):
            return result
    return skipped


def _bind_parameters(
    m: Machine, parameters: ast.arguments, arguments: Arguments
) -> dict[str, Value]:
    positional = [*parameters.posonlyargs, *parameters.args]
    bound = {p.arg: value for p, value in zip(positional, arguments.args, strict=False)}
    kwargs = dict(arguments.kwargs)
    no_defaults: list[ast.expr | None] = [None] * (len(positional) - len(parameters.defaults))
    defaults = [*no_defaults, *parameters.defaults, *parameters.kw_defaults]
    for parameter, default in zip([*positional, *parameters.kwonlyargs], defaults, strict=True):
        name = parameter.arg
        if name in kwargs:
            bound[name] = kwargs.pop(name)
        elif name not in bound:
            possible = [m.evaluate(default)] if default else []
            if arguments.rest or not default:
                possible.append(Unpacked([arguments.rest or UNKNOWN]))
            bound[name] = possible[0] if len(possible) == 1 else union(possible)
    rest = [arguments.rest] if arguments.rest else []
    if parameters.vararg:
        extra = [*arguments.args[len(positional) :], *rest]
        bound[parameters.vararg.arg] = Sequence("tuple", extra, exact=not rest)
    if parameters.kwarg:
        mapping = bound[parameters.kwarg.arg] = Mapping()
        for name, value in kwargs.items():
            mapping.put(Const(name), value)
        for value in rest:
            mapping.put(UNKNOWN, value)
    return bound
