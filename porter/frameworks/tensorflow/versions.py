"""Which version of TensorFlow a script was written for."""

from __future__ import annotations

from functools import cache

from porter import tables
from porter.analysis import names
from porter.analysis.framework import Version
from porter.analysis.trace import Call, Trace
from porter.analysis.values import Symbol


def infer_version(trace: Trace) -> Version | None:
    written = {call.callee.written for call in trace.of(Call) if isinstance(call.callee, Symbol)}
    found = {version for name in written if (version := _evidence().get(name))}
    if not found or ("1" in found and len(found) > 1):
        return None
    return max(tuple(map(int, version.split("."))) for version in found)


@cache
def _evidence() -> tables.Table[str]:
    return tables.labelled(names.table("training")["tensorflow-versions"])
