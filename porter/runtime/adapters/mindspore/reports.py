"""What running code reports to the host."""

from __future__ import annotations

from typing import Any, DefaultDict, Dict, List, NamedTuple, Tuple

from ...arrays import Stored
from ...step import Tap
from . import kinds

#: The keys and positions that lead to a tensor in a nested value.
KeyPath = Tuple[Any, ...]
#: The tensors of a nested value. Those from a graph are on the host already, as `Stored`.
Tensors = Dict[KeyPath, Any]

#: Where a train cell with a loss scale returns whether it overflowed.
OVERFLOW_FLAG = (1,)


def tells_of_overflow(kind: str, path: KeyPath) -> bool:
    """Such a tensor is needed in every step, dumped or not."""
    return kind in (kinds.SCALE, kinds.FINITE) or (kind == kinds.RESULT and path == OVERFLOW_FLAG)


class Report(NamedTuple):
    cell: Any
    """The cell or optimizer that sent it, or the `Differentiated` of a manual gradient."""
    copies: dict[KeyPath, Stored]
    taps: list[Tap]


class Reports(DefaultDict[str, List[Report]]):
    """By kind, in the order of their arrival."""

    def add_from_graph(self, kind: str, cell: Any, copies: Tensors) -> None:
        """A graph sends one tensor at a time, so another cell or a repeated path begins a value."""
        last = self[kind][-1] if self[kind] else None
        if last and last.cell is cell and not last.taps and last.copies.keys().isdisjoint(copies):
            last.copies.update(copies)
        else:
            self[kind].append(Report(cell, copies, []))

    def copies(self, *kinds: str) -> list[Stored]:
        return [copy for kind in kinds for it in self[kind] for copy in it.copies.values()]

    def taps(self, *kinds: str) -> list[Tap]:
        return [tap for kind in kinds for report in self[kind] for tap in report.taps]
