"""Models of the built-ins and library calls that carry values from one place to another.

A model returns the call's result, or None to have the call recorded like any other. A framework
registers its own models with `models` when its folder is imported.
"""

import ast
import os
from collections.abc import Callable
from functools import cache
from pathlib import PurePath
from typing import Any

from porter import tables
from porter.analysis import names, syntax
from porter.analysis.interpreter import external, modules, objects
from porter.analysis.interpreter.expressions import assign
from porter.analysis.interpreter.folding import fold
from porter.analysis.interpreter.machine import Arguments, Machine, Node
from porter.analysis.values import (
    NONE,
    NOTHING,
    UNKNOWN,
    Class,
    Computed,
    Const,
    Converted,
    Flag,
    Flags,
    Function,
    Instance,
    Mapping,
    Member,
    Module,
    Namespace,
    Partial,
    Position,
    Sequence,
    Super,
    Symbol,
    Value,
    union,
)

Callee = Symbol | Member
Model = Callable[[Machine, Callee, Arguments, Node], Value | None]
_MODELS: dict[str, Model] = {}

_PURE: dict[str, Callable[..., Any]] = {
    "builtins.int": int,
    "builtins.float": float,
    "builtins.bool": bool,
    "builtins.str": str,
    "os.path.join": os.path.join,
    "os.path.dirname": os.path.dirname,
    "os.path.normpath": os.path.normpath,
}


def models(apis: str, least: int = 0) -> Callable[[Model], Model]:
    """Register a model for calls with at least `least` positional arguments."""

    def register(model: Model) -> Model:
        for api in tables.expand(apis):
            _MODELS[api] = lambda m, f, a, n: model(m, f, a, n) if len(a.args) >= least else None
        return model

    return register


@cache
def model_of(api: str) -> Model | None:
    return _MODELS.get(api) or _MODELS.get(f"*.{api.rpartition('.')[2]}")


def _name(callee: Callee) -> str:
    return callee.api.rpartition(".")[2]


def _owners(callee: Callee) -> tuple[Value, ...]:
    return callee.owner.options if isinstance(callee, Member) else ()


def _written(node: Node, position: int) -> Node:
    args = node.args if isinstance(node, ast.Call) else []
    return args[position] if position < len(args) else node


