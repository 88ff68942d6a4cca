"""Aligns two sequences that are mostly the same.

A network repeats itself, so difflib's longest block may lie a whole period off. The longest common
subsequence does not.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Callable, Hashable, Sequence, TypeVar

T = TypeVar("T")
#: Items with equal keys may be paired. One whose key is None is not.
Key = Callable[[T], Hashable]


def align(left: Sequence[T], right: Sequence[T], keys: Sequence[Key[T]]) -> list[tuple[T, T]]:
    """Pair by the first key, and within the gaps that remain by the next."""
    if not (left and right and keys):
        return []
    pairs: list[tuple[T, T]] = []
    start = (0, 0)
    for i, j in _common(list(map(keys[0], left)), list(map(keys[0], right))):
        pairs += align(left[start[0] : i], right[start[1] : j], keys[1:])
        pairs.append((left[i], right[j]))
        start = (i + 1, j + 1)
    return pairs + align(left[start[0] :], right[start[1] :], keys[1:])


def _common(left: Sequence[Hashable], right: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The places of a longest common subsequence. Each row of its table is one integer."""
    if left == right:
        return [(n, n) for n, key in enumerate(left) if key is not None]
    places: dict[Hashable, int] = defaultdict(int)
    for j, key in enumerate(right):
        if key is not None:
            places[key] |= 1 << j
    full = (1 << len(right)) - 1
    rows = [full]  # A bit is 0 where the subsequence grows with that item of `right`.
    for key in left:
        row = rows[-1]
        matched = row & places.get(key, 0)
        rows.append(((row + matched) | (row - matched)) & full)
    found = []
    i, j = len(left), len(right)
    while i and j:
        if left[i - 1] == right[j - 1] and left[i - 1] is not None:
            i, j = i - 1, j - 1
            found.append((i, j))
        elif rows[i] >> (j - 1) & 1:
            j -= 1
        else:
            i -= 1
    return found[::-1]
