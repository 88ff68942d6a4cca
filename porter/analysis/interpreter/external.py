"""Calls that leave the program, and the ways in which frameworks call back into it."""

from porter.analysis import names
from porter.analysis.api_tables import is_call, labels, listed, section
from porter.analysis.dataflow import reachable
from porter.analysis.interpreter import objects
from porter.analysis.interpreter.machine import Arguments, Machine, Node
from porter.analysis.trace import Call, Callback, Handover
from porter.analysis.values import (
    NONE,
    NOTHING,
    UNKNOWN,
    Class,
    Computed,
    Const,
    Function,
    Instance,
    Mapping,
    Member,
    Partial,
    Sequence,
    Symbol,
    Union,
    Value,
    leaves,
)

_MAY_HOLD_CODE = frozenset([Function, Partial, Instance, Sequence, Mapping, Union])
_RUN_NOTHING = ("holds", "inspects", "packs")


def record(m: Machine, callee: Symbol | Member, arguments: Arguments, node: Node) -> Value:
    call = emit(m, callee, arguments, node)
    behaviour = behaviour_of(call)
    if behaviour == "wraps" and (given := arguments.values()):
        if isinstance(given[0], Function | Partial | Instance):
            return Partial(given[0], wrapper=call)
    elif behaviour == "restarts":
        m.followed.clear()
    elif behaviour == "main" and not (call.args or "main" in call.kwargs):
        call_back(m, call, [m.main.names.get("main", UNKNOWN)], {})
    elif behaviour == "applies" and call.args and _apply(m, call, call.args[0].options):
        call_back(m, call, list(call.args[0].options), {})
    elif behaviour == "feeds" and _feed(m, call):
        pass
    elif behaviour == "starts" and call.receiver:
        _start(m, call.receiver, node)
    elif behaviour == "delegates" and call.receiver:
        _delegate(m, call, call.receiver, arguments)
    elif behaviour == "overrides" and call.receiver:
        _unsettle(call.receiver)
    elif behaviour not in _RUN_NOTHING and not _MAY_HOLD_CODE.isdisjoint(map(type, call.inputs)):
        if call.api.startswith("builtins."):
            call_back(m, call, [call.kwargs.get("key", UNKNOWN)], {})
        elif not isinstance(call.receiver, (Sequence, Mapping)):
            call_back(m, call, leaves(*call.inputs), call.kwargs if behaviour == "relays" else {})
    if behaviour in ("stores", "packs"):
        call.attributes.update(zip(_fields(call), call.args, strict=False), **call.kwargs)
    return call


def behaviour_of(value: Call | Member) -> str | None:
    return labels("behaviour").get(value.api)


def controls_under(m: Machine, manager: Value) -> tuple[Value, ...]:
    blocks = [o for o in manager.options if is_call(o, section("control-blocks"))]
    given = [block.argument("control_inputs", 0) or NONE for block in blocks]
    ops = [each for each in given if each.default is not None]
    return () if manager in blocks and not ops else (*m.controls, *ops)


def operator_result(m: Machine, result: Value) -> Value:
    """An operator on a tensor makes an op too, which waits for the control dependencies."""
    if m.controls:
        for option in result.options:
            if isinstance(option, Computed | Member) and option.default is NOTHING:
                option.inputs = (*option.inputs, *m.controls)
    return result


def base_of(cls: Class) -> Symbol:
    """The outside base class that matters: a framework's, if there is one."""
    known = (base for base in cls.foreign if base.api.partition(".")[0] in listed("never-local"))
    return next(known, cls.foreign[0])


def forward(m: Machine, instance: Instance, arguments: Arguments, node: Node) -> Value:
    """Call a layer or a cell that the program defines."""
    call = emit(m, names.member(instance, "__call__"), arguments, node)
    scope, m.scope = m.scope, Callback(m, node, call)
    if build := objects.method(m, instance, "build", node):
        m.call(build, Arguments([], rest=UNKNOWN), node)
    for name in section("forward").split():
        if method := objects.method(m, instance, name, node):
            call.results.append(m.call(method, arguments, node))
            break
    m.scope = scope
    call.absorb(*call.results)
    return call


def emit(m: Machine, callee: Symbol | Member, arguments: Arguments, node: Node) -> Call:
    call = Call(m, node, callee, arguments.args, arguments.kwargs, arguments.rest is not None)
    call.type = names.result_type(call.api)
    if arguments.rest:
        call.absorb(arguments.rest)
    if m.controls:
        call.absorb(*m.controls)
    m.events.append(call)
    return call


