"""The order of a run's reads and writes of variables. A session keeps only that of the edges."""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from typing import Any, Iterable

from . import ops
from .subgraph import Subgraph


class WriteOrder:
    def __init__(self, run: Subgraph) -> None:
        ordered = run.sequence()
        self.writers: dict[Any, list[Any]] = defaultdict(list)
        """For the op of each variable that is written."""
        self._bits: dict[Any, int] = {}
        for op in ordered:
            for variable in ops.written(op):
                self.writers[variable].append(op)
                self._bits.setdefault(op, 1 << len(self._bits))
        # For each op, the writers that it waits for and those that wait for it, as sets of bits.
        self._behind: dict[Any, int] = defaultdict(int)
        self._ahead: dict[Any, int] = defaultdict(int)
        for op in ordered * 2:  # A loop has edges that lead back.
            needed = (self._behind[it] | self._bits.get(it, 0) for it in run.needs(op))
            self._behind[op] = functools.reduce(operator.or_, needed, 0)
        for op in reversed(ordered * 2):
            for needed_op in run.needs(op):
                self._ahead[needed_op] |= self._ahead[op] | self._bits.get(op, 0)

    def follows(self, readers: Iterable[Any], writer: Any) -> bool:
        return any(self._behind[op] & self._bits[writer] for op in readers)

    def races(self, readers: Iterable[Any], variable: Any) -> bool:
        """Whether a write to a variable may come before some ops or after them."""
        masks = (self._behind[op] | self._ahead[op] | self._bits.get(op, 0) for op in readers)
        ordered = functools.reduce(operator.or_, masks, 0)
        return any(not ordered & self._bits[it] for it in self.writers.get(variable, ()))
