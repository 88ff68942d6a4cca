"""Where a program sets the adapter's options."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis.trace import Call, Iteration, Site, Store, Trace
from porter.analysis.values import Const, Member, Value, root_of
from porter.ascend import schema
from porter.lint.editing import at, text
from porter.rewrite.edits import Code, Location, Replace

OPTIMIZER = "NpuOptimizer"
LOOP_SIZE = "iterations_per_loop"
ONE_SHOT_ITERATORS = "*.make_one_shot_iterator"
_MENTIONS_NPU = re.compile(r"(?<![A-Za-z])(?:npu|NPU)|Npu")


class OptionValue(NamedTuple):
    """The value that a call or an assignment gives to an option, with its expression if written."""

    name: str
    site: Site
    value: Value
    node: ast.expr | None

    @classmethod
    def of_argument(cls, call: Call, name: str, position: int | None = None) -> OptionValue | None:
        value = call.argument(name, position)
        return cls(name, call, value, call.argument_node(name, position)) if value else None

    @classmethod
    def of_store(cls, store: Store, name: str) -> OptionValue:
        return cls(name, store, store.value, store.value_node)

    @property
    def location(self) -> Location:
        return at(self.site, self.node)

    @property
    def label(self) -> str:
        """What sets the option, for messages."""
        return self.site.label if isinstance(self.site, Call) else f"`{self.name}`"

    @property
    def number(self) -> int | None:
        """The value when the flags are left alone, if it is an integer."""
        return self.value.default if type(self.value.default) is int else None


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


class OptimizerEntry:
    """An entry of `custom_optimizers`, with what was written to it."""

    def __init__(self, value: Value) -> None:
        self.added = value if isinstance(value, Call) and _adds_entry(value) else None
        self.writes: list[Option] = []
        self.name = OptionValue.of_argument(self.added, "name") if self.added else None

    @property
    def is_for_npu(self) -> bool:
        """Other optimizers have a `parameter_map` too, and TensorRT's has a `precision_mode`."""
        if any(write.key in schema.TABLE["telltale-keys"].split() for write in self.writes):
            return True
        if self.name and isinstance(self.name.value.default, str):
            return bool(re.search(r"(?i)(?<!i)npu", self.name.value.default))
        return any(_MENTIONS_NPU.search(write.store.script.text) for write in self.writes[:1])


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


def optimizers(trace: Trace) -> list[OptimizerEntry]:
    """The entries that are meant for the NPU."""
    added = filter(_adds_entry, trace.of(Call))
    entries: dict[Value, OptimizerEntry] = {call: OptimizerEntry(call) for call in added}
    for store in trace.of(Store):
        if store.target.name == "name" and (entry := entries.get(store.target.owner)):
            entry.name = OptionValue.of_store(store, "name")
    for write in options_of(trace):
        for owner in write.entry.options:
            entries.setdefault(owner, OptimizerEntry(owner)).writes.append(write)
    return [entry for entry in entries.values() if entry.is_for_npu]


def map_writes(trace: Trace) -> Iterator[Option]:
    return (write for entry in optimizers(trace) for write in entry.writes)


def global_writes(trace: Trace) -> Iterator[tuple[Store, str]]:
    """Each assignment below `npu_device.global_options()`, with the name of its group."""
    roots = trace.calls("npu_device.{,npu_device.}global_options")
    for store in trace.of(Store) if roots else ():
        group = store.target.owner
        if root_of(group) in roots:
            yield store, group.name if isinstance(group, Member) else "global_options"


def unwrapped(value: Value) -> Value:
    """The text in `tf.compat.as_bytes(text)`, `text.encode()` or `b"text"`; else `value`."""
    if isinstance(value, Call) and value.name == "as_bytes":
        return value.argument("bytes_or_text", 0) or value
    if isinstance(value, Call) and value.name == "encode":
        return value.receiver or value
    if type(value) is Const and isinstance(value.default, bytes):
        return Const(value.default.decode(errors="replace"))
    return value


def literal_in(node: ast.expr | None) -> ast.Constant | None:
    """The constant that `node` is, or that it turns into bytes."""
    match node:
        case ast.Call(func=ast.Attribute(attr="as_bytes") | ast.Name(id="as_bytes"), args=[inner]):
            node = inner
        case ast.Call(func=ast.Attribute(attr="encode", value=inner)):
            node = inner
    return node if isinstance(node, ast.Constant) else None


def respell(site: Site, node: ast.expr, word: str) -> Replace:
    """Write `word`, which needs no escapes, with the prefix and quotes of the literal `node`."""
    match = re.match(r"""([bB]?)(["'])""", text(site, node))
    prefix, quote = match.groups() if match else ("", '"')
    return Replace(at(site, node), Code(f"{prefix}{quote}{word}{quote}"))


def _adds_entry(call: Call) -> bool:
    entries = call.receiver
    return (
        isinstance(entries, Member) and entries.name == "custom_optimizers" and call.name == "add"
    )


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
