"""Reading and writing attributes and items, and iterating."""

import ast
from operator import getitem
from pathlib import PurePath

from porter.analysis import names
from porter.analysis.interpreter import modules
from porter.analysis.interpreter.folding import fold
from porter.analysis.interpreter.machine import Arguments, Machine, Node
from porter.analysis.trace import Call, Iteration, Store
from porter.analysis.values import (
    UNKNOWN,
    Class,
    Computed,
    Const,
    Flag,
    Flags,
    Function,
    Instance,
    Mapping,
    Member,
    Module,
    Namespace,
    Partial,
    Sequence,
    Super,
    Symbol,
    Union,
    Value,
    is_none,
    union,
)


def attribute(m: Machine, owner: Value, name: str, node: Node) -> Value:
    match owner:
        case Symbol():
            return modules.symbol_attribute(m, owner, name)
        case Instance():
            if name in owner.names:
                m.read_mutable = True
                return owner.names[name]
            if name == "__class__":
                return owner.cls
            if name == "__dict__":
                return names.member(owner, name)
            found = method(m, owner, name, node) or _made_up(m, owner, name, node)
            return found or names.member(owner, name)
        case Call() if name in owner.attributes:
            m.read_mutable = True
            return owner.attributes[name]
        case Flags() if name != "get_flag_value":
            return owner.names.setdefault(name, Flag(name))
        case Union():
            return join([attribute(m, option, name, node) for option in present(owner)])
        case Module() if name != "__dict__":
            m.read_mutable = True
            return modules.module_attribute(m, owner, name)
        case Super():
            found = method(m, owner.instance, name, node, owner.after)
            return found or names.member(owner.instance, name)
        case Class():
            m.read_mutable = True
            found = owner.find(name)
            if found and _binding(found) == "classmethod":
                return Partial(found, (owner,))
            return found or (names.child(owner.foreign[0], name) if owner.foreign else UNKNOWN)
    found = names.member(owner, name)
    if isinstance(owner.default, PurePath) and name in ("parent", "parents"):
        found.default = owner.default.parent if name == "parent" else tuple(owner.default.parents)
    return found


def _made_up(m: Machine, instance: Instance, name: str, node: Node) -> Value | None:
    """What `__getattr__` gives, where no outside base class may have the attribute."""
    getter = None if instance.cls.foreign else method(m, instance, "__getattr__", node)
    return getter and m.call(getter, Arguments([Const(name)]), node)


def method(
    m: Machine, instance: Instance, name: str, node: Node, after: Class | None = None
) -> Value | None:
    """What the program's own classes give for an attribute of `instance`."""
    found = instance.cls.find(name, after)
    match found and _binding(found):
        case "method":
            return found and Partial(found, (instance,))
        case "classmethod":
            return found and Partial(found, (instance.cls,))
        case "property":
            return found and m.call(found, Arguments([instance]), node)
    m.read_mutable = True
    return found


def _binding(value: Value) -> str | None:
    while isinstance(value, Partial) and value.wrapper:
        value = value.target
    return value.binding if isinstance(value, Function) else None


def present(value: Value) -> list[Value]:
    """The options that could be used as an object, which None cannot."""
    return [o for o in value.options if not is_none(o)]


def join(values: list[Value]) -> Value:
    """A union in which the same member of several owners is one member, and so one event."""
    groups: dict[object, list[Value]] = {}
    for option in (option for value in values for option in value.options):
        groups.setdefault(option.api if isinstance(option, Member) else option, []).append(option)
    joined = []
    for first, *others in groups.values():
        if others and isinstance(first, Member):
            owners = union(o.owner for o in (first, *others) if isinstance(o, Member))
            kind, first = first.type, Member(owners, first.name, first.api, first.key)
            first.type = kind
        joined.append(first)
    return union(joined)


def set_attribute(m: Machine, owner: Value, name: str, value: Value, node: ast.expr) -> None:
    for option in present(owner):
        space = option.frame if isinstance(option, Module) else option
        if isinstance(space, Namespace):
            m.bind(space, name, value)
            continue
        if isinstance(option, Call):
            option.attributes[name] = value
        m.events.append(Store(m, node, names.member(option, name), value))


def item(m: Machine, owner: Value, key: Value, node: Node) -> Value:
    m.read_mutable = True
    match owner:
        case Sequence():
            index = key.default
            if type(key) is Const and type(index) is int and owner.exact:
                return owner.inputs[index] if abs(index + 0.5) < len(owner.inputs) else UNKNOWN
            return _picked(owner.inputs, key)
        case Mapping():
            matched = Computed([key, *(stored for stored, _ in owner.others)])
            if type(key) is not Const:
                return _picked([value for _, value in owner.pairs()], matched)
            return owner.entries.get(key.default) or _picked([v for _, v in owner.others], matched)
        case Union():
            return join([item(m, option, key, node) for option in present(owner)])
        case Instance() if getter := method(m, owner, "__getitem__", node):
            return m.call(getter, Arguments([key]), node)
        case Member(name="__dict__", owner=Instance() as instance) if key.default in instance.names:
            return instance.names[key.default]
        case Member(name="parents", default=tuple()):
            folder = fold(getitem, [owner, key])
            folder.type = "pathlib.Path"
            return folder
    return names.member(owner, "[]", key)


def _picked(values: list[Value] | tuple[Value, ...], key: Value) -> Value:
    """One of `values`, chosen by a key that is not known."""
    return union([*values, Computed([key])])


def set_item(m: Machine, owner: Value, key: Value, value: Value, node: ast.expr) -> None:
    for option in present(owner):
        if isinstance(option, Mapping):
            old = option.entries.get(key.default) if m.journal is not None else None
            option.put(key, union([old, value]) if old else value)
        elif isinstance(option, Sequence):
            option.absorb(value)
        else:
            option.absorb(key, value)
            m.events.append(Store(m, node, names.member(option, "[]", key), value))


def element(m: Machine, value: Value, node: Node) -> Value:
    """What iterating over `value` gives."""
    match value:
        case Sequence() if value.type != "set":
            items = union(value.inputs)
            return Computed([items]) if type(items) is Const and not value.exact else items
        case Mapping():
            return union(key for key, _ in value.pairs())
        case Union():
            return union([element(m, option, node) for option in present(value)])
        case Instance():
            if iterate := method(m, value, "__iter__", node):
                iterator = m.call(iterate, Arguments([]), node)
                if not isinstance(iterator, Instance):
                    return element(m, iterator, node)
                value = iterator
            if advance := method(m, value, "__next__", node):
                return m.call(advance, Arguments([]), node)
            if getter := method(m, value, "__getitem__", node):
                return m.call(getter, Arguments([UNKNOWN]), node)
    iteration = Iteration(m, node, value)
    m.events.append(iteration)
    return iteration


def items(m: Machine, value: Value, node: Node) -> tuple[tuple[Value, ...], bool]:
    """The elements of `value`, and whether those are exactly all of them, in order."""
    if isinstance(value, Sequence) and value.type != "set":
        return value.inputs, value.exact
    return (element(m, value, node),), False


def update(mapping: Mapping, other: Value) -> None:
    if isinstance(other, Mapping):
        for key, value in other.pairs():
            mapping.put(key, value)
    elif isinstance(other, Sequence) and other.type != "set" and all(map(_is_pair, other.inputs)):
        for key, value in (pair.inputs for pair in other.inputs):
            mapping.put(key if other.exact else Computed([key]), value)
    else:
        mapping.put(Computed([other]), Computed([other]))


def _is_pair(value: Value) -> bool:
    return isinstance(value, Sequence) and value.exact and len(value.inputs) == 2
