"""Which tapped tensors a cell took, where that is sure."""

from __future__ import annotations

import weakref
from typing import Any, Container, Hashable, Iterable, Iterator, MutableMapping, Sequence

import numpy as np
from mindspore import Tensor, nn

from ...arrays import Stored
from ...step import Tap
from . import values


class CellLineage:
    """Follows the tensors of an interpreted step by their identity."""

    def __init__(self) -> None:
        self._tapped: dict[int, tuple[weakref.ref[Any], list[Tap]]] = {}
        self._taken: MutableMapping[Tap, list[list[Tap]]] = weakref.WeakKeyDictionary()

    def note(
        self, taps: Iterable[Tap], tensors: Iterable[Any], arguments: Sequence[Any] | None
    ) -> None:
        """Without `arguments`, a result has an input only if it is a tensor that was passed on."""
        taken = [self._taps_of(it, values.fetch(it)) for it in arguments or ()]
        for tap, tensor in zip(taps, tensors):
            if isinstance(tensor, Tensor):
                earlier = self._taps_of(tensor, tap.value)
                self._taken[tap] = [earlier] if arguments is None else taken
                self._tapped[id(tensor)] = weakref.ref(tensor), [*earlier, tap]

    def inputs(self, tap: Tap, kept: Container[Hashable]) -> tuple[Hashable, ...]:
        """The last of the `kept` keys of each tensor that went in, or none if one lacks it."""
        found = [[it.key for it in taps if it.key in kept] for taps in self._taken.get(tap, ())]
        return tuple(keys[-1] for keys in found) if all(found) else ()

    def _taps_of(self, tensor: Any, now: Stored) -> list[Tap]:
        """A tensor that was changed in place has none."""
        reference, taps = self._tapped.get(id(tensor), (None, []))
        is_same = reference and reference() is tensor
        return taps if is_same and np.array_equal(taps[-1].value.array, now.array) else []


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