@models(" ".join(_PURE), least=1)
def _pure(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    result = fold(None if a.kwargs or a.rest else _PURE[callee.api], a.args)
    scalar = _name(callee) if callee.api.startswith("builtins.") else "str"
    return result if type(result) is Const else Converted(result.inputs, result.default, scalar)


@models("builtins.{min,max}", least=2)
def _extreme(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value | None:
    if a.kwargs or a.rest or not all(isinstance(arg.default, int | float) for arg in a.args):
        return None
    return fold(min if _name(callee) == "min" else max, a.args)


@models("copy.{copy,deepcopy} tqdm.tqdm tqdm.auto.tqdm", least=1)
def _same(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    return a.args[0]


@models("{functools,six}.wraps")
def _wraps(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    """A decorator that runs nothing, and gives back what it is given."""
    return Partial(names.symbol("copy.copy"))


@models("functools.partial", least=1)
def _partial(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    return Partial(a.args[0], tuple(a.args[1:]), a.kwargs)


@models("builtins.{list,tuple,set,frozenset,iter,reversed}")
def _collect(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    name = _name(callee)
    items, exact = objects.items(m, a.args[0], _written(node, 0)) if a.args else ((), True)
    kind = {"frozenset": "set", "iter": "generator", "reversed": "generator"}.get(name, name)
    return Sequence(kind, items, exact and kind != "generator")


@models("builtins.{enumerate,zip}", least=1)
def _pair_up(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    row = [objects.element(m, arg, _written(node, i)) for i, arg in enumerate(a.args)]
    if _name(callee) == "enumerate":
        row = [Position(row[:1]), row[0]]
    return Sequence("generator", [Sequence("tuple", row, not a.rest)], exact=False)


@models("builtins.{map,filter}", least=2)
def _map(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    row = [objects.element(m, arg, _written(node, i)) for i, arg in enumerate(a.args) if i]
    result = m.call(a.args[0], Arguments(row), node)
    return Sequence("generator", [result if _name(callee) == "map" else row[0]], exact=False)


@models("builtins.next", least=1)
def _next(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    return union([objects.element(m, a.args[0], _written(node, 0)), *a.args[1:]])


@models("builtins.dict collections.OrderedDict")
def _dict(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    mapping = Mapping()
    _update(mapping, a)
    return mapping


def _update(mapping: Mapping, a: Arguments) -> None:
    for other in [*a.args, *([a.rest] if a.rest else [])]:
        objects.update(mapping, other)
    for name, value in a.kwargs.items():
        mapping.put(Const(name), value)


@models("builtins.{globals,vars}")
def _variables(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value | None:
    space = a.args[0] if a.args else m.frame.module
    if not isinstance(space, Namespace):
        return None
    own = {name: value for name, value in space.names.items() if not isinstance(value, Symbol)}
    return _dict(m, callee, Arguments([], own, UNKNOWN), node)


@models("builtins.getattr", least=2)
def _getattr(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    owner, name, *fallback = a.args
    known = [option.default for option in name.options if isinstance(option.default, str)]
    found = [objects.attribute(m, owner, each, node) for each in known]
    is_open = type(name) is not Const and all(value is UNKNOWN for value in found)
    if is_open and isinstance(owner, Module) and owner.frame:  # A default may name nothing.
        found = [v for v in owner.frame.names.values() if isinstance(v, Function | Partial | Class)]
    return union([*found, *fallback]) if found else Computed(a.args)


@models("builtins.setattr", least=3)
def _setattr(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    owner, name, value = a.args[:3]
    if type(name) is Const and isinstance(name.default, str) and isinstance(node, ast.expr):
        objects.set_attribute(m, owner, name.default, value, node)
    return NONE


@models("builtins.super")
def _super(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    function = m.frame.function
    parameters = function.node.args.args if function else []
    instance = m.frame.names.get(parameters[0].arg) if parameters else None
    if function and function.owner and isinstance(instance, Instance):
        return Super(instance, function.owner)
    return UNKNOWN


@models("*.{append,add,insert,extend,put}", least=1)
def _add(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value | None:
    owners = _owners(callee)
    is_many = _name(callee) == "extend"
    added = objects.items(m, a.args[0], _written(node, 0))[0] if is_many else a.args[-1:]
    for owner in owners:
        owner.absorb(*added)
    return NONE if owners and all(isinstance(owner, Sequence) for owner in owners) else None


@models("set.{union,difference,intersection,symmetric_difference,copy} list.copy")
def _combine(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    items = [item for value in (*_owners(callee), *a.args) for item in value.inputs]
    return Sequence(callee.api.partition(".")[0], items, exact=False)


@models("set.update")
def _add_all(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    for owner in _owners(callee):
        owner.absorb(*a.args)
    return NONE


@models("*.sort")
def _sort(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value | None:
    """The statement `rows.sort()` is read as `rows = sorted(rows)`."""
    dropped = m.statement.value if isinstance(m.statement, ast.Expr) else None
    is_statement = node in (dropped.elts if isinstance(dropped, ast.Tuple) else [dropped])
    method = node.func if is_statement and isinstance(node, ast.Call) else None
    if not (isinstance(callee, Member) and isinstance(method, ast.Attribute)):
        return None
    ordered = m.call(names.symbol("builtins.sorted"), Arguments([callee.owner], a.kwargs), node)
    if syntax.is_reference(method.value):
        assign(m, method.value, ordered)
    return NONE


@models("list.pop")
def _pop(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    for owner in _owners(callee):
        owner.absorb()
    return union(item for owner in _owners(callee) for item in owner.inputs)


@models("dict.{get,pop,setdefault,items,keys,values,update,copy}")
def _dict_method(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    mappings = [owner for owner in _owners(callee) if isinstance(owner, Mapping)]
    return union([_use_dict(m, mapping, _name(callee), a, node) for mapping in mappings])


def _use_dict(m: Machine, mapping: Mapping, name: str, a: Arguments, node: Node) -> Value:
    if name in ("items", "keys", "values"):
        rows = [
            Sequence("tuple", pair) if name == "items" else pair[name == "values"]
            for pair in mapping.pairs()
        ]
        return Sequence("generator", rows, exact=False)
    if name == "copy":
        mapping, a = Mapping(), Arguments([mapping])
    if name in ("update", "copy") or not a.args:
        _update(mapping, a)
        return mapping
    key, fallback = a.args[0], a.args[1] if len(a.args) > 1 else NONE
    m.read_mutable = True
    if type(key) is Const and key.default in mapping.entries:
        return (mapping.entries.pop if name == "pop" else mapping.entries.__getitem__)(key.default)
    if name == "setdefault":
        mapping.put(key, fallback)
    is_absent = type(key) is Const and not mapping.others
    return fallback if is_absent else union([objects.item(m, mapping, key, node), fallback])


@models("importlib.import_module", least=1)
def _import_module(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    dotted = [option.default for option in a.args[0].options if isinstance(option.default, str)]
    package = a.args[1] if len(a.args) > 1 else a.kwargs.get("package", UNKNOWN)
    if isinstance(package.default, str):
        dotted = [package.default + name if name.startswith(".") else name for name in dotted]
    valid = [name for name in dotted if all(part.isidentifier() for part in name.split("."))]
    if not valid:
        external.record(m, callee, a, node)
    return union([modules.import_module(m, name)[-1] for name in valid])


@models("sys.path.{append,insert}", least=1)
def _extend_path(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    folder = a.args[-1].default
    if isinstance(folder, str):
        m.search_path.insert(1, os.path.normpath(os.path.join(m.search_path[0], folder)))
    return NONE


@models("os.path.{abspath,realpath}", least=1)
def _absolute(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    folder = Computed([], m.search_path[0])
    return fold(lambda *parts: os.path.normpath(os.path.join(*parts)), [folder, a.args[0]])


@models("os.path.split", least=1)
def _split_path(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    parts = (fold(take, a.args[:1]) for take in (os.path.dirname, os.path.basename))
    return Sequence("tuple", [Converted(a.args, part.default, "str") for part in parts])


@models("pathlib.Path pathlib.Path.{resolve,absolute,joinpath}")
def _path_object(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    """A path that starts from `__file__` is known, so that it can go on `sys.path`."""
    call = external.record(m, callee, a, node)
    path = fold(PurePath, [*callee.inputs, *a.args]).default
    if isinstance(path, PurePath) and path.is_absolute() and not a.rest:
        call.default = PurePath(os.path.normpath(path))
    return call


@models("os.getcwd")
def _working_folder(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    return Computed([], m.search_path[0])


@models("absl.flags.DEFINE_{integer,float,string,bool,boolean,enum}")
def _define_flag(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    given = dict(zip(("name", "default"), a.args, strict=False)) | a.kwargs
    name = given.get("name", UNKNOWN).default
    if isinstance(name, str):
        m.flags.names[name] = Flag(name, given.get("default", UNKNOWN).default)
    return UNKNOWN


@models("*.get_flag_value", least=1)
def _flag_or_fallback(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value | None:
    name = a.args[0].default
    if m.flags not in _owners(callee) or not isinstance(name, str):
        return None
    flag = objects.attribute(m, m.flags, name, node)
    fallback = a.args[1] if len(a.args) > 1 else a.kwargs.get("default", NONE)
    if flag.default is None and fallback.default is not None:
        return Computed([flag, fallback], fallback.default)
    return flag


@models("*.add_argument", least=1)
def _add_argument(m: Machine, callee: Callee, a: Arguments, node: Node) -> Value:
    spellings = [arg.default for arg in a.args if isinstance(arg.default, str)] or [""]
    long = next((text for text in spellings if text.startswith("--")), spellings[0])
    name = a.kwargs.get("dest", Const(long.lstrip("-").replace("-", "_"))).default
    implied = {"store_true": False, "store_false": True}.get(a.kwargs.get("action", NONE).default)
    default = a.kwargs.get("default", Const(implied))
    is_given = not long.startswith("-") or a.kwargs.get("required", NONE).default is True
    if isinstance(name, str):
        flag = m.flags.names[name] = Flag(name, NOTHING if is_given else default.default)
        flag.inputs = (default,)
    return UNKNOWN


@models("*.{parse_args,parse_known_args}")
def _parse_args(m: Machine, callee: Callee, a: Arguments, node: Node) -> Flags | Sequence:
    return m.flags if _name(callee) == "parse_args" else Sequence("tuple", [m.flags, UNKNOWN])
