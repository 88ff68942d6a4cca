"""Imports, and the lookup of variables."""

import ast
import builtins
import os
from itertools import islice
from pathlib import Path

from porter.analysis import names, syntax
from porter.analysis.imports import Located
from porter.analysis.interpreter.machine import Machine
from porter.analysis.trace import Entry, Import
from porter.analysis.values import UNKNOWN, Const, Frame, Module, Symbol, Value, leaves, union

_BUILTINS = frozenset(dir(builtins)) | {"xrange", "exit", "quit"}


def run_main(m: Machine) -> None:
    module = m.modules[Located(os.fspath(m.main.script.path), None)] = Module(None)
    module.frame = m.main
    _run(m, m.main, "__main__")


def lookup(m: Machine, name: str) -> Value:
    if frame := m.frame.holder(name):
        value = frame.names[name]
        if frame is not m.frame and type(value) is Const:
            m.read_mutable |= name in syntax.shared_names(m.frame.script.text)
        return value
    if name in _BUILTINS:
        return names.symbol(f"builtins.{name}")
    return _starred(m, m.frame.module, name)


def module_attribute(m: Machine, module: Module, name: str) -> Value:
    if module.frame and name in module.frame.names:
        return module.frame.names[name]
    located = m.finder.inside(module.folder, name) if module.folder else None
    if located:
        return _open(m, located)
    return _starred(m, module.frame, name) if module.frame else UNKNOWN


def symbol_attribute(m: Machine, parent: Symbol, name: str) -> Value:
    found = names.child(parent, name)
    return m.flags if found.api == "absl.flags.FLAGS" else found


def import_module(m: Machine, dotted: str, level: int = 0, wanted: str = "") -> list[Value]:
    """Import a dotted name, and give the module for each of its parts."""
    parts = dotted.split(".") if dotted else []
    length = len(parts) + bool(level)
    found = m.finder.modules([*parts, wanted], level, m.frame.script.path, m.search_path)
    chain: list[Value] = [_open(m, located) for located in islice(found, length)]
    if not chain:
        m.events.append(Import(m, m.statement, names.symbol(dotted), wanted == "*"))
        return [names.symbol(parts[0]), names.symbol(dotted)]
    return chain if len(chain) == length else [*chain, UNKNOWN]


def execute_import(m: Machine, node: ast.Import) -> None:
    for alias in node.names:
        chain = import_module(m, alias.name)
        m.assign(alias.asname or alias.name.partition(".")[0], chain[-1 if alias.asname else 0])


def execute_import_from(m: Machine, node: ast.ImportFrom) -> None:
    module = import_module(m, node.module or "", node.level, node.names[0].name)[-1]
    for alias in node.names:
        if alias.name == "*":
            _import_star(m, module)
        elif isinstance(module, Module):
            m.assign(alias.asname or alias.name, module_attribute(m, module, alias.name))
        elif isinstance(module, Symbol):
            m.assign(alias.asname or alias.name, symbol_attribute(m, module, alias.name))
        else:
            m.assign(alias.asname or alias.name, UNKNOWN)


def _import_star(m: Machine, module: Value) -> None:
    stars = m.frame.module.stars
    if isinstance(module, Symbol):
        stars.append(module)
        for name, target in names.star_exports().get(module.api, {}).items():
            m.assign(name, names.symbol(target))
    elif isinstance(module, Module) and module.frame and module.frame is not m.frame.module:
        listed = module.frame.names.get("__all__")
        if listed and all(isinstance(item.default, str) for item in leaves(listed)):
            exported = [item.default for item in leaves(listed)]
        else:
            exported = [name for name in module.frame.names if not name.startswith("_")]
            stars.extend(star for star in module.frame.stars if star not in stars)
        for name in exported:
            m.assign(name, module_attribute(m, module, name))


def _starred(m: Machine, frame: Frame, name: str) -> Value:
    """An unbound name may come from any outside module that was star-imported."""
    return union(symbol_attribute(m, star, name) for star in reversed(frame.stars))


def _open(m: Machine, located: Located) -> Module:
    if located in m.modules:
        return m.modules[located]
    module = m.modules[located] = Module(located.folder)
    script = m.load(Path(located.file)) if located.file else None
    if script:
        m.scripts.append(script)
        module.frame = Frame(m.journal, script, None, None)
        saved = m.frame, m.scope, m.statement
        m.scope = Entry(m, m.statement, None)
        _run(m, module.frame, script.path.stem)
        m.frame, m.scope, m.statement = saved
    return module


def _run(m: Machine, frame: Frame, name: str) -> None:
    frame.names.update(__name__=Const(name), __file__=Const(os.fspath(frame.script.path)))
    m.frame = frame
    m.execute(frame.script.tree.body)
