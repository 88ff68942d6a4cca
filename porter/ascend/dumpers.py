"""The dumpers that users attach themselves: the adapter's, tfdbg_ascend and others."""

import ast
import re
from collections.abc import Iterator

from porter.analysis.trace import Call, Site, Store, Trace
from porter.analysis.values import Const, Value
from porter.ascend.options import options_of
from porter.source.document import Script, Span
from porter.tables import TableFile

DUMPERS = TableFile(__file__, "dumpers")
_SERIALISING = re.compile(r"(json|pickle|pkl|yaml|joblib)\.(safe_)?dumps?")


def adapter_dumps(trace: Trace) -> Iterator[tuple[Site, bool]]:
    """Where the adapter's own dump may be switched on, and whether its steps are limited."""
    for call in trace.calls("npu_bridge.DumpConfig"):
        if _may_be_on(call.argument("enable_dump", 0)):
            yield call, call.is_open or _may_be_on(call.argument("dump_step", 2))
    options = [option for option in options_of(trace) if option.field]
    for option in (o for o in options if o.key == "enable_dump" and _may_be_on(o.value)):
        yield option.store, any(other.key == "dump_step" for other in options)
    fields = [s for s in trace.of(Store) if getattr(s.target.owner, "name", "") == "dump_config"]
    for store in (s for s in fields if s.target.name == "enable_dump" and _may_be_on(s.value)):
        yield store, any(other.target.name == "dump_step" for other in fields)


def tfdbg_calls(trace: Trace, name: str) -> list[Call]:
    """The calls of one of tfdbg_ascend's functions, also through a name that was never bound."""
    calls = trace.calls(f"*.{name}") if "tfdbg_ascend" in trace.packages else []
    return [call for call in calls if call.api == f"tfdbg_ascend.{name}" or unbound_receiver(call)]


def unbound_receiver(call: Call) -> ast.Name | None:
    match call.node:
        case ast.Call(func=ast.Attribute(value=ast.Name() as name)):
            return name if "dbg" in name.id and not call.frame.holder(name.id) else None
    return None


def is_about_dumping(script: Script, cls: ast.ClassDef) -> bool:
    source = script.segment(Span.of(cls)).lower()
    return "dbg" in source or "dump" in _SERIALISING.sub("", source)


def sets_variable(trace: Trace, names: str) -> bool:
    keys = [store.target.key for store in trace.of(Store)]
    keys += [call.args[0] for call in trace.calls("os.putenv os.environ.setdefault") if call.args]
    return any(key and key.default in names.split() for key in keys)


def _may_be_on(value: Value | None) -> bool:
    return value is not None and any(type(o) is not Const or o.default for o in value.options)
