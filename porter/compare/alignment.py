"""Pairs the tensors of two recordings whose automatic names differ.

One added op turns every later `Reshape_1` into `Reshape_2`, so an equal name proves little there.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress

from porter.dumps.loading import open_array
from porter.dumps.model import Key, Tensor
from porter.dumps.npy import UnreadableError

Match = tuple[Tensor, Tensor]
SHIFT = 16
_NUMBER = re.compile(r"(^|[_-])\d+(?=[_-]|$)")


def renumbered(left: Iterable[Tensor], right: Iterable[Tensor]) -> Iterator[Match]:
    """Among names that differ only in their numbers, those with like lines, inputs and shapes."""

    def family(tensor: Tensor) -> Hashable:
        key = tensor.key
        return tensor.role != "batch" and (key.place, tensor.role, _stem(key.name), key.output)

    for ours, theirs in grouped(left, right, family, family):
        if {it.key for it in ours} != {it.key for it in theirs}:
            yield from _aligned(ours, theirs)


def _stem(name: str) -> str:
    return _NUMBER.sub("", name)


def _aligned(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> Iterator[Match]:
    """The matches that keep the order of both sides, and have the greatest likeness in all."""
    inputs = {id(it): tuple(map(_stem, it.inputs)) for it in (*ours, *theirs)}

    def likeness(a: Tensor, b: Tensor) -> float:
        signs = 4 * (a.line_crc is not None and a.line_crc == b.line_crc)
        signs += 2 * (inputs[id(a)] == inputs[id(b)])
        signs += bool(a.source and b.source and a.source.line == b.source.line)
        is_alike = a.shape == b.shape and (a.op == b.op or a.role != "output")
        return signs * is_alike + (a.key == b.key) / (len(ours) + 1)

    # Only a band is searched: no name moves by much more than the number of ops that were added.
    extra = len(theirs) - len(ours)
    best: dict[tuple[int, int], float] = defaultdict(float)
    for i in reversed(range(len(ours))):
        band = range(max(0, i + min(extra, 0) - SHIFT), min(len(theirs), i + max(extra, 0) + SHIFT))
        for j in reversed(band):
            matched = best[i + 1, j + 1] + likeness(ours[i], theirs[j])
            best[i, j] = max(best[i + 1, j], best[i, j + 1], matched)
    i = j = 0
    while i < len(ours) and j < len(theirs):
        gain = likeness(ours[i], theirs[j])
        if gain and best[i, j] == best[i + 1, j + 1] + gain:
            yield ours[i], theirs[j]
            i, j = i + 1, j + 1
        elif best[i, j] == best[i + 1, j]:
            i += 1
        else:
            j += 1


def equal_batches(left: Iterable[Tensor], right: Iterable[Tensor]) -> Iterator[Match]:
    """One Keras names a dict's inputs by their keys, and another by their positions."""
    for ours, theirs in grouped(left, right, _batch_part, _batch_part):
        for first, second in grouped(ours, theirs, _values, _values):
            for match in zip(first, second, strict=False):
                ours.remove(match[0])
                theirs.remove(match[1])
                yield match
        if len(ours) == len(theirs):  # So that other data is reported as such.
            yield from zip(ours, theirs, strict=True)


def _batch_part(tensor: Tensor) -> Hashable:
    return tensor.role == "batch" and (
        tensor.key.place,
        tuple(it for it in tensor.shape or () if it != 1),
    )


def _values(tensor: Tensor) -> Hashable:
    with suppress(UnreadableError):
        array = open_array(tensor)
        blocks = (it if array.holds_text else it.real.astype("f4") for it in array.blocks())
        return tuple(hash(it.tobytes()) for it in blocks)
    return None


def replaced(
    left: Iterable[Tensor], right: Iterable[Tensor], paired: Sequence[Match]
) -> Iterator[Match]:
    """Ops of other names that stand in one place: between the same inputs and the same users."""

    def position(side: int) -> Callable[[Tensor], Hashable]:
        numbers = {(it[side].key.place, it[side].key.name): at for at, it in enumerate(paired)}
        users = defaultdict(list)
        for at, match in enumerate(paired):
            for name in match[side].inputs if match[side].role != "gradient" else ():
                users[match[side].key.place, name].append(at)

        def of(tensor: Tensor) -> Hashable:
            key: Key = tensor.key
            given = tuple(numbers.get((key.place, name)) for name in tensor.inputs)
            used = tuple(users.get((key.place, key.name), ()))
            is_known = tensor.role == "output" and given and used and None not in given
            return is_known and (given, used, key.output, tensor.shape)

        return of

    for ours, theirs in grouped(left, right, position(0), position(1)):
        if len(ours) == len(theirs) == 1:
            yield ours[0], theirs[0]


def grouped(
    left: Iterable[Tensor], right: Iterable[Tensor], *keys: Callable[[Tensor], Hashable]
) -> list[tuple[list[Tensor], list[Tensor]]]:
    """The groups that both sides have. A tensor with a false key is in none."""
    groups: dict[Hashable, tuple[list[Tensor], list[Tensor]]] = defaultdict(lambda: ([], []))
    for side, tensors in enumerate((left, right)):
        for tensor in tensors:
            if key := keys[side](tensor):
                groups[key][side].append(tensor)
    return [group for group in groups.values() if all(group)]
