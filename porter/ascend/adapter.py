"""The Ascend adapter in a program: its package, its start and its options."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis import paths, syntax
from porter.analysis.program import Program, parse_version
from porter.analysis.trace import Call, Import, Iteration, Site, Store, Trace
from porter.analysis.values import Const, Member, Value

OPTIMIZER = "NpuOptimizer"
BRIDGE, COMPAT = "npu_bridge", "npu_device.compat.v1"
"""The adapter for graphs on TensorFlow 1 and on 2. Each version has only its own package."""
STARTS = """npu_device.{,npu_device.}open
    npu_bridge.{,npu_init.}{set_keras_session_npu_config,npu_clear_session,init_resource}"""
"""The calls at which the adapter reads its options, besides the making of a session."""
LOOP_SIZE = "iterations_per_loop"
ONE_SHOT_ITERATORS = "*.make_one_shot_iterator"


class Option(NamedTuple):
    """`entry.parameter_map[key].field = value`. With no field, the item itself is assigned."""

    store: Store
    entry: Value
    key: str
    field: str | None

    @property
    def value(self) -> Value:
        return self.store.value

    @property
    def item_node(self) -> ast.Subscript | None:
        """`parameter_map[key]`, if the assignment spells it out."""
        node = self.store.node
        item = node.value if self.field and isinstance(node, ast.Attribute) else node
        return item if isinstance(item, ast.Subscript) else None

    @property
    def entry_node(self) -> ast.expr | None:
        """The entry, if the assignment spells it out."""
        match self.item_node.value if self.item_node else self.store.node:
            case ast.Attribute(value=entry, attr="parameter_map" | "name"):
                return entry
        return None

    @property
    def configs(self) -> list[Value]:
        """The objects that hold the entry."""
        return list(_roots(self.entry))


def graph_packages(trace: Trace, version_setting: str | None) -> tuple[str, ...]:
    """`BRIDGE` or `COMPAT`, whichever the program can import. Both, if it may meet either."""
    bridges, devices = imports_of(trace, "npu_bridge"), imports_of(trace, "npu_device")
    if bridges and devices:
        is_on_2 = all(import_that_excludes(trace, each) for each in bridges)
        return (COMPAT,) if is_on_2 else (BRIDGE, COMPAT)
    if bridges or devices:
        return (BRIDGE,) if bridges else (COMPAT,)
    known = trace.version if isinstance(trace, Program) else parse_version
    if version := known(version_setting):
        return (BRIDGE,) if version[0] == 1 else (COMPAT,)
    return BRIDGE, COMPAT


def imports_of(trace: Trace, package: str) -> list[Import]:
    return [each for each in trace.of(Import) if each.package == package]


def import_that_excludes(trace: Trace, bridge: Import) -> Import | None:
    """An import of `npu_device` that a run with this import of `npu_bridge` cannot do without."""
    needed = (each for each in imports_of(trace, "npu_device") if not _is_tried(each))
    return next((each for each in needed if paths.together(each, bridge)), None)


def tries(site: Site) -> list[ast.Try]:
    """The `try` statements around `site`, in its own function, that may catch an ImportError."""
    root = site.frame.function.node if site.frame.function else site.script.tree
    around = (block[index] for block, index in syntax.path(root, site.statement))
    return [s for s in around if isinstance(s, ast.Try) and any(map(_catches_imports, s.handlers))]


def has_one_shot_iterator(trace: Trace) -> bool:
    """Whether the process might abort if a `LOOP_SIZE` that is ignored now began to act."""
    return bool(trace.calls(ONE_SHOT_ITERATORS))


def options_of(trace: Trace) -> list[Option]:
    """What is written to a `parameter_map`, once for each key that it may be written under."""
    found = []
    for store in trace.of(Store):
        target = store.target
        item, field = (target, None) if target.key else (target.owner, target.name)
        match item:
            case Member(owner=Member(name="parameter_map", owner=entry), key=Value() as key):
                keys = (each.default for each in key.options if isinstance(each.default, str))
                found += [Option(store, entry, each, field) for each in keys]
    return found


def namings(trace: Trace) -> list[Option]:
    """Each `entry.name = "NpuOptimizer"`, as an option with the key `name`."""
    return [
        Option(store, store.target.owner, "name", None)
        for store in trace.of(Store)
        if store.target.name == "name" and store.value.default == OPTIMIZER
    ]


def unwrapped(value: Value) -> Value:
    """The text in `tf.compat.as_bytes(text)`, `text.encode()` or `b"text"`; else `value`."""
    if isinstance(value, Call) and value.name == "as_bytes":
        return value.argument("bytes_or_text", 0) or value
    if isinstance(value, Call) and value.name == "encode":
        return value.receiver or value
    if type(value) is Const and isinstance(value.default, bytes):
        return Const(value.default.decode(errors="replace"))
    return value


def _roots(value: Value) -> Iterator[Value]:
    for option in value.options:
        if isinstance(option, Member):
            yield from _roots(option.owner)
        elif isinstance(option, Iteration):
            yield from _roots(option.over)
        elif isinstance(option, Call) and option.name == "add" and option.receiver:
            yield from _roots(option.receiver)
        else:
            yield option
            if isinstance(option, Call) and option.name == "npu_config_proto":
                yield from (root for given in option.inputs for root in _roots(given))


def _is_tried(site: Site) -> bool:
    """A `try` around the call of a function is taken to be there for other errors."""
    imports = (step for step in paths.callers(site) if syntax.is_import(step.statement))
    return any(tries(step) for step in imports)


def _catches_imports(handler: ast.ExceptHandler) -> bool:
    wide = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
    return handler.type is None or not wide.isdisjoint(syntax.words(handler.type))
