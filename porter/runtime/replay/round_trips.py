"""Casts to another type and back that only the recording has.

Both ends of one are linked to the same value of the script's own. The casts are then checked by
themselves, and do not loosen the check of the ops beside them.
"""

from __future__ import annotations

from typing import Container

from .origins import Origins
from .trace import Call, Value


class RoundTrips:
    def __init__(self, origins: Origins, paired: Container[Call]) -> None:
        self._ends: dict[Value, Value] = {}
        self._firsts: dict[Value, Call] = {}
        casts = {it: None for it in origins.leaves if it.op == "Cast" and it not in paired}
        for first in casts:
            [start], seconds = first.inputs[:1], [origins.users(it) for it in first.outputs]
            for second in seconds[0] if seconds else ():
                if second in casts and [it.dtype for it in second.outputs] == [start.dtype]:
                    self._firsts[second.outputs[0]] = first
                    if origins.users(start) == [first] and seconds[0] == [second]:
                        self._ends[start] = second.outputs[0]

    def end_of(self, start: Value) -> Value | None:
        """What a value becomes, if a round trip is its only use."""
        return self._ends.get(start)

    def first_cast(self, end: Value) -> Call | None:
        """That of the round trip which has given a value."""
        return self._firsts.get(end)
