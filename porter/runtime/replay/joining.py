"""Makes one trace of a step that the script runs in several calls."""

from __future__ import annotations

import weakref
from typing import Any, Sequence

from .trace import Capture, Trace, Value

_joined: weakref.WeakKeyDictionary[Trace, dict[tuple[Trace, ...], Trace]]
_joined = weakref.WeakKeyDictionary()


def joined(parts: Sequence[Capture | str | None]) -> Capture | str | None:
    """Equal parts give the same trace. If one has no trace, the whole has none."""
    captures = [part for part in parts if isinstance(part, Capture)]
    if len(captures) < max(len(parts), 2):
        return next((it for it in parts if not isinstance(it, Capture)), next(iter(parts), None))
    first, *rest = traces = [capture.trace for capture in captures]
    whole = Trace(
        [call for trace in traces for call in trace.calls],
        [backward for trace in traces for backward in trace.backward],
        [change for trace in traces for change in trace.changes],
        {name: flag for trace in traces for name, flag in trace.flags.items()},
    )

    def array(value: Value) -> Any:
        found = (capture.array(value) for capture in captures)
        return next((it for it in found if it is not None), None)

    whole = _joined.setdefault(first, {}).setdefault(tuple(rest), whole)
    return Capture(whole, array, captures[0].tensors)