def _fields(call: Call) -> list[str]:
    """The names of a named tuple's items, if `call` makes one."""
    given = isinstance(call.receiver, Call) and call.receiver.argument("field_names", 1)
    texts = [item.default for item in leaves(given)] if given else []
    is_known = all(isinstance(text, str) for text in texts)
    return " ".join(texts).replace(",", " ").split() if is_known else []


def _unsettle(settings: Value) -> None:
    """Turn the constants in `settings`, and in its sections, into defaults."""
    for group in reachable(settings.options, lambda value: _attributes(value).values()):
        held = _attributes(group)
        held.update({k: Computed([v], v.default) for k, v in held.items() if type(v) is Const})


def _attributes(value: Value) -> dict[str, Value]:
    return value.attributes if isinstance(value, Call) else {}


def call_back(m: Machine, call: Call, given: list[Value], named: dict[str, Value]) -> None:
    """Run the program's own code among `given`, with those of `named` that it takes."""
    scope = m.scope
    for value in given:
        if isinstance(value, Function | Partial):
            m.scope = Callback(m, call.node, call)
            wanted = {name: named[name] for name in _parameters(value) if name in named}
            data = Computed([*call.callee.inputs, *call.args, *call.results])
            call.results.append(m.call(value, Arguments([], wanted, data), call.node))
        elif isinstance(value, Instance) and value not in m.followed:
            m.followed[value] = []
            m.scope = Handover(m, call.node, call)
            for name in _protocol_methods(value):
                if method := objects.method(m, value, name, call.node):
                    value.absorb(m.call(method, Arguments([], rest=UNKNOWN), call.node))
        m.scope = scope
    call.absorb(*call.results)


def _apply(m: Machine, call: Call, functions: tuple[Value, ...]) -> bool:
    """Record a call of each outside function among `functions`, if there is one."""
    outside = [function for function in functions if isinstance(function, Symbol)]
    for function in outside:
        scope, m.scope = m.scope, Callback(m, call.node, call)
        written = call.argument_node("", 0) or call.node
        call.results.append(emit(m, function, Arguments([], rest=Computed(call.inputs)), written))
        m.scope = scope
        call.absorb(*call.results)
    return bool(outside)


def _start(m: Machine, workers: Value, node: Node) -> None:
    """Run a thread or a process of the program's own class."""
    for worker in (option for option in workers.options if isinstance(option, Instance)):
        if worker.base and (run := objects.method(m, worker, "run", node)):
            m.call_in(Callback(m, node, worker.base), run, Arguments([]))


def _delegate(m: Machine, call: Call, wrapper: Value, arguments: Arguments) -> None:
    """Run the same method of the program's own object, under any number of outside wrappers."""
    layers: list[Value] = [option for option in wrapper.options if isinstance(option, Call)]
    for layer in layers:
        if isinstance(layer, Call) and layer.args:
            layers += [inner for inner in layer.args[0].options if inner not in layers]
        elif isinstance(layer, Instance) and (
            own := objects.method(m, layer, call.name, call.node)
        ):
            call.absorb(m.call_in(Handover(m, call.node, call), own, arguments))


def _feed(m: Machine, call: Call) -> bool:
    """Run a wrapped Python function on its inputs, if both are in sight."""
    function, fed = call.argument("func", 0), call.argument("inp", 1)
    if not (isinstance(function, Function | Partial) and isinstance(fed, Sequence) and fed.exact):
        return False
    scope = Callback(m, call.node, call)
    call.results.append(m.call_in(scope, function, Arguments(list(fed.inputs))))
    call.absorb(*call.results)
    return True


def _parameters(value: Value) -> list[str]:
    filled: set[str] = set()
    while isinstance(value, Partial):
        filled.update(value.kwargs)
        value = value.target
    parameters = value.node.args.args if isinstance(value, Function) else []
    return [parameter.arg for parameter in parameters if parameter.arg not in filled]


def _protocol_methods(instance: Instance) -> list[str]:
    protocol = listed("protocol")
    defined = dict.fromkeys(name for cls in instance.cls.lineage for name in cls.names)
    is_framework_object = bool(instance.cls.foreign)
    return [n for n in defined if n in protocol and (is_framework_object or n.startswith("__"))]
