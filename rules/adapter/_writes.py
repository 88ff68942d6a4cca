"""Where a script sets an option of the adapter."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from porter.analysis.trace import Call, Store, Trace
from porter.analysis.values import Member, Value
from porter.ascend.adapter import Option, options_of
from porter.rules.adapter._known import table

_MENTIONS_NPU = re.compile(r"(?<![A-Za-z])(?:npu|NPU)|Npu")


class Optimizer:
    """An entry of `custom_optimizers`, with what was written to it."""

    def __init__(self, value: Value) -> None:
        self.added = value if isinstance(value, Call) and _adds_entry(value) else None
        self.writes: list[Option] = []
        self.named_at: Store | Call | None = None
        self.name = self.added.kwargs.get("name") if self.added else None
        if self.name:
            self.named_at = self.added

    @property
    def is_for_npu(self) -> bool:
        """Other optimizers have a `parameter_map` too, and TensorRT's has a `precision_mode`."""
        if any(write.key in table()["telltale-keys"].split() for write in self.writes):
            return True
        if self.name and isinstance(self.name.default, str):
            return bool(re.search(r"(?i)(?<!i)npu", self.name.default))
        return any(_MENTIONS_NPU.search(write.store.script.text) for write in self.writes[:1])


def optimizers(trace: Trace) -> list[Optimizer]:
    """The entries that are meant for the NPU."""
    entries: dict[Value, Optimizer] = {c: Optimizer(c) for c in trace.of(Call) if _adds_entry(c)}
    for store in trace.of(Store):
        if store.target.name == "name" and (entry := entries.get(store.target.owner)):
            entry.name, entry.named_at = store.value, store
    for write in options_of(trace):
        for owner in write.entry.options:
            entries.setdefault(owner, Optimizer(owner)).writes.append(write)
    return [entry for entry in entries.values() if entry.is_for_npu]


def map_writes(trace: Trace) -> Iterator[Option]:
    return (write for entry in optimizers(trace) for write in entry.writes)


def global_writes(trace: Trace) -> Iterator[tuple[Store, str]]:
    """Each assignment below `npu_device.global_options()`, with the name of its group."""
    if not trace.calls("npu_device.{,npu_device.}global_options"):
        return
    for store in trace.of(Store):
        root = group = store.target.owner
        while isinstance(root, Member):
            root = root.owner
        if isinstance(root, Call) and re.fullmatch(r"(npu_device\.)+global_options", root.api):
            yield store, group.name if isinstance(group, Member) else root.name


def literal_in(node: ast.expr | None) -> ast.Constant | None:
    """The constant that `node` is, or that it turns into bytes."""
    match node:
        case ast.Call(func=ast.Attribute(attr="as_bytes") | ast.Name(id="as_bytes"), args=[inner]):
            node = inner
        case ast.Call(func=ast.Attribute(attr="encode", value=inner)):
            node = inner
    return node if isinstance(node, ast.Constant) else None


def quoted(text: str, like: str) -> str:
    """`text`, which needs no escapes, with the prefix and quotes of the literal `like`."""
    match = re.match(r"""([bB]?)(["'])""", like)
    prefix, quote = match.groups() if match else ("", '"')
    return f"{prefix}{quote}{text}{quote}"


def _adds_entry(call: Call) -> bool:
    entries = call.receiver
    return (
        isinstance(entries, Member) and entries.name == "custom_optimizers" and call.name == "add"
    )
