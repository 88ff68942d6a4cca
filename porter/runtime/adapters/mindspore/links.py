"""Which dumped tensors a cell took, where that is sure."""

from __future__ import annotations

import weakref
from typing import Any, Iterator, Sequence

import numpy as np
from mindspore import Tensor, nn

from ...arrays import Stored
from . import values


class Links:
    """Follows the tensors of an interpreted step by their identity."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[weakref.ref[Any], list[Stored]]] = {}
        self._taken: dict[int, tuple[Stored, list[list[Stored]]]] = {}

    def note(self, tensor: Any, copy: Stored) -> None:
        earlier = self._copies_of(tensor, copy)
        if earlier:  # The cell passes on what it was given, or what its last part gave.
            self._taken[id(copy)] = copy, [earlier]
        self._copies[id(tensor)] = weakref.ref(tensor), [*earlier, copy]

    def note_call(self, arguments: Any, results: Sequence[Stored]) -> None:
        """For a cell in which no other has run."""
        taken = [self._copies_of(it, values.fetch(it)) for it in _tensors(arguments)]
        for copy in results:
            self._taken[id(copy)] = copy, taken

    def taken_by(self, copy: Stored) -> list[list[Stored]]:
        """For each tensor that went in, its copies in the order in which they were made."""
        return self._taken.get(id(copy), (copy, []))[1]

    def _copies_of(self, tensor: Any, now: Stored) -> list[Stored]:
        """A tensor that was changed in place has none."""
        reference, copies = self._copies.get(id(tensor), (None, []))
        is_same = reference and reference() is tensor
        return copies if is_same and np.array_equal(copies[-1].array, now.array) else []


def neighbours(sequence: Any) -> Iterator[tuple[Any, Any]]:
    """The cells of a `SequentialCell` that pass their output straight to another, with that one."""
    members = list(_members(sequence))
    for first, second in zip(members, members[1:]):
        if not first._forward_hook and not second._forward_pre_hook:
            yield first, second


def _members(cell: Any) -> Iterator[Any]:
    if type(cell).construct is nn.SequentialCell.construct:
        for member in cell.cell_list:
            yield from _members(member)
    else:
        yield cell


def _tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (dict, tuple, list)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _tensors(part)
